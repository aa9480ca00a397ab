//! What the rest of a file tells of the things that one function refers to. It takes a reading of
//! the whole file, so only listings that are to be compared have it, and each part is made when
//! it is first needed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Edition, is_made_up, readable_name};
use crate::analysis::{CallGraph, FunctionId, Pieces, Program};
use crate::base::arch::Arch;
use crate::base::memo::Memo;
use crate::flow::known::{is_rust_dependency, is_rust_symbol};
use crate::image::{FileKind, Image, RESOLVER_SUFFIX, demangle, is_moved_body, is_task_body};

/// A hash of a function's code, and the vague functions that it refers to, in order.
pub(super) type Sketch = Arc<(String, Vec<FunctionId>)>;

pub(crate) struct Surroundings<'a> {
    pub(super) graph: CallGraph<'a>,
    /// For each member.
    pieces: Vec<OnceLock<Pieces>>,
    vague: OnceLock<VagueNames>,
    /// The build that one function of this is compared with.
    other: &'a [Image<'a>],
    /// By architecture and symbol, the variables that are not the first to be shown by their name.
    namesakes: OnceLock<FxHashMap<(Arch, String), usize>>,
    /// For each member, the starts of its nameless functions by their size.
    nameless: Vec<OnceLock<FxHashMap<u64, Vec<u64>>>>,
    /// By member and size, the names that several of those have.
    pub(super) lookalikes: Memo<(usize, u64), Arc<FxHashSet<String>>>,
    pub(super) sketches: Memo<(FunctionId, Edition), Sketch>,
    /// By function, and by how many calls down it is followed.
    pub(super) identities: Memo<(FunctionId, usize, Edition), Arc<str>>,
}

