//! How much of a row's shift the machine explains.
//!
//! A suite's rows are timed in turn, so a slow stretch falls on all of them, and what a row shares
//! with its peers is drift. But a new mitigation also slows every peer. So the controls, which
//! never enter the kernel, set two limits:
//!
//! - What the kernel's rows gained over the controls beside them is no drift.
//! - No row drifted further than some control did.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;

use super::quantile::{median, quantile};
use super::shift::{Levels, Shift};
use crate::bench::record::Placement;

/// With fewer rows, a change in one of them would move their median.
const QUORUM: usize = 3;
/// Rows that move this much wait for memory, whichever side of the kernel they are on.
const LARGE_BYTES: u64 = 64 << 10;

/// What the machine did to a set of peers.
#[derive(Clone, Copy)]
pub(super) struct Drift {
    pub levels: Levels,
    /// The peers' median distance from it.
    pub scatter: f64,
}

/// Rows that the same disturbances slow alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Control,
    Kernel,
    /// It waits for another CPU to wake.
    Across(Placement),
    Large(u64),
}

impl Kind {
    fn of(shift: &Shift<'_>) -> Kind {
        match (shift.key.placement, shift.key.bytes) {
            (
                Some(placement @ (Placement::TwoCores | Placement::Unpinned | Placement::Remote)),
                _,
            ) => Kind::Across(placement),
            (_, Some(bytes @ LARGE_BYTES..)) => Kind::Large(bytes),
            _ if shift.is_control => Kind::Control,
            _ => Kind::Kernel,
        }
    }
}

/// A row's peers are those of its suite and its kind.
fn peers_of<'a>(shift: &Shift<'a>) -> (&'a str, Kind) {
    (&shift.key.suite, Kind::of(shift))
}

pub(super) struct Drifts<'a> {
    by_peers: HashMap<(&'a str, Kind), Drift>,
    /// The median ratio of the controls, if there are any.
    pub of_controls: Option<f64>,
}

impl<'a> Drifts<'a> {
    pub fn new(shifts: &[&Shift<'a>]) -> Drifts<'a> {
        let controls: Vec<&Shift<'_>> = shifts.iter().copied().filter(|it| it.is_control).collect();
        let suites = group(shifts, |shift| shift.key.suite.as_str());
        let suites: Vec<Suite<'_, '_>> =
            suites.into_values().map(|rows| Suite::new(rows, &controls)).collect();
        let gain = shared_gain(&suites);

        let everywhere =
            Drift::of(suites.iter().flat_map(|suite| suite.explained(&suite.rows, gain)));
        let mut by_peers = HashMap::new();
        for suite in &suites {
            let among = |peers: &[&Shift<'_>]| {
                (peers.len() >= QUORUM).then(|| Drift::of(suite.explained(peers, gain)))
            };
            let fallback = among(&suite.rows).unwrap_or(everywhere);
            for (key, peers) in group(&suite.rows, peers_of) {
                by_peers.insert(key, among(&peers).unwrap_or(fallback));
            }
        }
        let of_controls = (!controls.is_empty()).then(|| median(centre(&controls)).exp());
        Drifts { by_peers, of_controls }
    }

    /// `shift` is one of those that this was made from.
    pub fn at(&self, shift: &Shift<'a>) -> Drift {
        self.by_peers[&peers_of(shift)]
    }
}

impl Drift {
    fn of(peers: impl Iterator<Item = Levels>) -> Drift {
        let peers: Vec<Levels> = peers.collect();
        let levels = each(|level| median(peers.iter().map(|peer| peer[level])));
        let scatters =
            each(|level| median(peers.iter().map(|peer| (peer[level] - levels[level]).abs())));
        Drift { levels, scatter: median(scatters) }
    }
}

struct Suite<'s, 'a> {
    rows: Vec<&'s Shift<'a>>,
    /// Whether it has controls enough to bound its own drift.
    has_controls: bool,
    /// The machine's shift while this suite ran, as the controls tell it.
    pace: Levels,
    /// The shift of the rows that enter the kernel, if there are any.
    kernel: Option<Levels>,
    /// The drift that the controls bear out.
    credible: RangeInclusive<f64>,
}

impl<'s, 'a> Suite<'s, 'a> {
    fn new(rows: Vec<&'s Shift<'a>>, all_controls: &[&Shift<'_>]) -> Suite<'s, 'a> {
        let (own, others): (Vec<&Shift<'_>>, Vec<_>) = rows.iter().partition(|it| it.is_control);
        let has_controls = own.len() > 1;
        let kernel = (!others.is_empty()).then(|| centre(&others));
        let has_quorum = all_controls.len() >= QUORUM;
        let mut pace = centre(if own.is_empty() { all_controls } else { &own });
        if let Some(kernel) = kernel.filter(|_| own.len() < QUORUM) {
            // So few cannot tell their own change from drift, unless other rows follow them.
            let usual = centre(if has_quorum { all_controls } else { &[] });
            pace = each(|level| median([usual[level], pace[level], kernel[level]]));
        }
        let vouching = if has_controls { &own } else { all_controls };
        let seen = || vouching.iter().flat_map(|control| control.levels);
        let credible = if has_quorum {
            quantile(seen(), 0.0)..=quantile(seen(), 1.0)
        } else {
            f64::NEG_INFINITY..=f64::INFINITY
        };
        Suite { rows, has_controls, pace, kernel, credible }
    }

    /// The part of each peer's shift that may be drift.
    fn explained(&self, peers: &[&Shift<'_>], gain: Levels) -> impl Iterator<Item = Levels> {
        peers.iter().map(move |peer| {
            // A peer has no more share in the gain than its minimum shows.
            let shown = if peer.is_control { 0.0 } else { peer.levels[0] - self.pace[0] };
            each(|level| {
                let rest = peer.levels[level] - median([0.0, shown, gain[level]]);
                rest.clamp(*self.credible.start(), *self.credible.end())
            })
        })
    }
}

/// What the kernel's rows gained over the controls. A suite with controls of its own shows that
/// best, since any other may have run in a slow stretch that no control saw.
fn shared_gain(suites: &[Suite<'_, '_>]) -> Levels {
    let any_is_sure = suites.iter().any(|suite| suite.has_controls && suite.kernel.is_some());
    let asked = || suites.iter().filter(|suite| suite.has_controls || !any_is_sure);
    each(|level| median(asked().filter_map(|it| Some(it.kernel?[level] - it.pace[level]))))
}

fn centre(shifts: &[&Shift<'_>]) -> Levels {
    each(|level| median(shifts.iter().map(|shift| shift.levels[level])))
}

fn each(at_level: impl FnMut(usize) -> f64) -> Levels {
    std::array::from_fn(at_level)
}

fn group<'s, 'a, K: Eq + Hash>(
    shifts: &[&'s Shift<'a>],
    key_of: impl Fn(&Shift<'a>) -> K,
) -> HashMap<K, Vec<&'s Shift<'a>>> {
    let mut groups: HashMap<K, Vec<_>> = HashMap::new();
    for &shift in shifts {
        groups.entry(key_of(shift)).or_default().push(shift);
    }
    groups
}
