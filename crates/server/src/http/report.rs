use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::TickTimes;

/// Named figures, shown as one JSON object at `/status` and in Prometheus's format at `/metrics`.
///
/// Names are in `snake_case`; other characters become `_`. A name given twice keeps its last value.
#[derive(Debug, Default)]
pub struct Report(BTreeMap<String, Figure>);

#[derive(Debug)]
struct Figure {
    value: Value,
    help: &'static str,
}

#[derive(Debug)]
enum Value {
    Counter(u64),
    /// A label's name, and the count for each of its values.
    CountersBy(String, BTreeMap<String, u64>),
    GaugesBy(&'static str, BTreeMap<&'static str, i64>),
    Gauge(f64),
    Histogram(TickTimes),
    Text(String),
}

impl Report {
    /// Adds a count that only rises. Its metric is `tickwire_NAME_total`.
    pub fn counter(&mut self, name: &str, help: &'static str, value: u64) {
        self.add(name, help, Value::Counter(value));
    }

    /// Adds counts that differ in one label: an object at `/status`, and
    /// `tickwire_NAME_total{LABEL="KEY"}` in the metrics. Keep the keys few. A key given twice keeps
    /// its last count.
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
            help,
            Value::CountersBy(label_name(label), counts.collect()),
        );
    }

    /// Adds a present level. Its metric is `tickwire_NAME`.
    pub fn gauge(&mut self, name: &str, help: &'static str, value: f64) {
        self.add(name, help, Value::Gauge(value));
    }

    /// Adds text, which the metrics show as a label of `tickwire_info`.
    pub fn text(&mut self, name: &str, value: &str) {
        self.add(name, "", Value::Text(value.to_owned()));
    }

    pub(super) fn gauges_by(
        &mut self,
        name: &str,
        help: &'static str,
        label: &'static str,
        levels: impl Iterator<Item = (&'static str, i64)>,
    ) {
        self.add(name, help, Value::GaugesBy(label, levels.collect()));
    }

    pub(super) fn histogram(&mut self, name: &str, help: &'static str, times: &TickTimes) {
        self.add(name, help, Value::Histogram(times.clone()));
    }

    fn add(&mut self, name: &str, help: &'static str, value: Value) {
        self.0.insert(identifier(name), Figure { value, help });
    }

    pub(super) fn into_json(self) -> String {
        let members = self.0.into_iter().map(|(name, figure)| {
            let value = match figure.value {
                Value::Counter(count) => json!(count),
                Value::CountersBy(_, counts) => json!(counts),
                Value::GaugesBy(_, levels) => json!(levels),
                Value::Gauge(level) if is_whole(level) => json!(level as i64),
                Value::Gauge(level) => json!(level),
                Value::Histogram(times) => json!({
                    "count": times.count(),
                    "sum": times.total().as_secs_f64(),
                    "within": Vec::from_iter(buckets(&times)),
                }),
                Value::Text(text) => json!(text),
            };
            (name, value)
        });
        serde_json::Value::from_iter(members).to_string()
    }

    pub(super) fn into_prometheus(self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("tickwire"), String::new());
        registry.register_collector(Box::new(Metrics(self.0)));
        prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
        text
    }
}

/// Keeps `prometheus-client` out of the public interface of [`Report`].
#[derive(Debug)]
struct Metrics(BTreeMap<String, Figure>);

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut info = Vec::new();
        for (name, Figure { value, help }) in &self.0 {
            let kind = match value {
                Value::Counter(_) | Value::CountersBy(..) => MetricType::Counter,
                Value::Gauge(_) | Value::GaugesBy(..) => MetricType::Gauge,
                Value::Histogram(_) => MetricType::Histogram,
                Value::Text(text) => {
                    info.push((label_name(name), label_value(text)));
                    continue;
                }
            };
            let mut metric = encoder.encode_descriptor(name, help, None, kind)?;
            match value {
                Value::Counter(count) => {
                    metric.encode_counter::<NoLabelSet, _, u64>(count, None)?
                }
                Value::CountersBy(label, counts) => {
                    for (key, count) in counts {
                        metric
                            .encode_family(&[(label.as_str(), label_value(key))])?
                            .encode_counter::<NoLabelSet, _, u64>(count, None)?;
                    }
                }
                Value::GaugesBy(label, levels) => {
                    for (key, level) in levels {
                        (metric.encode_family(&[(*label, *key)])?).encode_gauge(level)?;
                    }
                }
                Value::Gauge(level) if is_whole(*level) => metric.encode_gauge(&(*level as i64))?,
                Value::Gauge(level) => metric.encode_gauge(level)?,
                Value::Histogram(times) => {
                    // The encoder takes each bucket's own count, and adds them up again.
                    let mut below = 0;
                    let own =
                        |(bound, within)| (bound, within - std::mem::replace(&mut below, within));
                    let (sum, buckets) = (
                        times.total().as_secs_f64(),
                        Vec::from_iter(buckets(times).map(own)),
                    );
                    metric.encode_histogram::<NoLabelSet>(sum, times.count(), &buckets, None)?;
                }
                Value::Text(_) => {}
            }
        }
        if info.is_empty() {
            return Ok(());
        }
        let help = "Always 1. Its labels describe the process.";
        let mut metric = encoder.encode_descriptor("info", help, None, MetricType::Gauge)?;
        metric.encode_family(&info)?.encode_gauge(&1_i64)
    }
}

/// Each bound in seconds, with the ticks that took no longer.
fn buckets(times: &TickTimes) -> impl Iterator<Item = (f64, u64)> {
    // Powers of two are exact edges of the histogram's own buckets.
    let bounds = (8..=17).map(|bits| Duration::from_micros(1 << bits));
    bounds.map(|bound| (bound.as_secs_f64(), times.count_within(bound)))
}

fn is_whole(level: f64) -> bool {
    level as i64 as f64 == level
}

fn label_name(name: &str) -> String {
    match name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        true => identifier(name),
        false => format!("_{}", identifier(name)),
    }
}

/// The format has an escape for no control character but the newline.
fn label_value(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() && letter != '\n',
        "\u{fffd}",
    )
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
        report.histogram("tick_busy_seconds", "", &times);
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
