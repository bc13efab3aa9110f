//! One snapshot for one client, in three steps. Only the middle one is costly, and it needs no
//! link, so it can run on any thread.

use std::time::Instant;

use tickwire_game::Game;
use tickwire_replica::Realm;
use tickwire_replica::lane::EncodeError;
use tickwire_transport::{Channel, Link};
use tickwire_wire::Encoding;
use tickwire_wire::lane::channel;
use tickwire_wire::proto::LaneData;

use super::backlog::Backlog;
use super::throttle::Throttle;
use super::{Codec, Session};
use crate::game::{EndCause, ServerConfig, ServerStats};

const STATE: Channel = Channel::new(channel::STATE).unwrap();
const REPORT: Channel = Channel::new(channel::REPORT).unwrap();

#[derive(Debug)]
pub(super) struct Feed {
    pub(super) throttle: Throttle,
    backlog: Backlog,
    stage: Stage,
    /// A classic snapshot, between being made and being sent.
    frame: Vec<u8>,
}

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Idle,
    Planned,
    /// The link is behind, so the client is to get only the events.
    Withheld,
    Made,
    Skipped,
    Failed(EncodeError),
}

impl Feed {
    pub(super) fn new(config: &ServerConfig, now: Instant) -> Self {
        let period = config
            .tick_rate
            .duration_of(config.snapshot_interval().into());
        let (least, most) = (config.min_lane_budget, config.lane_snapshots.budget);
        Self {
            throttle: Throttle::new(period, least, most, now),
            backlog: Backlog::new(),
            stage: Stage::Idle,
            frame: Vec::new(),
        }
    }
}

impl<G: Game> Session<G> {
    /// Decides how much the link can take.
    pub(crate) fn plan_snapshot(&mut self, link: &Link, now: Instant) {
        let feed = &mut self.feed;
        feed.stage = Stage::Planned;
        match &mut self.codec {
            Codec::Lane(encoder, _) => {
                encoder.set_budget(feed.throttle.budget(now));
                feed.throttle
                    .note_snapshot(encoder.stats().packets + 1, now);
            }
            Codec::Classic(_) => {
                if feed
                    .backlog
                    .is_behind(link.backlog(), link.stats().rtt, now)
                {
                    feed.stage = Stage::Withheld;
                }
            }
        }
    }

    pub(crate) fn has_plan(&self) -> bool {
        matches!(self.feed.stage, Stage::Planned | Stage::Withheld)
    }

    /// Encodes the realm's latest capture as planned.
    pub(crate) fn make_snapshot(&mut self, realm: &Realm<G>) {
        if !matches!(self.feed.stage, Stage::Planned) {
            self.skip_snapshot(realm);
            if matches!(self.feed.stage, Stage::Idle) {
                self.feed.stage = Stage::Skipped;
            }
            return;
        }
        self.last_snapshot = realm.world().tick();
        let outcome = match &mut self.codec {
            Codec::Lane(encoder, _) => encoder.encode(realm, self.player),
            Codec::Classic(encoder) => {
                self.feed.frame.clear();
                encoder.encode(realm, self.player, self.inputs.ack(), &mut self.feed.frame)
            }
        };
        self.feed.stage = outcome.map_or_else(Stage::Failed, |()| Stage::Made);
    }

    /// Takes only the events of the realm's latest capture, which no client may miss.
    pub(crate) fn skip_snapshot(&mut self, realm: &Realm<G>) {
        let outcome = match &mut self.codec {
            Codec::Lane(encoder, _) => encoder.encode_events(realm, self.player),
            Codec::Classic(encoder) => encoder.skip(realm, self.player),
        };
        self.feed.stage = outcome.map_or_else(Stage::Failed, |()| Stage::Idle);
    }

    /// Hands the link whatever has been encoded.
    pub(crate) fn transmit_snapshot(
        &mut self,
        link: &mut Link,
        stats: &mut ServerStats,
        now: Instant,
    ) -> Result<(), EndCause> {
        let stage = std::mem::take(&mut self.feed.stage);
        let mut sent = matches!(stage, Stage::Made);
        let mut skipped = matches!(stage, Stage::Skipped);
        if let Stage::Failed(error) = stage {
            return Err(EndCause::undeliverable(error));
        }
        match &mut self.codec {
            Codec::Lane(encoder, _) => {
                while let Some(packet) = encoder.poll_packet() {
                    // To the encoder, a packet that is not sent is one that was lost.
                    skipped |= link.send_unreliable(STATE, packet).is_err();
                }
                if sent && let Some(report) = self.inputs.report() {
                    let sent = link.send_unreliable(REPORT, &report.encode());
                    stats.notices_dropped += u64::from(sent.is_err());
                }
                while let Some(payload) = encoder.poll_reliable() {
                    let payload = payload.to_vec();
                    link.send_message(Encoding::Protobuf, &LaneData { payload })
                        .map_err(EndCause::undeliverable)?;
                }
                sent &= !skipped;
            }
            Codec::Classic(_) if sent => {
                let before = link.backlog();
                link.send_frame(&self.feed.frame)
                    .map_err(EndCause::undeliverable)?;
                let added = link.backlog().saturating_sub(before);
                self.feed.backlog.note_snapshot(added, now);
            }
            Codec::Classic(_) => {}
        }
        stats.snapshots_sent += u64::from(sent);
        stats.snapshots_skipped += u64::from(skipped);
        Ok(())
    }
}
