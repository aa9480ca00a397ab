//! What one callee amounts to, whatever is around its call.

use super::barriers;
use super::instruction::{Effort, effort_of};
use super::inventory::Inventory;
use super::naming::outline;
use crate::analysis::Program;
use crate::analysis::cfg::Callee;
use crate::analysis::references::{Reference, References};
use crate::flow::known;
use crate::machine::ir::{Effect, Flow, Operand};
use crate::machine::{Class, Lifted};

/// The functions of `math.h` that can set `errno`, so that a compiler keeps a dropped call for that.
const SET_ERRNO: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fmod",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "pow",
    "remainder",
    "sin",
    "sinh",
    "sqrt",
    "tan",
];

/// The largest function, in bytes, that is taken for a wrapper of the allocator.
const LARGEST_WRAPPER: u64 = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CallKind {
    /// What rustc leaves of an allocation that it removed.
    Residue,
    /// A function that at most returns a constant or an argument.
    Idle,
    /// It only hands its inputs to barriers.
    Hollow,
    /// A pointer that may lead to a function of those two kinds.
    MaybeIdle,
    /// It frees memory, as dropping an input does.
    Release,
    Allocate,
    Copy,
    Fill,
    /// It allocates and copies, as cloning a `Vec` or a `String` does.
    Duplicate,
    /// It asks C++'s runtime whether to set up a static.
    Guard,
    Maths,
    Work,
}

impl CallKind {
    /// Whether a compiler would not have left the call if it could see that it was useless.
    pub fn does_something(self) -> bool {
        !matches!(self, CallKind::Residue | CallKind::Release) && !self.is_idle()
    }

    pub fn is_idle(self) -> bool {
        matches!(self, CallKind::Idle | CallKind::Hollow | CallKind::MaybeIdle)
    }
}

pub(super) fn kind_of_call(inventory: &Inventory<'_>, callee: &Callee) -> CallKind {
    inventory.kinds.get_or(callee.address, || find_kind(inventory, callee))
}

/// In stripped Rust code, a bare return is what is left of an allocation.
fn find_kind(inventory: &Inventory<'_>, callee: &Callee) -> CallKind {
    let Some(start) = callee.address else { return CallKind::Work };
    let (end, size) = follow_idle_code(inventory.program, start);
    let names = [&callee.names[..], &inventory.image.names_at(end)].concat();
    match size {
        _ if names.iter().any(|name| name.contains("no_alloc_shim")) => CallKind::Residue,
        Some(0) if inventory.is_rust && names.is_empty() => CallKind::Residue,
        Some(_) => CallKind::Idle,
        None if names.is_empty() && wraps_allocator(inventory, end) => CallKind::Allocate,
        None => (names.iter().find_map(|name| kind_by_name(name)))
            .or_else(|| barriers::kind_of_body(inventory, end))
            .unwrap_or(CallKind::Work),
    }
}

fn kind_by_name(symbol: &str) -> Option<CallKind> {
    let (name, path) = (known::canonical(symbol), outline(symbol));
    let has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
    let is_maths = |stem: &&str| matches!(name.strip_prefix(stem), Some("" | "f" | "l"));
    let is_container = has(&["alloc::vec::Vec", "alloc::string::String", "alloc::slice"]);
    Some(match name {
        "free" => CallKind::Release,
        "malloc" | "calloc" | "posix_memalign" => CallKind::Allocate,
        "memcpy" | "memmove" => CallKind::Copy,
        "memset" => CallKind::Fill,
        _ if symbol == "__cxa_guard_acquire" => CallKind::Guard,
        _ if has(&[
            "__rust_dealloc",
            "ptr::drop_in_place",
            "ptr::drop_glue",
            "operator delete",
            "::~",
        ]) =>
        {
            CallKind::Release
        }
        _ if has(&["operator new", "basic_string::_M_create"]) => CallKind::Allocate,
        _ if path.trim_end_matches("_zeroed").ends_with("__rust_alloc") => CallKind::Allocate,
        _ if is_container && has(&["Clone::clone", "::to_vec"]) => CallKind::Duplicate,
        _ if SET_ERRNO.iter().any(is_maths) => CallKind::Maths,
        _ => return None,
    })
}

fn wraps_allocator(inventory: &Inventory<'_>, address: u64) -> bool {
    let image = inventory.image;
    let range = image.function_range(address).filter(|it| it.end - it.start <= LARGEST_WRAPPER);
    let found = References::default().with(&inventory.program.code, range.as_slice());
    let used = found.all();
    let allocates = |it: &Reference| {
        image.names_at(it.to).iter().any(|name| kind_by_name(name) == Some(CallKind::Allocate))
    };
    !used.is_empty() && used.iter().all(allocates)
}

/// Follows moves and jumps from `start`. Gives the last address jumped to and, if a return comes
/// before anything else, how many instructions precede it.
fn follow_idle_code(program: &Program<'_>, start: u64) -> (u64, Option<usize>) {
    const LONGEST: usize = 12;
    let (mut address, mut entry) = (start, start);
    for count in 0..LONGEST {
        let Some(instruction) = program.code.instruction_at(address).ok().and_then(|it| it.lift())
        else {
            break;
        };
        let slot = instruction.effects.iter().find_map(|effect| match *effect {
            Effect::Load { address, .. } => Some(address),
            _ => None,
        });
        let jumped_to = match (instruction.flow, slot) {
            (Flow::Return, _) => return (entry, Some(count)),
            (Flow::Jump(Operand::Const(target)), _) => Some(program.code.past_stubs(target)),
            (Flow::Jump(_), Some(Operand::Const(slot))) => program.image.constant_at(slot, 8),
            (Flow::Next, _) if is_idle(&instruction) => {
                address = instruction.end();
                continue;
            }
            _ => None,
        };
        let Some(target) = jumped_to else { break };
        (address, entry) = (target, target);
    }
    (entry, None)
}

fn is_idle(instruction: &Lifted) -> bool {
    let is_copy =
        |effect: &Effect| matches!(effect, Effect::Assign { .. } | Effect::SetFlags { .. });
    instruction.is(Class::Stack)
        || (effort_of(instruction) == Effort::Move && instruction.effects.iter().all(is_copy))
}
