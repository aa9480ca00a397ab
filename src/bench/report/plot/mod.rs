//! The plots of a suite. `choose` picks them from the rows' parameters, and `draw` makes the SVG.

mod axis;
mod choose;
mod draw;

pub(super) use axis::Unit;
pub(super) use choose::plots;
pub(super) use draw::{color, svg};

/// No text in it is escaped.
pub(super) struct Plot {
    pub title: String,
    /// How to read it.
    pub caption: String,
    pub shape: Shape,
}

pub(super) enum Shape {
    Curves(Curves),
    Bars(Bars),
}

/// A value against a parameter. Every number is fit for a log axis.
pub(super) struct Curves {
    x: Unit,
    y: Unit,
    curves: Vec<Curve>,
    /// Rows with no such parameter, drawn as level lines.
    levels: Vec<(String, f64)>,
}

struct Curve {
    name: String,
    /// In order of `x`.
    points: Vec<(f64, f64)>,
    fit: Option<Fit>,
}

/// A fixed cost and a cost for each byte.
#[derive(Clone, Copy)]
struct Fit {
    fixed_ns: f64,
    ns_per_byte: f64,
}

impl Fit {
    fn at(self, bytes: f64) -> f64 {
        self.fixed_ns + self.ns_per_byte * bytes
    }

    /// The size whose bytes cost as much as the call.
    fn break_even(self) -> f64 {
        self.fixed_ns / self.ns_per_byte
    }
}

/// Times side by side. A group's bars are the variants of one row.
pub(super) struct Bars {
    variants: Vec<String>,
    groups: Vec<Group>,
    /// Whether they are too far apart for a linear axis.
    is_ladder: bool,
}

struct Group {
    name: String,
    /// An index into the variants, and a time.
    bars: Vec<(usize, f64)>,
}

impl Shape {
    /// Whether two ordinary plots fit beside it.
    pub fn is_tall(&self) -> bool {
        let ordinary = f64::from(draw::CURVES_HEIGHT);
        matches!(self, Shape::Bars(bars) if draw::bars_height(bars) > ordinary)
    }

    /// What each [`color`] stands for, in order.
    pub fn legend(&self) -> Vec<&str> {
        match self {
            Shape::Curves(Curves { curves, levels, .. }) => {
                let levels = levels.iter().map(|(name, _)| name.as_str());
                curves.iter().map(|curve| curve.name.as_str()).chain(levels).collect()
            }
            Shape::Bars(bars) if bars.variants.len() > 1 => {
                bars.variants.iter().map(String::as_str).collect()
            }
            Shape::Bars(_) => Vec::new(),
        }
    }
}
