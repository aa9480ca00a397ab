//! Google Benchmark's names. An initialiser gives the name, as a C string, to an object in which
//! it also stores the function or a fixture's table of methods.

use super::calls::Call;
use super::{Name, Namer};
use crate::image::{Function, demangle};

const TAKE_A_NAME: &[&str] = &["Benchmark::Benchmark(char", "::SetName(char", "RegisterBenchmark"];

/// Whether a function's symbol would tell the user nothing.
fn is_nameless(function: &Function) -> bool {
    function
        .names
        .first()
        .is_none_or(|symbol| ["lambda", "$_"].iter().any(|mark| demangle(symbol).contains(mark)))
}

impl Namer<'_, '_> {
    pub(super) fn google_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| {
            let Some(initialiser) = self.program.image.function_containing(site) else {
                return Vec::new();
            };
            let found = self.survey.calls.get(self.program, &initialiser);
            let holders = found.stored.iter().filter(|&&(constant, _)| {
                constant == target || self.is_table_of(constant, function)
            });
            let by_object = holders.filter_map(|&(_, object)| {
                let calls =
                    found.calls.iter().rev().filter(|call| call.first_argument == Some(object));
                calls.filter_map(|call| self.name_given(call, 1)).next()
            });
            let passing = found.calls.iter().filter(|call| call.constant(1) == Some(target));
            let by_argument = passing.filter_map(|call| self.name_given(call, 0));
            let mut texts: Vec<String> = by_object.chain(by_argument).collect();
            let is_initialiser =
                found.calls.iter().any(|call| call.name.contains("RegisterBenchmark"));
            if texts.is_empty() && is_initialiser && is_nameless(function) {
                texts.extend(self.string_built_in(&found.up_to(site)));
            }
            texts.into_iter().map(|text| Name { text, location: None }).collect()
        })
    }

    /// Whether `function` is among the first methods of the table at `address`.
    fn is_table_of(&self, address: u64, function: &Function) -> bool {
        const METHODS: u64 = 8;
        let image = self.program.image;
        let mut entries =
            (0..METHODS).map_while(|index| image.pointer_at(address.checked_add(8 * index)?));
        entries.any(|method| method == function.range.start)
    }

    /// Later versions take a `std::string`, which only its nearness ties to the function.
    fn string_built_in(&self, calls: &[&Call]) -> Option<String> {
        let mut since =
            calls.iter().rev().take_while(|call| !call.name.contains("RegisterBenchmark"));
        since.find_map(|call| {
            let passed = call.constant(1).filter(|_| call.name.contains("string"));
            passed
                .and_then(|address| self.c_string_at(address))
                .or_else(|| Some(call.spelled.last()?.text.clone()))
        })
    }

    fn name_given(&self, call: &Call, argument: usize) -> Option<String> {
        let takes_name = call.name.is_empty() || TAKE_A_NAME.iter().any(|f| call.name.contains(f));
        self.c_string_at(call.constant(argument).filter(|_| takes_name)?)
    }

    fn c_string_at(&self, address: u64) -> Option<String> {
        let length = memchr::memchr(0, self.program.image.read_only_at(address)?)?;
        self.text_at(address, length as u64)
    }
}
