use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{ServerStats, TickTimes};

/// Named figures, shown as one JSON object at `/status` and in Prometheus's format at `/metrics`.
///
/// Names are in `snake_case`; other characters become `_`. A name given twice keeps its last value.
#[derive(Debug, Default)]
pub struct Report(BTreeMap<String, Figure>);

#[derive(Debug)]
struct Figure {
    value: Value,
    kind: Kind,
    help: &'static str,
}

#[derive(Debug)]
enum Kind {
    Counter,
    /// The value is an object, whose keys are the values of this label.
    CountersBy(String),
    Gauge,
    /// The value has `count`, `sum`, and in `within` a pair of a bound and a count for each bucket.
    Histogram,
    Text,
}

impl Report {
    /// Adds a count that only rises. Its metric is `tickwire_NAME_total`.
    pub fn counter(&mut self, name: &str, help: &'static str, value: u64) {
        self.add(name, value.into(), Kind::Counter, help);
    }

    /// Adds counts that differ in one label: an object at `/status`, and
    /// `tickwire_NAME_total{LABEL="KEY"}` in the metrics. Keep the keys few.
    pub fn counters_by<K: ToString>(
        &mut self,
        name: &str,
        help: &'static str,
        label: &str,
        counts: impl IntoIterator<Item = (K, u64)>,
    ) {
        let counts = counts
            .into_iter()
            .map(|(key, count)| (key.to_string(), count));
        self.add(
            name,
            counts.collect(),
            Kind::CountersBy(identifier(label)),
            help,
        );
    }

    /// Adds a present level. Its metric is `tickwire_NAME`.
    pub fn gauge(&mut self, name: &str, help: &'static str, value: f64) {
        let whole = value as i64;
        let value = if whole as f64 == value {
            whole.into()
        } else {
            value.into()
        };
        self.add(name, value, Kind::Gauge, help);
    }

    /// Adds text, which the metrics show as a label of `tickwire_info`.
    pub fn text(&mut self, name: &str, value: &str) {
        self.add(name, value.into(), Kind::Text, "");
    }

    /// Adds a game server's levels and counts.
    pub fn game_server(&mut self, stats: &ServerStats) {
        let (world, transport) = (&stats.world, &stats.transport);
        #[rustfmt::skip]
        let gauges = [
            ("players", "Players connected.", stats.players),
            ("held_players", "Places held for a reconnect.", world.held_players),
            ("entities", "Entities in the world.", world.entities),
            ("ids_waiting", "Entity ids queued for reuse.", world.ids_waiting),
            ("pending_links", "Links that have not joined yet.", transport.pending),
        ];
        for (name, help, value) in gauges {
            self.gauge(name, help, value as f64);
        }
        #[rustfmt::skip]
        let counters = [
            ("tick", "The newest tick.", stats.tick.0),
            ("ticks_skipped", "Ticks given up while behind.", stats.ticks_skipped),
            ("joins", "Clients that got in.", stats.joins),
            ("unversioned_joins", "Joins that stated no version.", stats.unversioned_joins),
            ("snapshots_sent", "Snapshots sent.", stats.snapshots_sent),
            ("snapshots_skipped", "Snapshots left out for a slow link.", stats.snapshots_skipped),
            ("snapshots_thinned", "Snapshots left out for lack of time.", stats.snapshots_thinned),
            ("commands_run", "Commands that the rules ran.", stats.commands_run),
            ("commands_refused", "Commands refused before the rules.", stats.commands_refused),
            ("undecodable", "Authentic messages that made no sense.", stats.undecodable),
            ("sent_bytes", "UDP payload sent.", transport.sent.bytes),
            ("received_bytes", "UDP payload received.", transport.received.bytes),
        ];
        for (name, help, value) in counters {
            self.counter(name, help, value);
        }
        self.tick_times(&stats.tick_times);
        let guards = stats.guards.iter().map(|(guard, count)| (guard, *count));
        self.counters_by(
            "guards",
            "Times that a check on clients acted.",
            "guard",
            guards,
        );
        let refusals = stats.refusals.iter().map(|(error, count)| (error, *count));
        self.counters_by(
            "refused_joins",
            "Joins that did not succeed.",
            "error",
            refusals,
        );
        self.counters_by(
            "dropped",
            "Datagrams dropped.",
            "cause",
            transport.drops.iter(),
        );
    }

    fn tick_times(&mut self, times: &TickTimes) {
        // Each is the exact edge of one of the histogram's own buckets.
        let bounds = (8..=17).map(|bits| Duration::from_micros(1 << bits));
        let buckets = bounds.map(|bound| json!([bound.as_secs_f64(), times.count_within(bound)]));
        let value = json!({
            "count": times.count(),
            "sum": times.total().as_secs_f64(),
            "within": buckets.collect::<Value>(),
        });
        let help = "The time that the server was busy from one tick to the next.";
        self.add("tick_busy_seconds", value, Kind::Histogram, help);
    }

