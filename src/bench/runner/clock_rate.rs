//! Estimates the clock rate from a chain of register adds, each of which takes one cycle. The time
//! stamp counter will not do, since it ticks at one rate whatever the core's.

use super::call::{Call, call};
use super::gate::{Passed, TimedLoop, linked};
use super::stats;
use super::trouble::Stop;
use crate::base::error::Error;

pub(super) const ADD_CHAIN: TimedLoop = linked!(loop_add_chain_c);
const MULTIPLY_CHAIN: TimedLoop = linked!(loop_multiply_chain_c);
pub(super) const LOOPS: [TimedLoop; 2] = [ADD_CHAIN, MULTIPLY_CHAIN];

/// Instructions in one trip of either chain.
const LINKS: u64 = 16;
const TRIPS: u64 = 1 << 14;
const PASSES: usize = 31;
const OPERAND: u64 = 3;

pub(super) struct ClockRate {
    pub ghz: f64,
    /// A multiply's time in cycles at that rate. `None` if the rate was given.
    pub multiply_cycles: Option<f64>,
}

impl ClockRate {
    pub fn given(ghz: f64) -> ClockRate {
        ClockRate { ghz, multiply_cycles: None }
    }

    pub fn measure(passed: &Passed) -> Result<ClockRate, Stop> {
        // SAFETY: a chain takes any number.
        let [adds, multiplies] =
            LOOPS.map(|it| unsafe { call!(passed.verified(it), OPERAND as usize) });
        let links = LINKS * TRIPS;
        let (mut add_ns, mut multiply_ns) = (Vec::new(), Vec::new());
        for _ in 0..PASSES {
            add_ns.push(link_ns(&adds, OPERAND * links)?);
            multiply_ns.push(link_ns(&multiplies, OPERAND.wrapping_pow(links as u32))?);
        }
        let cycle_ns = stats::minimum(&add_ns);
        let multiply_cycles = Some(stats::minimum(&multiply_ns) / cycle_ns);
        Ok(ClockRate { ghz: cycle_ns.recip(), multiply_cycles })
    }

    /// On real cores a multiply takes a small whole number of cycles.
    pub fn is_doubtful(&self) -> bool {
        self.multiply_cycles.is_some_and(|cycles| {
            !(2.0..=6.0).contains(&cycles.round()) || (cycles / cycles.round() - 1.0).abs() > 0.08
        })
    }

    pub fn source(&self) -> String {
        match self.multiply_cycles {
            Some(cycles) => format!("from a chain of adds; a multiply took {cycles:.2} cycles"),
            None => "given by --clock-ghz".to_owned(),
        }
    }
}

fn link_ns(chain: &Call, expected: u64) -> Result<f64, Stop> {
    let (result, elapsed) = chain.time(TRIPS);
    let wrong = match result {
        _ if result != expected => format!("its result is {result}, and not {expected}"),
        _ if elapsed.is_zero() => "the clock gave no usable time".to_owned(),
        _ => return Ok(elapsed.as_nanos() as f64 / (LINKS * TRIPS) as f64),
    };
    Err(Stop::Failed(Error::new(format!("{}: {wrong}", chain.symbol()))))
}
