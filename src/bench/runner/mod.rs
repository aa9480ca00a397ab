//! The benchmark: what does the kernel charge on this machine?
//!
//! A run goes from a [`Plan`] of rows, through the gate, to a record. Each row is an entry in a
//! table in `suites`; prepared, it is a `Trial`, whose every pass is checked against its sum and
//! its witnesses. Nothing here prints.

mod call;
mod clock_rate;
mod conditions;
mod entry;
mod gate;
mod measure;
mod noise;
mod os;
mod output;
mod remote;
#[cfg(test)]
mod sample;
mod stage;
mod stats;
mod suites;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod trial;
mod trouble;
mod witness;

use std::time::Instant;

pub(crate) use entry::Entry;
pub(crate) use gate::prove_file;
pub(crate) use output::{Output, Readme};
pub(crate) use trouble::Stop;

use self::clock_rate::ClockRate;
use self::gate::Passed;
use self::stage::Stage;
use self::suites::{SUITES, Suite};
use crate::base::error::Result;
use crate::base::lang::Lang;
use crate::bench::record::{self, Record};
use crate::checks::report::Report;

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Timed passes of each row. At least one.
    pub passes: u32,
    pub quick: bool,
    /// Keeps only the rows whose loop is in this language.
    pub lang: Option<Lang>,
    pub cpu: Option<usize>,
    pub clock_ghz: Option<f64>,
    /// The kernel's instructions in getpid, for the floor.
    pub instructions: Option<u64>,
    /// Instructions a cycle, for the floor.
    pub ipc: Option<f64>,
    /// The address of another machine that serves the network rows.
    pub peer: Option<String>,
}

/// The rows that a run will measure.
pub(crate) struct Plan {
    options: Options,
    suites: Vec<(&'static Suite, Vec<Entry>)>,
}

/// A plan whose code has passed the gate.
pub(crate) struct Admitted {
    plan: Plan,
    passed: Passed,
    started: Instant,
}

impl Plan {
    pub fn new(is_chosen: impl Fn(&str) -> bool, options: Options) -> Plan {
        let chosen = SUITES.iter().filter(|suite| is_chosen(suite.name));
        let suites = chosen.map(|suite| (suite, suite.entries(&options)));
        Plan { suites: suites.filter(|(_, entries)| !entries.is_empty()).collect(), options }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.suites.iter().flat_map(|(_, entries)| entries)
    }

    /// How often [`Admitted::run`] will report progress.
    pub fn steps(&self) -> u64 {
        self.suites.len() as u64 * (u64::from(self.options.passes) + 1)
    }

    /// Takes the plan through the gate. From here on Ctrl-C is caught, and ends the run in order.
    pub fn prove(self) -> Result<Result<Admitted, Report>> {
        os::signals::install();
        let started = Instant::now();
        let loops = self.entries().flat_map(|entry| entry.loops.iter().copied());
        let passed = gate::prove(loops.chain(clock_rate::LOOPS))?;
        Ok(passed.map(|passed| Admitted { plan: self, passed, started }))
    }
}

impl Admitted {
    /// Measures on this thread. `progress` gets the suite's name, between passes.
    pub fn run(self, mut progress: impl FnMut(&'static str)) -> Result<Record, Stop> {
        let Admitted { plan, passed, started } = self;
        let stage = Stage::enter(plan.options)?;
        let Options { passes, quick, clock_ghz, .. } = stage.options;
        let given = clock_ghz.map(ClockRate::given);
        let rate = given.map_or_else(|| ClockRate::measure(&passed), Ok)?;
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let mut record = Record {
            schema: record::SCHEMA,
            run: record::Run {
                version,
                date: conditions::date(),
                quick,
                passes,
                wall_seconds: 0.0,
            },
            machine: conditions::machine(&stage, &rate),
            gate: passed.record.clone(),
            derived: record::Derived::new(),
            rows: Vec::new(),
            skipped: Vec::new(),
            warnings: Vec::new(),
        };
        for (suite, entries) in plan.suites {
            let mut results =
                measure::measure(&entries, &stage, &passed, &mut || progress(suite.name))?;
            results.rows.iter_mut().for_each(|row| row.cycles = Some(row.min_ns * rate.ghz));
            (suite.conclude)(&mut results, &stage, rate.ghz);
            record.rows.extend(results.rows);
            record.skipped.extend(results.skipped);
            for (lang, rows) in results.derived {
                record.derived.entry(lang).or_default().extend(rows);
            }
        }
        record.warnings = noise::warnings(&record.machine, &rate, &record.rows);
        record.run.wall_seconds = started.elapsed().as_secs_f64();
        Ok(record)
    }

    /// Answers another machine's network rows until Ctrl-C. `notify` gets a line for each event.
    pub fn serve(self, address: &str, notify: impl Fn(&str)) -> Result<()> {
        let stage = Stage::enter(self.plan.options)?;
        remote::serve(address, &stage, self.passed.verified(suites::ECHO), &notify)
    }
}
