//! `loads` and `stores`.

use super::{Field, Key};
use crate::checks::prove::{Question, Work};

pub(super) const LOADS: Key = Key {
    name: "loads",
    value_name: "N",
    help: "Every trip loads through this pointer argument, counted from 1",
    field: Field::Number(|rules| &mut rules.loads),
    validate: |it| it.argument_key("loads", it.rules.loads),
    asks: |rules| Vec::from_iter(rules.loads.map(Work::Load).map(Question::EachTrip)),
};

pub(super) const STORES: Key = Key {
    name: "stores",
    value_name: "N",
    help: "Every trip stores through this pointer argument, counted from 1",
    field: Field::Number(|rules| &mut rules.stores),
    validate: |it| it.argument_key("stores", it.rules.stores),
    asks: |rules| Vec::from_iter(rules.stores.map(Work::Store).map(Question::EachTrip)),
};
