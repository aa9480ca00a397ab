//! The functions whose names do not tell what they hold. A listing that is compared gives each a
//! hash of its code, so that a change in it shows in the function that uses it.

use rustc_hash::FxHashSet;

use crate::image::{Image, RESOLVER_SUFFIX, is_moved_body};

pub(super) struct VagueNames {
    /// Of Rust symbols that differ only in their hashes, as a generic function's instances do.
    shared_stems: FxHashSet<String>,
    /// The functions that have a version for each CPU.
    versioned: FxHashSet<String>,
}

impl VagueNames {
    pub fn of(image: &Image<'_>) -> VagueNames {
        let functions = image.functions();
        let mut stems =
            Vec::from_iter(functions.iter().filter_map(|it| rust_stem(it.names.first()?)));
        stems.sort_unstable();
        let shared = stems.windows(2).filter(|pair| pair[0] == pair[1]);
        let names = functions.iter().flat_map(|function| &function.names);
        VagueNames {
            shared_stems: shared.map(|pair| pair[0].to_owned()).collect(),
            versioned: names
                .filter_map(|it| it.strip_suffix(RESOLVER_SUFFIX))
                .map(str::to_owned)
                .collect(),
        }
    }

    pub fn contains(&self, symbol: &str) -> bool {
        let is_version =
            |(owner, _)| self.versioned.contains(owner) && !symbol.ends_with(RESOLVER_SUFFIX);
        rust_stem(symbol).is_some_and(|stem| self.shared_stems.contains(stem))
            || symbol.split_once('.').is_some_and(is_version)
            || is_moved_body(symbol)
    }
}

fn rust_stem(symbol: &str) -> Option<&str> {
    Some(&symbol[..symbol.rfind("17h")?]).filter(|it| it.starts_with("_ZN"))
}
