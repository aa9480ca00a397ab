//! Whether a call comes back.
//!
//! A function may return if some path from its entry gets to a return, through calls that may
//! return themselves. This is the least solution over the call graph, so functions that only call
//! each other never return. Whatever cannot be followed may return. The search stops at the first
//! way back, and tries the paths with no call first, so it reads little of most functions.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::named_destination;
use super::{Body, Code, Item, Stub, known};
use crate::image::FileKind;
use crate::machine::{FlowKind, Instruction, Kind};

/// The search of one function.
struct Search {
    start: u64,
    /// The function, and any code that it continues into.
    homes: Vec<Range<u64>>,
    /// How many of those have been looked at for other ways in.
    opened: usize,
    /// Where those start that jump through a table.
    dispatching: FxHashSet<u64>,
    seen: FxHashSet<u64>,
    pending: Vec<u64>,
    /// Callees, each with where its caller goes on. A tail call has none.
    calls: Vec<(u64, Option<u64>)>,
    /// Whether it has passed over a call of a function whose answer was not in.
    is_provisional: bool,
}

enum Answer {
    Returns,
    Never,
    /// It cannot go on without the answer for this callee.
    Needs(u64),
}

impl Code<'_> {
    /// Whether a call to `address` may come back. An import is judged by its name.
    pub fn may_return(&self, address: u64) -> bool {
        self.returns.get_or(address, || match self.past_stubs(address) {
            callee if self.image.code_at(callee).is_none() => self.may_return_by_name(callee),
            callee => self.returns.get(&callee).unwrap_or_else(|| self.solve(callee)),
        })
    }

    fn may_return_by_name(&self, callee: u64) -> bool {
        // A linked program's import has no likely source but the C library.
        let is_libc = self.image.is_import(callee) && self.image.kind() != FileKind::Object;
        let ends = |name: &String| {
            known::never_returns(name) || (is_libc && known::always_exits_with_status(name))
        };
        !self.image.names_at(callee).iter().any(ends)
    }

    /// Takes each function on a cycle of calls not to return, until a round shows no more that do.
    fn solve(&self, root: u64) -> bool {
        loop {
            // Those under way or provisional, each with whether a search has relied on that.
            let mut assumed: FxHashMap<u64, bool> = [(root, false)].into_iter().collect();
            let mut stack = vec![Search::new(root)];
            let mut was_wrong = false;
            while let Some(search) = stack.last_mut() {
                let start = search.start;
                let returns = match search.run(self, &mut assumed) {
                    Answer::Needs(callee) => {
                        assumed.insert(callee, false);
                        stack.push(Search::new(callee));
                        continue;
                    }
                    Answer::Returns => true,
                    Answer::Never => false,
                };
                if returns || !search.is_provisional {
                    was_wrong |= assumed.remove(&start) == Some(true) && returns;
                    self.returns.insert(start, returns);
                }
                stack.pop();
            }
            if let Some(answer) = self.returns.get(&root) {
                return answer;
            }
            // Another thread may have settled one of them meanwhile.
            if !was_wrong && assumed.keys().all(|it| self.returns.get(it) != Some(true)) {
                assumed.into_keys().for_each(|function| self.returns.insert(function, false));
                return false;
            }
        }
    }
}

impl Search {
    fn new(start: u64) -> Search {
        let (homes, dispatching, seen, calls) = Default::default();
        Search {
            start,
            homes,
            opened: 0,
            dispatching,
            seen,
            pending: vec![start],
            calls,
            is_provisional: false,
        }
    }

    fn run(&mut self, code: &Code<'_>, assumed: &mut FxHashMap<u64, bool>) -> Answer {
        if code.image.is_placeholder(self.start) && code.may_return_by_name(self.start) {
            return Answer::Returns;
        }
        loop {
            if let Some(address) = self.pending.pop() {
                if self.follow(code, address).is_none() {
                    return Answer::Returns;
                }
            } else if let Some(&(callee, after)) = self.calls.last() {
                let returns = match (code.returns.get(&callee), assumed.get_mut(&callee)) {
                    (Some(returns), _) => returns,
                    _ if code.image.code_at(callee).is_none() => code.may_return_by_name(callee),
                    (None, Some(is_relied_on)) => {
                        (*is_relied_on, self.is_provisional) = (true, true);
                        false
                    }
                    (None, None) => return Answer::Needs(callee),
                };
                self.calls.pop();
                match after {
                    None if returns => return Answer::Returns,
                    after => self.pending.extend(after.filter(|_| returns)),
                }
            } else if let Some(home) = self.homes.get(self.opened).cloned() {
                self.opened += 1;
                self.add_side_doors(code, home);
            } else {
                return Answer::Never;
            }
        }
    }

