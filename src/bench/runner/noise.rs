//! Warnings about what makes a run's figures less trustworthy, each with its advice.

use super::clock_rate::ClockRate;
use super::os::{WITNESS_REMEDY, cpus};
use crate::base::order::Order;
use crate::base::text;
use crate::bench::record::{Machine, Row, Status, Warning};

/// Above this coefficient of variation, a row's median says little.
const HIGH_VARIATION: f64 = 0.15;
const ROWS_NAMED: usize = 3;

pub(super) fn warnings(machine: &Machine, rate: &ClockRate, rows: &[Row]) -> Vec<Warning> {
    let found = [
        load(machine),
        quota(machine),
        scaling(machine),
        clock_rate(rate),
        shared_core(rows),
        variation(rows),
        unwitnessed(rows),
    ];
    found.into_iter().flatten().collect()
}

fn warn(kind: &str, message: String, advice: &str) -> Option<Warning> {
    Some(Warning { kind: kind.to_owned(), message, advice: advice.to_owned() })
}

fn load(machine: &Machine) -> Option<Warning> {
    let cores = machine.cores?;
    let load =
        Some(machine.load_average?[0]).filter(|&it| it > (f64::from(cores) / 2.0).max(1.0))?;
    let message = format!("the load average was {load:.2} on {}", text::count(cores as _, "core"));
    let can_pin = machine.scheduling.is_none();
    let advice =
        if can_pin { "stop other work, or give `--cpu` an idle CPU" } else { "stop other work" };
    warn("load", message, advice)
}

fn quota(machine: &Machine) -> Option<Warning> {
    let cpus =
        machine.cpu_quota.filter(|&it| machine.cores.is_none_or(|cores| it < cores.into()))?;
    let message = format!("a control group allows only {cpus:.2} CPUs, and may pause the run");
    warn("cpu_quota", message, "lift the quota, or limit the container by CPU set instead")
}

fn scaling(machine: &Machine) -> Option<Warning> {
    let governor = machine.governor.as_ref().filter(|governor| *governor != "performance")?;
    let message = format!("the `{governor}` governor may change the clock rate during a run");
    warn("frequency_scaling", message, "run `cpupower frequency-set --governor performance`")
}

fn clock_rate(rate: &ClockRate) -> Option<Warning> {
    let cycles = rate.multiply_cycles.filter(|_| rate.is_doubtful())?;
    let message = format!("the clock rate is doubtful: by it a multiply takes {cycles:.2} cycles");
    warn("clock_rate", message, "ignore the cycles, or give the rate with `--clock-ghz`")
}

fn shared_core(rows: &[Row]) -> Option<Warning> {
    let (left, right) = rows.iter().find_map(|row| match row.cpus[..] {
        [left, right] if left != right && cpus::share_a_core(left, right) => Some((left, right)),
        _ => None,
    })?;
    let message = format!("the two-core rows ran on CPUs {left} and {right}, which share a core");
    warn("shared_core", message, "allow the run a CPU on another core")
}

fn variation(rows: &[Row]) -> Option<Warning> {
    let mut noisy: Vec<&Row> = rows.iter().filter(|row| row.cv > HIGH_VARIATION).collect();
    noisy.order_by(|left, right| right.cv.total_cmp(&left.cv));
    let percent = HIGH_VARIATION * 100.0;
    let message = format!("passes varied by more than {percent:.0}% in {}", name_rows(&noisy)?);
    warn("variation", message, "trust their minimums only; stop other work, or raise `--reps`")
}

fn unwitnessed(rows: &[Row]) -> Option<Warning> {
    let lacking = rows.iter().filter(|row| row.witness.status == Status::Unavailable);
    let lacking: Vec<&Row> = lacking.collect();
    let message = format!("no witness could be had for {}", name_rows(&lacking)?);
    warn("not_witnessed", message, WITNESS_REMEDY)
}

fn name_rows(rows: &[&Row]) -> Option<String> {
    let mut names: Vec<String> = rows.iter().take(ROWS_NAMED).map(|row| row.key.id()).collect();
    names.extend((rows.len() > ROWS_NAMED).then(|| "...".to_owned()));
    (!rows.is_empty()).then(|| format!("{} ({})", text::count(rows.len(), "row"), names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::runner::sample::row;

    fn kinds(machine: &Machine, multiply_cycles: f64, rows: &[Row]) -> Vec<String> {
        let rate = ClockRate { ghz: 3.0, multiply_cycles: Some(multiply_cycles) };
        warnings(machine, &rate, rows).into_iter().map(|warning| warning.kind).collect()
    }

    #[test]
    fn each_kind_of_noise_is_reported_and_quiet_is_not() {
        let machine = |load, governor: &str| Machine {
            cores: Some(4),
            load_average: Some([load, 0.0, 0.0]),
            governor: Some(governor.to_owned()),
            ..Machine::default()
        };
        let steady = [row("getppid", None, 80.0)];
        assert_eq!(kinds(&machine(0.9, "performance"), 3.02, &steady), [""; 0]);

        let mut noisy = steady.clone();
        (noisy[0].cv, noisy[0].witness.status) = (0.4, Status::Unavailable);
        assert_eq!(
            kinds(&Machine { cpu_quota: Some(1.5), ..machine(2.5, "powersave") }, 3.5, &noisy),
            ["load", "cpu_quota", "frequency_scaling", "clock_rate", "variation", "not_witnessed"]
        );
    }
}
