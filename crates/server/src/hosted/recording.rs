//! What a server adds to a world's recording: each player's view, and its link.

use derive_where::derive_where;
use tickwire_game::Game;
use tickwire_replay::Recorder;
use tickwire_replay::internal::{Subject, record};
use tickwire_replica::WorldConfig;
use tickwire_replica::internal::Realm;
use tickwire_replica::internal::journal::{LinkSample, Setup};
use web_time::SystemTime;

use super::HostedWorld;
use crate::ServerConfig;
use crate::context::Context;

/// Each link is read on one call of [`HostedWorld::poll_recording`] in this many.
const READING_STRIDE: u64 = 5;

/// A recorder, for one game. Only a program that makes one has the code that writes a file.
#[derive_where(Debug)]
pub(crate) struct GameRecorder<G: Game> {
    pub(crate) recorder: Recorder,
    record: fn(&Recorder, &mut Realm<G>, Subject),
}

impl<G: Game> GameRecorder<G> {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self { recorder, record }
    }

    /// Starts to record a world that has just been made with the settings `world`.
    pub(crate) fn start(
        &self,
        hosted: &mut HostedWorld<G>,
        (world, config): (&WorldConfig, &ServerConfig),
        data_hash: u64,
        started: SystemTime,
    ) {
        let subject = Subject {
            world: hosted.key.clone(),
            started,
            data_hash,
            setup: Setup::new(world, config.tick_rate, config.max_rewind),
        };
        (self.record)(&self.recorder, &mut hosted.realm, subject);
    }
}

impl<G: Game> HostedWorld<G> {
    /// Reads some of the links, and lets the recorder have what has gathered. `turn` counts the calls.
    pub(crate) fn poll_recording(&mut self, cx: &Context, turn: u64) {
        let is_due = |player: u64| player % READING_STRIDE == turn % READING_STRIDE;
        for (id, session) in &self.sessions {
            let link = is_due(session.player.get()).then(|| cx.listener.link(*id));
            let Some(link) = link.flatten().map(|link| link.stats()) else {
                continue;
            };
            let (inputs, snapshots) = (session.inputs.stats(), session.snapshots);
            let sample = LinkSample {
                round_trip: link.rtt,
                jitter: link.jitter,
                loss_up: link.inbound_loss,
                loss_down: link.outbound_loss.unwrap_or_default(),
                bytes_up: link.received.bytes,
                bytes_down: link.sent.bytes,
                inputs_used: inputs.used,
                inputs_repeated: inputs.repeated,
                inputs_late: inputs.late,
                inputs_dropped: inputs.dropped,
                presses_dropped: inputs.presses_dropped,
                snapshots_sent: snapshots.sent.into(),
                snapshots_skipped: snapshots.skipped.into(),
                snapshots_thinned: snapshots.thinned.into(),
            };
            self.realm.record_link(session.player, sample);
        }
        self.realm.poll_journal(cx.now - self.started);
    }
}
