//! What a function comes to: its instructions, its frame, its calls and its traps.

use std::collections::HashSet;

use serde::Serialize;

use super::{Exit, Listing};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Overview {
    pub instructions: usize,
    /// The stack that its prologue takes.
    pub frame_bytes: u64,
    /// Callees, tail calls included, once each.
    pub calls: Vec<String>,
    /// System calls, once each.
    pub traps: Vec<String>,
}

impl Listing {
    pub fn overview(&self) -> Overview {
        let mut overview = Overview {
            instructions: self.size().0,
            frame_bytes: self.prologue_bytes,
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
}
