//! The seam between the lane and classic mode.
//!
//! A session's mode is chosen once, at its join. Everything that differs between the two is behind
//! this trait, and nothing else in the server asks which one a session has.

use tickwire_game::internal::InputAck;
use tickwire_game::{Game, InputTiming, StampedInput, Tick};
use tickwire_replica::Panic;
use tickwire_replica::internal::{Capture, EncodeError, Onlooker, Realm};
use tickwire_replica::lane::PacketError;
use tickwire_transport::{Link, SendError};
use tickwire_wire::proto::{InputMessage, ServerPush};
use tickwire_wire::{Encoding, Reason};
use web_time::Instant;

/// How one client's state, inputs and messages travel. The provided methods are for what only one
/// mode has, and ignore it.
#[allow(unused_variables)]
pub(crate) trait Codec<G: Game>: Send {
    fn input_timing(&self) -> InputTiming;

    /// The panic in the game's adapter, after which the session cannot go on.
    fn panic(&self) -> Option<&Panic> {
        None
    }

    /// The bytes that the next snapshot may take, in a mode that fits them to the link.
    fn budget(&self, link: &Link, now: Instant) -> Option<usize> {
        None
    }

    /// Notes the encoding of the client's latest frame, and gives the one to answer in.
    fn follow_encoding(&mut self, encoding: Encoding) -> Encoding {
        Encoding::Protobuf
    }

    /// The protocol version that a classic client stated, on which its adapter depends.
    fn classic_version(&self) -> Option<u32> {
        None
    }

    fn request_keyframe(&mut self) {}

    /// Starts loading the fields that an acknowledgement will need.
    fn prefetch_ack_fields(&self) {}

    /// Starts loading what they point to.
    fn prefetch_for_ack(&self) {}

    /// Whether a world that is paused at `tick` has to be sent again and again, since one snapshot
    /// may be lost or hold only part of it.
    fn repeats_in_pause(&mut self, tick: Tick) -> bool {
        false
    }

    fn read_input(
        &mut self,
        message: &InputMessage,
        held: &G::Input,
    ) -> Option<StampedInput<G::Input>> {
        None
    }

    fn handle_ack(&mut self, ack: &[u8]) -> Result<(), PacketError> {
        Ok(())
    }

    fn read_command(&mut self, opcode: u32, payload: &[u8]) -> Result<G::Command, Reason>;

    /// `packed` is the reply in the delta format, which is how its bounds were checked.
    fn write_reply(&mut self, reply: &G::Reply, packed: Vec<u8>) -> Vec<u8>;

    /// `None` if the push has no form in this mode.
    fn write_push(&mut self, push: &G::Push) -> Option<ServerPush>;

    /// Decides how much the link can take. `false` if it is to get no state this time.
    fn plan(&mut self, link: &Link, now: Instant) -> bool;

    /// Encodes a capture.
    fn encode(&mut self, capture: &Capture<G>, ack: Option<InputAck>) -> Result<(), EncodeError>;

    /// Takes only the events of that capture, which no client may miss.
    fn encode_events(&mut self, capture: &Capture<G>) -> Result<(), EncodeError>;

    /// What the client has in view.
    fn onlooker(&self) -> Onlooker<'_>;

    /// Sends all the events that are still owed, captured or not.
    fn send_last_events(&mut self, realm: &mut Realm<G>, link: &mut Link) -> Result<(), SendError>;

    /// Hands the link what has been encoded. `false` if it had no room for some of the state.
    fn transmit(&mut self, link: &mut Link) -> Result<bool, SendError>;
}
