//! The calls that a registering function makes, and the constants that it passes and stores.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::format::Memory;
use super::paths::{first_type, outline};
use crate::analysis::Program;
use crate::analysis::cfg::Step;
use crate::analysis::values::{Location, Term, Terms, Value};
use crate::base::order::Order;
use crate::image::{Function, demangle};
use crate::machine::ir::Effect;

pub(in crate::checks::audit) struct Call {
    pub code: std::ops::Range<u64>,
    /// Its outline, and its first type argument. Empty if the callee has no name.
    pub name: String,
    pub first_type: String,
    /// Where it is, if it is in the file.
    pub callee: Option<u64>,
    pub first_argument: Option<Value>,
    /// Each argument, if it is a constant.
    pub constants: Vec<Option<u64>>,
    /// Text that was stored since the call before. A compiler spells a short string out this way.
    pub spelled: Vec<Spelled>,
    /// The constant words that were stored since the call before.
    pub stored: Vec<u64>,
    /// What it makes, if it is Rust's `format!`.
    pub formatted: Option<String>,
    /// The last call on the way to this one.
    previous: Option<usize>,
}

impl Call {
    pub fn constant(&self, argument: usize) -> Option<u64> {
        *self.constants.get(argument)?
    }
}

pub(in crate::checks::audit) struct Spelled {
    pub text: String,
    /// Whether it starts a block that a call returned.
    pub is_allocated: bool,
}

/// A store of a constant word.
pub(in crate::checks::audit) struct Stored {
    pub constant: u64,
    pub at: Location,
    /// The instruction's.
    pub address: u64,
}

/// What a function does, in the order of its control flow.
#[derive(Default)]
pub(in crate::checks::audit) struct Calls {
    pub calls: Vec<Call>,
    pub stored: Vec<Stored>,
    /// Each instruction's address, with the last call on the way to its end.
    latest: Vec<(u64, Option<usize>)>,
}

/// One function registers many benchmarks, so threads share what is found in it.
#[derive(Default)]
pub(in crate::checks::audit) struct CallCache(Mutex<FxHashMap<u64, Arc<OnceLock<Arc<Calls>>>>>);

impl CallCache {
    pub(in crate::checks::audit) fn get(
        &self,
        program: &Program<'_>,
        function: &Function,
    ) -> Arc<Calls> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = cells.entry(function.range.start).or_default().clone();
        drop(cells);
        cell.get_or_init(|| Arc::new(Calls::of(program, function).unwrap_or_default())).clone()
    }
}

impl Calls {
    fn of(program: &Program<'_>, function: &Function) -> Option<Calls> {
        let analysis = program.analyse_alone(function)?;
        let terms = &analysis.values.terms;
        let mut found = Calls::default();
        let (mut bytes, mut reported) = (BTreeMap::new(), 0);
        let mut memory = Memory { image: program.image, terms, stored: BTreeMap::new() };
        let steps = analysis.graph.nodes.iter().zip(&analysis.values.traces);
        for ((node, trace), predecessors) in steps.zip(&analysis.graph.predecessors) {
            // The longest way here passes every registration before it.
            let before = predecessors.iter().filter_map(|&from| found.latest.get(from));
            let mut latest = before.filter_map(|&(_, call)| call).max();
            for (index, effect) in node.effects().iter().enumerate() {
                let Effect::Store { address, value, size } = *effect else { continue };
                let at = terms.locate(trace.operand(terms, index, address));
                let value = trace.operand(terms, index, value);
                memory.stored.insert(at, (value, size));
                let Some(constant) = terms.as_constant(value) else { continue };
                found.stored.extend((size == 8).then(|| Stored {
                    constant,
                    at,
                    address: node.address(),
                }));
                // An object's imports are in no section, and a vtable is pointed into.
                let is_import =
                    |offset| !program.image.names_at(constant.wrapping_sub(offset)).is_empty();
                let is_pointer = size == 8
                    && constant >> 32 == 0
                    && (program.image.section_at(constant).is_some()
                        || [0, 16].into_iter().any(is_import));
                for (byte, offset) in constant.to_le_bytes().into_iter().zip(0..i64::from(size)) {
                    bytes.insert(
                        (at.base, at.offset.wrapping_add(offset)),
                        if is_pointer { 0 } else { byte },
                    );
                }
            }
            if let (Step::Call(callee), Some(call)) = (&node.step, &trace.call) {
                let name = callee.names.first().map(|name| demangle(name)).unwrap_or_default();
                let after_result =
                    usize::from(program.abi.arguments.contains(&program.abi.indirect_result));
                let formatted = match call.arguments.get(after_result..) {
                    Some(&[template, arguments, ..]) if name.contains("format_inner") => {
                        memory.format(template, arguments)
                    }
                    _ => None,
                };
                let since = std::mem::replace(&mut reported, found.stored.len());
                found.calls.push(Call {
                    code: node.address()..node.instruction.end(),
                    name: callee.names.first().map(|it| outline(it)).unwrap_or_default(),
                    first_type: first_type(&name).to_owned(),
                    callee: callee.address.filter(|_| callee.is_local),
                    stored: found.stored[since..].iter().map(|it| it.constant).collect(),
                    formatted,
                    first_argument: call.arguments.first().copied(),
                    constants: call.arguments.iter().map(|&v| terms.as_constant(v)).collect(),
                    spelled: texts(terms, std::mem::take(&mut bytes)),
                    previous: latest.replace(found.calls.len()),
                });
            }
            found.latest.push((node.address(), latest));
        }
        found.latest.order();
        Some(found)
    }

    /// `call`, and those on the way to it, latest first.
    pub fn leading_to<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Call> {
        std::iter::successors(Some(call), |call| Some(&self.calls[call.previous?]))
    }

    /// The call that holds `site`.
    pub fn at(&self, site: u64) -> Option<&Call> {
        self.up_to(site).pop().filter(|call| call.code.contains(&site))
    }

    /// The calls on the way to the end of the instruction that holds `site`, in order.
    pub fn up_to(&self, site: u64) -> Vec<&Call> {
        let earlier = &self.latest[..self.latest.partition_point(|&(address, _)| address <= site)];
        let last = earlier.last().and_then(|&(_, call)| call);
        let mut calls =
            Vec::from_iter(last.into_iter().flat_map(|it| self.leading_to(&self.calls[it])));
        calls.reverse();
        calls
    }
}

/// The runs of printable bytes, among some that are each known by an object and an offset.
fn texts(terms: &Terms, bytes: BTreeMap<(Value, i64), u8>) -> Vec<Spelled> {
    const SHORTEST: usize = 2;
    let printable: Vec<_> =
        bytes.into_iter().filter(|(_, byte)| (b' '..=b'~').contains(byte)).collect();
    let runs = printable.chunk_by(|(a, _), (b, _)| (a.0, a.1.wrapping_add(1)) == *b);
    let runs = runs.filter(|run| run.len() >= SHORTEST);
    let spell = |run: &[((Value, i64), u8)]| {
        let ((object, offset), _) = run[0];
        Spelled {
            text: run.iter().map(|&(_, byte)| char::from(byte)).collect(),
            is_allocated: offset == 0 && matches!(terms.term(object), Term::Result { .. }),
        }
    };
    runs.map(spell).collect()
}
