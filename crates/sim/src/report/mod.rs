//! A run as one HTML page that needs no other file and no script.

mod player;
mod plot;

use std::fmt::{self, Display};

pub use self::player::player_report;
use self::plot::{Line, Plot};
use crate::Measurements;
use crate::measure::{Capacity, Sample};

/// Samples that the byte rates are averaged over: one second.
const RATE_WINDOW: usize = 10;

pub(crate) struct Report<'a> {
    pub(crate) title: &'a str,
    pub(crate) seed: u64,
    pub(crate) clients: Vec<Section>,
}

pub(crate) struct Section {
    pub(crate) name: String,
    /// The mode and the link, in words.
    pub(crate) setting: String,
    pub(crate) measurements: Measurements,
    pub(crate) samples: Vec<Sample>,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_head(f, self.title)?;
        writeln!(
            f,
            "<p>A tickwire simulation with seed {}. Distances are in the game's own units.</p>",
            self.seed
        )?;
        self.clients.iter().try_for_each(|client| client.fmt(f))?;
        writeln!(f, "</html>")
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, setting) = (Escaped(&self.name), Escaped(&self.setting));
        writeln!(f, "<section><h2>{name}</h2><p>{setting}</p>")?;
        write_rows(f, self.measurements.rows())?;
        writeln!(f, "<div class=\"plots\">")?;
        self.plots().iter().try_for_each(|plot| plot.fmt(f))?;
        writeln!(f, "</div></section>")
    }
}

impl Section {
    fn plots(&self) -> [Plot; 8] {
        let line = |name, value: fn(&Sample) -> f64| Line {
            name,
            points: self
                .samples
                .iter()
                .map(|s| [s.time.as_secs_f64(), value(s)])
                .collect(),
        };
        let path = |name, end: usize| {
            let positions = self.samples.iter().filter_map(|sample| sample.positions);
            let positions = positions.map(|both| <[_; 2]>::from(both)[end]);
            Line {
                name,
                points: positions.map(|[x, y, _]| [x.into(), y.into()]).collect(),
            }
        };
        let capacity = |title, way: usize, sent: fn(&Sample) -> f64| {
            let known = |name, value: fn(Capacity) -> Option<u64>| {
                let point =
                    |s: &Sample| Some([s.time.as_secs_f64(), value(s.capacity[way])? as f64]);
                let points = self.samples.iter().filter_map(point).collect();
                Line { name, points }
            };
            let lines = vec![
                known("estimate", |it| it.estimate),
                known("true capacity", |it| it.truth),
                line("sent", sent).averaged(RATE_WINDOW / 2),
            ];
            Plot::over_time(title, lines)
        };
        [
            Plot::over_time(
                "Own entity: distance",
                vec![
                    line("prediction error", |s| s.prediction_error),
                    line("correction", |s| s.correction),
                ],
            ),
            Plot::over_time(
                "Own entity: top speed on screen, per second",
                vec![line("fastest frame", |s| s.drawn_speed)],
            ),
            Plot::map(
                "Own entity: path in x and y",
                vec![path("server", 1), path("drawn", 0)],
            ),
            Plot::over_time(
                "Other entities: distance from the truth",
                vec![line("worst frame", |s| s.interpolation_error)],
            ),
            Plot::over_time(
                "Delay, ms",
                vec![
                    line("others drawn behind", |s| s.render_delay * 1000.0),
                    line("input to server", |s| s.input_delay * 1000.0),
                ],
            ),
            Plot::over_time(
                "Bytes per second",
                vec![
                    line("down", |s| s.down_bytes_per_second).averaged(RATE_WINDOW),
                    line("up", |s| s.up_bytes_per_second).averaged(RATE_WINDOW),
                ],
            ),
            capacity("Capacity down, bytes per second", 1, |s| {
                s.down_bytes_per_second
            }),
            capacity("Capacity up, bytes per second", 0, |s| {
                s.up_bytes_per_second
            }),
        ]
    }
}

fn write_head(f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
    let (title, style) = (Escaped(title), include_str!("style.css"));
    write!(
        f,
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>{title}</title><style>{style}</style>\n<h1>{title}</h1>"
    )
}

fn write_rows(
    f: &mut fmt::Formatter<'_>,
    rows: impl IntoIterator<Item = (&'static str, String)>,
) -> fmt::Result {
    write!(f, "<dl>")?;
    for (label, value) in rows {
        writeln!(f, "<div><dt>{label}</dt><dd>{}</dd></div>", Escaped(&value))?;
    }
    writeln!(f, "</dl>")
}

/// Text that stays text inside HTML.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => c.fmt(f),
        })
    }
}
