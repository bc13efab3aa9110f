//! One client's commands, from their bytes to their results.
//!
//! A token bucket limits their rate. A Cuvara client pays on arrival, and its excess is refused, as
//! protocol 3 has it. A tickwire client keeps a copy of the bucket, so its commands are early only
//! when the network has bunched them: they pay when they run, and wait until they can. So do a
//! Cuvara client's after an outage, which shows as a gap in its steady stream of inputs.

use std::time::Duration;

use tickwire_delta::internal::admit;
use tickwire_game::Game;
use tickwire_replica::Refusal;
use tickwire_transport::Rate;
use tickwire_transport::internal::RateLimiter;
use tickwire_wire::Reason;
use tickwire_wire::internal::lane::MAX_MESSAGE;
use tickwire_wire::internal::version::Admitted;
use tickwire_wire::proto::{CommandRequest, CommandResult, RateLimit};
use web_time::Instant;

use super::Session;
use crate::config::rate_limit;
use crate::offer::Dialect;
use crate::{Guard, ServerConfig, ServerStats};

/// The most bytes in one client's commands that wait, however high its rate is set.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// A client that sends no input for this long is cut off, since even an idle one sends 13 a second.
const OUTAGE: Duration = Duration::from_millis(500);

pub(super) struct Commands {
    /// Whether the client stated a protocol version that has commands.
    allowed: bool,
    rate: RateLimiter,
    /// Those that have no result yet, whether they have reached the rules or not.
    waiting: u32,
    waiting_bytes: usize,
    /// Those that have yet to pay.
    unpaid: u32,
    /// When a classic input last came, unless an outage has ended since.
    last_input: Option<Instant>,
    /// When the last outage ended.
    outage_end: Option<Instant>,
    unreliable_rate: RateLimiter,
    pub(super) waiting_unreliable: u32,
    /// Set once the rules have left an unreliable command to `Rules::command`.
    passed_on_rate: Option<RateLimiter>,
}

/// A command that has passed its checks, and waits for a tick.
pub(crate) struct WaitingCommand<G: Game> {
    pub(crate) receipt: Receipt,
    pub(crate) command: G::Command,
    paid: bool,
}

/// Stands for a command that is owed a result. Making the result uses it up, so there is only one.
pub(crate) struct Receipt {
    seq: u32,
    len: usize,
}

impl Commands {
    pub(super) fn new(config: &ServerConfig, version: Admitted) -> Self {
        let (allowed, rate) = (version.is_v3(), RateLimiter::new(config.command_rate));
        Self {
            allowed,
            rate,
            waiting: 0,
            waiting_bytes: 0,
            unpaid: 0,
            last_input: None,
            outage_end: None,
            unreliable_rate: RateLimiter::new(config.message_rate),
            waiting_unreliable: 0,
            passed_on_rate: None,
        }
    }

    fn look_for_outage(&mut self, now: Instant) {
        if self
            .last_input
            .take_if(|last| now - *last > OUTAGE)
            .is_some()
        {
            self.outage_end = Some(now);
        }
    }

    /// Whether a Cuvara client's commands may have been bunched by the network. A stream takes some
    /// round trips to catch up, and none may overtake those that still wait.
    fn is_catching_up(&mut self, config: &ServerConfig, now: Instant) -> bool {
        self.look_for_outage(now);
        let grace = config.transport.link.silence_timeout;
        // Those that wait keep the bucket empty, so the outage ends with the last of them.
        if self.unpaid > 0 {
            self.outage_end = Some(now);
        }
        self.outage_end.is_some_and(|end| now - end < grace)
    }

    /// Whether another unreliable command may wait for the tick.
    pub(super) fn allows_unreliable(&mut self, config: &ServerConfig, now: Instant) -> bool {
        let Rate { events, burst, .. } = config.message_rate;
        self.waiting_unreliable < burst.saturating_add(events) && self.unreliable_rate.take(now)
    }
}

