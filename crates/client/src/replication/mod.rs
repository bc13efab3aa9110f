//! State in and input out. This is the one seam between the lane and classic mode: a session
//! chooses in [`start`], and nothing else in the client asks which it has.

mod classic;
mod lane;

use std::sync::Arc;

use tickwire_game::{Game, NetId, StampedInput, TickRate, Update};
use tickwire_predict::Scene;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_transport::Link;
use tickwire_wire::proto::ServerPush;
use web_time::Instant;

use crate::inbox::Inbox;
use crate::setup::Setup;
use crate::{ClientStats, CommandError, DisconnectCause, JoinInfo, Mode};

/// A game's way to play in classic mode.
pub(crate) struct ClassicMode<G: Game> {
    pub(crate) adapter: Adapter<G>,
    /// A pointer, so that a game without an adapter links none of that mode.
    start: Start<G>,
}

type Adapter<G> = Arc<dyn ClassicAdapter<G>>;
type Start<G> = fn(Adapter<G>, &Setup<G>, &JoinInfo) -> Box<dyn Replication<G>>;

impl<G: Game> ClassicMode<G> {
    pub(crate) fn new(adapter: Adapter<G>) -> Self {
        let start: Start<G> = |adapter, setup, info| {
            let adapter = (adapter.for_version(info.protocol_version)).unwrap_or(adapter);
            Box::new(classic::Classic::new(adapter, &info.user_id, setup))
        };
        Self { adapter, start }
    }
}

pub(crate) fn start<G: Game>(setup: &Setup<G>, info: &JoinInfo) -> Box<dyn Replication<G>> {
    match setup
        .classic
        .as_ref()
        .filter(|_| info.mode == Mode::Classic)
    {
        Some(classic) => (classic.start)(Arc::clone(&classic.adapter), setup, info),
        None => Box::new(lane::Lane::new(
            setup,
            &setup.game_for(&info.destination.map_id).game,
        )),
    }
}

/// What a mode is sent that belongs to the other is counted and ignored.
pub(crate) trait Replication<G: Game>: Send {
    /// A scene that times its inputs as this mode's server does.
    fn scene(&self, game: Arc<G>, rate: Option<TickRate>) -> Scene<G>;

    /// Reads what has arrived outside the reliable stream, and serves [`Self::deadline`].
    fn receive(&mut self, _: &mut Link, _: &mut Sink<'_, G>) -> Result<(), DisconnectCause> {
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn handle_snapshot(
        &mut self,
        _: &mut Link,
        _frame: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        sink.stats.undecodable += 1;
        Ok(())
    }

    fn handle_lane_data(
        &mut self,
        _: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        sink.stats.undecodable += 1;
        Ok(())
    }

    /// Takes every input out of `inputs`. Returns how many packets the link had no room for.
    fn send_inputs(
        &mut self,
        link: &mut Link,
        inputs: &mut Vec<StampedInput<G::Input>>,
    ) -> Result<u64, DisconnectCause>;

    /// Tells the server that the newest input is still held.
    fn repeat_input(&mut self, link: &mut Link);

    /// A command's opcode and payload.
    fn write_command(&mut self, command: &G::Command) -> Result<(u32, Vec<u8>), CommandError>;

    fn send_unreliable(&self, _: &mut Link, _: &G::Command) -> Result<(), CommandError> {
        Err(CommandError::NeedsLane)
    }

    fn read_reply(&mut self, opcode: u32, payload: &[u8]) -> Option<G::Reply>;

    fn read_push(&mut self, push: &ServerPush) -> Option<G::Push>;

    fn classic_name(&self, _: NetId) -> Option<&str> {
        None
    }

    fn fill_in(&self, stats: &mut ClientStats);
}

/// Where decoded things go.
pub(crate) struct Sink<'a, G: Game> {
    pub(crate) inbox: &'a mut Inbox<G>,
    pub(crate) stats: &'a mut ClientStats,
    pub(crate) now: Instant,
}

impl<G: Game> Sink<'_, G> {
    fn deliver(&mut self, update: Box<Update<G>>, len: usize) {
        self.deliver_with_repeats(update, len, 0);
    }

    /// `repeats` of its states have been counted before.
    fn deliver_with_repeats(&mut self, update: Box<Update<G>>, len: usize, repeats: usize) {
        self.stats.entity_updates += (update.entities.len() - repeats) as u64;
        if update.snapshot > self.stats.server_tick {
            self.stats.server_tick = update.snapshot;
            self.stats.snapshots += 1;
        }
        self.inbox.push_update(self.now, update, len);
    }
}
