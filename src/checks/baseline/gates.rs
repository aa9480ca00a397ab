//! A gate is a function that does not come back on a processor that fails its test: it ends the
//! program, or throws. What follows a call of one, or a constructor that is one, is behind that test.

use rustc_hash::FxHashMap;

use super::activation::Activation;
use super::contexts::HELPER;
use super::course::Context;
use super::guards::Exposure;
use super::interpreter::Interpreter;
use super::survey::NodeId;
use super::value::Value;
use crate::flow::known;
use crate::image::{EntryKind, FileKind};

/// How surely control gets past something. `None` if it cannot.
pub(super) type Opening = Option<Exposure>;

pub(super) const OPEN: Opening = Some(Exposure::Open);

impl Activation<'_, '_> {
    /// Whether the constants among its `arguments` keep a call from coming back, as the level of a
    /// fatal message does.
    pub fn is_told_to_end(
        &mut self,
        callee: u64,
        node: Option<NodeId>,
        arguments: &[Value],
    ) -> bool {
        /// How many sets of constants one function is tried with.
        const MOST_CONTEXTS: usize = 16;
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        if !self.looks_closer() || !self.tests && !self.is_given_constants {
            return false;
        }
        let Some(node) = node else {
            return code.image.kind() != FileKind::Object
                && arguments[0].part(0, 4).number().is_some_and(|it| it != 0)
                && code.image.names_at(callee).iter().any(|it| known::exits_with_status(it));
        };
        let registers = arguments[..code.target.abi.arguments.len()].iter().zip(0..);
        let constants = registers.filter(|it| it.0.addresses == 0);
        let constants = constants.filter_map(|(it, number)| {
            Some((number, Value::exactly(it.number().filter(|_| !it.is_guess)?)))
        });
        let context = Context { arguments: constants.collect(), ..Context::default() };
        let known = self.interpreter.courses.get(&node);
        if context.is_empty()
            || survey.nodes[node].instructions > HELPER
            || self.interpreter.resolvers.contains(&node)
            || known.is_some_and(|it| it.len() >= MOST_CONTEXTS && !it.contains_key(&context))
        {
            return false;
        }
        let Some(course) = self.interpreter.course(node, &context) else { return false };
        self.inputs.extend(course.inputs.iter().cloned());
        course.results.is_none()
    }
}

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
