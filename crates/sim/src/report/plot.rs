//! A line plot as SVG.

use std::fmt::{self, Display};

const WIDTH: f64 = 420.0;
const HEIGHT: f64 = 210.0;
/// The plotted area, inside the labels.
const LEFT: f64 = 48.0;
const RIGHT: f64 = WIDTH - 12.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = HEIGHT - 22.0;

/// A line chart as inline SVG.
pub(super) struct Plot {
    title: &'static str,
    x_unit: &'static str,
    x: Axis,
    y: Axis,
    lines: Vec<Line>,
    is_dotted: bool,
}

pub(super) struct Line {
    pub(super) name: &'static str,
    pub(super) points: Vec<[f64; 2]>,
}

#[derive(Clone, Copy)]
struct Axis {
    low: f64,
    high: f64,
}

impl Plot {
    pub(super) fn over_time(title: &'static str, lines: Vec<Line>) -> Self {
        let top = Axis::around(&lines, 1).high;
        let y = Axis {
            low: 0.0,
            high: if top > 0.0 { top * 1.08 } else { 1.0 },
        };
        let x = Axis::around(&lines, 0);
        Self {
            title,
            x_unit: " s",
            x: x.with_length(x.length().max(0.1)),
            y,
            lines,
            is_dotted: false,
        }
    }

    /// A plot with the same scale on both axes.
    pub(super) fn map(title: &'static str, lines: Vec<Line>) -> Self {
        let (x, y) = (Axis::around(&lines, 0), Axis::around(&lines, 1));
        let (width, height) = (RIGHT - LEFT, BOTTOM - TOP);
        let scale = (x.length().max(1.0) / width).max(y.length() / height) * 1.1;
        Self {
            title,
            x_unit: "",
            x: x.with_length(scale * width),
            y: y.with_length(scale * height),
            lines,
            is_dotted: false,
        }
    }

    /// The same with each point on its own, and no lines between them.
    pub(super) fn dotted(self) -> Self {
        Self {
            is_dotted: true,
            ..self
        }
    }

    fn across(&self, x: f64) -> f64 {
        LEFT + self.x.share(x) * (RIGHT - LEFT)
    }

    fn down(&self, y: f64) -> f64 {
        BOTTOM - self.y.share(y) * (BOTTOM - TOP)
    }
}

impl Display for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, x_unit, .. } = self;
        write!(f, "<figure><figcaption><b>{title}</b>")?;
        for (index, line) in self.lines.iter().enumerate() {
            write!(f, "<span class=\"s{index}\">{}</span>", line.name)?;
        }
        write!(
            f,
            "</figcaption><svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{title}\">"
        )?;
        for (value, label) in self.y.marks() {
            let (x, y) = (LEFT - 6.0, self.down(value));
            write!(f, "<path d=\"M{LEFT} {y:.1}H{RIGHT}\"/>")?;
            write!(f, "<text class=\"y\" x=\"{x}\" y=\"{y:.1}\">{label}</text>")?;
        }
        for (value, label) in self.x.marks() {
            let (x, y) = (self.across(value), HEIGHT - 5.0);
            write!(f, "<text x=\"{x:.1}\" y=\"{y}\">{label}{x_unit}</text>")?;
        }
        for (index, line) in self.lines.iter().enumerate() {
            if self.is_dotted {
                for [x, y] in line.finite_points() {
                    let (x, y, radius) = (self.across(x), self.down(y), 2 + 2 * index);
                    write!(
                        f,
                        "<circle class=\"s{index}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"/>"
                    )?;
                }
                continue;
            }
            write!(f, "<polyline class=\"s{index}\" points=\"")?;
            for [x, y] in line.finite_points() {
                write!(f, "{:.1},{:.1} ", self.across(x), self.down(y))?;
            }
            write!(f, "\"/>")?;
        }
        writeln!(f, "</svg></figure>")
    }
}

impl Line {
    /// The line with each point replaced by the mean of the `count` that end with it.
    pub(super) fn averaged(mut self, count: usize) -> Self {
        for index in (0..self.points.len()).rev() {
            let recent = &self.points[(index + 1).saturating_sub(count)..=index];
            self.points[index][1] =
                recent.iter().map(|[_, y]| y).sum::<f64>() / recent.len() as f64;
        }
        self
    }

    fn finite_points(&self) -> impl Iterator<Item = [f64; 2]> {
        self.points
            .iter()
            .copied()
            .filter(|[x, y]| x.is_finite() && y.is_finite())
    }
}

impl Axis {
    fn around(lines: &[Line], axis: usize) -> Self {
        let values = || {
            lines
                .iter()
                .flat_map(Line::finite_points)
                .map(|point| point[axis])
        };
        Self {
            low: values().reduce(f64::min).unwrap_or(0.0),
            high: values().reduce(f64::max).unwrap_or(0.0),
        }
    }

    fn length(self) -> f64 {
        self.high - self.low
    }

    fn with_length(self, length: f64) -> Self {
        let low = self.low - (length - self.length()) / 2.0;
        Self {
            low,
            high: low + length,
        }
    }

    fn share(self, value: f64) -> f64 {
        (value - self.low) / self.length()
    }

    /// Up to seven round values along the axis, with their labels.
    fn marks(self) -> impl Iterator<Item = (f64, String)> {
        let rough = self.length() / 6.0;
        let power = libm::pow(10.0, libm::log10(rough).floor());
        let factor = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * power >= rough);
        let step = factor.unwrap_or(10.0) * power;
        let decimals = (-libm::log10(step)).ceil().max(0.0) as usize;
        let first = (self.low / step).ceil();
        let values = (0..7).map(move |index| (first + f64::from(index)) * step);
        values
            .filter(move |value| *value <= self.high)
            .map(move |value| match decimals {
                0..=5 => (value, format!("{value:.decimals$}")),
                _ => (value, format!("{value:.1e}")),
            })
    }
}
