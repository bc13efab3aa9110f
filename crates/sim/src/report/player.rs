//! One player's part in a recorded match, as a page.

use std::fmt::{self, Display};

use tickwire_game::{Game, Tick};
use tickwire_replay::internal::{Inquiry, Reading, Sighting, inquire};
use tickwire_replay::{Recording, ReplayError};

use super::plot::{Line, Plot};
use super::{Escaped, write_head, write_rows};

/// The most points in a line. Each stands for the worst of the readings that it covers.
const MAX_POINTS: usize = 1000;
/// The most entities and events that are listed.
const MAX_LISTED: usize = 100;
/// A longer text is cut, in characters.
const MAX_TEXT: usize = 4000;

/// A self-contained HTML page that answers a player's complaint. It has that user's round trip, loss,
/// late and dropped inputs and missing snapshots over time, and for `tick` what the server had
/// against what the player was shown.
///
/// Without a `tick`, it takes that of the user's last press, or else of its last input.
///
/// # Errors
///
/// If the recording is of another game or damaged, or does not have that user on that tick.
pub fn player_report<G: Game>(
    recording: &mut Recording,
    user_id: &str,
    tick: Option<Tick>,
) -> Result<String, ReplayError> {
    let inquiry = inquire::<G>(recording, user_id, tick)?;
    let page = Page {
        recording,
        user_id,
        inquiry,
    };
    Ok(page.to_string())
}

struct Page<'a> {
    recording: &'a Recording,
    user_id: &'a str,
    inquiry: Inquiry,
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_head(f, self.user_id)?;
        let (ticks, hz) = (self.recording.ticks(), self.recording.tick_rate().hz());
        writeln!(
            f,
            "<p>A tickwire recording of {}: ticks {} to {}, at {hz} a second. \
             Distances are in the game's own units.</p>",
            Escaped(&format!("{:?}", self.recording.world())),
            ticks.start(),
            ticks.end(),
        )?;
        writeln!(
            f,
            "<section><h2>The link</h2><p>As the server measured it.</p>"
        )?;
        write_rows(f, self.totals())?;
        writeln!(f, "<div class=\"plots\">")?;
        self.plots().iter().try_for_each(|plot| plot.fmt(f))?;
        writeln!(f, "</div></section>")?;
        self.write_moment(f)?;
        self.write_story(f)?;
        writeln!(f, "</html>")
    }
}

