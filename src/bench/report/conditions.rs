//! The conditions of a run, as names and values. No text here is escaped.

use super::number::number;
use crate::bench::record::Record;

type Condition = (String, String);

/// Every recorded condition.
pub(crate) fn conditions(record: &Record) -> Vec<Condition> {
    [circumstances(record), settings(record)].concat()
}

/// What differs from run to run even on one machine.
fn circumstances(record: &Record) -> Vec<Condition> {
    let (machine, run) = (&record.machine, &record.run);
    let clock_rate = machine.clock_ghz.map(|rate| {
        format!("{} GHz, {}", number(rate), machine.clock_ghz_source.as_deref().unwrap_or("given"))
    });
    named([
        ("date", Some(run.date.clone())),
        ("wall time", (run.wall_seconds > 0.0).then(|| format!("{} s", number(run.wall_seconds)))),
        ("load average", machine.load_average.map(|[a, b, c]| format!("{a:.2} {b:.2} {c:.2}"))),
        ("clock rate", clock_rate),
        // It covers only the suites that ran.
        ("code hash", Some(record.gate.code_hash.clone())),
    ])
}

/// What stays the same until somebody changes the machine, the build or the flags.
pub(crate) fn settings(record: &Record) -> Vec<Condition> {
    let (machine, run) = (&record.machine, &record.run);
    let quick = if run.quick { ", quick" } else { "" };
    let mut settings = named([
        ("asmgate", Some(run.version.clone())),
        ("passes", (run.passes > 0).then(|| format!("{}{quick}", run.passes))),
        ("architecture", Some(machine.arch.clone())),
        ("cpu", machine.cpu.clone()),
        ("cores", machine.cores.map(|cores| cores.to_string())),
        ("pinned to", machine.pinned_cpu.map(|cpu| format!("CPU {cpu}"))),
        ("virtualisation", machine.virtualization.clone()),
        ("governor", machine.governor.clone()),
        ("clock source", machine.clock_source.clone()),
        ("kernel", machine.kernel.clone()),
        ("kernel command line", machine.cmdline.clone()),
        ("file system", machine.file_system.clone()),
        ("libc", machine.libc.clone()),
        ("pmu", machine.pmu.clone()),
    ]);
    settings.extend(machine.compilers.iter().map(|(lang, compiler)| {
        (format!("{lang} compiler"), format!("{}, {}", compiler.version, compiler.flags))
    }));
    let vulnerabilities = machine.vulnerabilities.iter();
    settings.extend(
        vulnerabilities.map(|(name, state)| (format!("vulnerability {name}"), state.clone())),
    );
    settings
}

fn named(values: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Condition> {
    let fill = |(name, value): (&str, Option<String>)| {
        let known = value.filter(|value| !value.is_empty());
        (name.to_owned(), known.unwrap_or_else(|| "unknown".to_owned()))
    };
    values.into_iter().map(fill).collect()
}
