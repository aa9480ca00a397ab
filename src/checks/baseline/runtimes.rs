//! The two places where the GNU runtime, which a static aarch64 program holds, guards an extension
//! by something other than a test of the processor that values can follow.

use super::routine::Routine;
use super::survey::Site;
use crate::image::{FileKind, Image};
use crate::machine::Action;

/// DWARF's number for the register that holds SVE's vector length.
const VECTOR_GRANULES: i32 = 46;

/// glibc's allocator tags memory if a tunable says so, which start-up clears without the feature.
const TAGGING: [&str; 8] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "_int_realloc",
    "_mid_memalign",
    "malloc_usable_size",
];

/// Whether `site` is one of them. It is the first for its feature in `routine`, at `entry`.
pub(super) fn is_guarded_by_runtime(
    image: &Image<'_>,
    routine: &Routine,
    entry: u64,
    site: &Site,
) -> bool {
    let items = &routine.body.items;
    match site.feature.as_deref() {
        // libgcc's unwinder reads the vector length only for a frame that has SVE's registers.
        Some("sve") => {
            let mut scalable = items.iter().filter(|it| {
                it.features().is_none_or(|needs| !needs.is_empty() && needs[0] != "lse")
            });
            let is_unwinder = |name: &String| {
                ["_Unwind_", "uw_", "execute_stack_op"].iter().any(|it| name.starts_with(it))
            };
            let names = image.names_at(entry);
            (names.is_empty() || names.iter().any(is_unwinder))
                && scalable.all(|it| {
                    it.traits().length_multiple.is_some_and(|it| it.least == 2 && !it.is_added)
                })
                && items.iter().any(|it| it.meaning().action == Action::Compare(VECTOR_GRANULES))
        }
        Some("memtag") => {
            let is_allocator = |name: &String| {
                let name = name.trim_start_matches("__libc_");
                name.starts_with("mtag_tag_")
                    || name.split('.').next().is_some_and(|it| TAGGING.contains(&it))
            };
            let names = image.names_at(entry);
            // In the shared C library, all code is its own.
            let is_own = names.is_empty() && image.kind() == FileKind::Shared;
            image.holds_c_library() && (is_own || names.iter().any(is_allocator))
        }
        _ => false,
    }
}
