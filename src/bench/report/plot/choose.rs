//! Chooses a suite's plots. Rows that differ in one parameter make a curve, and the rest make bars.

use super::axis::is_plottable;
use super::{Bars, Curve, Curves, Fit, Group, Plot, Shape, Unit};
use crate::base::order::Order;
use crate::bench::record::{Key, Record, Row, size_label};
use crate::bench::report::number::{duration, number, size};
use crate::bench::report::tables;

/// The suite whose rows the derived figures describe. Another may have rows of the same names.
const FITTED_SUITE: &str = "syscall";
/// Bars further apart than this go on a log axis.
const LADDER_RATIO: f64 = 30.0;

pub(in crate::bench::report) fn plots(record: &Record, suite: &str) -> Vec<Plot> {
    let mut rows = tables::rows_of(record, suite);
    rows.retain(|row| is_plottable(row.min_ns));
    let is_bilingual = tables::is_bilingual(&rows);
    let mut sweeps = Vec::new();
    for unit in [Unit::Descriptors, Unit::Batch, Unit::Bytes] {
        let families = take_families(record, &mut rows, unit);
        for (lang, families) in group_by(families, |family| family[0].key.lang) {
            let mut plot = sweep(record, unit, &families);
            plot.title.extend(is_bilingual.then(|| format!(", {lang}")));
            sweeps.push(plot);
        }
    }
    let mut peers = group_by(rows, |row| row.key.bytes);
    peers.retain(|(_, rows)| rows.len() > 1);
    let bars = peers.iter().map(|(bytes, rows)| bars(suite, *bytes, rows));
    // Round trips are what `ipc` is about. Elsewhere the curves are the main thing.
    if suite == "ipc" {
        bars.chain(sweeps).collect()
    } else {
        sweeps.into_iter().chain(bars).collect()
    }
}

/// Keeps the order in which the keys first appear.
fn group_by<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key_of: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key_of(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

/// The parameter that `unit` measures, and the key without it.
fn split(key: &Key, unit: Unit) -> (Option<f64>, Key) {
    let mut rest = key.clone();
    let value = match unit {
        Unit::Descriptors => rest.descriptors.take(),
        Unit::Batch => rest.batch.take(),
        _ => rest.bytes.take(),
    };
    (value.map(|value| value as f64).filter(|&value| is_plottable(value)), rest)
}

/// Takes out of `rows` each set that differs in one parameter alone.
fn take_families<'a>(record: &Record, rows: &mut Vec<&'a Row>, unit: Unit) -> Vec<Vec<&'a Row>> {
    let varying = rows.iter().copied().filter(|row| split(&row.key, unit).0.is_some());
    let families = group_by(varying, |row| split(&row.key, unit).1).into_iter();
    let (keys, families): (Vec<Key>, _) = families
        .filter(|(key, family)| family.len() > 1 || fit(record, key, unit).is_some())
        .unzip();
    rows.retain(|row| !matches!(split(&row.key, unit), (Some(_), key) if keys.contains(&key)));
    families
}

fn fit(record: &Record, key: &Key, unit: Unit) -> Option<Fit> {
    let figures = record.derived.get(&key.lang)?.get(&key.name)?;
    let fit = Fit { fixed_ns: figures.get("fixed_ns")?, ns_per_byte: figures.get("ns_per_byte")? };
    let is_sound = [fit.fixed_ns, fit.ns_per_byte, fit.break_even()].into_iter().all(is_plottable);
    (is_sound && unit == Unit::Bytes && key.suite == FITTED_SUITE).then_some(fit)
}

