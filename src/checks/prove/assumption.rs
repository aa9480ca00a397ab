//! What a pass rests on. Each is printed with the passes that use it.

use crate::analysis::{CallGraph, Program};
use crate::base::verdict::{Proof, Verdict};

pub(super) const ABI: &str =
    "callees keep to the ABI, are not overridden, and do not throw or longjmp";
pub(super) const RETURNS_VALUE: &str = "the function returns a value, and not only leaves one in a result register or an empty `optional`";
pub(super) const LARGE_RESULT: &str =
    "a first argument that is filled and then returned is the place of a large result";
pub(super) const WHOLE_RESULT: &str =
    "the return type is as wide as the register that holds the outcome";
pub(super) const IN_BOUNDS: &str = "memory accesses stay in bounds, and counters do not wrap";
pub(super) const NO_ALIAS: &str = "distinct pointer arguments and globals do not alias, and a callee writes only through the pointers it is given";
pub(super) const SIZE_COVERS: &str =
    "a buffer's size, if it is not a known constant, covers the bytes that are loaded";
pub(super) const FIRST_TRIPS: &str =
    "copies of an outcome that do not cancel in the first 72 ways round do not cancel later";
pub(super) const NOT_COLLAPSED: &str =
    "a loop that may read a clock on each trip held no inner loop that the compiler removed";
pub(super) const CHAINED: &str = "the callee's result depends on the argument that it is given";
pub(super) const NO_ECHO: &str =
    "a callee that is given an outcome does not return what cancels it";
pub(super) const DATA_FACTORS: &str = "a factor that is loaded from the data is not zero";
pub(super) const LIBC_EXITS: &str =
    "an import named `err` or `error` that is given an exit status is the C library's";
pub(super) const COPIES_ALIKE: &str =
    "its inlined copies keep to the keys that speak of its arguments, its return or its size";
pub(super) const COPY_IS_WHOLE: &str =
    "the debug information gives an inlined copy all of its instructions";
pub(super) const NUMBERED: &str = "arguments are numbered by register: the compiler dropped none, and x86_64's pointer to a large result is the first";
pub(super) const IS_POINTER: &str =
    "the argument is the pointer, and no part of an index that is added to another";
pub(super) const MASK_ENABLES: &str = "the mask of a masked load or store enables some lane";
pub(super) const IMPORTS_UNSEEN: &str =
    "what imported, required and standard library callees do inside is not the function's doing";
const CALLBACKS_FOUND: &str =
    "a callee calls back only what the function's constants and variables were seen to lead to";
const DEPOSITS_UNSEEN: &str =
    "no callback is stored at run time in a variable of a file with over 256 KiB of code";

/// What a search of all that a function leads to rests on.
pub(super) fn of_callbacks(graph: &CallGraph<'_>) -> &'static [&'static str] {
    match graph.members.iter().all(Program::is_searched_for_deposits) {
        true => &[CALLBACKS_FOUND],
        false => &[CALLBACKS_FOUND, DEPOSITS_UNSEEN],
    }
}

/// Lists each assumption once, and none if nothing passed.
pub(super) fn tidy(proof: &mut Proof) {
    let has_pass = proof.checks.iter().any(|check| check.verdict == Verdict::Pass);
    let order = [
        ABI,
        IN_BOUNDS,
        NO_ALIAS,
        NUMBERED,
        IS_POINTER,
        SIZE_COVERS,
        RETURNS_VALUE,
        LARGE_RESULT,
        WHOLE_RESULT,
        FIRST_TRIPS,
        NOT_COLLAPSED,
        CHAINED,
        NO_ECHO,
        DATA_FACTORS,
        LIBC_EXITS,
        COPIES_ALIKE,
        COPY_IS_WHOLE,
        MASK_ENABLES,
        IMPORTS_UNSEEN,
        CALLBACKS_FOUND,
        DEPOSITS_UNSEEN,
    ];
    let is_used = |assumption: &&str| has_pass && proof.assumptions.contains(assumption);
    proof.assumptions = order.into_iter().filter(is_used).collect();
}
