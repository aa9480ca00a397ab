//! The conditions of a run, as names and values. No text here is escaped.

use super::number::number;
use crate::bench::record::{Record, size_label};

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
        (
            "pinned to",
            machine.pinned_cpu.map(|cpu| format!("CPU {cpu}")).or(machine.scheduling.clone()),
        ),
        ("virtualisation", machine.virtualization.clone()),
        ("governor", machine.governor.clone()),
        ("clock source", machine.clock_source.clone()),
        ("kernel", machine.kernel.clone()),
        ("kernel command line", machine.cmdline.clone()),
        ("file system", machine.file_system.clone()),
        ("libc", machine.libc.clone()),
        ("pmu", machine.pmu.clone()),
    ]);
    let tick = |hz: u64| format!("{} ns", number(1e9 / hz as f64));
    settings.extend(machine.timer_hz.map(|hz| ("timer tick".to_owned(), tick(hz))));
    settings.extend(machine.page_bytes.map(|bytes| ("page size".to_owned(), size_label(bytes))));
    let kinds = machine.core_kinds.iter();
    settings.extend(kinds.map(|(kind, cores)| (format!("{kind} cores"), cores.to_string())));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_a_mac_records_is_shown_only_for_one() {
        let lines = |machine: &str| {
            let text = format!(
                r#"{{"schema": 1, "machine": {machine}, "gate": {{"verdict": "pass"}}, "rows": []}}"#
            );
            let settings = settings(&serde_json::from_str(&text).unwrap());
            Vec::from_iter(settings.into_iter().map(|(name, value)| format!("{name}: {value}")))
        };
        let plain = lines("{}");
        let mut mac = lines(
            r#"{"scheduling": "no CPU", "timer_hz": 25000000, "page_bytes": 16384,
                "core_kinds": {"efficiency": 4}}"#,
        );
        assert_eq!(mac.len(), plain.len() + 3);
        mac.retain(|line| !plain.contains(line));
        let tick = format!("timer tick: {} ns", number(40.0));
        assert_eq!(mac, ["pinned to: no CPU", &tick, "page size: 16 KiB", "efficiency cores: 4"]);
    }
}
