//! Getting into the world: a token, the gateway's choice of server, and the join.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::Game;
use tickwire_seal::ClientHandshake;
use tickwire_transport::{Carrier, Dialer, Endpoint};
use tickwire_wire::{Message, MsgType, Reason, proto};
use web_time::Instant;

use super::{Phase, Session};
use crate::auth::Credential;
use crate::gateway::GatewayHop;
use crate::join::{Join, check_echo};
use crate::play::Play;
use crate::policy::Retry;
use crate::{
    AuthError, AuthRequest, ClientStats, ConnectError, Event, Hop, IoRequest, JoinInfo, State,
    Ticket,
};

/// How long a new join waits for the goodbye of the session before it to be acknowledged.
const GOODBYE_WAIT: Duration = Duration::from_secs(1);

/// One login and the joins tried on it.
pub(super) struct Attempt<G> {
    step: Step<G>,
    deadline: Instant,
    joins_left: u32,
    /// The server that has not answered the last joins, and when the first of them began.
    silence: Option<(Endpoint, Instant)>,
    /// The key of the coming join, made early so that the token can be bound to it.
    key: Option<ClientHandshake>,
    /// It counts on a gateway connection that an earlier attempt made and that may have gone bad.
    inherited_gateway: bool,
}

enum Step<G> {
    Authorize,
    Login,
    Assign,
    AwaitGoodbye(Ticket),
    Open(Ticket),
    Join(Box<Join<G>>),
    PauseBetweenJoins,
}

impl<G: Game> Attempt<G> {
    pub(super) fn is_authorizing(&self) -> bool {
        matches!(self.step, Step::Authorize)
    }

    pub(super) fn needs_gateway(&self) -> bool {
        matches!(self.step, Step::Login | Step::Assign)
    }

    pub(super) fn uses_game_socket(&self) -> bool {
        matches!(self.step, Step::Open(_) | Step::Join(_))
    }

    pub(super) fn deadline(&self, dialer: Option<&Dialer>) -> Instant {
        match (&self.step, dialer) {
            (Step::Join(join), Some(dialer)) => join.deadline(dialer.link()),
            _ => self.deadline,
        }
    }

    /// Makes a lack of an answer tell the whole wait for that server, and not only the last join's.
    fn count_silence(&mut self, error: &mut ConnectError, now: Instant) {
        let earlier = self.silence.take();
        if let ConnectError::NoAnswer { address, waited } = error {
            let earlier = earlier.filter(|(server, _)| server == address);
            let since = earlier.map_or(now - *waited, |(_, since)| since);
            *waited = now.duration_since(since);
            self.silence = Some((address.clone(), since));
        }
    }
}

impl<G: Game> Session<G> {
    pub(super) fn start_attempt(&mut self) {
        self.phase = Phase::Connecting(Box::new(Attempt {
            step: Step::PauseBetweenJoins,
            deadline: self.now,
            joins_left: self.setup.config.connect.join_attempts,
            silence: None,
            key: None,
            inherited_gateway: self.gateway.is_some(),
        }));
        if self.destination.is_too_long() {
            return self.fail_attempt(ConnectError::DestinationTooLong);
        }
        let character = &self.destination.character_id;
        match &mut self.gateway {
            Some(hop) if hop.ready && hop.character_id == *character => hop.probe(self.now),
            _ => self.leave_gateway(),
        }
        self.request_ticket();
    }

    /// Starts on the way to a join token, logging in first if need be.
    fn request_ticket(&mut self) {
        let key = ClientHandshake::new(&mut self.entropy);
        let client_key = self
            .setup
            .config
            .protocol
            .offers_lane()
            .then(|| key.public_key());
        if let Some(attempt) = self.attempt() {
            attempt.key = Some(key);
        }
        if self.gateway.is_some() {
            return self.enter_world();
        }
        let request = AuthRequest {
            destination: self.destination.clone(),
            now: self.wall(),
            client_key: client_key.filter(|_| self.setup.gateway.is_none()),
            nonce: self.entropy.uuid(),
        };
        self.next_authorization = Some(Some((self.setup.provider)(request)));
        self.enter_step(Step::Authorize, self.setup.config.connect.timeout);
    }

