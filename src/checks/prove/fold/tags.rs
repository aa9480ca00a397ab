//! The part of a result that may say whether the rest is there, as in an `Option`. Compilers leave
//! the payload of a `None` in place, so beside such a tag an outcome may not be returned at all.

use crate::analysis::values::{Term, Value};
use crate::checks::prove::bounds::Ending;
use crate::checks::prove::case::Case;
use crate::machine::ir::{BinaryOp, mask};

/// Whether it varies, and is a byte, a niche or only passed on. What is added up or counted is a number.
pub(super) fn may_be_tag(case: &Case<'_>, value: Value) -> bool {
    let terms = case.terms;
    let is_constant = |value| terms.as_constant(value).is_some();
    let bare = |value| match terms.term(value) {
        Term::Truncate(whole, _) => whole,
        Term::Binary(BinaryOp::Xor, _, flag, bit) if is_constant(bit) => flag,
        _ => value,
    };
    let is_given = |value| match terms.term(bare(value)) {
        Term::Result { node, .. } => {
            case.graph.nodes[node].step.callee().is_some_and(|it| !it.is_measured)
        }
        term => matches!(term, Term::Entry(_) | Term::Loaded { .. }),
    };
    let is_passed_on = |&source: &Value| match terms.term(source) {
        Term::Const(_) => true,
        Term::Binary(BinaryOp::And | BinaryOp::Or, _, a, b) => is_given(a) && is_given(b),
        _ => is_given(source) && !ends_loop(case, bare(source)),
    };
    // A niche, as in `Option<Duration>`, is a constant that is picked in place of a number.
    let is_niche = |arm| terms.as_constant(arm).is_some_and(|it| it != 0);
    !is_constant(value)
        && (terms.properties(value).max() <= 0xff
            || matches!(terms.term(bare(value)), Term::Select(_, a, b) if is_niche(a) || is_niche(b))
            || case.values.sources(value, bare).is_some_and(|all| all.iter().all(is_passed_on)))
}

fn ends_loop(case: &Case<'_>, value: Value) -> bool {
    let mut tested = Vec::new();
    for found in &case.analysis.loops.all {
        Ending::of(case, found).exits.iter().for_each(|exit| tested.extend(exit.2.subjects()));
    }
    case.values.ancestry(tested, |_| true).contains(&value)
}

/// Whether `word` is put together from fields, of which one may be a tag and has none of the
/// outcome's `bits`.
pub(super) fn is_packed_with_tag(case: &Case<'_>, word: Value, bits: u64) -> bool {
    let terms = case.terms;
    // Each with the factor that puts it in its place, and the bits of it that are kept.
    let (mut pending, mut fields) = (vec![(word, 1u64, u64::MAX)], Vec::new());
    while let Some((value, scale, kept)) = pending.pop() {
        match terms.term(value) {
            _ if !scale.is_power_of_two() => return false,
            Term::Binary(BinaryOp::Or, _, a, b) => {
                // A flag that the caller has widened is known to be narrow only to the compiler.
                let start = |it| terms.properties(it).max().wrapping_mul(scale).trailing_zeros();
                let (low, high) = if start(a) <= start(b) { (a, b) } else { (b, a) };
                let below = !u64::MAX.unbounded_shl(start(high));
                pending.extend([(low, scale, kept & below), (high, scale, kept)]);
            }
            Term::Truncate(whole, size) if matches!(terms.term(whole), Term::Sum { .. }) => {
                pending.push((whole, scale, kept & mask(size).wrapping_mul(scale)));
            }
            Term::Sum { parts, .. } if scale == 1 => {
                pending.extend(parts.iter().map(|&(part, scale)| (part, scale, kept)));
            }
            Term::Insert { word, offset, size, part } if scale == 1 => {
                let place = mask(size) << (8 * offset);
                pending.extend([(word, 1, kept & !place), (part, 1 << (8 * offset), kept & place)]);
            }
            _ => fields.push((value, terms.properties(value).max().wrapping_mul(scale) & kept)),
        }
    }
    let is_apart = |&&(field, place): &&(Value, u64)| {
        place != 0
            && place & bits == 0
            && fields.iter().all(|it| it.0 == field || it.1 & place == 0)
    };
    fields.len() > 1 && fields.iter().filter(is_apart).any(|it| may_be_tag(case, it.0))
}
