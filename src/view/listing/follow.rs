//! Goes from a function into its callees, nearest first, across libraries and into the vDSO.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::{Exit, Lister, Listing, Options, readable_name};
use crate::analysis::Program;
use crate::flow::known;
use crate::image::{Function, Image};
use crate::machine::Syntax;

/// With no depth given, stop after this many: `printf` alone leads to hundreds.
const MOST_BY_DEFAULT: usize = 40;

/// Where callees may be.
pub(crate) struct Scope<'a> {
    /// In the order that they are searched for an import.
    pub images: Vec<&'a Image<'a>>,
    pub vdso: Option<&'a Image<'a>>,
}

pub(crate) struct Callee<'a> {
    pub image: &'a Image<'a>,
    pub function: Function,
    pub listing: Listing,
    /// How it is reached: `called by main`.
    pub route: String,
}

#[derive(Default)]
pub(crate) struct Followed<'a> {
    pub callees: Vec<Callee<'a>>,
    /// Imports that no library has.
    pub undefined: BTreeSet<String>,
    /// Callees left unread for want of room.
    pub left_out: usize,
    /// Whether a function would have gone on into a vDSO, had there been one.
    pub wants_vdso: bool,
}

struct Step<'a> {
    image: &'a Image<'a>,
    function: Function,
    route: String,
    depth: usize,
}

struct Walk<'s, 'a> {
    scope: &'s Scope<'a>,
    queue: VecDeque<Step<'a>>,
    seen: HashSet<(*const Image<'a>, u64)>,
    followed: Followed<'a>,
}

impl<'a> Scope<'a> {
    /// The callees of `function`, whose listing is `listing`, down to `depth` calls away.
    pub fn follow(
        &self,
        image: &'a Image<'a>,
        (function, listing): (&Function, &Listing),
        depth: Option<usize>,
        syntax: Syntax,
    ) -> Followed<'a> {
        let seen = HashSet::from([(std::ptr::from_ref(image), function.range.start)]);
        let mut walk =
            Walk { scope: self, queue: VecDeque::new(), seen, followed: Followed::default() };
        walk.leave(image, function, listing, 1);
        while let Some(Step { image, function, route, depth: reached }) = walk.queue.pop_front() {
            if depth.is_none() && walk.followed.callees.len() == MOST_BY_DEFAULT {
                walk.followed.left_out = 1 + walk.queue.len();
                break;
            }
            let listing =
                Lister::new(&Program::new(image), Options::detailed(syntax)).list(&function);
            if depth.is_none_or(|depth| reached < depth) {
                walk.leave(image, &function, &listing, reached + 1);
            }
            walk.followed.callees.push(Callee { image, function, listing, route });
        }
        walk.followed
    }
}

impl<'a> Walk<'_, 'a> {
    fn leave(
        &mut self,
        image: &'a Image<'a>,
        function: &Function,
        listing: &Listing,
        depth: usize,
    ) {
        let caller = &listing.name;
        let mut goes_elsewhere = image.is_ifunc_resolver(function.range.start);
        for exit in &listing.exits {
            match exit {
                // Their listings are long, and say nothing of what the caller costs.
                Exit::Call(Some((name, _)))
                    if known::never_returns(name) || known::always_exits_with_status(name) => {}
                Exit::Call(Some((_, address))) => self.call(image, *address, caller, depth),
                Exit::Call(None) | Exit::Jump => goes_elsewhere = true,
                Exit::Trap(_) => {}
            }
        }
        if goes_elsewhere && is_c_library(image) {
            self.enter_vdso(function, caller, depth);
        }
    }

    fn call(&mut self, image: &'a Image<'a>, address: u64, caller: &str, depth: usize) {
        let (mut image, mut address) = (image, address);
        if image.is_import(address) {
            let name = image.names_at(address).swap_remove(0);
            let defines = |&image: &&'a Image<'a>| Some((image, image.exported(&name)?));
            let Some(found) = self.scope.images.iter().find_map(defines) else {
                self.followed.undefined.insert(readable_name(&name));
                return;
            };
            (image, address) = found;
        }
        match image.ifunc_resolver(address) {
            Some(resolver) => {
                let route =
                    format!("the IFUNC resolver that picks, at load time, what {caller} calls");
                self.enter(image, resolver, route, depth);
            }
            None => self.enter(image, address, format!("called by {caller}"), depth),
        }
    }

    /// The C library reaches the vDSO through pointers that the loader sets, to functions that
    /// have its own functions' names.
    fn enter_vdso(&mut self, function: &Function, caller: &str, depth: usize) {
        const IN_EVERY_VDSO: [&str; 3] = ["clock_gettime", "clock_getres", "gettimeofday"];
        let Some(vdso) = self.scope.vdso else {
            self.followed.wants_vdso |=
                function.names.iter().any(|name| IN_EVERY_VDSO.contains(&&**name));
            return;
        };
        let names = function
            .names
            .iter()
            .map(|name| name.trim_start_matches('_').trim_start_matches("sched_"));
        let mut symbols =
            names.flat_map(|name| [format!("__vdso_{name}"), format!("__kernel_{name}")]);
        if let Some(address) = symbols.find_map(|symbol| vdso.exported(&symbol)) {
            self.enter(
                vdso,
                address,
                format!("the vDSO function that {caller} reaches through a pointer"),
                depth,
            );
        }
    }

    fn enter(&mut self, image: &'a Image<'a>, address: u64, route: String, depth: usize) {
        let Some(function) = image.function_containing(address) else { return };
        if self.seen.insert((std::ptr::from_ref(image), function.range.start)) {
            self.queue.push_back(Step { image, function, route, depth });
        }
    }
}

/// A static executable holds its own copy.
fn is_c_library(image: &Image<'_>) -> bool {
    let libraries = image.libraries();
    match &libraries.soname {
        Some(name) => name.starts_with("libc."),
        None => image.kind() == crate::image::FileKind::Executable && libraries.needed.is_empty(),
    }
}
