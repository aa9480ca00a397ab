//! Says what an address is: a symbol, a slot that holds one, or a place in a section.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::comments::string_unit;
use super::{Depth, Lister, Options, Surroundings};
use crate::analysis::{FunctionId, LandingPads, Pieces, Program};
use crate::base::text::escape;
use crate::image::{self, Function, Image, Operand, Route};

/// References to remember, over all threads.
const CACHED_REFERENCES: usize = 28_000;

/// What starts the name of a function that has no symbol.
pub(crate) const UNNAMED_PREFIX: &str = "sub_";

/// What to call something that has no symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// By where it is: `sub_1130`, `.rodata+0x20`.
    Located,
    /// By what it holds, so that its name stays when it moves.
    Stable,
    /// Like `Stable`, but all such functions share one name. Their stable names are made from this.
    Shallow,
}

/// What a listing shows, and so compares. A golden is compared in the edition that it was made in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Edition {
    /// Also in the hashes that name functions with no symbol.
    Utf8Strings,
    AllStrings,
    /// Nameless tables and tables of pointers; and callees that no symbol or unwind entry covers.
    Tables,
    /// Where each call's exception goes; data that only starts like a string or a panic's place; and
    /// what a masked or a far index reaches.
    Unwinding,
    /// The rest of an indexed nameless table, past the places in it that other code points to.
    WholeTables,
    /// The numbers among relocated constants, and the constants among the variables and the code.
    Literals,
    /// What an address lies beside or is an anchor for; jump tables of 64-bit distances; packed
    /// pointers to an object's strings; clang's OpenMP tasks; a generic method's instance; and the
    /// rest of a nameless table that is only handed on.
    Places,
}

impl Edition {
    pub const ALL: [Edition; 7] = [
        Edition::Utf8Strings,
        Edition::AllStrings,
        Edition::Tables,
        Edition::Unwinding,
        Edition::WholeTables,
        Edition::Literals,
        Edition::Places,
    ];
    pub const LATEST: Edition = Edition::Places;
}

/// What an instruction does with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Destination,
    /// Reads or writes this many bytes, or 0 if that is unknown.
    Access(u8),
    /// Takes it, perhaps along with a length.
    Address(Option<u16>),
    /// Takes it to index a table of 32-bit words.
    Words,
    /// Takes it to index a table, of which it can read so many bytes, or 0 if that is unknown.
    Table {
        bytes: u32,
        is_words: bool,
    },
    /// Takes it to index a table of so many bytes of distances from it.
    Distances(u32),
    /// Takes it as an anchor, and reaches this many bytes past it.
    Anchor(u32),
    /// Compares with it, as with the end of an array.
    Limit,
    /// Takes its page, or takes it as a jump table: what is there says nothing.
    Place,
}

#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub name: Arc<str>,
    /// What is stored there.
    pub comment: Option<Arc<str>>,
    /// Past any linker stub.
    pub address: u64,
}

impl Reference {
    pub fn named(name: &str, address: u64) -> Reference {
        Reference { name: name.into(), comment: None, address }
    }

    pub fn comment(&self) -> &str {
        self.comment.as_deref().unwrap_or_default()
    }

    pub fn with_hash(self, hash: Option<String>) -> Reference {
        let comment = match (hash, self.comment()) {
            (None, _) => return self,
            (Some(hash), "") => hash,
            (Some(hash), shown) => format!("{shown}, {hash}"),
        };
        Reference { comment: Some(comment.into()), ..self }
    }
}

pub(super) struct Names<'p, 'a> {
    program: &'p Program<'a>,
    pub naming: Naming,
    pub edition: Edition,
    /// Whether any number in an instruction may be an address.
    pub has_absolute_addresses: bool,
    /// Whether an address is built from a page and its low bits.
    pub is_paged: bool,
    known: FxHashMap<(u64, Purpose), Reference>,
    capacity: usize,
    is_rust: OnceCell<bool>,
    is_go: OnceCell<bool>,
    /// With its image's index there.
    pub around: Option<(&'p Surroundings<'p>, usize)>,
    /// For each member, what lists its vague functions.
    pub sketchers: FxHashMap<usize, Lister<'p, 'p>>,
    /// In such a lister, the vague functions that the current one has referred to.
    pub met: Option<Vec<FunctionId>>,
    pub handlers: LandingPads,
    /// Whether the current function does nothing but jump.
    pub is_only_a_jump: bool,
    /// The nameless variables that the current function has used, each with its number.
    variables: FxHashMap<u64, usize>,
    /// Whether the reference being described depends on the current function, and so cannot be kept.
    pub is_transient: bool,
    /// Whether the current function is one of the two that gcc puts in every linked file to look at
    /// an empty table. Its address is also that of whatever variable comes next.
    uses_clone_table: bool,
    shallow: Option<Box<Lister<'p, 'a>>>,
    hashes: FxHashMap<u64, String>,
    /// How many pointers in a row led to the table being hashed, and the hashes made at each depth.
    pub depth: usize,
    pub tables: FxHashMap<(u64, usize), Option<String>>,
    /// Whether any function so far refers to data, other than a C string that has a section for such.
    pub has_met_data: bool,
    pub literals: FxHashMap<(u64, Purpose), Option<String>>,
    /// A hash of all the constants that an index may lead to from far before them.
    pub all_constants: Option<String>,
}

