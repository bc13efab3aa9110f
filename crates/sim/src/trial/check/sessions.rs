//! Whether each attempt, session and command ends once, for a cause that a fault explains.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickwire_client::{CommandError, CommandId, DisconnectCause, Event, Reason, State};
use tickwire_game::Game;
use tickwire_server::EndCause;

use crate::ServerId;
use crate::trial::outcome::{Verdict, require};

/// How long after a fault a session may still end of it, by the slowest timeout.
pub(in crate::trial) const AFTERMATH: Duration = Duration::from_secs(45);

/// One user's connections, sessions and commands, each of which has to end once.
#[derive(Default)]
pub(in crate::trial) struct Sessions {
    /// Connections and reconnections that have no result yet.
    attempts: u32,
    pub(in crate::trial) on_client: bool,
    /// A server that is held up may not know yet that the user has moved on.
    servers: BTreeSet<ServerId>,
    last_joined: Option<ServerId>,
    /// When the transfer that has no answer yet was asked for.
    transfer_asked: Option<Duration>,
    has_transferred: bool,
    /// The numbers of the commands that have no outcome yet.
    commands: BTreeMap<CommandId, u32>,
    /// Until when a link may fail.
    disrupted_until: Duration,
    /// Until when a peer may seem to break the protocol.
    garbled_until: Duration,
    /// Until when a second login, or an abandoned one, may still reach the gateway.
    stray_login_until: Duration,
}

impl Sessions {
    /// Notes a fault, lasting until `end`, that a session need not survive.
    pub(in crate::trial) fn disrupt(&mut self, end: Duration) {
        self.disrupted_until = self.disrupted_until.max(end + AFTERMATH);
    }

    /// Notes that a stream whose segments are not authenticated is corrupted until `end`.
    pub(in crate::trial) fn garble(&mut self, end: Duration) {
        self.disrupt(end);
        self.garbled_until = self.garbled_until.max(end + AFTERMATH);
    }

    /// Notes that a client in `state` is about to be stopped. A login that is on its way cannot be
    /// called back, and the gateway takes whichever arrives last for the newest.
    pub(in crate::trial) fn interrupt(&mut self, state: State, now: Duration) {
        self.disrupt(now);
        if state == State::Authenticating {
            self.expect_eviction(now);
        }
    }

    /// Notes that the user is logged in on another machine until `end`.
    pub(in crate::trial) fn expect_eviction(&mut self, end: Duration) {
        self.disrupt(end);
        self.stray_login_until = self.stray_login_until.max(end + AFTERMATH);
    }

    pub(in crate::trial) fn note_transfer(&mut self, now: Duration) {
        (self.transfer_asked, self.has_transferred) = (Some(now), true);
    }

    pub(in crate::trial) fn is_transferring(&self) -> bool {
        self.transfer_asked.is_some()
    }

    /// Whether `cause` is the server's word that it has ended the session in good order.
    pub(in crate::trial) fn is_farewell(&self, cause: &DisconnectCause, now: Duration) -> bool {
        match cause {
            DisconnectCause::Kicked(_) => true,
            DisconnectCause::ServerDisconnect(reason) => *reason != Reason::Undeliverable,
            // A client whose link fails meanwhile goes without an answer.
            DisconnectCause::Transferred => self.is_transferring() && now >= self.disrupted_until,
            _ => false,
        }
    }

    /// The server of the user's latest session, while that lasts.
    pub(in crate::trial) fn server(&self) -> Option<ServerId> {
        self.last_joined.filter(|id| self.servers.contains(id))
    }

    pub(in crate::trial) fn is_on_a_server(&self) -> bool {
        !self.servers.is_empty()
    }

    /// The server has been replaced.
    pub(in crate::trial) fn forget_server(&mut self, server: ServerId) {
        self.servers.remove(&server);
    }

    pub(in crate::trial) fn is_garbled(&self, now: Duration) -> bool {
        now < self.garbled_until
    }

    pub(in crate::trial) fn note_attempt(&mut self) {
        self.attempts += 1;
    }

    pub(in crate::trial) fn note_command(&mut self, id: CommandId, number: u32) -> Verdict {
        let is_new = self.commands.insert(id, number).is_none();
        require!(is_new, Commands, "{id:?} was given twice");
        Ok(())
    }

