#![doc = include_str!("../README.md")]

use std::time::Duration;

/// A setting is out of range, or contradicts another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}` must be {rule}")]
pub struct ConfigError {
    setting: String,
    rule: String,
}

impl ConfigError {
    /// `setting` breaks `rule`, which completes the sentence "it must be ...".
    pub fn new(setting: impl Into<String>, rule: impl Into<String>) -> Self {
        Self {
            setting: setting.into(),
            rule: rule.into(),
        }
    }

    /// Checks one rule.
    ///
    /// # Errors
    ///
    /// Unless it `holds`.
    pub fn require(holds: bool, setting: &str, rule: &str) -> Result<(), Self> {
        holds.then_some(()).ok_or_else(|| Self::new(setting, rule))
    }

    /// Checks a timeout or a delay. The upper bound keeps `Instant + span` from overflowing.
    ///
    /// # Errors
    ///
    /// If `span` is under `least` or over a day.
    pub fn require_span(span: Duration, setting: &str, least: Duration) -> Result<(), Self> {
        let holds = (least..=Duration::from_secs(86_400)).contains(&span);
        Self::require(holds, setting, &format!("from {least:?} to a day"))
    }

    /// The same error, seen from the settings that hold these in their field `parent`.
    #[must_use]
    pub fn within(self, parent: &str) -> Self {
        Self::new(format!("{parent}.{}", self.setting), self.rule)
    }

    /// The path of the field, such as `transport.link.send_buffer`.
    pub fn setting(&self) -> &str {
        &self.setting
    }

    /// What it must be, such as `at least 1`.
    pub fn rule(&self) -> &str {
        &self.rule
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_accepted_from_its_least_up_to_a_day() {
        let accepted = [0, 1, 86_400, 86_401, u64::MAX].map(|seconds| {
            let span = Duration::from_secs(seconds);
            ConfigError::require_span(span, "timeout", Duration::from_secs(1)).is_ok()
        });
        assert_eq!(accepted, [false, true, true, false, false]);
    }
}