    fn add(&mut self, name: &str, value: Value, kind: Kind, help: &'static str) {
        self.0
            .insert(identifier(name), Figure { value, kind, help });
    }

    pub(super) fn into_json(self) -> String {
        Value::from_iter(
            self.0
                .into_iter()
                .map(|(name, figure)| (name, figure.value)),
        )
        .to_string()
    }

    pub(super) fn into_prometheus(self) -> String {
        let (mut text, mut info) = (String::new(), Vec::new());
        for (name, Figure { value, kind, help }) in &self.0 {
            let (total, alone) = (format!("{name}_total"), [(String::new(), value)]);
            match kind {
                Kind::Counter => text += &family(&total, "counter", help, alone),
                Kind::CountersBy(key) => {
                    let counts = value.as_object().into_iter().flatten();
                    let samples = counts.map(|(which, count)| (label(key, which), count));
                    text += &family(&total, "counter", help, samples);
                }
                Kind::Gauge => text += &family(name, "gauge", help, alone),
                Kind::Histogram => text += &histogram(name, help, value),
                Kind::Text => info.push(label(name, value.as_str().unwrap_or_default())),
            }
        }
        if !info.is_empty() {
            let help = "Always 1. Its labels describe the process.";
            text += &family("info", "gauge", help, [(info.join(","), &1.into())]);
        }
        text
    }
}

/// One metric in Prometheus's text format. Each sample comes with its labels, if any.
fn family<'a>(
    name: &str,
    kind: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, &'a Value)>,
) -> String {
    let help = escape(help);
    let mut text = format!("# HELP tickwire_{name} {help}\n# TYPE tickwire_{name} {kind}\n");
    for (labels, value) in samples {
        let labels = if labels.is_empty() {
            labels
        } else {
            format!("{{{labels}}}")
        };
        let value = value
            .as_number()
            .map_or_else(|| "NaN".to_owned(), ToString::to_string);
        text += &format!("tickwire_{name}{labels} {value}\n");
    }
    text
}

fn histogram(name: &str, help: &str, value: &Value) -> String {
    let mut text = family(name, "histogram", help, []);
    let (count, sum) = (&value["count"], &value["sum"]);
    for bucket in value["within"].as_array().into_iter().flatten() {
        let (bound, count) = (&bucket[0], &bucket[1]);
        text += &format!("tickwire_{name}_bucket{{le=\"{bound}\"}} {count}\n");
    }
    text += &format!("tickwire_{name}_bucket{{le=\"+Inf\"}} {count}\n");
    text + &format!("tickwire_{name}_sum {sum}\ntickwire_{name}_count {count}\n")
}

fn label(name: &str, value: &str) -> String {
    let prefix = if name.starts_with(char::is_alphabetic) {
        ""
    } else {
        "_"
    };
    format!("{prefix}{name}=\"{}\"", escape(value).replace('"', "\\\""))
}

/// The format has an escape for no control character but the newline.
fn escape(text: &str) -> String {
    let text = text.replace('\\', r"\\").replace('\n', r"\n");
    text.replace(char::is_control, "\u{fffd}")
}

fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report() -> Report {
        let mut report = Report::default();
        report.counter("joins", "Joins.", 3);
        report.gauge("load} 1\n", "Two\nlines.", f64::NAN);
        report.gauge("players", "Players.", 2.0);
        report.text("map", "a\"b");
        report.counters_by("said", "Words.", "1 word", [("x\"} 9\n\r\\", 4)]);
        report
    }

    #[test]
    fn tick_times_are_a_cumulative_histogram() {
        let (mut report, mut times) = (Report::default(), TickTimes::default());
        [1, 3, 996]
            .map(Duration::from_millis)
            .into_iter()
            .for_each(|busy| times.record(busy));
        report.tick_times(&times);
        let text = report.into_prometheus();
        for sample in [
            "bucket{le=\"0.001024\"} 1",
            "bucket{le=\"0.131072\"} 2",
            "bucket{le=\"+Inf\"} 3",
            "sum 1.0",
            "count 3",
        ] {
            assert!(
                text.contains(&format!("\ntickwire_tick_busy_seconds_{sample}\n")),
                "{text}"
            );
        }
    }

    #[test]
    fn status_is_one_flat_object() {
        assert_eq!(
            report().into_json(),
            r#"{"joins":3,"load__1_":null,"map":"a\"b","players":2,"said":{"x\"} 9\n\r\\":4}}"#
        );
    }

    #[test]
    fn no_name_help_or_label_can_add_a_line_to_the_metrics() {
        let text = report().into_prometheus();
        let samples: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            samples,
            [
                "tickwire_joins_total 3",
                "tickwire_load__1_ NaN",
                "tickwire_players 2",
                r#"tickwire_said_total{_1_word="x\"} 9\n�\\"} 4"#,
                r#"tickwire_info{map="a\"b"} 1"#,
            ]
        );
        assert!(text.starts_with(
            "# HELP tickwire_joins_total Joins.\n# TYPE tickwire_joins_total counter\n"
        ));
    }
}