    /// The client has crashed, and owes nothing any more.
    pub(in crate::trial) fn forget_client(&mut self) {
        (self.attempts, self.on_client, self.transfer_asked) = (0, false, None);
        self.commands.clear();
    }

    /// The client is neither in the world nor on its way there.
    pub(in crate::trial) fn is_idle(&self) -> bool {
        self.attempts == 0 && !self.on_client
    }

    pub(in crate::trial) fn awaited_command(&self) -> Option<u32> {
        self.commands.values().next().copied()
    }

    /// `number` is the one that the event carries.
    pub(in crate::trial) fn handle_client_event<G: Game>(
        &mut self,
        event: &Event<G>,
        number: Option<u32>,
        now: Duration,
    ) -> Verdict {
        match event {
            Event::Reconnecting { attempt: 1, .. } => self.attempts += 1,
            Event::Joined(_) | Event::ConnectFailed(_) | Event::ReconnectFailed { .. } => {
                let expected = self.attempts > 0 && !self.on_client;
                require!(expected, Sessions, "{event:?} answers no attempt");
                self.attempts -= 1;
                self.on_client = matches!(event, Event::Joined(_));
            }
            Event::Disconnected(cause) => {
                require!(self.on_client, Sessions, "{event:?} ends no session");
                self.on_client = false;
                let was_asked = self.transfer_asked.take().is_some();
                self.attempts += u32::from(was_asked && *cause == DisconnectCause::Transferred);
                let explained = self.explains_on_client(cause, now);
                require!(explained, Sessions, "no fault explains {event:?}");
            }
            Event::TransferRefused(_) => {
                let was_asked = self.transfer_asked.take().is_some();
                require!(was_asked, Sessions, "{event:?} answers no transfer");
            }
            Event::CommandDone(id, outcome) => {
                let sent = self.commands.remove(id);
                require!(sent.is_some(), Commands, "{id:?} has a second outcome");
                require!(
                    number.is_none() || number == sent,
                    Commands,
                    "command {sent:?} got the reply to {number:?}"
                );
                let explained = match outcome {
                    Err(CommandError::TimedOut) => now < self.disrupted_until,
                    Err(CommandError::BadReply) => false,
                    _ => true,
                };
                require!(explained, Commands, "no fault explains {event:?}");
            }
            _ => {}
        }
        Ok(())
    }

    pub(in crate::trial) fn handle_server_join(&mut self, server: ServerId) -> Verdict {
        let is_new = self.servers.insert(server);
        require!(is_new, Sessions, "the server has two sessions");
        self.last_joined = Some(server);
        Ok(())
    }

    pub(in crate::trial) fn handle_server_end(
        &mut self,
        server: ServerId,
        cause: &EndCause,
        now: Duration,
    ) -> Verdict {
        let was_on = self.servers.remove(&server);
        require!(was_on, Sessions, "{cause:?} ends no session");
        let explained = match cause {
            EndCause::Goodbye | EndCause::Kicked(_) | EndCause::Sent(_) | EndCause::Shutdown => {
                true
            }
            EndCause::Protocol(_) => self.is_garbled(now),
            EndCause::Transferred => self.has_transferred,
            EndCause::DuplicateLogin
            | EndCause::NotSealed
            | EndCause::HeartbeatTimeout
            | EndCause::Link(_)
            | EndCause::Undeliverable(_) => now < self.disrupted_until,
        };
        require!(explained, Sessions, "no fault explains {cause:?}");
        Ok(())
    }

    fn explains_on_client(&self, cause: &DisconnectCause, now: Duration) -> bool {
        use DisconnectCause as D;
        match cause {
            // A user has one client at a time, which its own earlier joins must not put out.
            D::Kicked(reason) => *reason != Reason::DuplicateLogin || now < self.stray_login_until,
            D::Left | D::Transferred | D::ServerDisconnect(_) => true,
            D::Protocol(_) => self.is_garbled(now),
            D::Overrun | D::TooManyEntities(_) | D::InputTooLarge { .. } => false,
            _ => now < self.disrupted_until,
        }
    }
}
