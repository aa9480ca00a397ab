//! What a function comes to: its instructions, its frame, its calls and its traps.

use std::collections::HashSet;

use serde::Serialize;

use super::{Exit, Listing};
use crate::analysis::Program;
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
}

impl Listing {
    pub fn overview(&self, image: &Image<'_>) -> Overview {
        let (frame_bytes, frame_is_unbounded) = self.frame(image);
        let mut overview = Overview {
            instructions: self.size().0,
            frame_bytes,
            frame_is_unbounded,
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