impl<G: Game> Session<G> {
    pub(crate) fn accept_command(
        &mut self,
        request: &CommandRequest,
        config: &ServerConfig,
        stats: &mut ServerStats,
        now: Instant,
    ) -> Result<WaitingCommand<G>, Reason> {
        let (commands, seq, len) = (&mut self.commands, request.seq, request.payload.len());
        if !commands.allowed {
            return Err(Reason::UnknownCommand);
        }
        let paid = self.dialect == Dialect::Cuvara && !commands.is_catching_up(config, now);
        if paid && !commands.rate.take(now) {
            return Err(Reason::RateLimited);
        }
        if len > config.max_command_len {
            stats.count(Guard::CommandTooLarge);
            return Err(Reason::TooLarge);
        }
        let mut command = self.codec.read_command(request.opcode, &request.payload)?;
        if admit(&mut command).is_err() {
            stats.count(Guard::ValueRefused);
            return Err(Reason::InvalidPayload);
        }
        if commands.waiting >= config.max_waiting_commands()
            || commands.waiting_bytes + len > MAX_WAITING_BYTES
        {
            return Err(Reason::RateLimited);
        }
        commands.waiting += 1;
        commands.unpaid += u32::from(!paid);
        commands.waiting_bytes += len;
        let receipt = Receipt { seq, len };
        Ok(WaitingCommand {
            receipt,
            command,
            paid,
        })
    }

    /// Pays for the oldest waiting command if that is still owed, and says whether it may run.
    pub(crate) fn pay_for_command(&mut self, command: &WaitingCommand<G>, now: Instant) -> bool {
        let pays = !command.paid && self.commands.rate.take(now);
        self.commands.unpaid -= u32::from(pays);
        command.paid || pays
    }

    pub(crate) fn note_input(&mut self, now: Instant) {
        self.commands.look_for_outage(now);
        self.commands.last_input = Some(now);
    }

    /// Takes the oldest unreliable command off the count, and says whether it may run.
    pub(crate) fn pay_for_unreliable(&mut self, now: Instant) -> bool {
        self.commands.waiting_unreliable -= 1;
        (self.commands.passed_on_rate.as_mut()).is_none_or(|rate| rate.take(now))
    }

    /// Keeps unreliable commands from being a way around the limit on commands. Only a command can
    /// show that the rules treat the two alike, so the first time, this gives the limit to send.
    pub(crate) fn limit_unreliable(&mut self, mut rate: Rate, now: Instant) -> Option<RateLimit> {
        if self.commands.passed_on_rate.is_some() {
            return None;
        }
        (self.commands.passed_on_rate.insert(RateLimiter::new(rate))).take(now);
        // The other half is for those that are on their way already, and for jitter.
        rate.burst = rate.burst.div_ceil(2);
        Some(rate_limit(rate))
    }

    pub(crate) fn owes_results(&self) -> bool {
        self.commands.waiting > 0
    }

    pub(crate) fn finish_command(
        &mut self,
        receipt: Receipt,
        reply: Result<G::Reply, Refusal>,
    ) -> CommandResult {
        self.commands.waiting -= 1;
        self.commands.waiting_bytes -= receipt.len;
        let mut result = CommandResult {
            seq: receipt.seq,
            ..CommandResult::default()
        };
        match reply.and_then(|reply| self.write_reply(&reply)) {
            Ok(payload) => (result.ok, result.payload) = (true, payload),
            Err(refusal) => {
                result.error = refusal.reason().as_str().to_owned();
                result.ruling = self.dialect.ruling(&refusal);
            }
        }
        result
    }

    fn write_reply(&mut self, reply: &G::Reply) -> Result<Vec<u8>, Refusal> {
        // The rules have returned, so the log is the only place to name the field.
        let packed = tickwire_delta::encode(reply).map_err(|error| {
            tracing::warn!(%error, player = %self.player, "a reply was not sent");
            Reason::InvalidReply
        })?;
        let payload = Some(self.codec.write_reply(reply, packed));
        let payload = payload.filter(|payload| payload.len() <= MAX_MESSAGE);
        payload.ok_or(Reason::ReplyTooLarge.into())
    }
}
