//! What bots count.

use std::ops::AddAssign;

/// A shorter time holds too few packets to give a rate, and may hold none.
const LEAST_SECONDS: f64 = 0.5;

/// Sums over one bot's sessions, or over all bots.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) joins: u64,
    pub(super) snapshots: u64,
    pub(super) states_checked: u64,
    pub(super) states_wrong: u64,
    /// The time that the remaining sums cover.
    pub(super) seconds: f64,
    /// The part of it that is from bots that decode what they see.
    pub(super) sighted_seconds: f64,
    pub(super) in_view_seconds: f64,
    pub(super) down_bytes: u64,
    pub(super) up_bytes: u64,
    pub(super) reconciles: u64,
    pub(super) corrections: u64,
    pub(super) correction_sum: f64,
}

impl Tally {
    pub(super) fn count_check(&mut self, right: bool) {
        self.states_checked += 1;
        self.states_wrong += u64::from(!right);
    }

    /// Drops what was measured, if each of `bots` was measured only for a moment.
    pub(super) fn drop_if_brief(&mut self, bots: usize) {
        if self.seconds < LEAST_SECONDS * bots as f64 {
            *self = Self {
                joins: self.joins,
                snapshots: self.snapshots,
                states_checked: self.states_checked,
                states_wrong: self.states_wrong,
                ..Self::default()
            };
        }
    }

    /// How far a session's running totals have moved since an `earlier` reading.
    pub(super) fn since(&self, earlier: &Self) -> Self {
        let count = |field: fn(&Self) -> u64| field(self).saturating_sub(field(earlier));
        Self {
            snapshots: count(|tally| tally.snapshots),
            down_bytes: count(|tally| tally.down_bytes),
            up_bytes: count(|tally| tally.up_bytes),
            reconciles: count(|tally| tally.reconciles),
            corrections: count(|tally| tally.corrections),
            correction_sum: self.correction_sum - earlier.correction_sum,
            ..Self::default()
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.joins += more.joins;
        self.snapshots += more.snapshots;
        self.states_checked += more.states_checked;
        self.states_wrong += more.states_wrong;
        self.seconds += more.seconds;
        self.sighted_seconds += more.sighted_seconds;
        self.in_view_seconds += more.in_view_seconds;
        self.down_bytes += more.down_bytes;
        self.up_bytes += more.up_bytes;
        self.reconciles += more.reconciles;
        self.corrections += more.corrections;
        self.correction_sum += more.correction_sum;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_ends_just_after_the_warm_up_has_no_rates() {
        for (seconds, expected) in [(0.9, (0.0, 0)), (1.0, (1.0, 900))] {
            let mut sum = Tally::default();
            (sum.snapshots, sum.seconds, sum.down_bytes) = (100, seconds, 900);
            sum.drop_if_brief(2);
            assert_eq!(
                (sum.snapshots, (sum.seconds, sum.down_bytes)),
                (100, expected)
            );
        }
    }
}
