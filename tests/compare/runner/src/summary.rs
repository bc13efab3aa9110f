//! All rounds together, as JSON or as a Markdown table.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::figures::{Figures, median};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Valid(Figures),
    Invalid(String),
}

impl Outcome {
    fn figures(&self) -> Option<Figures> {
        match self {
            Self::Valid(figures) => Some(*figures),
            Self::Invalid(_) => None,
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    players: u32,
    contenders: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Row {
    name: String,
    /// Of the valid rounds.
    median: Option<Figures>,
    /// The median of its CPU over the first contender's. Each ratio is taken within a round, since
    /// a machine's speed drifts.
    times_first: Option<f64>,
    rounds: Vec<Outcome>,
}

impl Row {
    fn valid(&self) -> impl Iterator<Item = Figures> {
        self.rounds.iter().filter_map(Outcome::figures)
    }
}

impl Summary {
    /// Takes each contender's name and rounds.
    pub(crate) fn new(players: u32, results: &[(String, Vec<Outcome>)]) -> Self {
        let row = |(name, rounds): &(String, Vec<Outcome>)| {
            let valid = Vec::from_iter(rounds.iter().filter_map(Outcome::figures));
            let ratios = rounds.iter().zip(&results[0].1).filter_map(|(own, first)| {
                Some(own.figures()?.cpu_micros / first.figures()?.cpu_micros)
            });
            Row {
                name: name.clone(),
                median: Figures::median(&valid),
                times_first: median(ratios),
                rounds: rounds.clone(),
            }
        };
        Self {
            players,
            contenders: results.iter().map(row).collect(),
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        let mut rows = self.contenders.iter();
        rows.all(|row| row.valid().count() == row.rounds.len())
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.contenders.first().map_or("", |row| &row.name);
        writeln!(
            out,
            "| {} players | Valid runs | CPU per player, a second | Times {first} | Memory per player \
             | Idle memory | Down per player | Up per player | Packets a second, down and up |",
            self.players
        )?;
        writeln!(out, "|{}", "---|".repeat(9))?;
        for row in &self.contenders {
            let (valid, rounds) = (row.valid().count(), row.rounds.len());
            write!(out, "| {} | {valid} of {rounds} |", row.name)?;
            let Some(median) = row.median else {
                writeln!(out, "{}", " |".repeat(7))?;
                continue;
            };
            let cpu = || row.valid().map(|run| run.cpu_micros);
            writeln!(
                out,
                " {:.0} µs ({:.0} to {:.0}) | {} | {:.0} KB | {:.1} MB | {:.0} B/s | {:.0} B/s | {:.0} and {:.0} |",
                median.cpu_micros,
                cpu().fold(f64::INFINITY, f64::min),
                cpu().fold(0.0, f64::max),
                row.times_first
                    .map_or(String::new(), |times| format!("{times:.2}")),
                median.memory_bytes_per_player / 1e3,
                median.idle_memory_bytes / 1e6,
                median.down_bytes,
                median.up_bytes,
                median.down_packets,
                median.up_packets,
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_runs_are_left_out_and_ratios_stay_within_a_round() {
        let valid = |cpu_micros| {
            Outcome::Valid(Figures {
                cpu_micros,
                ..Figures::default()
            })
        };
        let invalid = || Outcome::Invalid("ticks at 90.0%".into());
        let results = [
            ("a".into(), vec![valid(100.0), valid(300.0), valid(200.0)]),
            ("b".into(), vec![invalid(), valid(600.0), invalid()]),
            ("c".into(), vec![invalid(); 3]),
        ];
        assert!(Summary::new(100, &results[..1]).is_valid());
        let summary = Summary::new(100, &results);
        assert!(!summary.is_valid());
        let table = summary.to_string();
        let rows = Vec::from_iter(table.lines());
        assert!(rows[2].starts_with("| a | 3 of 3 | 200 µs (100 to 300) | 1.00 |"));
        assert!(rows[3].starts_with("| b | 1 of 3 | 600 µs (600 to 600) | 2.00 |"));
        assert_eq!(rows[4], "| c | 0 of 3 | | | | | | | |");
        assert!(rows.iter().all(|row| row.matches('|').count() == 10));
    }
}
