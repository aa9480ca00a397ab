//! The calls that a registering function makes, and the constants that it passes and stores.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::cfg::Step;
use crate::image::{Function, demangle};
use crate::ir::Effect;
use crate::model::Focus;
use crate::program::{Program, Splicing};
use crate::values::Value;

pub(super) struct Call {
    pub code: std::ops::Range<u64>,
    /// Demangled. Empty if the callee has no name.
    pub name: String,
    pub first_argument: Value,
    /// Each argument, if it is a constant.
    pub constants: Vec<Option<u64>>,
}

/// What a function does, in the order of its control flow.
#[derive(Default)]
pub(super) struct Calls {
    pub calls: Vec<Call>,
    /// Each constant word that it stores, with the object that it goes into.
    pub stored: Vec<(u64, Value)>,
    /// Each instruction's address, with the number of calls that come before it.
    pub order: Vec<(u64, usize)>,
}

/// One function registers many benchmarks, so threads share what is found in it.
#[derive(Default)]
pub(in crate::audit) struct CallCache(Mutex<FxHashMap<u64, Arc<OnceLock<Arc<Calls>>>>>);

impl CallCache {
    pub(super) fn get(&self, program: &Program<'_>, function: &Function) -> Arc<Calls> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = cells.entry(function.range.start).or_default().clone();
        drop(cells);
        cell.get_or_init(|| Arc::new(Calls::of(program, function).unwrap_or_default())).clone()
    }
}

impl Calls {
    fn of(program: &Program<'_>, function: &Function) -> Option<Calls> {
        let analysis = program.analyse(function, &Focus::default(), &Splicing::None)?;
        let terms = &analysis.values.terms;
        let mut found = Calls::default();
        for (node, trace) in analysis.graph.nodes.iter().zip(&analysis.values.traces) {
            found.order.push((node.address(), found.calls.len()));
            for (index, effect) in node.effects().iter().enumerate() {
                if let Effect::Store { address, value, size: 8 } = *effect {
                    let object = terms.locate(trace.operand(terms, index, address)).base;
                    let constant = terms.as_constant(trace.operand(terms, index, value));
                    found.stored.extend(constant.map(|constant| (constant, object)));
                }
            }
            if let (Step::Call(callee), Some(call)) = (&node.step, &trace.call) {
                found.calls.push(Call {
                    code: node.address()..node.instruction.end(),
                    name: callee.names.first().map(|name| demangle(name)).unwrap_or_default(),
                    first_argument: call.arguments[0],
                    constants: call.arguments.iter().map(|&v| terms.as_constant(v)).collect(),
                });
            }
        }
        found.order.sort_unstable();
        Some(found)
    }

    /// The calls up to the instruction that holds `site`, and that one too if it is a call.
    pub fn up_to(&self, site: u64) -> &[Call] {
        let earlier = &self.order[..self.order.partition_point(|&(address, _)| address <= site)];
        let count = earlier.last().map_or(0, |&(_, count)| count);
        let is_call = self.calls.get(count).is_some_and(|call| call.code.contains(&site));
        &self.calls[..count + usize::from(is_call)]
    }
}
