//! The functions that compilers call where the processor lacks an instruction, and the C library's
//! mathematics.

use crate::machine::{Class, Classes};

/// libgcc's and compiler-rt's, between `__` and the letters of their operands' modes.
const INTEGER_DIVISIONS: &str = "div udiv mod umod divmod udivmod";
const FLOAT_OPERATIONS: &str = "add sub mul div neg powi cmp unord eq ne ge gt le lt extend trunc \
    fix fixuns float floatun floatuns";
const INTEGER_MODES: [&str; 3] = ["si", "di", "ti"];
const FLOAT_MODES: [&str; 11] = ["hf", "bf", "sf", "df", "xf", "tf", "hc", "sc", "dc", "xc", "tc"];

/// The C library's, before the letter of their type, that are one instruction on some processor.
const ROUNDINGS: &str = "ceil floor trunc round roundeven rint nearbyint lrint llrint lround \
    llround fmin fmax";

const REMAINDERS: &str = "fmod remainder remquo drem";

/// The same, that compilers leave as calls on every processor. The complex ones are with a `c`.
const MATHEMATICS: &str = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sincos \
    sinpi cospi tanpi exp exp2 exp10 expm1 log log2 log10 log1p logb ilogb pow cbrt hypot erf erfc \
    gamma lgamma tgamma j0 j1 jn y0 y1 yn fdim modf frexp ldexp scalb scalbn scalbln significand \
    nextafter nexttoward nextup nextdown cabs carg cproj csqrt strtod strtof strtold atof";

const OUTLINE_ATOMICS: [&str; 6] = ["cas", "swp", "ldadd", "ldclr", "ldeor", "ldset"];

/// The classes of the instruction that a call to `symbol` stands for.
pub(crate) fn helper_classes(symbol: &str) -> Classes {
    let is_math = |stems| is_one_of(stems, symbol);
    let (operation, is_float) = split_modes(symbol).unwrap_or_default();
    let is_barrier = matches!(symbol, "__sync_synchronize" | "atomic_thread_fence");
    let is_outline = symbol
        .strip_prefix("__aarch64_")
        .is_some_and(|rest| OUTLINE_ATOMICS.iter().any(|it| rest.starts_with(it)));
    let is_library_atomic = ["__sync_", "__atomic_"].iter().any(|it| symbol.starts_with(it))
        && !matches!(symbol, "__atomic_is_lock_free" | "__atomic_feraiseexcept");
    let mut classes = Classes::default();
    for (holds, class) in [
        (has(INTEGER_DIVISIONS, operation) || is_math(REMAINDERS), Class::Divide),
        (has("div ldiv lldiv imaxdiv", symbol), Class::Divide),
        (is_math("sqrt"), Class::Sqrt),
        (is_math("fma"), Class::Fma),
        (operation == "popcount", Class::Popcount),
        (is_float && has(FLOAT_OPERATIONS, operation), Class::Float),
        (is_math("sqrt fma") || is_math(REMAINDERS) || is_math(ROUNDINGS), Class::Float),
        (is_always_a_call(symbol), Class::Float),
        (has("__gnu_h2f_ieee __gnu_f2h_ieee", symbol), Class::Float),
        ((is_outline || is_library_atomic) && !is_barrier, Class::Atomic),
        (is_barrier, Class::Fence),
        (vector_variant_bits(symbol).is_some(), Class::Vector),
    ] {
        classes.add_if(holds, class);
    }
    classes
}

/// Whether it is a function of the C library's mathematics that stands for no one instruction.
pub(crate) fn is_always_a_call(symbol: &str) -> bool {
    is_one_of(MATHEMATICS, symbol)
        || symbol.strip_prefix('c').is_some_and(|it| it.len() > 2 && is_one_of(MATHEMATICS, it))
}

/// For any type, and under the names that glibc, Darwin and the vector ABIs make of it.
fn is_one_of(stems: &str, symbol: &str) -> bool {
    const LONGEST_STEM: usize = 11;
    let variant = vector_variant_bits(symbol).and_then(|_| symbol[1..].split_once('_'));
    let name = variant.map_or(symbol, |it| it.1);
    let name = name.strip_prefix("__").unwrap_or(name);
    let name = ["_finite", "_stret", "_r"].iter().fold(name, |it, end| it.trim_end_matches(end));
    let mut plain = ["", "f", "l", "f128"].into_iter().filter_map(|it| name.strip_suffix(it));
    plain.any(|it| it.len() <= LONGEST_STEM && has(stems, it))
}

/// The operation of a name such as `__floatuntidf` or `__udivti3`, and whether a mode is a float's.
fn split_modes(symbol: &str) -> Option<(&str, bool)> {
    let name = symbol.strip_prefix("__")?;
    let name = name.strip_suffix(['2', '3', '4']).unwrap_or(name);
    let without_mode = |name: &'_ str| {
        let is_among = |modes: &[&str]| modes.iter().any(|mode| name.ends_with(mode));
        (is_among(&INTEGER_MODES) || is_among(&FLOAT_MODES))
            .then(|| (name.len() - 2, is_among(&FLOAT_MODES)))
    };
    let (end, is_float) = without_mode(name)?;
    let (end, also) = without_mode(&name[..end]).unwrap_or((end, false));
    Some((&name[..end], is_float || also))
}

/// The width of a function's vector variant, by the vector function ABIs: `_ZGVdN8v_sinf`.
pub(crate) fn vector_variant_bits(symbol: &str) -> Option<u16> {
    match symbol.strip_prefix("_ZGV")?.as_bytes() {
        [b'b' | b'n' | b's', b'N' | b'M', ..] => Some(128),
        [b'c' | b'd', b'N' | b'M', ..] => Some(256),
        [b'e', b'N' | b'M', ..] => Some(512),
        _ => None,
    }
}

/// Whether it only touches the pages of a frame that its caller is about to take.
pub(crate) fn is_stack_probe(symbol: &str) -> bool {
    matches!(symbol.trim_start_matches('_'), "chkstk_darwin" | "rust_probestack")
}

/// Whether a list of `words` has this one.
pub(crate) fn has(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_have_the_classes_of_their_jobs() {
        for (symbol, expected) in [
            ("__udivti3", "divide"),
            ("__udivmodti4", "divide"),
            ("__divtf3", "float divide"),
            ("__muldc3", "float"),
            ("__floatuntidf", "float"),
            ("__fixunsdfti", "float"),
            ("__truncsfhf2", "float"),
            ("__popcountdi2", "popcount"),
            ("remainderf", "float divide"),
            ("sqrtf", "float sqrt"),
            ("fmal", "float fma"),
            ("fmax", "float"),
            ("__aarch64_ldadd8_acq_rel", "atomic"),
            ("__atomic_compare_exchange_16", "atomic"),
            ("__sync_synchronize", "fence"),
            ("_ZGVdN8v_sinf", "vector float"),
            ("_ZGVdN8v_blend", "vector"),
            ("sin", "float"),
            ("cexpf", "float"),
            ("lgammaf_r", "float"),
            ("__pow_finite", "float"),
            ("__sincosf_stret", "float"),
            ("login", ""),
            ("__multi3", ""),
            ("__aarch64_have_lse_atomics", ""),
            ("_ZGVZ4mainE1x", ""),
            ("divide", ""),
        ] {
            assert_eq!(
                Vec::from_iter(helper_classes(symbol).names()).join(" "),
                expected,
                "{symbol}"
            );
        }
    }
}
