//! Tells a harness's own functions by what they do, where no symbol names them.

use super::Survey;
use super::markers::Marker;
use crate::analysis::{Analysis, Program, Splicing};
use crate::flow::known::Focus;
use crate::image::{Function, Image};
use crate::machine::ir::{Effect, Flow};

/// Where `benchmark::State` keeps `started_` and `finished_`.
const STATE_FLAGS: [(i64, Marker, Marker); 2] =
    [(0x18, Marker::Start, Marker::Resume), (0x19, Marker::Stop, Marker::Pause)];
const LARGEST_MARKER: u64 = 2048;

/// Each of `Bencher`'s timing methods first sets `self.iterated`, and only then reads a clock.
pub(super) fn is_criterion_timer(image: &Image<'_>, function: &Function) -> bool {
    const PROLOGUE: usize = 40;
    let program = Program::new(image);
    let code = program.sweep(function.range.clone(), &[]).flatten().take(PROLOGUE);
    let is_byte_store = |effect: &Effect| matches!(effect, Effect::Store { size: 1, .. });
    let mut prologue = code.take_while(|instruction| !matches!(instruction.flow, Flow::Call(_)));
    prologue.any(|instruction| instruction.effects.iter().any(is_byte_store))
        && analyse(&program, function).is_some_and(|analysis| {
            let first_call =
                analysis.graph.ids().find(|&id| analysis.values.traces[id].call.is_some());
            let is_flag = |store: &Field| store.is_flag() && Some(store.node) < first_call;
            fields_written(&program, &analysis).iter().any(is_flag)
        })
}

impl Survey<'_> {
    /// Finds the markers of a Google Benchmark that was linked in and stripped. `StartKeepRunning`
    /// and `FinishKeepRunning` each set one flag of the state and its count of iterations, and
    /// hand the state to `ResumeTiming` or `PauseTiming`.
    pub(super) fn find_unnamed_google_markers(&mut self) {
        let program = Program::new(self.image);
        let is_small = |f: &&Function| f.range.end - f.range.start <= LARGEST_MARKER;
        for function in self.image.functions().iter().filter(is_small) {
            if !function.names.is_empty() || !self.may_set_state_flag(function) {
                continue;
            }
            let Some(analysis) = analyse(&program, function) else { continue };
            let stores = fields_written(&program, &analysis);
            let sets = |offset| stores.iter().any(|s| s.offset == offset && s.is_flag());
            let is_counted = stores.iter().any(|store| (store.offset, store.size) == (0, 8));
            let is_all = |offset| stores.iter().all(|s| s.offset == 0 || s.offset == offset);
            for (offset, marker, helper) in STATE_FLAGS {
                if is_counted && sets(offset) && is_all(offset) {
                    self.markers.add(function.range.start, marker);
                    if let Some(callee) = method_called(&program, &analysis) {
                        self.markers.add(callee, helper);
                    }
                }
            }
        }
    }

    /// Whether its bytes could hold a store of one byte at a flag's offset.
    fn may_set_state_flag(&self, function: &Function) -> bool {
        let size = (function.range.end - function.range.start) as usize;
        let code = self.image.code_at(function.range.start).and_then(|code| code.get(..size));
        code.unwrap_or_default()
            .windows(4)
            .any(|bytes| matches!(bytes, [0xc6, _, 0x18 | 0x19, 1] | [_, 0x60..=0x67, 0, 0x39]))
    }
}

/// A store through the first argument.
struct Field {
    node: usize,
    offset: i64,
    size: u8,
    value: Option<u64>,
}

impl Field {
    fn is_flag(&self) -> bool {
        (self.size, self.value) == (1, Some(1))
    }
}

fn analyse(program: &Program<'_>, function: &Function) -> Option<Analysis> {
    program.analyse(function, &Focus::default(), &Splicing::None)
}

fn fields_written(program: &Program<'_>, analysis: &Analysis) -> Vec<Field> {
    let terms = &analysis.values.terms;
    let this = terms.entry(program.abi.arguments[0]);
    let mut fields = Vec::new();
    for (node, trace) in analysis.values.traces.iter().enumerate() {
        for (index, effect) in analysis.graph.nodes[node].effects().iter().enumerate() {
            let Effect::Store { address, value, size } = *effect else { continue };
            let at = terms.locate(trace.operand(terms, index, address));
            let value = terms.as_constant(trace.operand(terms, index, value));
            fields.extend((at.base == this).then_some(Field {
                node,
                offset: at.offset,
                size,
                value,
            }));
        }
    }
    fields
}

/// The function to which it passes its own first argument.
fn method_called(program: &Program<'_>, analysis: &Analysis) -> Option<u64> {
    let terms = &analysis.values.terms;
    let this = terms.entry(program.abi.arguments[0]);
    analysis.graph.nodes.iter().zip(&analysis.values.traces).find_map(|(node, trace)| {
        let crate::analysis::cfg::Step::Call(callee) = &node.step else { return None };
        (trace.call.as_ref()?.arguments.first() == Some(&this)).then_some(callee.address?)
    })
}
