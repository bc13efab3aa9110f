use std::fmt;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, TickRate};
use tickwire_predict::{DroppedPress, SceneEvent};
use tickwire_replica::PlayerId;
use tickwire_seal::IdentityCheck;
use tickwire_transport::{Endpoint, Transport};
use tickwire_wire::{BlobEvent, Reason};

use crate::{CommandError, CommandId, ConnectError, Destination, DisconnectCause};

/// Something that happened, from [`Client::poll_event`](crate::Client::poll_event).
///
/// A connection ends in exactly one of `Joined` and `ConnectFailed`, a reconnection or a transfer
/// by the server's rules in one of `Joined` and `ReconnectFailed`, and each `Joined` in one `Disconnected`.
#[derive_where(Debug)]
#[non_exhaustive]
pub enum Event<G: Game> {
    /// The client is in the world, for the first time or again.
    Joined(JoinInfo),
    /// An entity appeared or was removed, a game event arrived, or the like.
    Scene(SceneEvent<G::Event>),
    /// A press is never going to act, because it reached the server over 1.5 s late or found no tick
    /// here. Take back whatever was shown for it; predicted state corrects itself.
    PressDropped(DroppedPress<G::Input>),
    /// A message from the server.
    Push(G::Push),
    /// The one outcome of a command that was sent.
    CommandDone(CommandId, Result<G::Reply, CommandError>),
    /// News of a [blob](crate::Client::send_blob) from the server or to it. All of a session's end
    /// before its `Disconnected`.
    Blob(BlobEvent),
    /// The session ended. `Reconnecting` follows if the client is going to try again.
    Disconnected(DisconnectCause),
    /// One try at joining failed for this reason, and another follows.
    Retrying(ConnectError),
    /// The client did not get into the world, and has stopped trying.
    ConnectFailed(ConnectError),
    /// The client will try to get back after a pause.
    #[non_exhaustive]
    Reconnecting {
        /// The number of the coming attempt, from 1.
        attempt: u32,
        /// How long until it starts.
        pause: Duration,
        /// Why the attempt before it failed.
        last_error: Option<ConnectError>,
    },
    /// The client has stopped trying to get back.
    #[non_exhaustive]
    ReconnectFailed {
        /// How many attempts were made.
        attempts: u32,
        /// The time since the session ended.
        elapsed: Duration,
        /// Whether trying again is pointless, as opposed to attempts or time having run out.
        permanent: bool,
        /// Why the last attempt failed, if one was made.
        last_error: Option<ConnectError>,
    },
    /// The server refused a [`transfer`](crate::Client::transfer) with this error. Play goes on.
    TransferRefused(Reason),
    /// The gateway connection ended during play, which goes on without it.
    GatewayClosed(DisconnectCause),
    /// The client's [`State`] is now this.
    StateChanged(State),
}

/// What a client is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Not connected yet, or a connection failed.
    #[default]
    Disconnected,
    /// Getting a token and logging in.
    Authenticating,
    /// Asking which game server to join.
    Assigning,
    /// Joining that server and sealing the session.
    Joining,
    /// Playing.
    InWorld,
    /// Playing, while the server decides on a transfer.
    Transferring,
    /// Pausing between attempts to get back.
    Reconnecting,
    /// The session is over.
    Ended,
}

/// The terms of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinInfo {
    /// Who the server says this is.
    pub user_id: String,
    /// The id by which the rules know the player. Plain protocol 3 does not say.
    pub player: Option<PlayerId>,
    /// The character in play; `None` is the default one.
    pub character_id: Option<String>,
    /// Where the client is. In plain protocol 3, which does not say, it is where it asked to go.
    pub destination: Destination,
    /// The game server's address.
    pub server: Endpoint,
    /// What carries the session. A browser has WebTransport, or has fallen back to a WebSocket.
    pub transport: Transport,
    /// How state and input travel.
    pub mode: Mode,
    /// Why the lane was not used although this client offered it.
    pub lane_declined: Option<Reason>,
    /// The server's tick rate, unless it did not say.
    pub tick_rate: Option<TickRate>,
    /// The protocol version in use; 0 if the server did not say.
    pub protocol_version: u32,
    /// How well the session is protected.
    pub security: Security,
    /// Whether the player has the slot, and so the entities, that it had before.
    pub slot: Slot,
    /// Whether an automatic reconnection got the old slot back, as the server has confirmed.
    pub reconnected: bool,
}

/// Whether a join took up a slot that the server was holding for the player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The player starts anew: `Rules::join` ran.
    New,
    /// The player is as it was left: `Rules::reconnected` ran.
    Resumed,
    /// Plain protocol 3 does not say, as with a Cuvara server or with the lane off.
    Unknown,
}

/// How state and input travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Bit-packed, in unreliable encrypted datagrams.
    Lane,
    /// As protocol 3 messages on the reliable stream.
    Classic,
}

/// How well a session is protected, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Security {
    /// Anyone on the path can read and alter it.
    Unsealed,
    /// Encrypted, with a server whose identity key was not given.
    Sealed,
    /// The server signed with the key that was given, but that key came by a route that this
    /// client cannot vouch for.
    Checked,
    /// The server signed with the known key, and the gateway was reached over TLS.
    Verified,
}

impl<G: Game> Event<G> {
    /// The game's own event, if this is one, whether the server sent it or a predicted step
    /// reported it. Match on [`Self::Scene`] to tell the two apart, or for the tick.
    pub fn game_event(&self) -> Option<&G::Event> {
        match self {
            Self::Scene(SceneEvent::Event(timed) | SceneEvent::Effect(timed)) => Some(&timed.event),
            _ => None,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lane => "lane",
            Self::Classic => "classic",
        })
    }
}

impl Security {
    pub(crate) fn of_sealed(identity: IdentityCheck, gateway_tls: bool) -> Self {
        match identity {
            IdentityCheck::Checked if gateway_tls => Self::Verified,
            IdentityCheck::Checked => Self::Checked,
            IdentityCheck::NotOffered | IdentityCheck::Unchecked => Self::Sealed,
        }
    }
}