    pub(crate) fn handle_credential(&mut self, credential: Result<Credential, AuthError>) {
        if self.next_authorization.is_some() {
            return;
        }
        match credential {
            Ok(Credential::Login(token)) => self.log_in(token),
            Ok(Credential::Ticket(ticket))
                if self.setup.config.protocol.offers_lane() && ticket.is_unbound() =>
            {
                self.fail_step(ConnectError::UnboundToken);
            }
            Ok(Credential::Ticket(ticket)) => self.await_goodbye(ticket),
            Err(error) => self.fail_step(error.into()),
        }
        self.advance();
    }

    fn log_in(&mut self, token: String) {
        let Some(route) = &self.setup.gateway else {
            return;
        };
        let (config, character) = (&self.setup.config, self.destination.character_id.clone());
        let mut hop = GatewayHop::new(route.address.clone(), character, config, self.now);
        hop.send(proto::AuthRequest {
            token,
            protocol_version: config.protocol.version(),
        });
        self.request(IoRequest::DialGateway(hop.address.clone()));
        self.gateway = Some(hop);
        if let Some(attempt) = self.attempt() {
            attempt.inherited_gateway = false;
        }
        self.enter_step(Step::Login, self.setup.config.connect.timeout);
    }

    fn enter_world(&mut self) {
        let (Phase::Connecting(attempt), Some(hop)) = (&self.phase, &mut self.gateway) else {
            return;
        };
        let key = attempt
            .key
            .as_ref()
            .filter(|_| self.setup.config.protocol.offers_lane());
        hop.ready = false;
        hop.send(proto::EnterWorldRequest {
            map_id: self.destination.map_id.clone(),
            party_id: self.destination.party_id.clone().unwrap_or_default(),
            character_id: self.destination.character_id.clone().unwrap_or_default(),
            client_public_key: key.map(|key| key.public_key().into()).unwrap_or_default(),
        });
        self.enter_step(Step::Assign, self.setup.config.connect.assign_timeout);
    }

    pub(super) fn handle_gateway_reply(&mut self, reply: Message) {
        let (Phase::Connecting(attempt), Some(hop)) = (&self.phase, &mut self.gateway) else {
            return;
        };
        let outcome = match (&attempt.step, reply) {
            (Step::Login, Message::AuthResp(reply)) if reply.ok => {
                check_echo(Hop::Gateway, reply.protocol_version).map(|()| self.enter_world())
            }
            (Step::Login | Step::Assign, Message::AuthResp(reply)) => Err(ConnectError::refused(
                Hop::Gateway,
                Reason::from_text(&reply.error),
            )),
            (Step::Assign, Message::EnterWorldResp(reply)) => {
                let refusal = Reason::from_text(&reply.error);
                hop.ready = !matches!(refusal, Reason::SessionExpired | Reason::NotAuthenticated);
                hop.ticket(reply).map(|ticket| self.await_goodbye(ticket))
            }
            _ => Ok(()),
        };
        if let Err(error) = outcome {
            self.fail_step(error);
        }
    }

    fn await_goodbye(&mut self, ticket: Ticket) {
        self.enter_step(Step::AwaitGoodbye(ticket), GOODBYE_WAIT);
    }

    pub(super) fn handle_socket(&mut self, opened: Result<Carrier, String>) {
        let Phase::Connecting(attempt) = &mut self.phase else {
            return;
        };
        let Step::Open(ticket) = &attempt.step else {
            return;
        };
        let unreachable = |cause: String| ConnectError::Unreachable {
            hop: Hop::Game,
            address: ticket.server.clone(),
            cause,
        };
        let started = opened.map_err(unreachable).and_then(|carrier| {
            let transport = self.setup.config.transport.clone();
            let dialer = Dialer::new(self.now, transport, self.entropy.fork());
            let dialer = dialer.map_err(|error| unreachable(error.to_string()))?;
            Join::start(
                &self.setup,
                ticket.clone(),
                attempt.key.take().ok_or(ConnectError::Cancelled)?,
                self.destination.clone(),
                self.recovery,
                self.dialer.insert(dialer.over(carrier)).link_mut(),
                self.now,
            )
        });
        match started {
            Ok(join) => attempt.step = Step::Join(Box::new(join)),
            Err(error) => self.fail_step(error),
        }
    }