    /// Goes along one path, as far as its next call. `None` if it finds a way back.
    fn follow(&mut self, code: &Code<'_>, mut address: u64) -> Option<()> {
        let home = self.home(code, address)?;
        loop {
            address = code.next_turn(address, home.end);
            if !home.contains(&address) {
                return self.jump(code, &home, address);
            } else if !self.seen.insert(address) {
                break;
            }
            let instruction = code.instruction_at(address).ok()?;
            address = instruction.end();
            match instruction.meaning().flow {
                FlowKind::Next => {}
                FlowKind::Return => return None,
                FlowKind::Stop => break,
                FlowKind::Branch => self.jump(code, &home, instruction.target?)?,
                FlowKind::Jump => {
                    return match named_destination(code.image, &instruction) {
                        Some(target) => self.jump(code, &home, target),
                        // It is a table or a tail call, which takes the whole body to tell.
                        None => self.add_cases(code, home),
                    };
                }
                FlowKind::Call => return self.call(code, &home, &instruction),
                FlowKind::SystemCall if code.goes_on_at(&home, address) => {}
                FlowKind::SystemCall => break,
            }
        }
        Some(())
    }

    fn home(&mut self, code: &Code<'_>, address: u64) -> Option<Range<u64>> {
        if let Some(home) = self.homes.iter().rev().take(8).find(|home| home.contains(&address)) {
            return Some(home.clone());
        }
        let home = code.image.function_range(address)?;
        self.homes.extend((!self.homes.contains(&home)).then(|| home.clone()));
        Some(home)
    }

    fn jump(&mut self, code: &Code<'_>, home: &Range<u64>, target: u64) -> Option<()> {
        let is_thunk = || matches!(code.stub_at(target), Some(Stub::Return | Stub::JumpThrough(_)));
        match target {
            _ if home.contains(&target) => self.pending.push(target),
            _ if is_thunk() => return None,
            _ => match code.continuation(target) {
                Some(address) => self.pending.push(address),
                None => self.calls.push((code.past_stubs(target), None)),
            },
        }
        Some(())
    }

    fn call(&mut self, code: &Code<'_>, home: &Range<u64>, call: &Instruction) -> Option<()> {
        let callee = named_destination(code.image, call);
        // A call into itself is a trick with the return address, as in a retpoline.
        if callee.is_some_and(|callee| callee != home.start && home.contains(&callee)) {
            return None;
        }
        match callee {
            _ if !code.goes_on_at(home, call.end()) => {}
            Some(callee) => self.calls.push((code.past_stubs(callee), Some(call.end()))),
            None => self.pending.push(call.end()),
        }
        Some(())
    }

    /// An exception can land anywhere in a function that has handlers. Code that nothing leads to
    /// is there for some reason too: a breakpoint resumes, or an `asm goto` is patched in.
    fn add_side_doors(&mut self, code: &Code<'_>, home: Range<u64>) {
        let mut body = Body::read(code.image, std::slice::from_ref(&home));
        if code.image.may_catch(home.start) {
            return self.add_every_instruction(&body);
        }
        // The compiler knew of these callees too, so what follows their calls is not for them.
        for item in body.items.iter_mut().filter(|item| item.flow == FlowKind::Call) {
            let callee = named_destination(code.image, item).map(|it| code.past_stubs(it));
            item.continues &= callee.is_none_or(|callee| code.may_return_by_name(callee));
        }
        let unreached = body.unreached().into_iter().map(|index| &body.items[index]);
        let runs = |item: &&Item| matches!(item.kind, Kind::Instruction | Kind::Undecodable);
        self.pending.extend(unreached.filter(runs).map(|item| item.address));
    }

    /// A jump through a table is taken to go anywhere in the function too. `None` if some indirect
    /// jump is through no table of a known length, and so may go anywhere at all.
    fn add_cases(&mut self, code: &Code<'_>, home: Range<u64>) -> Option<()> {
        if !self.dispatching.insert(home.start) {
            return Some(());
        }
        let body = Body::read(code.image, std::slice::from_ref(&home));
        let is_unexplained = |(item, index): (&Item, u32)| {
            item.flow == FlowKind::Jump
                && named_destination(code.image, item).is_none()
                && body.table_at(index).is_none_or(|table| table.is_guessed)
        };
        if body.items.iter().zip(0..).any(is_unexplained) {
            return None;
        }
        self.add_every_instruction(&body);
        body.jumps_out().try_for_each(|target| self.jump(code, &home, target))
    }

    fn add_every_instruction(&mut self, body: &Body) {
        // Any other instruction only leads on to one of these, or off the end.
        let last =
            body.items.iter().rfind(|item| item.kind != Kind::Padding).map(|item| item.address);
        let runs = |item: &&Item| {
            matches!(item.kind, Kind::Instruction | Kind::Undecodable)
                && (item.flow != FlowKind::Next
                    || item.kind == Kind::Undecodable
                    || Some(item.address) == last)
        };
        self.pending.extend(body.items.iter().filter(runs).map(|item| item.address));
    }
}
