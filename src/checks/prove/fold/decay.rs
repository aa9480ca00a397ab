//! Notices an outcome that fades, as in a moving average. It can lose less than a bit on each trip,
//! so that no trip looks weaker than the last and the search would stop with it still held.

use std::rc::Rc;

use super::holder::Holder;
use super::samples::Samples;
use crate::flow::NodeId;

/// How many trips in a row a holder must shrink for that to be no chance.
const TREND: u8 = 5;
/// After this many it is not followed to its end.
const LONGEST: u8 = 72;

/// A sure holder, and on how many trips in a row it has shrunk.
type Streak = (Rc<Samples>, u8);

#[derive(Clone, Debug, Default)]
pub(super) struct Decay {
    /// The header that the path last came round to, and what it held then.
    last_round: Option<(NodeId, Rc<[Streak]>)>,
    /// The longest of those streaks.
    pub trips: u8,
}

impl Decay {
    /// Notes the `holders` on coming round to `header`. Returns whether they have faded: the other
    /// inputs are the same on every trip here, so what stops shrinking need not stop in a real run.
    pub fn has_faded<'a>(
        &mut self,
        header: NodeId,
        holders: impl Iterator<Item = &'a Holder>,
    ) -> bool {
        let sure = holders.filter_map(|holder| match holder {
            Holder::Sure(samples) => Some((samples.clone(), 0)),
            _ => None,
        });
        let mut now: Vec<Streak> = sure.collect();
        if let Some((same, before)) = self.last_round.take()
            && same == header
            && before.len() == now.len()
        {
            for (now, before) in now.iter_mut().zip(&*before) {
                now.1 = if now.0.has_shrunk_from(&before.0) { before.1 + 1 } else { 0 };
            }
        }
        let trips = now.iter().map(|streak| streak.1).max().unwrap_or(0);
        let has_faded = trips > LONGEST || (trips < self.trips && self.trips >= TREND);
        *self = match has_faded {
            true => Decay::default(),
            false => Decay { last_round: Some((header, now.into())), trips },
        };
        has_faded
    }
}
