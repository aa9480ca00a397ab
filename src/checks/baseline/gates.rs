//! A gate is a function that does not come back on a processor that fails its test: it ends the
//! program, or throws. What follows a call of one, or a constructor that is one, is behind that test.

use rustc_hash::FxHashMap;

use super::course::Context;
use super::guards::Exposure;
use super::interpreter::Interpreter;
use super::survey::NodeId;
use crate::image::{EntryKind, FileKind};

/// How surely control gets past something. `None` if it cannot.
pub(super) type Opening = Option<Exposure>;

pub(super) const OPEN: Opening = Some(Exposure::Open);

impl Interpreter<'_> {
    /// The entries that start only once a gate among the constructors has come back. `main` is among
    /// them even if it has no name, as an address that the entry point hands on.
    pub fn late_entries(&mut self) -> FxHashMap<NodeId, Opening> {
        let (code, survey, mut late) = (self.code, self.survey, FxHashMap::default());
        let kind = code.image.kind();
        for &(_, gate) in survey.entries.iter().filter(|it| it.0 == EntryKind::Constructor) {
            let is_gate = self.leads.gates.contains(&gate) && kind != FileKind::Object;
            let course = is_gate.then(|| self.course(gate, &Context::default())).flatten();
            let Some(opening) = course.map(|it| it.opening).filter(|&it| it != OPEN) else {
                continue;
            };
            let later = code.image.constructors_after(survey.nodes[gate].address);
            let start_of = |&(entry, node): &(EntryKind, NodeId)| match entry {
                EntryKind::Main => opening,
                EntryKind::Constructor if later.contains(&survey.nodes[node].address) => opening,
                // The loader may have to call a library before its turn, as it does an allocator.
                EntryKind::Export if kind != FileKind::Executable => {
                    opening.max(Some(Exposure::Assumed))
                }
                _ => OPEN,
            };
            let mut own = FxHashMap::<NodeId, Opening>::default();
            for entry in &survey.entries {
                let known = own.entry(entry.1).or_default();
                *known = start_of(entry).max(*known);
            }
            for link in survey.start().iter().flat_map(|&it| &survey.nodes[it].links) {
                if !link.is_call {
                    own.entry(link.to).or_insert(opening);
                }
            }
            for (node, start) in own.into_iter().filter(|it| it.1 != OPEN) {
                let known = late.entry(node).or_insert(start);
                *known = start.min(*known);
            }
        }
        late
    }
}