fn sweep(record: &Record, x: Unit, families: &[Vec<&Row>]) -> Plot {
    let mut rows = families.iter().flatten();
    // Curves that stay this near their baselines would be drawn one over another.
    let is_near = |row: &&Row| row.ratio.is_some_and(|ratio| (0.1..10.0).contains(&ratio));
    let is_relative =
        x == Unit::Bytes && rows.all(|row| is_near(row) && fit(record, &row.key, x).is_none());
    let curve = |family: &Vec<&Row>| {
        let height = |row: &Row| if is_relative { row.ratio } else { Some(row.min_ns) };
        let points = family.iter().filter_map(|row| split(&row.key, x).0.zip(height(row)));
        let mut points: Vec<(f64, f64)> = points.collect();
        points.order_by(|left, right| left.0.total_cmp(&right.0));
        let (_, key) = split(&family[0].key, x);
        Curve { name: key.label(), points, fit: fit(record, &key, x) }
    };
    let curves: Vec<Curve> = families.iter().map(curve).collect();
    let levels = if x == Unit::Bytes { Vec::new() } else { levels(record, x, families) };
    let (y, caption) = if is_relative {
        (Unit::Ratio, "Each minimum over that of its baseline at the same size.".to_owned())
    } else {
        (Unit::Time, describe(&curves))
    };
    let title = match x {
        Unit::Bytes => "Cost against size".to_owned(),
        _ => format!("Scaling with {}", x.title()),
    };
    Plot { title, caption, shape: Shape::Curves(Curves { x, y, curves, levels }) }
}

/// A baseline that moves as many bytes does the same work, and so is a level to beat.
fn levels(record: &Record, x: Unit, families: &[Vec<&Row>]) -> Vec<(String, f64)> {
    let is_level = |baseline: &&Row| {
        let id = baseline.key.id();
        let is_its = |row: &&Row| row.baseline_id == id && row.key.bytes == baseline.key.bytes;
        is_plottable(baseline.min_ns)
            && split(&baseline.key, x).0.is_none()
            && families.iter().flatten().any(is_its)
    };
    record.rows.iter().filter(is_level).map(|row| (row.key.label(), row.min_ns)).collect()
}

fn describe(curves: &[Curve]) -> String {
    let fits = curves.iter().filter_map(|curve| {
        let fit = curve.fit?;
        let (fixed, each) = (duration(fit.fixed_ns), number(fit.ns_per_byte));
        let break_even = size(fit.break_even());
        Some(format!(" {}: {fixed} + {each} ns a byte, break-even at {break_even}.", curve.name))
    });
    match fits.collect::<String>() {
        fits if fits.is_empty() => "Minimum time a call. Both axes are logarithmic.".to_owned(),
        fits => format!(
            "Dots are minimums. Lines are fitted, with the cost of a byte at the largest sizes, so \
             a size that fits a cache lies below. At a ring the bytes cost as much as the \
             call.{fits}"
        ),
    }
}

fn bars(suite: &str, bytes: Option<u64>, rows: &[&Row]) -> Plot {
    let is_bilingual = tables::is_bilingual(rows);
    let variant = |row: &Row| {
        let lang = is_bilingual.then(|| row.key.lang.name());
        let parts = lang.into_iter().chain(row.key.placement.map(|placement| placement.label()));
        let variant = parts.collect::<Vec<_>>().join(", ");
        if variant.is_empty() { "no other end".to_owned() } else { variant }
    };
    let variants: Vec<String> =
        group_by(rows, |row| variant(row)).into_iter().map(|(variant, _)| variant).collect();
    let bar =
        |row: &&&Row| Some((variants.iter().position(|known| *known == variant(row))?, row.min_ns));
    let name = |row: &&&Row| Key { bytes: None, placement: None, ..row.key.clone() }.label();
    let groups = group_by(rows, name)
        .into_iter()
        .map(|(name, rows)| Group { name, bars: rows.iter().filter_map(bar).collect() })
        .collect();
    let fastest = rows.iter().map(|row| row.min_ns).fold(f64::INFINITY, f64::min);
    let is_ladder = rows.iter().any(|row| row.min_ns > LADDER_RATIO * fastest);
    let mut title = match suite {
        "fault" => "The fault ladder",
        "ipc" => "IPC compared",
        _ => "Rows compared",
    }
    .to_owned();
    title.extend(bytes.map(|bytes| format!(", {}", size_label(bytes))));
    let caption = format!("Minimum time a call{}.", if is_ladder { ", on a log axis" } else { "" });
    Plot { title, caption, shape: Shape::Bars(Bars { variants, groups, is_ladder }) }
}