impl Page<'_> {
    fn milliseconds(&self, ticks: f64) -> f64 {
        ticks * 1e3 / f64::from(self.recording.tick_rate().hz())
    }

    /// From the start of the recording.
    fn seconds(&self, tick: Tick) -> f64 {
        self.milliseconds(tick.since(*self.recording.ticks().start()) as f64) / 1e3
    }

    fn totals(&self) -> Vec<(&'static str, String)> {
        let readings = &self.inquiry.readings;
        let spread = |value: &dyn Fn(&Reading) -> Option<f64>, unit| {
            let mut values: Vec<_> = readings.iter().filter_map(value).collect();
            values.sort_by(f64::total_cmp);
            match values.get(values.len() / 2).zip(values.last()) {
                Some((median, worst)) => format!("{median:.1}{unit}, at worst {worst:.1}{unit}"),
                None => "not known".to_owned(),
            }
        };
        let sum = |count: fn(&Reading) -> u64| {
            (readings.iter().map(count).fold(0, u64::saturating_add)).to_string()
        };
        vec![
            ("Round trip", spread(&round_trip, " ms")),
            (
                "Others drawn behind",
                spread(&|it| self.render_delay(it), " ms"),
            ),
            ("Loss up", spread(&loss_up, "%")),
            ("Loss down", spread(&loss_down, "%")),
            ("Inputs on time", sum(|it| it.link.inputs_used)),
            ("Inputs late", sum(|it| it.link.inputs_late)),
            ("Inputs dropped", sum(|it| it.link.inputs_dropped)),
            ("Presses dropped", sum(|it| it.link.presses_dropped)),
            ("Snapshots sent", sum(|it| it.link.snapshots_sent)),
            (
                "Skipped for a slow link",
                sum(|it| it.link.snapshots_skipped),
            ),
            (
                "Thinned by a busy server",
                sum(|it| it.link.snapshots_thinned),
            ),
        ]
    }

    fn render_delay(&self, reading: &Reading) -> Option<f64> {
        reading.render_delay.map(|ticks| self.milliseconds(ticks))
    }

    fn plots(&self) -> [Plot; 5] {
        let readings = &self.inquiry.readings;
        let line = |name, value: &dyn Fn(&Reading) -> Option<f64>| {
            let stretches = readings.chunks(readings.len().div_ceil(MAX_POINTS).max(1));
            let points = stretches.filter_map(|stretch| {
                let worst = stretch.iter().filter_map(value).reduce(f64::max)?;
                Some([self.seconds(stretch[0].tick), worst])
            });
            let points = points.collect();
            Line { name, points }
        };
        let count = |name, count: fn(&Reading) -> u64| line(name, &|it| Some(count(it) as f64));
        [
            Plot::over_time(
                "Delay, ms",
                vec![
                    line("round trip", &round_trip),
                    line("others drawn behind", &|it| self.render_delay(it)),
                    line("jitter", &|it| Some(it.link.jitter.as_secs_f64() * 1e3)),
                ],
            ),
            Plot::over_time(
                "Loss, %",
                vec![line("down", &loss_down), line("up", &loss_up)],
            ),
            Plot::over_time(
                "Inputs in half a second",
                vec![
                    count("late", |it| it.link.inputs_late),
                    count("dropped", |it| it.link.inputs_dropped),
                    count("missing", |it| it.link.inputs_repeated),
                ],
            ),
            Plot::over_time(
                "Snapshots in half a second",
                vec![
                    count("thinned", |it| it.link.snapshots_thinned),
                    count("skipped", |it| it.link.snapshots_skipped),
                    count("sent", |it| it.link.snapshots_sent),
                ],
            ),
            Plot::over_time(
                "Bytes in half a second",
                vec![
                    count("down", |it| it.link.bytes_down),
                    count("up", |it| it.link.bytes_up),
                ],
            ),
        ]
    }

    fn write_moment(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = &self.inquiry.moment;
        let (tick, time) = (moment.tick, moment.view_time);
        writeln!(
            f,
            "<section><h2>Tick {tick}</h2><p>At {:.2} s. What the player was shown is worked out \
             from the snapshots that it acknowledged, as lag compensation does.</p>",
            self.seconds(tick)
        )?;
        let behind = self.milliseconds(-time.since(tick));
        let snapshots = match moment.snapshots {
            (Some(from), Some(to)) => format!("of ticks {from} and {to}"),
            (Some(from), None) => format!("of tick {from}, and none after"),
            (None, _) => "not known".to_owned(),
        };
        let input = moment.input.as_deref().map_or("none", cut);
        let rows = [
            (
                "Others drawn at",
                format!("tick {:.2}, {behind:.0} ms behind", time.since(Tick(0))),
            ),
            ("Between the snapshots", snapshots),
            ("Input used", input.to_owned()),
        ];
        write_rows(f, rows)?;
        let listed = &moment.sightings[..moment.sightings.len().min(MAX_LISTED)];
        let dots = |name, side: fn(&Sighting) -> Option<[f32; 3]>| {
            let points = listed.iter().filter_map(side);
            let points = points.map(|[x, y, _]| [x.into(), y.into()]).collect();
            Line { name, points }
        };
        let sides = vec![
            dots("server", |it| it.on_server.as_ref()?.1),
            dots("shown", |it| it.shown.as_ref()?.1),
        ];
        let map = Plot::map("Entities in x and y", sides).dotted();
        writeln!(f, "<div class=\"plots one\">{map}</div>")?;
        writeln!(
            f,
            "<table><tr><th>Entity<th>Owner<th>On the server<th>Shown<th>Apart<th></tr>"
        )?;
        listed.iter().try_for_each(|it| write_sighting(f, it))?;
        writeln!(f, "</table>")?;
        write_rest(f, moment.sightings.len() - listed.len(), "further entities")?;
        writeln!(f, "<h3>Events of this tick</h3><table>")?;
        for event in moment.events.iter().take(MAX_LISTED) {
            writeln!(f, "<tr><td><code>{}</code></tr>", Escaped(cut(event)))?;
        }
        writeln!(f, "</table>")?;
        if moment.events.is_empty() {
            writeln!(f, "<p>None.</p>")?;
        }
        write_rest(
            f,
            moment.events.len().saturating_sub(MAX_LISTED),
            "further events",
        )?;
        writeln!(f, "</section>")
    }

    fn write_story(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "<section><h2>What the player did</h2>")?;
        write_rest(f, self.inquiry.untold, "earlier lines")?;
        writeln!(f, "<table><tr><th>Tick<th>Time<th></tr>")?;
        for (tick, text) in &self.inquiry.story {
            let (seconds, text) = (self.seconds(*tick), Escaped(cut(text)));
            writeln!(
                f,
                "<tr><td>{tick}<td>{seconds:.2} s<td><code>{text}</code></tr>"
            )?;
        }
        writeln!(f, "</table></section>")
    }
}

fn write_sighting(f: &mut fmt::Formatter<'_>, sighting: &Sighting) -> fmt::Result {
    let owner = Escaped(sighting.owner.as_deref().map_or("", cut));
    write!(f, "<tr><td>{}<td>{owner}", sighting.id)?;
    for (side, absent) in [
        (&sighting.on_server, "gone"),
        (&sighting.shown, "not shown"),
    ] {
        let Some((state, position)) = side else {
            write!(f, "<td>{absent}")?;
            continue;
        };
        let place = position.map_or("nowhere".to_owned(), |[x, y, z]| {
            format!("{x:.2}, {y:.2}, {z:.2}")
        });
        let state = Escaped(cut(state));
        write!(
            f,
            "<td><details><summary>{place}</summary><pre>{state}</pre></details>"
        )?;
    }
    let apart = sighting.offset().map(|distance| format!("{distance:.2}"));
    let note = match (sighting.is_own, sighting.is_rewound) {
        (true, _) => "Its own, which it predicts",
        (_, true) => "The rules asked how it saw this",
        _ => "",
    };
    writeln!(f, "<td>{}<td>{note}</tr>", apart.unwrap_or_default())
}

fn write_rest(f: &mut fmt::Formatter<'_>, count: usize, what: &str) -> fmt::Result {
    match count {
        0 => Ok(()),
        _ => writeln!(f, "<p>{count} {what} are left out.</p>"),
    }
}

fn cut(text: &str) -> &str {
    (text.char_indices().nth(MAX_TEXT)).map_or(text, |(end, _)| &text[..end])
}

fn round_trip(reading: &Reading) -> Option<f64> {
    Some(reading.link.round_trip?.as_secs_f64() * 1e3)
}

fn loss_up(reading: &Reading) -> Option<f64> {
    Some(f64::from(reading.link.loss_up) * 100.0)
}

fn loss_down(reading: &Reading) -> Option<f64> {
    Some(f64::from(reading.link.loss_down) * 100.0)
}
