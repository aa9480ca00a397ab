//! Google Benchmark's names. An initialiser gives the name, as a C string, to an object in which
//! it also stores the function or a fixture's table of methods.

use super::calls::Call;
use super::{Name, Namer};
use crate::image::Function;

const TAKE_A_NAME: &[&str] = &["Benchmark::Benchmark(char", "::SetName(char", "RegisterBenchmark"];

impl Namer<'_, '_> {
    pub(super) fn google_names(&self, function: &Function) -> Vec<Name> {
        self.climb(function, |site, target| {
            let Some(initialiser) = self.program.image.function_containing(site) else {
                return Vec::new();
            };
            let found = self.survey.calls.get(self.program, &initialiser);
            let holders = found.stored.iter().filter(|(constant, _)| *constant == target);
            let by_object = holders.filter_map(|&(_, object)| {
                let calls = found.calls.iter().rev().filter(|call| call.first_argument == object);
                calls.filter_map(|call| self.name_given(call, 1)).next()
            });
            let passing = found.calls.iter().filter(|call| call.constants[1] == Some(target));
            let by_argument = passing.filter_map(|call| self.name_given(call, 0));
            by_object.chain(by_argument).map(|text| Name { text, location: None }).collect()
        })
    }

    fn name_given(&self, call: &Call, argument: usize) -> Option<String> {
        let takes_name = call.name.is_empty() || TAKE_A_NAME.iter().any(|f| call.name.contains(f));
        let address = call.constants[argument].filter(|_| takes_name)?;
        let length = memchr::memchr(0, self.program.image.read_only_at(address)?)?;
        self.text_at(address, length as u64)
    }
}
