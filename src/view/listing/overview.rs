//! What a function comes to: its instructions, its frame, its calls and its traps.

use std::collections::HashSet;

use serde::Serialize;

use super::{Exit, Listing};
use crate::analysis::Program;
use crate::flow::ItemLoop;
use crate::flow::known::{self, Conduct, Repute};
use crate::image::Image;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Overview {
    pub instructions: usize,
    /// The stack that its prologue takes, probes included.
    pub frame_bytes: u64,
    /// Whether it takes more by an amount that is known only at run time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub frame_is_unbounded: bool,
    /// Callees, tail calls included, once each.
    pub calls: Vec<String>,
    /// System calls, once each.
    pub traps: Vec<String>,
    /// How many of its calls panic, throw or abort, and how many of its instructions divide.
    pub panics: usize,
    pub divisions: usize,
    /// Its innermost loops, in order.
    pub loops: Vec<LoopOverview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct LoopOverview {
    pub instructions: usize,
    /// `None` for a scalar loop.
    pub vector_bits: Option<u16>,
}

impl Listing {
    pub fn overview(&self, image: &Image<'_>) -> Overview {
        let (frame_bytes, frame_is_unbounded) = self.frame(image);
        let mut overview = Overview {
            instructions: self.size().0,
            frame_bytes,
            frame_is_unbounded,
            panics: self.exits.iter().filter(|exit| is_panic(image, exit)).count(),
            divisions: self.divisions,
            loops: self.innermost_loops(),
            ..Overview::default()
        };
        let mut seen = HashSet::new();
        for exit in &self.exits {
            let (list, name) = match exit {
                Exit::Call(callee) => {
                    (&mut overview.calls, callee.as_ref().map(|(name, _)| &**name))
                }
                Exit::Trap(name) => (&mut overview.traps, name.as_deref()),
                Exit::Jump => continue,
            };
            let name = name.unwrap_or("(unknown)");
            if seen.insert((std::mem::discriminant(exit), name)) {
                list.push(name.to_owned());
            }
        }
        overview
    }

    fn innermost_loops(&self) -> Vec<LoopOverview> {
        let holds = |outer: &ItemLoop, inner: &ItemLoop| {
            outer.runs.iter().any(|run| run.contains(&inner.header))
        };
        let is_innermost = |outer: &ItemLoop| {
            self.loops.iter().all(|inner| {
                std::ptr::eq(outer, inner) || !holds(outer, inner) || holds(inner, outer)
            })
        };
        let measured = self.loops.iter().zip(&self.vector_bits).filter(|it| is_innermost(it.0));
        measured
            .map(|(found, &vector_bits)| LoopOverview {
                instructions: self.loop_size(found).0,
                vector_bits,
            })
            .collect()
    }

    fn frame(&self, image: &Image<'_>) -> (u64, bool) {
        let (bytes, may_take_more) = self.prologue;
        let function = may_take_more.then(|| image.function_containing(self.parts.first()?.start));
        let program = Program::new(image);
        match function.flatten().and_then(|function| program.analyse_alone(&function)) {
            Some(analysis) => {
                let frame = analysis.frame(&program);
                (frame.bytes.max(bytes), frame.growth.is_some())
            }
            None => (bytes, may_take_more),
        }
    }
}

fn is_panic(image: &Image<'_>, exit: &Exit) -> bool {
    let Exit::Call(Some((_, address))) = *exit else { return false };
    image
        .names_at(address)
        .iter()
        .any(|it| known::is_rust_panic(it) || Conduct::Panic.repute(it, true) == Repute::Certain)
}
