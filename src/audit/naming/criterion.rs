//! criterion's names. The user's code passes the name to its own copy of `bench_function`, which
//! leads through a table of methods to the copy of `iter`.

use super::calls::Call;
use super::{Name, Namer};
use crate::image::{Function, demangle};

/// Those of criterion's functions that are generic over the user's closure.
fn is_plumbing(name: &str) -> bool {
    ["criterion::", "core::", "alloc::"]
        .iter()
        .any(|own| name.trim_start_matches('<').starts_with(own))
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
        let is_registration = image.code_at(target).is_none()
            || callee_name
                .is_none_or(|name| name.contains("::bench_") || name.contains("run_bench"));
        if !is_registration || caller_name.as_deref().is_some_and(is_plumbing) {
            return None;
        }
        let found = self.survey.calls.get(self.program, &caller);
        let calls = found.up_to(site);
        let (own, earlier) = match calls.split_last() {
            Some((last, earlier)) if last.code.contains(&site) => (Some(last), earlier),
            _ => (None, calls),
        };
        let is_ungrouped =
            own.is_some_and(|call| call.name.contains("Criterion") && !call.name.contains("Group"));
        let since_last = earlier.iter().rev().take_while(|call| !call.name.contains("::bench_"));
        let ids = since_last.filter(|call| call.name.contains("BenchmarkId"));
        let id = own.into_iter().chain(ids).find_map(|call| self.string_passed(call));
        let group = earlier.iter().rev().find(|call| call.name.ends_with("::benchmark_group"));
        let group = group.filter(|_| !is_ungrouped).and_then(|call| self.string_passed(call));
        let text = match (group, id) {
            (Some(group), Some(id)) => format!("{group}/{id}"),
            (None, Some(id)) => id,
            (group, None) => {
                let ordinal = earlier.iter().filter(|call| call.name.contains("::bench_")).count();
                format!("{}#{}", group.or(caller_name)?, ordinal + 1)
            }
        };
        Some(Name { text, location: self.users_line(site, &caller) })
    }

    /// The first pair of arguments that is a pointer to text, and its length.
    fn string_passed(&self, call: &Call) -> Option<String> {
        call.constants.windows(2).find_map(|pair| self.text_at(pair[0]?, pair[1]?))
    }
}