    pub(super) fn advance_attempt(&mut self) {
        let Phase::Connecting(attempt) = &mut self.phase else {
            return;
        };
        let config = self.setup.config.connect;
        let expired = attempt.deadline <= self.now;
        match (&mut attempt.step, &mut self.dialer) {
            (Step::Join(join), Some(dialer)) => {
                match join.advance(&self.setup, dialer.link_mut(), &mut self.buffer, self.now) {
                    Ok(Some(info)) => {
                        let (terms, game) = (join.terms, Arc::clone(&join.game));
                        self.enter_play(info, terms, game);
                    }
                    Ok(None) => {}
                    Err(error) => match join.sent_to.take() {
                        Some(world) if self.recovery.is_some() => self.recover_to(&world),
                        _ => self.fail_step(error),
                    },
                }
            }
            (Step::AwaitGoodbye(ticket), old_link) if expired || old_link.is_none() => {
                let ticket = ticket.clone();
                self.dialer = None;
                self.request(IoRequest::DialGame(ticket.server.clone()));
                self.enter_step(Step::Open(ticket), config.timeout);
            }
            _ if !expired => {}
            (Step::PauseBetweenJoins, _) => self.request_ticket(),
            (Step::Authorize, _) => {
                let silence = format!("no token within {:?}", config.timeout);
                self.fail_step(AuthError::Unavailable(silence).into());
            }
            (Step::Login, _) => self.fail_unanswered(MsgType::Auth, config.timeout),
            (Step::Assign, _) => self.fail_unanswered(MsgType::EnterWorld, config.assign_timeout),
            (Step::Open(_), _) => {
                self.handle_socket(Err("the name lookup or the connection timed out".to_owned()))
            }
            (Step::AwaitGoodbye(_) | Step::Join(_), _) => {}
        }
    }

    fn fail_unanswered(&mut self, request: MsgType, waited: Duration) {
        if let Some(hop) = &self.gateway {
            self.fail_step(ConnectError::GatewayTimeout {
                address: hop.address.clone(),
                request: request.name(),
                waited,
            });
        }
    }

    /// Tries the smallest thing that could get past `error`, or ends the attempt.
    pub(super) fn fail_step(&mut self, mut error: ConnectError) {
        let now = self.now;
        if let Some(attempt) = self.attempt() {
            attempt.count_silence(&mut error, now);
        }
        tracing::debug!(%error, "a step of connecting failed");
        let gateway_ready = self.gateway.as_ref().is_some_and(|hop| hop.ready);
        self.release_attempt();
        let pause = self.setup.config.connect.join_retry_delay + self.jitter();
        let retry = Retry::after(&error);
        let Some(attempt) = self.attempt() else {
            return;
        };
        // A connection kept from before may have died unnoticed, which is worth one fresh login.
        let stale_gateway = attempt.inherited_gateway && attempt.needs_gateway() && !gateway_ready;
        let logged_in = !matches!(attempt.step, Step::Login);
        if stale_gateway && retry != Retry::Never {
            attempt.inherited_gateway = false;
            self.request_ticket();
        } else if retry == Retry::Join && logged_in && attempt.joins_left > 1 {
            attempt.joins_left -= 1;
            self.inbox.push_event(Event::Retrying(error));
            self.enter_step(Step::PauseBetweenJoins, pause);
        } else {
            self.fail_attempt(error);
        }
    }

    fn enter_play(&mut self, info: JoinInfo, terms: Option<proto::SessionTerms>, game: Arc<G>) {
        self.recovery = None;
        self.joins += 1;
        (self.stats, self.joined) = (ClientStats::default(), self.now);
        tracing::debug!(mode = %info.mode, security = ?info.security, slot = ?info.slot, "joined");
        let play = Play::new(&self.setup, &info, terms, self.now);
        let scene = (play.replication).scene(game, info.tick_rate);
        self.phase = Phase::Playing(Box::new(play));
        self.set_state(State::InWorld);
        self.inbox.push_join(info, scene);
        if !self.setup.config.keep_gateway {
            self.leave_gateway();
        }
    }

    fn enter_step(&mut self, step: Step<G>, allowed: Duration) {
        self.set_state(match step {
            _ if self.setup.is_direct => State::Joining,
            Step::Authorize | Step::Login => State::Authenticating,
            Step::Assign | Step::PauseBetweenJoins => State::Assigning,
            Step::AwaitGoodbye(_) | Step::Open(_) | Step::Join(_) => State::Joining,
        });
        let deadline = self.now + allowed;
        if let Some(attempt) = self.attempt() {
            (attempt.step, attempt.deadline) = (step, deadline);
        }
    }

    pub(super) fn attempt(&mut self) -> Option<&mut Attempt<G>> {
        match &mut self.phase {
            Phase::Connecting(attempt) => Some(attempt),
            _ => None,
        }
    }
}
