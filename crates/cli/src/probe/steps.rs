//! Timing each step of a probe, and saying how it went.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::json;

use super::advice::{self, Advice, Step};
use super::verdict;
use crate::output;

pub(super) struct Steps {
    as_json: bool,
    timeout: Option<Duration>,
    done: Vec<Record>,
}

#[derive(Serialize)]
struct Record {
    step: &'static str,
    ok: bool,
    ms: f64,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<&'static str>,
}

impl Steps {
    pub(super) fn new(as_json: bool, timeout: Option<Duration>) -> Self {
        Self {
            as_json,
            timeout,
            done: Vec::new(),
        }
    }

    /// Runs `work`, which gives its result and a few words on what it found.
    pub(super) async fn run<T>(
        &mut self,
        step: Step,
        work: impl Future<Output = Result<(T, String)>>,
    ) -> Result<T> {
        let (started, limit) = (Instant::now(), self.timeout.unwrap_or(step.timeout));
        let outcome = tokio::time::timeout(limit, work)
            .await
            .unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?}")));
        let (value, detail, check) = match outcome {
            Ok((value, detail)) => (Some(value), detail, None),
            Err(error) => {
                let advice = error
                    .downcast_ref::<Advice>()
                    .and_then(|advice| advice.check);
                (
                    None,
                    format!("{error:#}"),
                    Some(advice.unwrap_or(step.check)),
                )
            }
        };
        let ms = started.elapsed().as_micros() as f64 / 1e3;
        let (ok, shown) = (value.is_some(), advice::printable(&detail));
        self.say(format!(
            "{:<6} {:<12} {ms:>8.1} ms  {shown}",
            verdict(ok),
            step.name
        ))?;
        if let Some(check) = check {
            self.say(format!("Check {check}."))?;
        }
        self.done.push(Record {
            step: step.name,
            ok,
            ms,
            detail,
            check,
        });
        value.ok_or_else(|| anyhow!("the probe failed at `{}`", step.name))
    }

    pub(super) fn finish(self, outcome: Result<()>) -> Result<()> {
        if self.as_json {
            let failed_step = self
                .done
                .iter()
                .find(|record| !record.ok)
                .map(|record| record.step);
            output::result(
                json!({ "ok": outcome.is_ok(), "failed_step": failed_step, "steps": self.done }),
            )?;
        } else if outcome.is_ok() {
            output::result("Both hops work.")?;
        }
        outcome
    }

    fn say(&self, line: String) -> Result<()> {
        if self.as_json {
            output::progress(line);
            return Ok(());
        }
        Ok(output::result(line)?)
    }
}
