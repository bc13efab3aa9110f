//! A session in classic mode: everything is a protocol 3 message on the reliable stream.

use std::time::Duration;

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, InputTiming, StampedInput};
use tickwire_replica::internal::{Capture, ClassicEncoder, EncodeError, Onlooker, Realm, contain};
use tickwire_replica::{Panic, PlayerId};
use tickwire_transport::{Link, SendError};
use tickwire_wire::proto::{InputMessage, ServerPush};
use tickwire_wire::{Encoding, Reason};
use web_time::Instant;

use super::codec::Codec;
use crate::ServerConfig;

pub(crate) struct Classic<G: Game> {
    player: PlayerId,
    encoder: ClassicEncoder<G>,
    encoding: Encoding,
    version: u32,
    period: Duration,
    /// A snapshot, between being made and being sent.
    frame: Vec<u8>,
    catch_panics: bool,
    panic: Option<Panic>,
}

impl<G: Game> Classic<G> {
    /// `encoding` is the one that `encoder` starts with.
    pub(crate) fn new(
        player: PlayerId,
        encoder: ClassicEncoder<G>,
        encoding: Encoding,
        version: u32,
        config: &ServerConfig,
    ) -> Self {
        Self {
            player,
            encoder,
            encoding,
            version,
            period: config.snapshot_period(),
            frame: Vec::new(),
            catch_panics: config.world.catch_panics,
            panic: None,
        }
    }

    /// Runs what calls the game's adapter. A panic leaves the encoder half way, so nothing follows it.
    fn guard<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.catch_panics {
            return Some(call(self));
        } else if self.panic.is_some() {
            return None;
        }
        let outcome = contain("adapter", || call(self));
        outcome.map_err(|panic| self.panic = Some(panic)).ok()
    }
}

impl<G: Game> Codec<G> for Classic<G> {
    fn input_timing(&self) -> InputTiming {
        InputTiming::OnArrival
    }

    fn panic(&self) -> Option<&Panic> {
        self.panic.as_ref()
    }

    fn follow_encoding(&mut self, encoding: Encoding) -> Encoding {
        if std::mem::replace(&mut self.encoding, encoding) != encoding {
            self.encoder.set_encoding(encoding);
        }
        encoding
    }

    fn classic_version(&self) -> Option<u32> {
        Some(self.version)
    }

    fn request_keyframe(&mut self) {
        self.encoder.request_keyframe();
    }

    fn read_input(
        &mut self,
        message: &InputMessage,
        held: &G::Input,
    ) -> Option<StampedInput<G::Input>> {
        self.guard(|it| it.encoder.read_input(message, held))
    }

    fn read_command(&mut self, opcode: u32, payload: &[u8]) -> Result<G::Command, Reason> {
        let command = self.guard(|it| it.encoder.read_command(opcode, payload));
        command
            .ok_or(Reason::InternalError)?
            .map_err(|error| error.reason())
    }

    fn write_reply(&mut self, reply: &G::Reply, _: Vec<u8>) -> Vec<u8> {
        self.guard(|it| it.encoder.write_reply(reply))
            .unwrap_or_default()
    }

    fn write_push(&mut self, push: &G::Push) -> Option<ServerPush> {
        self.guard(|it| it.encoder.write_push(push))?
    }

    /// The stream cannot drop a snapshot or make it smaller, so a narrow link gets fewer.
    fn plan(&mut self, link: &Link, now: Instant) -> bool {
        link.state_budget(now, self.period) > 0
    }

    fn encode(&mut self, capture: &Capture<G>, ack: Option<InputAck>) -> Result<(), EncodeError> {
        self.guard(|it| it.encoder.encode(capture, it.player, ack, &mut it.frame))
            .unwrap_or(Ok(()))
    }

    fn encode_events(&mut self, capture: &Capture<G>) -> Result<(), EncodeError> {
        self.guard(|it| it.encoder.skip(capture, it.player))
            .unwrap_or(Ok(()))
    }

    fn onlooker(&self) -> Onlooker<'_> {
        self.encoder.onlooker()
    }

    fn send_last_events(&mut self, realm: &mut Realm<G>, link: &mut Link) -> Result<(), SendError> {
        self.transmit(link)?;
        let last = realm.last_events(self.player, self.encoder.onlooker());
        let frames = self.guard(|it| it.encoder.encode_last_events(realm.captured(), &last));
        frames
            .iter()
            .flatten()
            .try_for_each(|frame| link.send_frame(frame))
    }

    fn transmit(&mut self, link: &mut Link) -> Result<bool, SendError> {
        if !self.frame.is_empty() && self.panic.is_none() {
            link.send_frame(&self.frame)?;
            self.frame.clear();
        }
        Ok(true)
    }
}
