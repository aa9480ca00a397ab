//! Which addresses of functions and tables a call hands on to other code.

use smallvec::SmallVec;

use super::activation::{Activation, Taken, WINDOW};
use super::course::{Context, Passage};
use super::guards::{Choice, Exposure};
use super::interpreter::Interpreter;
use super::state::State;
use super::survey::relative_targets;
use super::value::{Base, SOME_ADDRESS, Value};
use super::world::Query;
use crate::machine::known_feature;

/// How many addresses are followed through one function.
const MOST_ADDRESSES: usize = 32 * WINDOW;

impl Activation<'_, '_> {
    /// The bits of [`Value::addresses`] for `address`. One that is not followed is handed on at once.
    pub fn take(&mut self, address: u64) -> u64 {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let Some(node) = survey.node_at(code, address, false) else { return SOME_ADDRESS };
        let taken = Taken { address, at: self.at };
        let is_followed = survey.may_guard[node] || self.interpreter.leads.knowers.contains(&node);
        let index =
            self.addresses.iter().position(|&it| it == taken).unwrap_or(self.addresses.len());
        if !is_followed || index >= MOST_ADDRESSES {
            self.pass_address(taken, Exposure::Open);
            return SOME_ADDRESS;
        } else if index == self.addresses.len() {
            self.addresses.push(taken);
        }
        let bit = index.checked_sub(self.window).filter(|&it| it < WINDOW);
        SOME_ADDRESS | bit.map_or(0, |bit| 1 << bit)
    }

    /// A `sum` of a table's address and one of its offsets holds only the addresses that it is.
    pub fn past_offsets(&mut self, mut sum: Value) -> Value {
        let image = self.interpreter.code.image;
        let [Taken { address: table, .. }] = self.addresses_of(sum.addresses)[..] else {
            return sum;
        };
        let is_entry = |target: &u64| relative_targets(image, table).any(|it| it == *target);
        if let Some(targets) = sum.offsets().filter(|it| it.iter().all(is_entry)) {
            sum.addresses = targets.into_iter().fold(0, |all, it| all | self.take(it));
        }
        sum
    }

    /// What these bits of [`Value::addresses`] stand for.
    pub fn addresses_of(&self, bits: u64) -> SmallVec<[Taken; 4]> {
        let (mut rest, mut found) = (bits & !SOME_ADDRESS, SmallVec::new());
        while rest != 0 {
            found.push(self.addresses[self.window + rest.trailing_zeros() as usize]);
            rest &= rest - 1;
        }
        found
    }

    fn pass_address(&mut self, Taken { address, at }: Taken, exposure: Exposure) {
        let to = self.interpreter.survey.node_at(self.interpreter.code, address, false);
        let passage = |to| Passage {
            to,
            context: Context::default(),
            is_call: false,
            filed: None,
            from: at,
            exposure,
        };
        self.events.passages.extend(to.map(passage));
    }

    /// Notes that other code may now use the addresses in `value`.
    pub fn hand_on(&mut self, value: &Value, exposure: Exposure) {
        let exposure = exposure.min(Choice::by(value.origin).exposure());
        self.hand_on_all(value.addresses, exposure);
        // An address may have been made from that of an anchor.
        if let Some(address) = value.number().filter(|_| value.addresses != 0)
            && self.interpreter.code.image.code_at(address).is_none()
            && !self.addresses.iter().any(|it| it.address == address)
        {
            self.pass_address(Taken { address, at: self.at }, exposure);
        }
    }

    /// Notes that the addresses in `value` are called or stored.
    pub fn put_to_use(&mut self, value: &Value) {
        self.hand_on(value, Exposure::Open);
        self.note_use(value);
    }

    pub fn note_use(&mut self, value: &Value) {
        let used = self.addresses_of(value.addresses);
        let leads = &mut self.interpreter.leads;
        for taken in used {
            leads.is_outdated |=
                leads.used.insert(taken) | (self.tests && leads.offered.insert(taken.address));
        }
    }

    /// The same for a register that a callee or a caller may read. An address that is put to another
    /// use, on some processor, may only be left over in it.
    pub fn leave_in_register(&mut self, value: &Value) {
        if let Some(address) = value.number()
            && self.table_of(value).is_some_and(|it| self.walked.contains(&it))
        {
            return self.pass_address(Taken { address, at: self.at }, Exposure::Assumed);
        }
        let Interpreter { code, survey, leads, .. } = &*self.interpreter;
        let is_walked =
            |at| survey.node_at(code, at, false).is_some_and(|it| self.walked.contains(&it));
        let is_left_over = |it: &Taken| {
            value.is_spare
                || self.is_walker && is_walked(it.address)
                || self.tests && leads.used.contains(it)
                || self.compared.contains(it) && leads.offered.contains(&it.address)
        };
        let bits = (0..WINDOW).map(|bit| value.addresses & 1 << bit).filter(|&it| it != 0);
        let left_over: u64 = bits.filter(|&it| is_left_over(&self.addresses_of(it)[0])).sum();
        self.hand_on_all(left_over, Exposure::Assumed);
        let mut value = value.clone();
        value.addresses &= !left_over;
        let is_used = |it: &Taken| self.interpreter.leads.used.contains(it);
        let held = self.addresses_of(value.addresses);
        let may_be_left_over = self.looks_closer() && !held.is_empty() && held.iter().all(is_used);
        self.hand_on(&value, if may_be_left_over { Exposure::Doubtful } else { Exposure::Open });
    }

    /// Notes that other code may now read a part of the frame.
    pub fn hand_on_frame(&mut self, state: &State, offsets: std::ops::Range<i64>) {
        let held = state
            .memory
            .iter()
            .filter(|it| it.0.base == Base::Stack && offsets.contains(&it.0.offset));
        held.for_each(|it| self.hand_on_all(it.1.addresses, Choice::by(it.1.origin).exposure()));
    }

    pub fn hand_on_all(&mut self, addresses: u64, exposure: Exposure) {
        self.addresses_of(addresses).into_iter().for_each(|it| self.pass_address(it, exposure));
    }

    /// Whether `pointer` is compared with a `function` that this processor cannot run. If anything
    /// hands out that address here, it is a fault of its own.
    pub fn is_never_chosen(&mut self, pointer: &Value, function: &Value) -> bool {
        let (code, survey) = (self.interpreter.code, self.interpreter.survey);
        let address = function.number().filter(|_| function.addresses != 0 && pointer.is_unknown());
        let node = address
            .and_then(|it| survey.node_at(code, it, true))
            .filter(|&it| !survey.nodes[it].sites.is_empty());
        let Some(course) = node.and_then(|it| self.interpreter.course(it, &Context::default()))
        else {
            return false;
        };
        self.inputs.extend(course.inputs.iter().cloned());
        let mut needed = course.sites.iter().filter(|it| it.1 == Exposure::Open && !course.tests);
        needed.any(|(site, _)| {
            let feature = site.feature.as_ref().and_then(|it| known_feature(code.image.arch(), it));
            feature.is_some_and(|it| self.ask(Query::Has(it)).number() == Some(0))
        })
    }
}
