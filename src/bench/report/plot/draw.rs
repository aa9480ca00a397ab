//! Draws a plot as SVG. The page's style sheet colours the text and the grid.

use std::io;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::{Bars, Curve, Curves, Fit, Shape, Unit};
use crate::base::text::escape;
use crate::bench::report::number::{duration, size};

/// Small enough to be read on a phone, and scaled up on anything wider.
const WIDTH: u32 = 420;
pub(super) const CURVES_HEIGHT: u32 = 280;
const NAME_HEIGHT: f64 = 21.0;
const BAR_HEIGHT: f64 = 13.0;
const FITTED_STEPS: u32 = 20;

/// Told apart with the common kinds of colour blindness, on white and on black.
const PALETTE: [RGBColor; 6] = [
    RGBColor(0x2b, 0x7b, 0xd6),
    RGBColor(0xe0, 0x7b, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xc2, 0x5b, 0xa6),
    RGBColor(0x7f, 0x86, 0x90),
    RGBColor(0xa8, 0x96, 0x00),
];

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

/// The colour of the Nth entry of a legend, as CSS.
pub(in crate::bench::report) fn color(index: usize) -> String {
    let RGBColor(red, green, blue) = ink(index);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn ink(index: usize) -> RGBColor {
    PALETTE[index % PALETTE.len()]
}

pub(in crate::bench::report) fn svg(shape: &Shape) -> io::Result<String> {
    let mut svg = String::new();
    let height = match shape {
        Shape::Curves(_) => CURVES_HEIGHT,
        Shape::Bars(bars) => bars_height(bars) as u32 + 28,
    };
    let canvas = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    let drawn = match shape {
        Shape::Curves(curves) => draw_curves(&canvas, curves),
        Shape::Bars(bars) => draw_bars(&canvas, bars),
    };
    drawn.and_then(|()| canvas.present()).map_err(io::Error::other)?;
    drop(canvas);
    Ok(svg)
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 14).into()
}

fn anchored(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    font().pos(Pos::new(horizontal, vertical))
}

fn draw_curves(canvas: &Canvas<'_>, plot: &Curves) -> Drawn {
    let points = || plot.curves.iter().flat_map(|curve| &curve.points);
    let fits = || plot.curves.iter().filter_map(|curve| curve.fit);
    // A fitted line is shown from one byte, and on both sides of its break-even point.
    let round_fits = fits().flat_map(|fit| [1.0, fit.break_even(), 4.0 * fit.break_even()]);
    let x = Axis::log(2.0, points().map(|point| point.0).chain(round_fits));
    let (left, right) = (x.range().start, x.range().end);
    let heights = (points().map(|point| point.1))
        .chain(fits().flat_map(|fit| [fit.at(left), fit.at(right)]))
        .chain(plot.levels.iter().map(|level| level.1));
    let y = if plot.y == Unit::Ratio { Axis::linear(heights) } else { Axis::log(10.0, heights) };

    let mut builder = ChartBuilder::on(canvas);
    builder.margin_top(10).margin_right(26).x_label_area_size(42).y_label_area_size(58);
    let mut chart = builder.build_cartesian_2d(x, y)?;
    (chart.configure_mesh().label_style(font()).axis_desc_style(font()).x_desc(plot.x.title()))
        .x_label_formatter(&|&tick| plot.x.tick_label(tick))
        .y_label_formatter(&|&tick| plot.y.tick_label(tick))
        .draw()?;
    for (index, &(_, level)) in plot.levels.iter().enumerate() {
        let style = ink(plot.curves.len() + index).stroke_width(2);
        chart.draw_series(DashedLineSeries::new([(left, level), (right, level)], 6, 4, style))?;
    }
    let mut curves = plot.curves.iter().enumerate();
    curves.try_for_each(|(index, curve)| draw_curve(&mut chart, curve, ink(index)))
}

fn draw_curve(chart: &mut Chart<'_, '_>, curve: &Curve, ink: RGBColor) -> Drawn {
    if let Some(fit) = curve.fit {
        draw_fit(chart, fit, ink)?;
    } else {
        chart.draw_series(LineSeries::new(curve.points.clone(), ink.stroke_width(2)))?;
    }
    chart.draw_series(curve.points.iter().map(|&point| Circle::new(point, 4, ink.filled())))?;
    Ok(())
}

fn draw_fit(chart: &mut Chart<'_, '_>, fit: Fit, ink: RGBColor) -> Drawn {
    let (left, right) = (chart.x_range().start, chart.x_range().end);
    let shares = (0..=FITTED_STEPS).map(|step| f64::from(step) / f64::from(FITTED_STEPS));
    let line = shares.map(|share| left * (right / left).powf(share)).map(|x| (x, fit.at(x)));
    chart.draw_series(LineSeries::new(line, ink.stroke_width(2)))?;

    let bytes = fit.break_even();
    let label = format!("break-even {}", size(bytes));
    // The line rises to the right, which leaves room above it on the left and below on the right.
    let label = if bytes / left > right / bytes {
        Text::new(label, (-4, -10), anchored(HPos::Right, VPos::Bottom))
    } else {
        Text::new(label, (14, 2), anchored(HPos::Left, VPos::Center))
    };
    let ring = Circle::new((0, 0), 7, ink.stroke_width(2));
    chart.plotting_area().draw(&(EmptyElement::at((bytes, fit.at(bytes))) + ring + label))
}

pub(super) fn bars_height(plot: &Bars) -> f64 {
    let groups = plot.groups.iter().map(|group| NAME_HEIGHT + BAR_HEIGHT * group.bars.len() as f64);
    groups.sum::<f64>() + BAR_HEIGHT / 2.0
}

fn draw_bars(canvas: &Canvas<'_>, plot: &Bars) -> Drawn {
    let times = plot.groups.iter().flat_map(|group| &group.bars).map(|bar| bar.1);
    let x = if plot.is_ladder { Axis::log(10.0, times) } else { Axis::linear(times) };
    let start = x.range().start;
    let mut builder = ChartBuilder::on(canvas);
    builder.margin_left(26).margin_right(68).x_label_area_size(28);
    let mut chart = builder.build_cartesian_2d(x, Axis::downward(bars_height(plot)))?;
    (chart.configure_mesh().label_style(font()))
        .x_label_formatter(&|&tick| Unit::Time.tick_label(tick))
        .draw()?;

    let area = chart.plotting_area();
    let write = |text: String, at, offset| {
        let text = Text::new(text, (offset, 0), anchored(HPos::Left, VPos::Center));
        area.draw(&(EmptyElement::at(at) + text))
    };
    let mut top = 0.0;
    for group in &plot.groups {
        write(escape(&group.name).into_owned(), (start, top + NAME_HEIGHT * 0.6), 4)?;
        top += NAME_HEIGHT;
        for &(variant, time) in &group.bars {
            let (middle, style) = (top + BAR_HEIGHT / 2.0 - 1.0, ink(variant).filled());
            // On a log axis a bar's length would mean nothing, so a dot marks the place.
            if plot.is_ladder {
                area.draw(&PathElement::new([(start, middle), (time, middle)], style))?;
                area.draw(&Circle::new((time, middle), 5, style))?;
            } else {
                area.draw(&Rectangle::new([(start, top), (time, top + BAR_HEIGHT - 2.0)], style))?;
            }
            write(duration(time), (time, middle), 8)?;
            top += BAR_HEIGHT;
        }
    }
    Ok(())
}
