//! The functions and data that a body refers to.

use super::{Body, Code, Referent};
use crate::image::{FileKind, Route};
use crate::machine::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mention {
    /// A call or a jump to this address, which is past any stub.
    Transfer(u64),
    /// This address as a value, whether built or loaded from a slot.
    Address(u64),
}

impl Code<'_> {
    /// What each instruction mentions outside the body, by its address. In code for a fixed
    /// address, a number that only looks like an address is among them.
    pub fn mentions<'b>(&'b self, body: &'b Body) -> impl Iterator<Item = (u64, Mention)> + 'b {
        let items = body.items.iter().enumerate().filter(|(_, item)| item.local_target.is_none());
        items.filter_map(move |(index, item)| Some((item.address, self.mention(body, index)?)))
    }

    /// What the item at `index` mentions.
    pub fn mention(&self, body: &Body, index: usize) -> Option<Mention> {
        let (image, item) = (self.image, &body.items[index]);
        let meaning = item.meaning();
        let past_stubs = |to: u64| if image.is_stub(to) { self.past_stubs(to) } else { to };
        if item.flow.has_destination() {
            let in_slot = || image.pointer_at(item.target.filter(|_| meaning.memory.is_some())?);
            return body
                .destination(image, index)
                .or_else(in_slot)
                .map(past_stubs)
                .map(Mention::Transfer);
        }
        let named = match (item.target, meaning.action) {
            (_, Action::Page(_)) => return None,
            (Some(target), _) => target,
            _ if !self.target.builds_addresses_by_page && image.kind() == FileKind::Object => {
                let last = image.operands_in(item.address..item.end()).last();
                return last
                    .filter(|it| it.route == Route::Direct)
                    .map(|it| Mention::Address(it.address));
            }
            (_, Action::Constant(_, number) | Action::StoreConstant(number)) => {
                let address =
                    u64::try_from(number).ok().filter(|_| image.is_position_dependent())?;
                let is_absolute = !self.target.builds_addresses_by_page;
                return (is_absolute && image.section_at(address).is_some())
                    .then(|| Mention::Address(past_stubs(address)));
            }
            _ if !self.target.builds_addresses_by_page => return None,
            _ => match body.referent_at(index)? {
                Referent::LowBitsOf(address) => address,
                _ => return None,
            },
        };
        let address = match (meaning.memory, meaning.action) {
            (None, _) => {
                Some(named).filter(|&it| image.section_at(it).is_some() || image.is_import(it))
            }
            (Some(memory), Action::Load(..)) if memory.size == 8 => image.pointer_at(named),
            // A wide load copies a structure, with any pointers in it.
            (Some(memory), _) if memory.size > 8 && image.may_hold_pointers(named) => Some(named),
            _ => None,
        };
        address.map(past_stubs).map(Mention::Address)
    }
}