impl<'p, 'a> Names<'p, 'a> {
    pub fn new(program: &'p Program<'a>, options: Options, threads: usize) -> Self {
        let (image, is_paged) = (program.image, program.code.target.builds_addresses_by_page);
        Names {
            program,
            naming: options.naming,
            edition: options.edition,
            has_absolute_addresses: image.is_position_dependent() && !is_paged,
            is_paged,
            known: FxHashMap::default(),
            capacity: CACHED_REFERENCES / threads,
            is_rust: OnceCell::new(),
            is_go: OnceCell::new(),
            around: None,
            sketchers: FxHashMap::default(),
            met: None,
            handlers: LandingPads::default(),
            is_only_a_jump: false,
            variables: FxHashMap::default(),
            is_transient: false,
            uses_clone_table: false,
            shallow: None,
            hashes: FxHashMap::default(),
            depth: 0,
            tables: FxHashMap::default(),
            has_met_data: false,
            literals: FxHashMap::default(),
            all_constants: None,
        }
    }

    pub fn image(&self) -> &'a Image<'a> {
        self.program.image
    }

    /// Whether the listing is to be compared, in an edition that takes in all that it can.
    pub fn compares_tables(&self) -> bool {
        self.edition >= Edition::Tables && self.naming != Naming::Located
    }

    /// The same, in an edition that takes in what [`Edition::Unwinding`] adds.
    pub fn compares_unwinding(&self) -> bool {
        self.edition >= Edition::Unwinding && self.naming != Naming::Located
    }

    /// The same, in an edition that takes in what [`Edition::Literals`] adds.
    pub fn compares_literals(&self) -> bool {
        self.edition >= Edition::Literals && self.naming != Naming::Located
    }

    pub fn start_function(&mut self, function: &Function) {
        self.uses_clone_table = function.names.iter().any(|it| it.ends_with("register_tm_clones"));
        self.variables.clear();
        self.handlers = LandingPads::default();
    }

    /// Rust's strings have a length and no terminator.
    pub fn is_rust(&self) -> bool {
        *self.is_rust.get_or_init(|| self.image().producer().is_some_and(|it| it.contains("rustc")))
    }

    /// So have Go's, in the editions that know it.
    pub fn has_sized_strings(&self) -> bool {
        self.is_rust() || self.is_go()
    }

    pub fn is_go(&self) -> bool {
        let has_table = || self.image().data_sections().any(|it| it.0.ends_with("gopclntab"));
        self.compares_tables() && *self.is_go.get_or_init(has_table)
    }

