//! Whether a flag in a frame is read on a route that has not written it.
//!
//! Where routes meet, a flag that only some have written keeps its value, since it is mostly read
//! only after those, as when `__get_cpuid` has succeeded. If it is read, the call is run again along
//! just the routes that do not write it, to see whether one of them gets there.

use std::rc::Rc;

use super::activation::{Activation, Prepared};
use super::contexts::as_given;
use super::course::{Context, Course};
use super::interpreter::Interpreter;
use super::memory::lost;
use super::state::{Slot, State};
use super::survey::NodeId;
use super::value::{Base, Origin, Value};

#[derive(Default)]
pub(super) struct Unwritten {
    /// The flags that were read where only some routes had written them.
    suspects: Vec<Slot>,
    /// The one whose writes end a route, in a run that looks for such a read.
    pub sought: Option<Slot>,
    /// What that run has read there.
    pub found: Option<Value>,
    /// Whether the instruction at hand has written it.
    pub ends_route: bool,
    /// Whether that moves the stack pointer. clang frees a small frame by popping it.
    pub is_popping: bool,
    /// What slots hold before they are written.
    pub first_values: Vec<(Slot, Value)>,
}

impl Unwritten {
    pub fn note_read(&mut self, state: &State, slot: Slot) {
        for &suspect in state.partly_written.iter().filter(|it| it.overlaps(slot)) {
            self.suspects.extend((!self.suspects.contains(&suspect)).then_some(suspect));
        }
        if let Some(sought) = self.sought.filter(|it| it.overlaps(slot)) {
            self.note_found(&state.load(sought, || lost(sought.size)));
        }
    }

    /// A fill with zeros is the one first value that is worth keeping.
    pub fn note_found(&mut self, value: &Value) {
        let Some(sought) = self.sought else { return };
        let is_zero = self.found.iter().chain([value]).all(|it| it.number() == Some(0));
        self.found = Some(if is_zero { Value::exactly(0) } else { lost(sought.size) });
    }

    pub fn note_write(&mut self, state: &mut State, slot: Slot, value: &Value) {
        state.partly_written.retain(|it| !slot.covers(*it));
        self.ends_route |= !is_dropped(value) && self.sought.is_some_and(|it| slot.covers(it));
    }

    /// A value that other runs do not keep leaves a flag as unwritten as it was.
    pub fn keep_unwritten(&self, state: &mut State, slot: Slot, value: &Value) {
        let flags = self.first_values.iter().map(|it| it.0).filter(|it| slot.covers(*it));
        flags.filter(|_| is_dropped(value)).for_each(|it| state.store(it, lost(it.size)));
    }
}

/// Whether it says so little that a store of it to a new slot of the frame is not noted.
pub(super) fn is_dropped(value: &Value) -> bool {
    value.is_blank() || value.base == Base::Other && value.origin != Origin::Object
}

impl Activation<'_, '_> {
    /// Works out the course of the call, with the first value of each flag that is read too soon.
    pub fn run(mut self, prepared: &Prepared, context: &Context) -> Course {
        self.unwritten.sought = context.unwritten;
        let mut course = self.run_windows(prepared, context);
        let mut tried = 0;
        // A first value can open routes to further reads.
        while context.unwritten.is_none() && tried < self.unwritten.suspects.len() {
            let (suspects, known) = (self.unwritten.suspects.len(), self.first_values());
            for index in std::mem::replace(&mut tried, suspects)..suspects {
                self.seek_read(prepared, context, self.unwritten.suspects[index]);
            }
            if self.first_values() > known {
                course = self.run_windows(prepared, context);
            }
        }
        (course.keeps_to_unwritten, course.unwritten) =
            (context.unwritten.is_some(), self.unwritten.found);
        course.inputs = self.inputs.into_iter().collect();
        course
    }

    fn first_values(&self) -> usize {
        self.unwritten.first_values.len()
    }

    /// These runs have fuel of their own. Without that, the flag is taken to be read too soon.
    fn seek_read(&mut self, prepared: &Prepared, context: &Context, slot: Slot) {
        self.unwritten.first_values.push((slot, lost(slot.size)));
        if self.interpreter.seeking_fuel == 0 {
            return;
        }
        let before = self.interpreter.fuel;
        self.unwritten.sought = Some(slot);
        self.run_windows(prepared, context);
        let Interpreter { fuel, seeking_fuel, .. } = &mut *self.interpreter;
        if *fuel > 0 {
            *seeking_fuel = seeking_fuel.saturating_sub(before - *fuel);
            *fuel = before;
        }
        let Unwritten { sought, found, first_values, .. } = &mut self.unwritten;
        first_values.pop();
        first_values.extend(sought.take().zip(found.take()));
    }

    /// Hands a `context` on, and gives the course of the `callee` if that is followed.
    pub fn show(
        &mut self,
        state: &State,
        callee: Option<NodeId>,
        context: &Context,
        arguments: &[Value],
    ) -> Option<Rc<Course>> {
        let Some(sought) = self.note_shown(state, context, arguments) else {
            return self.interpreter.course(callee?, context);
        };
        let context = Context { unwritten: Some(sought), ..context.clone() };
        let course = callee.and_then(|it| self.interpreter.course(it, &context));
        match course.as_deref() {
            Some(course) => {
                course.unwritten.iter().for_each(|it| self.unwritten.note_found(it));
                self.unwritten.ends_route |= course.results.is_none();
            }
            None => self.unwritten.note_found(&lost(sought.size)),
        }
        course
    }

    /// Gives the flag that is sought as the callee sees it, if that is in its `context`.
    fn note_shown(
        &mut self,
        state: &State,
        context: &Context,
        arguments: &[Value],
    ) -> Option<Slot> {
        let (sought, mut shown) = (self.unwritten.sought.take(), None);
        for &(theirs, _) in &context.memory {
            let Some(own) = as_given(theirs, arguments) else { continue };
            self.unwritten.note_read(state, own);
            // Of several pointers into the frame, the nearest is the one to its object.
            if sought.is_some_and(|it| it.overlaps(own))
                && shown.is_none_or(|it: Slot| theirs.offset < it.offset)
            {
                shown = Some(theirs);
            }
        }
        self.unwritten.sought = sought;
        shown
    }
}
