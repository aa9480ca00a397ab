//! Tells apart the things whose names do not. A listing that is compared gives such a function a
//! hash of its code, so that a change in it shows in the function that uses it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::names::{Edition, Names, Purpose};
use super::surroundings::{Sketch, Surroundings};
use super::{Depth, Lister, Options, contents};
use crate::analysis::FunctionId;

/// How many vague functions in a row are followed. They may call each other without end.
const DEEPEST: usize = 16;
/// How many digits of a hash are shown.
const DIGITS: usize = 6;

impl Names<'_, '_> {
    /// A hash of a function's code, where its name does not say what it holds. Otherwise empty.
    pub fn instance(&mut self, address: u64) -> String {
        if self.is_vague(address) { self.mark(address) } else { String::new() }
    }

    /// What to add to the name of `address` in the current function, as against any other.
    pub fn local_mark(&mut self, address: u64, purpose: Purpose) -> String {
        let image = self.image();
        if !self.compares_tables() {
            return String::new();
        } else if purpose == Purpose::Destination || self.is_only_a_jump {
            // A compiler makes a jump of a function whose code is the same as another's.
            let address = if self.is_in_got(address) {
                image.pointer_at(address).unwrap_or(address)
            } else {
                address
            };
            let is_wanted = self.is_only_a_jump && !self.is_vague(address);
            return if is_wanted { self.mark(address) } else { String::new() };
        }
        let address =
            self.is_in_got(address).then(|| image.pointer_at(address)).flatten().unwrap_or(address);
        let number = || {
            let (around, _) =
                self.around.filter(|_| image.is_variable(address) || image.is_import(address))?;
            around.number_of(image.arch(), &image.symbol_containing(address)?.0)
        };
        number().map(|number| format!("#{number}")).unwrap_or_default()
    }

    fn is_vague(&mut self, address: u64) -> bool {
        let image = self.image();
        let Some((around, member)) = self.around.filter(|_| self.compares_tables()) else {
            return false;
        };
        if image.code_at(address).is_none() && !image.is_import(address) {
            return false;
        }
        let names = image.names_at(address);
        let Some(range) = image.range_from(address).filter(|_| names.is_empty()) else {
            return names.iter().any(|symbol| around.is_vague(member, symbol, self.edition));
        };
        // A nameless function is named after its own instructions alone.
        let size = range.end - range.start;
        let shared = around.lookalikes.get_or((member, size), || {
            let (mut seen, all) = (FxHashSet::default(), around.nameless_of_size(member, size));
            let names = all.iter().filter(|_| all.len() > 1).map(|&it| self.unnamed_function(it));
            Arc::new(names.filter(|name| !seen.insert(name.clone())).collect())
        });
        !shared.is_empty() && shared.contains(&self.unnamed_function(address))
    }

    fn mark(&mut self, address: u64) -> String {
        let Some((around, member)) = self.around else { return String::new() };
        let code = around.graph.locate(member, &around.graph.members[member].callee(address));
        let Some(id) = code.filter(|&id| around.graph.function(id).is_some()) else {
            return String::new();
        };
        let Some(met) = &mut self.met else {
            return format!("#{:.DIGITS$}", self.identity(around, id, DEEPEST));
        };
        // The hash of a table behind a pointer is kept for every function.
        met.extend((self.depth == 0).then_some(id));
        self.is_transient = true;
        String::new()
    }

    /// A hash of the function and of the vague ones that it leads to, up to `depth` calls down.
    fn identity(&mut self, around: &Surroundings<'_>, id: FunctionId, depth: usize) -> Arc<str> {
        around.identities.get_or((id, depth, self.edition), || {
            let (own, met) = &*around.sketches.get_or((id, self.edition), || self.sketch(id));
            let mut all = own.clone();
            for &next in met.iter().filter(|_| depth > 0) {
                all += &self.identity(around, next, depth - 1);
            }
            contents::hash(all.as_bytes()).into()
        })
    }

    fn sketch(&mut self, id: FunctionId) -> Sketch {
        let Some((around, function)) =
            self.around.and_then(|it| Some((it.0, it.0.graph.function(id)?)))
        else {
            return Sketch::default();
        };
        let lister = self.sketchers.entry(id.member).or_insert_with(|| {
            let options = Options { edition: self.edition, ..Options::stable(Depth::Flat) };
            Lister::new(&around.graph.members[id.member], options).within(around)
        });
        lister.names.met = Some(Vec::new());
        let hash = lister.list(&function).code_hash();
        Arc::new((hash, lister.names.met.take().unwrap_or_default()))
    }
}

impl Surroundings<'_> {
    /// What listings have shown after the name of this function, if any has had to.
    pub fn mark_of(&self, id: FunctionId) -> Option<String> {
        self.identities.get(&(id, DEEPEST, Edition::LATEST)).map(|hash| hash[..DIGITS].to_owned())
    }
}
