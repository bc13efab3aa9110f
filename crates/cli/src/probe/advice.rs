//! The steps of a probe, and what to check when one fails.

use std::fmt;
use std::time::Duration;

use tickwire_wire::Reason;

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) name: &'static str,
    pub(super) timeout: Duration,
    /// For a failure that brings no advice of its own.
    pub(super) check: &'static str,
}

pub(super) const RESOLVE: Step = step("resolve", "the gateway's host name, and this machine's DNS");
pub(super) const CONNECT: Step = step(
    "connect",
    "that the gateway is running, its port, and that the firewall lets TCP through",
);
pub(super) const CONNECT_TLS: Step = step(
    "connect_tls",
    "that the gateway is running with TLS on, its port, and that its certificate is the pinned \
     one, or else is valid for its name",
);
pub(super) const AUTH: Step = step(
    "auth",
    "that this port is a gateway's, that both ends agree on TLS (--tls), and that this address \
     has not used up its connections for the minute",
);
pub(super) const ENTER_WORLD: Step = Step {
    timeout: Duration::from_secs(20),
    ..step(
        "enter_world",
        "the gateway's log, and that game servers register a KCP host:port with it",
    )
};
pub(super) const REACH: Step = step(
    "reach",
    "that the game server's address can be reached from here, that the firewall and any port \
     mapping let UDP through, and that both ends have the same TRANSPORT_KEY",
);
pub(super) const JOIN: Step = step(
    "join",
    "the game server's log: it is reachable, but did not admit the probe",
);
pub(super) const SEAL: Step = step(
    "seal",
    "that the game server seals (if not, pass --sealed off), and that the gateway has its \
     current identity key",
);
pub(super) const SNAPSHOT: Step = step(
    "snapshot",
    "the game server's log, and that its tick loop is running",
);
pub(super) const PING: Step = step(
    "ping",
    "the game server's load, and the path for packet loss",
);

const fn step(name: &'static str, check: &'static str) -> Step {
    Step {
        name,
        timeout: Duration::from_secs(5),
        check,
    }
}

/// A peer's refusal, with what to check if the string is a known one.
#[derive(Debug)]
pub(super) struct Advice {
    refusal: Reason,
    pub(super) check: Option<&'static str>,
}

pub(super) fn refused(error: &str) -> anyhow::Error {
    let refusal = Reason::from_text(error);
    let check = check_for(&refusal);
    Advice { refusal, check }.into()
}

fn check_for(error: &Reason) -> Option<&'static str> {
    Some(match error {
        Reason::ProtocolVersionMismatch => "that the deployment speaks protocol 3",
        Reason::InvalidLoginToken => {
            "that JWT_SECRET is the gateway's, or that --token is current, and both clocks"
        }
        Reason::MapNotAvailable => "--map, and that a game server has registered for that map",
        Reason::ServerStarting => "that the map's game server is running, then try again",
        Reason::NoServerAvailable | Reason::AllServersBusy | Reason::ServerFull => {
            "the game servers' load against their capacity, and whether they are draining"
        }
        Reason::SessionCreationFailed => "that the gateway can reach and write to its Redis",
        Reason::InvalidJoinToken => {
            "that the gateway and the game server have the same JOIN_TOKEN_SECRET, and both clocks"
        }
        Reason::WrongServer => "that each game server registers its own address and id",
        Reason::NoSealedSession => "--sealed: this game server requires sealing",
        Reason::DuplicateLogin => "that nobody else is logging in as this user",
        _ => return None,
    })
}

/// Keeps a peer's text on one line, and away from the terminal's controls.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused with {}", self.refusal)
    }
}

impl std::error::Error for Advice {}
