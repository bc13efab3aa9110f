//! Leaving, losing a session, and getting back.

use std::time::Duration;

use tickwire_game::Game;
use tickwire_replica::WorldKey;
use tickwire_wire::Reason;
use tickwire_wire::proto::DisconnectMessage;

use super::{Phase, Session};
use crate::policy::{Recovery, Retry};
use crate::{ConnectError, DisconnectCause, Event, Hop, IoRequest, State};

impl<G: Game> Session<G> {
    /// Ends whatever is going on by this client's own choice, and reports its end.
    pub(super) fn stop(&mut self, cause: DisconnectCause) {
        match self.phase {
            Phase::Idle => {}
            Phase::Playing(_) => self.end_play(cause),
            Phase::Connecting(_) | Phase::Paused(_) => {
                self.release_attempt();
                self.report_failure(Some(ConnectError::Cancelled));
            }
        }
    }

    pub(super) fn lose_session(&mut self, cause: DisconnectCause) {
        let terms = self.play().and_then(|play| play.terms);
        let config = &mut self.setup.config;
        let mut recovery = Recovery::after(&cause, terms, config.reconnect, self.now);
        if cause == DisconnectCause::Kicked(Reason::NoSealedSession) {
            tracing::warn!("the server requires a sealed session, which this client did not start");
            match config.protocol.sealed() {
                Some(sealed) => config.protocol = sealed,
                None => recovery = None,
            }
        }
        self.end_play(cause);
        self.set_state(State::Ended);
        self.recovery = recovery.filter(|_| !self.evicted);
        match self.recovery {
            Some(_) => self.schedule_reconnect(None),
            None => self.leave_gateway(),
        }
    }

    /// Gives up the present attempt, and with it the connection unless this is a reconnection.
    pub(super) fn fail_attempt(&mut self, error: ConnectError) {
        if self.recovery.is_some() && Retry::after(&error) != Retry::Never {
            self.schedule_reconnect(Some(error));
        } else {
            self.give_up(Some(error));
        }
    }

    /// Goes on reconnecting, to the world that the player was sent to while it was away.
    pub(super) fn recover_to(&mut self, world: &WorldKey) {
        self.release_attempt();
        self.destination = self.destination.in_world(world);
        self.recovery = self.recovery.map(Recovery::without_slot);
        self.schedule_reconnect(None);
    }

    /// The gateway connection is gone, for this cause.
    pub(super) fn lose_gateway(&mut self, cause: DisconnectCause) {
        self.drop_gateway();
        let kicked = matches!(cause, DisconnectCause::Kicked(_));
        self.evicted |= kicked;
        let hop = Hop::Gateway;
        match &self.phase {
            Phase::Connecting(attempt) if kicked || attempt.needs_gateway() => {
                self.fail_step(ConnectError::Lost { hop, cause });
            }
            Phase::Paused(_) if kicked => self.give_up(Some(ConnectError::Lost { hop, cause })),
            Phase::Playing(_) => self.inbox.push_event(Event::GatewayClosed(cause)),
            Phase::Idle | Phase::Connecting(_) | Phase::Paused(_) => {}
        }
    }

    /// Lets go of what the present step holds. A gateway connection that is in order is kept.
    pub(super) fn release_attempt(&mut self) {
        let Some(attempt) = self.attempt() else {
            return;
        };
        if attempt.is_authorizing() {
            self.next_authorization = Some(None);
        } else if attempt.uses_game_socket() {
            self.close_link(true);
        }
        if self.gateway.as_ref().is_some_and(|hop| !hop.ready) {
            self.drop_gateway();
        }
    }

    pub(super) fn leave_gateway(&mut self) {
        if let Some(hop) = &mut self.gateway {
            hop.send(DisconnectMessage::default());
        }
        self.drop_gateway();
    }

    pub(super) fn drop_gateway(&mut self) {
        self.flush_gateway();
        if self.gateway.take().is_some() {
            self.request(IoRequest::CloseGateway);
        }
    }

    pub(super) fn drop_link(&mut self) {
        if self.play().is_some() {
            self.end_blobs();
        }
        self.dialer = None;
        self.request(IoRequest::CloseGame);
    }

    pub(super) fn jitter(&mut self) -> Duration {
        let most = self.setup.config.connect.retry_jitter;
        most.mul_f64(self.entropy.next_f64())
    }

    fn end_play(&mut self, cause: DisconnectCause) {
        if let Phase::Playing(mut play) = std::mem::replace(&mut self.phase, Phase::Idle) {
            play.abandon_commands(&mut self.inbox);
            self.end_blobs();
        }
        match cause {
            // A game that does not poll has no other way to hear of it.
            DisconnectCause::Overrun => tracing::warn!(%cause, "the session ended"),
            _ => tracing::info!(%cause, "the session ended"),
        }
        // After any other ending the server should hold the player's slot, or already knows.
        self.close_link(matches!(
            cause,
            DisconnectCause::Left | DisconnectCause::Transferred
        ));
        self.inbox.push_event(Event::Disconnected(cause));
    }

    /// The link stays until its last frames, and its acknowledgements of the server's, are out.
    fn close_link(&mut self, say_goodbye: bool) {
        let heard =
            |dialer: &&mut tickwire_transport::Dialer| dialer.link().stats().last_heard.is_some();
        let Some(dialer) = self.dialer.as_mut().filter(heard) else {
            return self.drop_link();
        };
        let link = dialer.link_mut();
        // During a reconnection, a goodbye would give up the slot that it is trying to get back.
        if say_goodbye && self.recovery.is_none() {
            // It fails only on a link that is beyond delivering it.
            let goodbye = DisconnectMessage::default();
            link.send_message(self.setup.config.protocol.encoding(), &goodbye)
                .ok();
        }
        link.close();
    }

    fn schedule_reconnect(&mut self, last_error: Option<ConnectError>) {
        let jitter = self.jitter();
        // Each attempt adds events, so a game that has no room for them gets no more attempts.
        let attended = !self.inbox.is_full();
        let next = self
            .recovery
            .as_mut()
            .filter(|_| attended)
            .and_then(|recovery| {
                let pause = recovery.next_pause(self.now, jitter)?;
                Some((recovery.attempts(), pause))
            });
        let Some((attempt, pause)) = next else {
            return self.give_up(last_error);
        };
        self.phase = Phase::Paused(self.now + pause);
        self.set_state(State::Reconnecting);
        self.inbox.push_event(Event::Reconnecting {
            attempt,
            pause,
            last_error,
        });
    }

    fn give_up(&mut self, error: Option<ConnectError>) {
        self.leave_gateway();
        self.set_state(match self.recovery {
            Some(_) => State::Ended,
            None => State::Disconnected,
        });
        self.report_failure(error);
    }

    fn report_failure(&mut self, error: Option<ConnectError>) {
        self.phase = Phase::Idle;
        self.inbox.push_event(match self.recovery.take() {
            Some(recovery) => Event::ReconnectFailed {
                attempts: recovery.attempts(),
                elapsed: recovery.elapsed(self.now),
                permanent: error.as_ref().map(Retry::after) == Some(Retry::Never),
                last_error: error,
            },
            None => Event::ConnectFailed(error.unwrap_or(ConnectError::Cancelled)),
        });
    }
}
