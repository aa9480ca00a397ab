//! What a test of the processor may have decided by a way that values do not follow, such as the
//! entries of a container. A branch on that is in doubt, so what lies behind it does not fail.

use rustc_hash::FxHashSet;

use super::activation::Activation;
use super::course::{Context, Course};
use super::guards::Exposure;
use super::interpreter::Interpreter;
use super::oracles::parses_number;
use super::state::Slot;
use super::survey::NodeId;
use super::trial::Trial;
use super::value::{Base, Origin, Value};

/// How far a variable's object is taken to reach from its address.
const OBJECT: u64 = 64;

/// What is looked for only once some code would fail.
#[derive(Default)]
pub(super) struct Steering {
    /// The functions whose results may depend on the processor, however dimly.
    informed: FxHashSet<NodeId>,
    /// Each byte of the variables that code behind a test may write.
    variables: FxHashSet<u64>,
}

/// A variable is the same to all functions, and a field only within one.
pub(super) fn holder_of(node: NodeId, slot: Slot) -> (Option<NodeId>, Slot) {
    ((slot.base != Base::Zero).then_some(node), slot)
}

impl Interpreter<'_> {
    /// `first` has every feature in doubt.
    pub fn find_steering(&self, first: &Trial) -> Steering {
        const MOST_STEPS: usize = 3;
        let (survey, leads) = (self.survey, &self.leads);
        let mut variables = leads.steered.clone();
        variables.extend(leads.lent.iter().flat_map(|&it| it..it + OBJECT));
        let callees = first.live().flat_map(|(vertex, _)| first.edges(survey, vertex));
        let callees = callees.filter(|it| it.is_call && it.exposure != Exposure::Open);
        let callees = FxHashSet::from_iter(callees.map(|it| first.node(it.to)));
        let is_variable = |address| self.code.image.is_variable(address);
        for touch in survey.touches.iter().filter(|it| it.may_write && is_variable(it.address)) {
            if callees.contains(&touch.node) {
                variables.insert(touch.address);
            }
        }
        let readers = survey.touches.iter().filter(|it| {
            let reach = if it.size == 0 { OBJECT } else { it.size.into() };
            variables.contains(&it.address) || leads.has_cache_within(it.address, reach)
        });
        let mut informed = FxHashSet::from_iter(readers.map(|it| it.node));
        informed.extend(leads.sources.iter().chain(&leads.knowers));
        for _ in 0..MOST_STEPS {
            informed.extend(Vec::from_iter(informed.iter().flat_map(|&it| survey.callers(it))));
        }
        Steering { informed, variables }
    }
}

impl Activation<'_, '_> {
    pub fn looks_closer(&self) -> bool {
        self.interpreter.leads.steering.is_some()
    }

    /// Whether a test may have decided what the objects of the frame hold, such as a list of what is missing.
    pub fn steers_frame(&self) -> bool {
        (self.tests || self.calls_test)
            && (self.looks_closer() || self.interpreter.leads.near_faults.contains(&self.node))
    }

    pub fn is_steered_variable(&self, address: u64) -> bool {
        let leads = &self.interpreter.leads;
        match &leads.steering {
            Some(steering) => steering.variables.contains(&address),
            None => leads.near_faults.contains(&self.node) && leads.steered.contains(&address),
        }
    }

    /// Nothing is left of a flag that is merged into a variable which is not yet known to hold any.
    pub fn note_merged_flag(&mut self, a: &Value, b: &Value) {
        if self.looks_closer() && Value::is_swamped(a, b) {
            self.events.merged = Some(if a.is_flag() { a } else { b }.clone());
        }
    }

    /// Has the variable that the next store goes to followed from then on.
    pub fn record_merged_flag(&mut self, address: &Value, size: u8) {
        if let (Some(flag), Some(address)) = (self.events.merged.take(), address.number()) {
            self.record(
                Slot { base: Base::Zero, offset: address as i64, size },
                &flag.part(0, size),
            );
        }
    }

    /// Whether the store at hand is behind no test, while another to the same place is.
    pub fn may_be_replaced(&self, address: &Value, size: u8) -> bool {
        let Some(offset) = address.offset().filter(|_| self.looks_closer()) else { return false };
        let holder = holder_of(self.node, Slot { base: address.base, offset: offset as i64, size });
        self.interpreter.leads.choices.get(&holder).is_some_and(|it| !it.contains(&self.at))
    }

    /// Whether a `callee` may choose by the processor among the addresses that it is given.
    pub fn may_choose(&self, callee: NodeId, arguments: &[Value]) -> bool {
        let leads = &self.interpreter.leads;
        let registers = &arguments[..self.interpreter.code.target.abi.arguments.len()];
        let is_informed =
            |it: &Steering| it.informed.contains(&callee) || registers.iter().any(Value::is_flag);
        leads.steering.as_ref().is_some_and(is_informed)
    }

    /// Whether a test may have decided `value`, or what it points to.
    fn is_steered(&self, value: &Value) -> bool {
        value.origin != Origin::Program
            || value.base == Base::Stack && self.steers_frame()
            || self.looks_closer() && value.number().is_some_and(|it| self.is_steered_variable(it))
    }

    /// Tells a `callee` on the way to a fault which of its `arguments` point to steered objects.
    pub fn steer(&mut self, callee: NodeId, arguments: &[Value], context: &mut Context) {
        let Some(steering) = &self.interpreter.leads.steering else { return };
        self.calls_test |= steering.informed.contains(&callee);
        for (value, number) in arguments[..2].iter().zip(0..) {
            if self.interpreter.survey.may_guard[callee]
                && self.is_steered(value)
                && context.arguments.iter().all(|it| it.0 != number)
            {
                let pointer = Value::at(Base::Argument(number)).from(Origin::Object);
                context.arguments.push((number, pointer));
            }
        }
    }

    /// What may decide the `result` of a call, besides what its `course` shows.
    pub fn origin_of_result(
        &self,
        callee: u64,
        node: Option<NodeId>,
        course: Option<&Course>,
        arguments: &[Value],
        result: &Value,
    ) -> Origin {
        let (image, leads) = (self.interpreter.code.image, &self.interpreter.leads);
        // As when a name that a test chose is compared.
        let is_given_steered = || arguments[..2].iter().any(|it| self.is_steered(it));
        let is_steered = match (node, course) {
            (None, _) if leads.overriders.contains(&self.node) && parses_number(image, callee) => {
                return Origin::Overridden;
            }
            (None, _) => is_given_steered(),
            // Where its tests all go one way, what they rule out may still be lost in a blur.
            (Some(node), Some(_)) if leads.reporters.contains(&node) && !self.looks_closer() => {
                result.offsets().is_none() && !result.is_wide()
            }
            (Some(_), Some(course)) if !course.tests && result.number().is_some() => false,
            (Some(node), _) => {
                let is_dimly = |it: &Steering| it.informed.contains(&node) || is_given_steered();
                self.may_report(node) || leads.steering.as_ref().is_some_and(is_dimly)
            }
        };
        if is_steered { Origin::Object } else { Origin::Program }
    }
}
