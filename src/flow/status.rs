//! Calls that end the program only by what they are given: `error(1, ...)`, and `err` in an object.
//!
//! Programs have functions of their own by these names. So a call is final only if it passes an
//! exit status, and the compiler too took it to be final: what follows it is there for other paths.

use std::ops::Range;
use std::sync::Arc;

use super::{Body, Code, Item, known};
use crate::machine::{Action, FlowKind, Kind};

impl Code<'_> {
    /// Whether the call at `address`, of `callee`, may come back.
    pub fn call_may_return(&self, address: u64, callee: u64) -> bool {
        self.may_return(callee) && !self.exits_by_status(address, callee)
    }

    pub fn exits_by_status(&self, address: u64, callee: u64) -> bool {
        let home = self.takes_status(callee).then(|| self.image.function_range(address)).flatten();
        home.is_some_and(|home| {
            self.final_calls.get_or(home.start, || self.final_calls_in(home)).contains(&address)
        })
    }

    fn takes_status(&self, callee: u64) -> bool {
        self.status_takers.get_or(callee, || {
            let callee = self.past_stubs(callee);
            self.image.names_at(callee).iter().any(|name| known::exits_with_status(name))
                && (self.image.is_import(callee) || self.image.holds_c_library())
        })
    }

    fn final_calls_in(&self, home: Range<u64>) -> Arc<[u64]> {
        let body = Body::read(self.image, &[home]);
        let is_final = |&index: &usize| {
            let next = body.items[index + 1..].iter().find(|item| item.kind != Kind::Padding);
            body.items[index].flow == FlowKind::Call
                && body.destination(self.image, index).is_some_and(|it| self.takes_status(it))
                && self.first_argument(&body.items[..=index]).is_some_and(|it| it != 0 && it < 256)
                && next.is_none_or(|next| next.is_labelled)
        };
        (0..body.items.len()).filter(is_final).map(|index| body.items[index].address).collect()
    }

    /// The constant that the last of `items`, a call, is given in its own block.
    fn first_argument(&self, items: &[Item]) -> Option<i32> {
        let register = self.target.abi.arguments[0].index();
        let block = items.windows(2).rev().take_while(|pair| !pair[1].is_labelled);
        let mut meanings = block.map(|pair| pair[0].meaning());
        match meanings.find(|meaning| meaning.writes >> register & 1 == 1)?.action {
            Action::Constant(_, status) => Some(status),
            _ => None,
        }
    }
}
