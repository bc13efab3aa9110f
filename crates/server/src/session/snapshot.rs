//! One snapshot for one client, in three steps: plan, make, transmit. Only the middle one is costly,
//! and it needs no link, so it can run on any thread.

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, Tick};
use tickwire_replica::internal::{Capture, EncodeError};
use tickwire_transport::{Channel, Link};
use tickwire_wire::internal::lane::channel;
use web_time::Instant;

use super::Session;
use crate::{EndCause, ServerStats};

const REPORT: Channel = Channel::new(channel::REPORT).unwrap();

#[derive(Debug, Default)]
pub(super) enum Stage {
    #[default]
    Idle,
    /// With the input that the captured tick had reached. Later ticks may run before its turn.
    Due(Option<InputAck>),
    Planned(Content, Option<InputAck>),
    Made(Content),
    Failed(EncodeError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    State,
    /// The link is behind.
    EventsOnly,
}

/// What has become of one session's snapshots.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SnapshotCounts {
    pub(crate) sent: u32,
    pub(crate) skipped: u32,
    pub(crate) thinned: u32,
}

impl<G: Game> Session<G> {
    /// Notes that it is owed a snapshot of the capture that has just been taken.
    pub(crate) fn expect_snapshot(&mut self) {
        self.stage = Stage::Due(self.inputs.ack());
    }

    /// Does nothing unless a snapshot is due.
    pub(crate) fn plan_snapshot(&mut self, link: &Link, now: Instant) {
        if let Stage::Due(ack) = self.stage {
            self.stage = match self.codec.plan(link, now) {
                true => Stage::Planned(Content::State, ack),
                false => Stage::Planned(Content::EventsOnly, ack),
            };
        }
    }

    /// Whether it needs snapshots of a world that is paused at `tick`.
    pub(crate) fn is_newcomer(&mut self, tick: Tick) -> bool {
        self.codec.repeats_in_pause(tick) || self.last_snapshot == Tick(0)
    }

    pub(crate) fn has_plan(&self) -> bool {
        matches!(self.stage, Stage::Planned(..))
    }

    pub(crate) fn has_made_state(&self) -> bool {
        matches!(self.stage, Stage::Made(Content::State))
    }

    /// Encodes the capture as planned.
    pub(crate) fn make_snapshot(&mut self, capture: &Capture<G>) {
        let Stage::Planned(content, ack) = self.stage else {
            return;
        };
        let outcome = if content == Content::State {
            self.last_snapshot = capture.tick();
            self.codec.encode(capture, ack)
        } else {
            self.codec.encode_events(capture)
        };
        self.stage = outcome.map_or_else(Stage::Failed, |()| Stage::Made(content));
    }

    /// Takes only the events of the capture, with no plan.
    pub(crate) fn skip_snapshot(&mut self, capture: &Capture<G>) {
        if let Err(error) = self.codec.encode_events(capture) {
            self.stage = Stage::Failed(error);
        }
    }

    /// Hands the link whatever has been encoded.
    pub(crate) fn transmit_snapshot(
        &mut self,
        link: &mut Link,
        stats: &mut ServerStats,
    ) -> Result<(), EndCause> {
        let content = match std::mem::take(&mut self.stage) {
            Stage::Failed(error) => return Err(EndCause::undeliverable(error)),
            Stage::Made(content) => Some(content),
            Stage::Idle | Stage::Due(_) | Stage::Planned(..) => None,
        };
        self.require_no_panic()?;
        let has_state = content == Some(Content::State);
        let whole = self.codec.transmit(link).map_err(EndCause::undeliverable)?;
        if has_state && let Some(report) = self.inputs.report() {
            let sent = link.send_state(REPORT, report.encode(&mut Default::default()));
            stats.notices_dropped += u64::from(sent.is_err());
        }
        let (is_sent, is_skipped) = (
            has_state && whole,
            !whole || content == Some(Content::EventsOnly),
        );
        stats.snapshots_sent += u64::from(is_sent);
        stats.snapshots_skipped += u64::from(is_skipped);
        self.snapshots.sent = self.snapshots.sent.saturating_add(is_sent.into());
        self.snapshots.skipped = self.snapshots.skipped.saturating_add(is_skipped.into());
        Ok(())
    }
}