    /// Where the nameless constants of a linked file start.
    pub fn pieces(&self) -> Option<&'p Pieces> {
        let (around, member) = self.around.filter(|_| self.compares_tables())?;
        around.pieces(member)
    }

    pub fn of_function(&mut self, function: &Function) -> String {
        match function.names.first() {
            Some(symbol) => readable_name(symbol),
            None => self.unnamed_function(function.range.start),
        }
    }

    pub fn of(&mut self, address: u64, purpose: Purpose) -> Reference {
        let found = self.unmarked(address, purpose);
        self.marked(found, purpose)
    }

    fn marked(&mut self, mut found: Reference, purpose: Purpose) -> Reference {
        if self.compares_tables() {
            let is_data = |name| string_unit(name).is_none() || self.is_rust();
            self.has_met_data |= purpose != Purpose::Destination
                && self.image().section_at(found.address).is_some_and(|it| is_data(it.0));
            let mark = self.local_mark(found.address, purpose);
            if !mark.is_empty() {
                found.name = format!("{}{mark}", found.name).into();
            }
        }
        found
    }

    fn unmarked(&mut self, address: u64, purpose: Purpose) -> Reference {
        const CLONE_TABLE: &str = "__TMC_END__";
        if self.uses_clone_table
            && self.image().names_at(address).iter().any(|it| it == CLONE_TABLE)
        {
            return Reference::named(CLONE_TABLE, address);
        }
        if let Some(known) = self.known.get(&(address, purpose)) {
            return known.clone();
        }
        self.is_transient = false;
        let reference = self.describe(address, purpose);
        if self.known.len() >= self.capacity {
            self.known.clear();
        }
        if !self.is_transient {
            self.known.insert((address, purpose), reference.clone());
        }
        reference
    }

    /// What an object's relocation names, which is known exactly.
    pub fn of_operand(&mut self, operand: &Operand<'_>, purpose: Purpose) -> Reference {
        let Operand { address, offset, .. } = *operand;
        let has_name = !operand.is_section && !is_made_up(&operand.name);
        let own = has_name
            .then(|| with_offset(readable_name(&operand.name), offset) + &self.instance(address));
        let found = match operand.route {
            Route::Direct => {
                let found = self.unmarked(address, purpose);
                Reference { name: own.map_or(found.name, Arc::from), ..found }
            }
            Route::Got | Route::ThreadLocal => {
                let name = own.unwrap_or_else(|| self.name(address));
                let suffix = if operand.route == Route::Got { "@got" } else { "@tls" };
                let table = (operand.route == Route::Got)
                    .then(|| self.rest_of_table(address, Purpose::Words, None));
                Reference {
                    comment: table.flatten().map(Arc::from),
                    ..Reference::named(&(name + suffix), address)
                }
            }
        };
        self.marked(found, purpose)
    }

    /// A page that no instruction was seen to use.
    pub fn of_page(&self, page: u64) -> Reference {
        match self.naming {
            Naming::Located => Reference::named(&format!("{page:#x}"), page),
            Naming::Stable | Naming::Shallow => Reference::named("page", page),
        }
    }

    /// In code, only the start of a function is likelier to be an address than a number.
    pub fn is_plausible_address(&self, number: u64) -> bool {
        let image = self.image();
        match image.code_at(number) {
            Some(_) if image.is_stub(number) => number.is_multiple_of(8),
            Some(_) => image.declared_range(number).is_none_or(|range| range.start == number),
            None => {
                image.section_at(number).or(image.section_at(number.wrapping_sub(1))).is_some()
                    || self.is_after_data(number)
            }
        }
    }

    /// Start-up code names the first aligned place after `.data`. That is the start of `.bss`, or
    /// lies in a gap before it.
    fn is_after_data(&self, address: u64) -> bool {
        let image = self.image();
        address.is_multiple_of(8)
            && image.section_at(address).is_none()
            && image.section_at(address.wrapping_sub(8)).is_some_and(|(name, _)| name == ".data")
    }

    fn describe(&mut self, address: u64, purpose: Purpose) -> Reference {
        let image = self.image();
        let address = self.past_stubs(address, purpose);
        if let Some(name) = self.slot(address).or_else(|| self.thread_local(address)) {
            let comment =
                self.is_in_got(address).then(|| self.rest_of_table(address, purpose, None));
            return Reference {
                comment: comment.flatten().map(Arc::from),
                ..Reference::named(&name, address)
            };
        }
        if purpose == Purpose::Limit
            && let Some((symbol, last @ 1..)) = image.symbol_containing(address.wrapping_sub(1))
        {
            return Reference::named(
                &with_offset(readable_name(&symbol), last as i64 + 1),
                address,
            );
        }
        let comment = self.comment(address, purpose).map(Arc::from);
        Reference { name: self.name(address).into(), comment, address }
    }

    fn past_stubs(&self, address: u64, purpose: Purpose) -> u64 {
        // What has an unwind entry or a size is a function, and looking into each would be slow.
        let image = self.image();
        let is_veneer = || {
            self.is_paged
                && image.declared_range(address).is_none_or(|range| range.end - range.start <= 24)
        };
        let may_be_stub = image.is_stub(address)
            || image.may_be_stray_stub(address)
            || (purpose == Purpose::Destination && is_veneer());
        if may_be_stub { self.program.code.past_stubs(address) } else { address }
    }

    pub fn is_in_got(&self, address: u64) -> bool {
        self.image().section_at(address).is_some_and(|(name, _)| {
            name.starts_with(".got") || name.ends_with("_got") || name.ends_with("_symbol_ptr")
        })
    }

    /// The name of a slot in the global offset table.
    fn slot(&mut self, address: u64) -> Option<String> {
        let image = self.image();
        if !self.is_in_got(address) {
            return None;
        }
        match image.thread_local_of_slot(address) {
            Some(variable) => {
                self.thread_local(variable).or_else(|| Some(self.name(variable) + "@tls"))
            }
            None => image.pointer_at(address).map(|target| self.name(target) + "@got"),
        }
    }

    /// An image gives its thread-local variables addresses that are in no section.
    fn thread_local(&mut self, address: u64) -> Option<String> {
        let offset = self.image().thread_local_offset(address)?;
        let name = self.symbol(address).unwrap_or_else(|| match self.naming {
            Naming::Located => with_offset(".tdata".to_owned(), offset as i64),
            Naming::Stable | Naming::Shallow => self.numbered(".tdata", address),
        });
        Some(name + "@tls")
    }

    pub fn symbol(&self, address: u64) -> Option<String> {
        let (symbol, offset) = self.image().symbol_containing(address)?;
        (!is_made_up(&symbol)).then(|| with_offset(readable_name(&symbol), offset as i64))
    }

    pub fn name(&mut self, address: u64) -> String {
        if let Some(name) = self.symbol(address) {
            return name + &self.instance(address);
        }
        let image = self.image();
        let address = image.ifunc_resolver(address).unwrap_or(address);
        let is_known = self.edition >= Edition::Tables || image.declared_range(address).is_some();
        if let Some(range) = is_known.then(|| image.function_range(address)).flatten() {
            let name = self.unnamed_function(range.start) + &self.instance(address);
            return with_offset(name, (address - range.start) as i64);
        }
        if self.naming != Naming::Located && self.is_after_data(address) {
            return self.numbered(".bss", address);
        }
        let section = image.section_at(address).or(image.section_at(address.wrapping_sub(1)));
        match (section, self.naming) {
            (Some((name, range)), Naming::Located) => {
                with_offset(escape(name).into_owned(), (address - range.start) as i64)
            }
            (None, Naming::Located) => format!("{address:#x}"),
            (None, _) => "address".to_owned(),
            (Some((name, _)), _) => self.place_in(name, address),
        }
    }

    /// Compilers number their sections, and nameless variables differ only in which is which.
    fn place_in(&mut self, section: &str, address: u64) -> String {
        let end = section.match_indices('.').find(|&(at, _)| at > 0);
        let family = escape(&section[..end.map_or(section.len(), |(at, _)| at)]);
        if self.image().read_only_at(address).is_some() || section.starts_with(".data.rel.ro") {
            return family.into_owned();
        }
        self.numbered(&family, address)
    }

    fn numbered(&mut self, section: &str, address: u64) -> String {
        // The hash of a table behind a pointer is kept for every function.
        if self.depth > 0 {
            return section.to_owned();
        }
        let next = self.variables.len() + 1;
        self.is_transient = true;
        format!("{section}#{}", self.variables.entry(address).or_insert(next))
    }

    pub fn unnamed_function(&mut self, start: u64) -> String {
        let (program, image) = (self.program, self.image());
        match self.naming {
            Naming::Located => format!("{UNNAMED_PREFIX}{:x}", image.display_address(start)),
            Naming::Shallow => UNNAMED_PREFIX.to_owned(),
            Naming::Stable => {
                let options = Options {
                    naming: Naming::Shallow,
                    edition: Edition::Utf8Strings,
                    ..Options::stable(Depth::Flat)
                };
                let lister =
                    self.shallow.get_or_insert_with(|| Box::new(Lister::new(program, options)));
                let hash = self.hashes.entry(start).or_insert_with(|| {
                    let function = image.function_containing(start);
                    function.map(|function| lister.list(&function).code_hash()).unwrap_or_default()
                });
                format!("{UNNAMED_PREFIX}{hash}")
            }
        }
    }
}

/// A symbol demangled and escaped, with none of the hashes that change from build to build.
pub(crate) fn readable_name(symbol: &str) -> String {
    let mut name = image::demangle(symbol);
    const UNIQUE: &str = ".__uniq.";
    if let Some(at) = name.find(UNIQUE) {
        let digits = name[at + UNIQUE.len()..].bytes().take_while(u8::is_ascii_digit).count();
        name.replace_range(at..at + UNIQUE.len() + digits, "");
    }
    match escape(&name) {
        std::borrow::Cow::Owned(escaped) => escaped,
        std::borrow::Cow::Borrowed(_) => name,
    }
}

/// Whether a compiler numbered this symbol for something that has no name in the source.
pub(super) fn is_made_up(symbol: &str) -> bool {
    const PREFIXES: [&str; 8] =
        [".L", "l_.", "l___unnamed", "lCPI", "ltmp", "anon.", "__unnamed_", "CSWTCH."];
    PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

pub(super) fn with_offset(name: String, offset: i64) -> String {
    match offset {
        0 => name,
        1.. => format!("{name}+{offset:#x}"),
        _ => format!("{name}-{:#x}", offset.unsigned_abs()),
    }
}
