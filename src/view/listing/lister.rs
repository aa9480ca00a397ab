//! Makes the listing of a function.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::decode::{Decoder, Flow, Syntax};
use super::flow::{Body, Cycles, Finding, Table, natural_loops};
use super::lines::LineWriter;
use super::names::{Names, Naming, Strings};
use super::{Listing, Loop};
use crate::analysis::{Destination, Program, Survey};
use crate::flow::known;
use crate::image::{Function, cold_part_owner};

/// Encodings to remember, over all threads.
const CACHED_ENCODINGS: usize = 110_000;

/// How hard to look at control and data flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// From the text alone: fit for whole files.
    Quick,
    /// Asking the prover about whatever the text leaves in doubt.
    Exact,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub syntax: Syntax,
    pub naming: Naming,
    pub strings: Strings,
    pub depth: Depth,
    /// Whether a function's listing goes on into the cold parts that it jumps to.
    pub joins_cold_parts: bool,
}

impl Options {
    /// For reading one function.
    pub fn detailed(syntax: Syntax) -> Options {
        Options { syntax, naming: Naming::Located, ..Options::stable(Depth::Exact) }
    }

    /// For reading every function, cold parts among them.
    pub fn bulk(syntax: Syntax) -> Options {
        Options { depth: Depth::Quick, joins_cold_parts: false, ..Options::detailed(syntax) }
    }

    /// For comparing.
    pub fn stable(depth: Depth) -> Options {
        Options {
            syntax: Syntax::Intel,
            naming: Naming::Stable,
            strings: Strings::All,
            depth,
            joins_cold_parts: true,
        }
    }
}

/// Holds a decoder and caches, so keep one for many functions.
pub(crate) struct Lister<'p, 'a> {
    pub program: &'p Program<'a>,
    options: Options,
    decoder: Decoder,
    names: Names<'p, 'a>,
    returns: FxHashMap<u64, bool>,
}

impl<'p, 'a> Lister<'p, 'a> {
    pub fn new(program: &'p Program<'a>, options: Options) -> Self {
        Lister::one_of(1, program, options)
    }

    /// One of `threads` listers, which share the memory for caches.
    pub(super) fn one_of(threads: usize, program: &'p Program<'a>, options: Options) -> Self {
        Lister {
            program,
            options,
            decoder: Decoder::new(program.image.arch(), options.syntax, CACHED_ENCODINGS / threads),
            names: Names::new(program, options, threads),
            returns: FxHashMap::default(),
        }
    }

    pub fn list(&mut self, function: &Function) -> Listing {
        self.decoder.trim();
        self.names.start_function(function);
        let mut body = self.read(function);
        let cycles = self.find_loops(&mut body);
        let asks_prover =
            self.options.depth == Depth::Exact && (cycles.has_others || has_doubts(&body));
        let survey = asks_prover.then(|| self.program.survey(function));
        let surveyed = survey.as_ref().map(|survey| adopt_survey(&mut body, survey));
        // The prover gives up on very large functions.
        let loops = surveyed.filter(|loops| !loops.is_empty()).unwrap_or(cycles.loops);
        for found in &loops {
            body.items[found.header].is_labelled = true;
        }
        let writer = LineWriter::new(&body, &self.decoder, &mut self.names, survey.as_ref());
        let mut listing = writer.write();
        listing.name = self.names.of_function(function);
        listing.loops = loops;
        listing
    }

    fn read(&mut self, function: &Function) -> Body {
        let image = self.program.image;
        let mut parts = vec![function.range.clone()];
        loop {
            let body = Body::read(image, &mut self.decoder, &parts);
            let known = parts.len();
            if self.options.joins_cold_parts {
                self.add_cold_parts(function, &body, &mut parts);
            }
            if parts.len() == known {
                return body;
            }
        }
    }

    fn add_cold_parts(&self, function: &Function, body: &Body, parts: &mut Vec<Range<u64>>) {
        let jumps = body.items.iter().filter(|item| matches!(item.flow, Flow::Jump | Flow::Branch));
        let cases = body.tables.iter().flat_map(|table| table.targets.iter().copied());
        let is_ours = |name: &String| {
            cold_part_owner(name).is_some_and(|owner| function.names.iter().any(|own| own == owner))
        };
        for target in jumps.filter_map(|item| item.target).chain(cases) {
            if !parts.iter().any(|part| part.contains(&target)) {
                let part = self.program.image.function_containing(target);
                parts.extend(
                    part.filter(|part| part.names.iter().any(is_ours)).map(|part| part.range),
                );
            }
        }
    }

    /// What follows a call that never returns is some other code, and can close a false cycle.
    fn find_loops(&mut self, body: &mut Body) -> Cycles {
        let cycles = natural_loops(body);
        let mut has_cut = false;
        for index in cycles.loops.iter().flat_map(|found| found.lines.iter().cloned().flatten()) {
            if body.items[index].flow == Flow::Call && !self.may_return(body, index) {
                body.items[index].continues = false;
                has_cut = true;
            }
        }
        if has_cut { natural_loops(body) } else { cycles }
    }

