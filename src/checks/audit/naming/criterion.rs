//! criterion's names. The user's code passes the name to its own copy of `bench_function`, which
//! leads through a table of methods to the copy of `iter`.

use super::calls::Call;
use super::{Name, Namer};
use crate::image::{Function, demangle};

/// Those of criterion's functions that are generic over the user's closure.
fn is_plumbing(name: &str) -> bool {
    let path = name.trim_start_matches('<');
    ["criterion::", "core::", "alloc::"].iter().any(|own| path.starts_with(own))
}

/// Whether a function takes a benchmark, or is what is left of one that does after inlining.
fn registers(name: &str) -> bool {
    is_plumbing(name)
        && ["::bench_", "::run_bench", "::common"].iter().any(|part| name.contains(part))
}

fn opens_group(call: &Call) -> bool {
    call.name.contains(">::benchmark_group")
}

impl Namer<'_, '_> {
    pub(super) fn criterion_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| Vec::from_iter(self.registered_at(site, target)))
    }

    fn registered_at(&self, site: u64, target: u64) -> Option<Name> {
        let image = self.program.image;
        let caller = image.function_containing(site)?;
        let caller_name = caller.names.first().map(|symbol| demangle(symbol));
        let callee_name = image.names_at(target).first().map(|symbol| demangle(symbol));
        let is_table = image.code_at(target).is_none();
        // With LTO the user's function may hold all of criterion's, and call the routine itself.
        let is_registration =
            is_table || callee_name.is_none_or(|name| registers(&name) || name.contains("Routine"));
        if !is_registration || caller_name.as_deref().is_some_and(is_plumbing) {
            return None;
        }
        let found = self.survey.calls.get(self.program, &caller);
        let calls = &found.up_to(site)[..];
        let own = calls.last().filter(|last| last.code.contains(&site));
        let id = own.and_then(|call| self.string_passed(call));
        let id = id.or_else(|| match (&caller_name, calls) {
            (Some(_), _) => self.id_built_in(calls),
            // With no symbols, a group of one is told by the object that both calls are given.
            (None, [.., opening, last]) if opening.first_argument == last.first_argument => {
                self.string_passed(opening).filter(|_| own.is_some())
            }
            (None, _) => None,
        });
        let is_grouped =
            own.is_none_or(|call| call.name.contains("Group") || !call.name.contains("Criterion"));
        let group = self.group_opened_in(calls).filter(|_| is_grouped);
        let text = match (group, id) {
            (Some(group), Some(id)) if group != id => format!("{group}/{id}"),
            (group, id) => id.or(group).or(caller_name)?,
        };
        Some(Name { text, location: self.users_line(site, &caller) })
    }

    /// The text that the last of `calls` was prepared with, since the benchmark before it.
    fn id_built_in(&self, calls: &[&Call]) -> Option<String> {
        let (last, earlier) = calls.split_last()?;
        let since =
            earlier.iter().rev().take_while(|call| !registers(&call.name) && !opens_group(call));
        [last].into_iter().chain(since).find_map(|call| {
            let takes_text = call.name.contains("BenchmarkId") || call.name == "memcpy";
            let passed = self.string_passed(call).filter(|_| takes_text);
            passed.or_else(|| Some(call.spelled.iter().find(|s| s.is_allocated)?.text.clone()))
        })
    }

    fn group_opened_in(&self, calls: &[&Call]) -> Option<String> {
        let is_closing = |call: &Call| {
            call.name.contains("BenchmarkGroup")
                && ["drop", "finish"].iter().any(|end| call.name.contains(end))
        };
        let mut open = calls.iter().rev().take_while(|call| !is_closing(call));
        self.string_passed(open.find(|call| opens_group(call))?)
    }

    /// The first pair of arguments that is a pointer to text, and its length.
    fn string_passed(&self, call: &Call) -> Option<String> {
        call.constants.windows(2).find_map(|pair| self.text_at(pair[0]?, pair[1]?))
    }
}
