//! Classic mode: state and input as protocol 3 messages on the reliable stream.

use std::sync::Arc;
use std::time::Duration;

use tickwire_delta::{Delta, View};
use tickwire_game::internal::held_input;
use tickwire_game::{Game, InputTiming, NetId, StampedInput, Tick, TickRate};
use tickwire_predict::{Scene, SceneConfig};
use tickwire_replica::classic::ClassicAdapter;
use tickwire_replica::internal::{ClassicDecoder, Decoded};
use tickwire_transport::Link;
use tickwire_wire::Encoding;
use tickwire_wire::proto::{ResyncRequest, ServerPush};
use web_time::Instant;

use super::{Replication, Sink};
use crate::setup::{Decoding, Setup};
use crate::{ClientStats, CommandError, DisconnectCause};

/// How long a request for a keyframe goes unanswered before it is repeated.
const RESYNC_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Classic<G: Game> {
    adapter: Arc<dyn ClassicAdapter<G>>,
    resync_deadline: Option<Instant>,
    decoder: ClassicDecoder<G>,
    encoding: Encoding,
    /// The last input sent, without its actions.
    held: StampedInput<G::Input>,
}

impl<G: Game> Classic<G> {
    pub(super) fn new(
        adapter: Arc<dyn ClassicAdapter<G>>,
        user_id: &str,
        setup: &Setup<G>,
    ) -> Self {
        let decoder = ClassicDecoder::new(Arc::clone(&adapter), user_id);
        Self {
            adapter,
            resync_deadline: None,
            decoder: decoder.skimming(setup.decoding == Decoding::Nothing),
            encoding: setup.config.protocol.encoding(),
            held: StampedInput::new(Tick(0), G::Input::default()),
        }
    }

    /// Says whether the link had room.
    fn send_input(&mut self, link: &mut Link, mut input: StampedInput<G::Input>) -> bool {
        // A server refuses a stamp that does not rise, and repeats use some up.
        input.tick = input.tick.max(self.held.tick.next());
        self.held = StampedInput::new(input.tick, held_input::<G>(&input.input));
        self.held.view_time = input.view_time;
        let message = self.decoder.write_input(&input);
        link.send_message(self.encoding, &message).is_ok()
    }
}

impl<G: Game> Replication<G> for Classic<G> {
    fn scene(&self, game: Arc<G>, rate: Option<TickRate>) -> Scene<G> {
        let mut scene = Scene::new(game, InputTiming::OnArrival, rate, SceneConfig::default());
        let adapter = Arc::clone(&self.adapter);
        scene.set_overlay(move |predicted, received| adapter.overlay(predicted, received));
        scene
    }

    fn handle_snapshot(
        &mut self,
        link: &mut Link,
        frame: &[u8],
        sink: &mut Sink<'_, G>,
    ) -> Result<(), DisconnectCause> {
        let mut update = sink.inbox.spare();
        let decoded = self.decoder.decode(frame, &mut update);
        if decoded.map_err(DisconnectCause::protocol)? == Decoded::Fresh {
            sink.deliver(update, frame.len());
        }
        self.receive(link, sink)
    }

    fn receive(&mut self, link: &mut Link, sink: &mut Sink<'_, G>) -> Result<(), DisconnectCause> {
        if self.resync_deadline.take_if(|at| *at <= sink.now).is_some() {
            self.decoder.repeat_resync();
        }
        if self.decoder.poll_resync() {
            tracing::debug!("asked the server for a keyframe");
            self.resync_deadline = Some(sink.now + RESYNC_PATIENCE);
            // If the link cannot take it, it is asked for again.
            link.send_message(self.encoding, &ResyncRequest {}).ok();
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        self.resync_deadline
    }

    fn send_inputs(
        &mut self,
        link: &mut Link,
        inputs: &mut Vec<StampedInput<G::Input>>,
    ) -> Result<u64, DisconnectCause> {
        let sent = inputs.drain(..).map(|input| self.send_input(link, input));
        Ok(sent.filter(|sent| !sent).count() as u64)
    }

    fn repeat_input(&mut self, link: &mut Link) {
        if !self.held.input.same_as(&G::Input::default(), View::Exact) {
            self.send_input(link, self.held.clone());
        }
    }

    fn write_command(&mut self, command: &G::Command) -> Result<(u32, Vec<u8>), CommandError> {
        (self.decoder.write_command(command)).ok_or(CommandError::NeedsLane)
    }

    fn read_reply(&mut self, opcode: u32, payload: &[u8]) -> Option<G::Reply> {
        self.decoder.read_reply(opcode, payload).ok()
    }

    fn read_push(&mut self, push: &ServerPush) -> Option<G::Push> {
        self.decoder.read_push(push.opcode, &push.payload).ok()
    }

    fn classic_name(&self, id: NetId) -> Option<&str> {
        self.decoder.name(id)
    }

    fn fill_in(&self, stats: &mut ClientStats) {
        stats.entities = stats.classic.insert(self.decoder.stats()).entities;
    }
}
