//! What a function's values are, and what it amounts to. Knows no contracts.
//!
//! | Part | Job |
//! | --- | --- |
//! | `explore`, `resolve`, `outline`, `function` | Follow code into a graph, until graph and values agree |
//! | `cfg`, `values` | That graph, and what each register and slot holds in it |
//! | `accesses`, `uses`, `induction` | What is loaded and stored, which operation feeds which, and which variables count a loop's trips |
//! | `clocks`, `timed` | What reads a clock, and what runs between two readings |
//! | `handlers`, `hand_outs`, `pointees`, `deposits` | What can run though no branch or call leads to it |
//! | `operation`, `vectors` | What a node executes, and how wide the vectors are that a loop works on |
//! | `frame`, `summary`, `call_graph` | One summary for each function, and searches over them |
//! | `linking` | Which file's definition a call goes to |
//! | `stack` | How much stack a call takes, with all its callees |
//! | `references`, `pieces` | What refers to what, in a whole image, and where its nameless constants end |
//! | `destinations` | What the values add to a listing |

mod accesses;
mod call_graph;
pub(crate) mod cfg;
mod clocks;
mod deposits;
mod destinations;
mod explore;
mod frame;
mod function;
mod hand_outs;
mod handler_paths;
mod handlers;
mod induction;
mod linking;
mod operation;
mod outline;
mod pieces;
mod pointees;
pub(crate) mod references;
mod resolve;
mod stack;
mod summary;
mod timed;
#[cfg(test)]
mod traces;
pub(crate) mod uses;
pub(crate) mod values;
mod vectors;

use std::sync::{Arc, OnceLock};

pub(crate) use accesses::Access;
pub(crate) use call_graph::{Budget, CallGraph, FunctionId, Reach, Until, Visit, Visitor};
use cfg::Callee;
pub(crate) use destinations::{Destination, Destinations};
pub(crate) use function::{Analysis, Guide, Splicing};
pub(crate) use handlers::{Handlers, LandingPads};
pub(crate) use induction::InductionVariable;
pub(crate) use operation::Operation;
use outline::Outline;
pub(crate) use pieces::{Pieces, distances};
pub(crate) use stack::{Link, StackFault, StackUse, Stacks};
pub(crate) use summary::{CallSite, Summary};
pub(crate) use timed::TimedRegion;
pub(crate) use vectors::{LoopBody, VectorWork};

use crate::base::memo::Memo;
use crate::flow::Code;
use crate::image::Image;
use crate::machine::Abi;

/// One image, with all that has been found of its functions so far. Threads share it.
pub(crate) struct Program<'a> {
    pub image: &'a Image<'a>,
    pub abi: &'static Abi,
    pub code: Code<'a>,
    /// What was shown of a callee for a remark on one of its instructions.
    pub excerpts: Memo<(u64, String), String>,
    callees: Memo<u64, Arc<Callee>>,
    /// By address, the functions that the data there leads to.
    pointed_to: Memo<u64, Arc<[u64]>>,
    /// By address, whether that leads to any function as the program starts.
    code_leads: Memo<u64, bool>,
    deposits: OnceLock<Vec<deposits::Deposit>>,
    outlines: Memo<u64, Option<Arc<Outline>>>,
    summaries: Memo<u64, Arc<Summary>>,
    exact_summaries: Memo<u64, Arc<Summary>>,
    /// By function, and by how many calls down it was followed.
    errands: Memo<(u64, usize), clocks::Errand>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>) -> Program<'a> {
        Program {
            image,
            abi: Abi::under(image.kernel(), image.arch()),
            code: Code::new(image),
            excerpts: Memo::default(),
            callees: Memo::default(),
            pointed_to: Memo::default(),
            code_leads: Memo::default(),
            deposits: OnceLock::new(),
            outlines: Memo::default(),
            summaries: Memo::default(),
            exact_summaries: Memo::default(),
            errands: Memo::default(),
        }
    }
}