    fn may_return(&mut self, body: &Body, call: usize) -> bool {
        let item = &body.items[call];
        let is_indirect = item.meaning(&self.decoder).is_some_and(|it| it.memory.is_some());
        let callee = match (item.target, body.finding_at(call)) {
            (Some(slot), _) if is_indirect => self.program.image.pointer_at(slot),
            (_, Some(Finding::CalleeIn(slot))) => self.program.image.pointer_at(slot),
            (Some(callee), _) | (_, Some(Finding::Callee(callee))) => Some(callee),
            _ => None,
        };
        let Some(callee) = callee else { return true };
        if let Some(&known) = self.returns.get(&callee) {
            return known;
        }
        let answer = self.has_way_back(self.program.past_stubs(callee));
        self.returns.insert(callee, answer);
        answer
    }

    /// Whether a function holds a return or a jump out of itself.
    fn has_way_back(&mut self, address: u64) -> bool {
        /// Functions that only report a fatal error are short.
        const LONGEST: u64 = 1024;
        let image = self.program.image;
        if image.names_at(address).iter().any(|name| known::never_returns(name)) {
            return false;
        }
        let (Some(function), Some(code)) =
            (image.function_containing(address), image.code_at(address))
        else {
            return true;
        };
        let size = function.range.end - address;
        let Some(mut code) = code.get(..size as usize).filter(|_| size <= LONGEST) else {
            return true;
        };
        let mut last = Flow::Next;
        while !code.is_empty() {
            let (id, target) = self.decoder.decode(code, function.range.end - code.len() as u64);
            let shape = self.decoder.shape(id);
            let stays = target.is_some_and(|target| function.range.contains(&target));
            match shape.meaning.flow {
                Flow::Return => return true,
                Flow::Jump | Flow::Branch if !stays => return true,
                _ if shape.meaning.kind == super::Kind::Padding => {}
                flow => last = flow,
            }
            code = &code[usize::from(shape.size)..];
        }
        // Hand-written code may run on into the next function.
        matches!(last, Flow::Next | Flow::Branch | Flow::Trap)
    }
}

/// Whether the prover could tell more of where control goes.
fn has_doubts(body: &Body) -> bool {
    /// Most calls through a pointer can go anywhere, so it pays to ask only where that is quick.
    const SHORT: usize = 200;
    body.items.iter().enumerate().any(|(index, item)| {
        let matters = match item.flow {
            Flow::Jump | Flow::Trap => true,
            Flow::Call => body.items.len() <= SHORT,
            _ => false,
        };
        matters
            && item.target.is_none()
            && body.finding_at(index).is_none()
            && body.table_at(index as u32).is_none()
    })
}

/// Adds the jump tables that the quick reading missed, and gives the survey's loops.
fn adopt_survey(body: &mut Body, survey: &Survey) -> Vec<Loop> {
    let tables = survey.destinations.iter().filter_map(|(&jump, destination)| match destination {
        Destination::Table(targets) => Some(Table {
            jump: body.index_of(jump)?,
            range: 0..0,
            unit: 0,
            targets: targets.clone(),
        }),
        _ => None,
    });
    body.adopt(tables.collect());
    let loops = survey.loops.iter().filter_map(|outline| {
        let indexes = outline.instructions.iter().filter_map(|&address| body.index_of(address));
        let mut indexes: Vec<usize> = indexes.map(|index| index as usize).collect();
        indexes.sort_unstable();
        let runs = indexes.chunk_by(|left, right| right - left <= 1);
        let lines: Vec<_> = runs.map(|run| run[0]..run[run.len() - 1] + 1).collect();
        let header = body.index_of(outline.header)? as usize;
        (!lines.is_empty()).then_some(Loop { header, lines })
    });
    loops.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Input;
    use crate::run::builtin::UNITS;

    #[test]
    fn the_quick_reading_finds_the_same_loops_as_the_prover() {
        let mut compared = 0;
        for object in UNITS.iter().filter_map(|unit| unit.object.as_ref().ok()) {
            let input = Input::from_static("loops.o", object.bytes);
            let images = input.images().unwrap();
            let program = Program::new(&images[0]);
            let mut lister = Lister::new(&program, Options::stable(Depth::Quick));
            for function in images[0].functions() {
                let mut body = lister.read(function);
                let Cycles { loops: mut quick, has_others: false } = lister.find_loops(&mut body)
                else {
                    continue;
                };
                let mut exact = adopt_survey(&mut body, &program.survey(function));
                quick.sort_by_key(|found| found.header);
                exact.sort_by_key(|found| found.header);
                assert_eq!(quick, exact, "{:?}", function.names);
                compared += exact.len();
            }
        }
        assert!(compared >= 30, "{compared}");
    }
}