impl<'a> Surroundings<'a> {
    /// For the members of one file.
    pub fn new(programs: &'a [Program<'a>]) -> Self {
        Surroundings {
            graph: CallGraph::new(programs),
            pieces: programs.iter().map(|_| OnceLock::new()).collect(),
            vague: OnceLock::new(),
            other: &[],
            namesakes: OnceLock::new(),
            nameless: programs.iter().map(|_| OnceLock::new()).collect(),
            lookalikes: Memo::default(),
            sketches: Memo::default(),
            identities: Memo::default(),
        }
    }

    /// An instance of a Rust generic is told from one that only the `other` build has.
    pub fn against(self, other: &'a [Image<'a>]) -> Self {
        Surroundings { other, ..self }
    }

    fn image(&self, member: usize) -> &'a Image<'a> {
        self.graph.members[member].image
    }

    /// `None` for an object, whose relocations tell as much.
    pub(super) fn pieces(&self, member: usize) -> Option<&Pieces> {
        let image = self.image(member);
        (image.kind() != FileKind::Object)
            .then(|| self.pieces[member].get_or_init(|| Pieces::of(image)))
    }

    /// Whether a function's name does not tell what it holds.
    pub(super) fn is_vague(&self, member: usize, symbol: &str, edition: Edition) -> bool {
        let vague = self.vague.get_or_init(|| VagueNames::of(self.graph.members, self.other));
        let is_version =
            |(owner, _)| vague.versioned.contains(owner) && !symbol.ends_with(RESOLVER_SUFFIX);
        vague.shared.contains(&(self.image(member).arch() as u8, shown(symbol).into_owned()))
            || symbol.split_once('.').is_some_and(is_version)
            || is_moved_body(symbol) && (edition >= Edition::Places || !is_task_body(symbol))
            || edition >= Edition::Places && hides_type_arguments(symbol)
    }

    /// From 2: which of the file's variables of one name has this symbol. They keep the source's order.
    pub(super) fn number_of(&self, arch: Arch, symbol: &str) -> Option<usize> {
        let numbers = self.namesakes.get_or_init(|| {
            let (mut numbers, mut by_name) = (FxHashMap::default(), FxHashMap::default());
            for image in self.graph.members.iter().map(|it| it.image) {
                for (symbol, address) in image.data_symbols() {
                    // Only the statics of a C++ function lose a part of their symbols when shown.
                    let may_share = is_rust_symbol(&symbol)
                        || symbol.starts_with("_ZZ")
                        || symbol.contains('.');
                    if !may_share || !image.is_variable(address) || is_made_up(&symbol) {
                        continue;
                    }
                    let count = by_name.entry((image.arch(), readable_name(&symbol))).or_insert(0);
                    numbers.entry((image.arch(), symbol.into_owned())).or_insert_with(|| {
                        *count += 1;
                        *count
                    });
                }
            }
            numbers.retain(|_, number| *number > 1);
            numbers
        });
        numbers.get(&(arch, symbol.to_owned())).copied()
    }

    pub(super) fn nameless_of_size(&self, member: usize, size: u64) -> &[u64] {
        let by_size = self.nameless[member].get_or_init(|| {
            let mut by_size: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
            for function in self.image(member).functions().iter().filter(|it| it.names.is_empty()) {
                by_size
                    .entry(function.range.end - function.range.start)
                    .or_default()
                    .push(function.range.start);
            }
            by_size
        });
        by_size.get(&size).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
struct VagueNames {
    /// By architecture, the names of several functions: static ones, or a generic one's instances.
    shared: FxHashSet<(u8, String)>,
    /// The functions that have a version for each CPU.
    versioned: FxHashSet<String>,
}

impl VagueNames {
    fn of(programs: &[Program<'_>], other: &[Image<'_>]) -> VagueNames {
        let (mut names, mut first) = (VagueNames::default(), FxHashMap::default());
        for (member, image) in programs.iter().map(|it| it.image).enumerate() {
            for (symbol, address) in image.code_symbols() {
                names.versioned.extend(symbol.strip_suffix(RESOLVER_SUFFIX).map(str::to_owned));
                // Each member may have a copy of an inline function, under one symbol.
                let is_copy = is_rust_symbol(&symbol)
                    || (image.kind() == FileKind::Object && !image.is_private(address));
                let name = (image.arch() as u8, shown(&symbol).into_owned());
                let which = if is_copy {
                    Ok(without_unit(&symbol).to_owned())
                } else {
                    Err((member, address))
                };
                if *first.entry(name.clone()).or_insert_with(|| which.clone()) != which {
                    names.shared.insert(name);
                }
            }
        }
        for image in other {
            for (symbol, _) in image.code_symbols().filter(|it| is_rust_symbol(&it.0)) {
                let name = (image.arch() as u8, shown(&symbol).into_owned());
                if first.get(&name).is_some_and(|it| it.as_deref() != Ok(without_unit(&symbol))) {
                    names.shared.insert(name);
                }
            }
        }
        names
    }
}

/// Whether it is a method of one of the project's generic Rust types, whose legacy symbol has only
/// the parameters: `Ring<T>::push`. Any real type there has a path, or is in lower case.
fn hides_type_arguments(symbol: &str) -> bool {
    let is_parameter =
        |it: &str| it.starts_with(|c: char| c.is_uppercase() || c == '_') && !it.contains("::");
    symbol.contains("$LT$")
        && is_rust_dependency(symbol)
        && demangle(symbol).split(['<', '>', ',', ' ']).any(is_parameter)
}

/// The same for symbols that a listing shows alike. C++ is slow to demangle, and need not be.
fn shown(symbol: &str) -> Cow<'_, str> {
    let symbol = without_unit(symbol);
    if is_rust_symbol(symbol) { demangle(symbol).into() } else { symbol.into() }
}

/// Less the number that makes a static function's name unique.
fn without_unit(symbol: &str) -> &str {
    let end = symbol.find(".llvm.").or_else(|| symbol.find(".__uniq."));
    &symbol[..end.unwrap_or(symbol.len())]
}
