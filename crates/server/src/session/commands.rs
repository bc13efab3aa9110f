//! One client's commands, from their bytes to their results.
//!
//! A token bucket limits their rate. A stock client pays on arrival, and its excess is refused, as
//! protocol 3 has it. A tickwire client keeps a copy of the bucket, so its commands are early only
//! when the network has bunched them: they pay when they run, and wait until they can.

use tickwire_delta::internal::admit;
use tickwire_game::Game;
use tickwire_replica::Refusal;
use tickwire_replica::internal::Realm;
use tickwire_transport::internal::RateLimiter;
use tickwire_wire::Reason;
use tickwire_wire::internal::lane::MAX_MESSAGE;
use tickwire_wire::internal::version::Admitted;
use tickwire_wire::proto::{CommandRequest, CommandResult};
use web_time::Instant;

use super::Session;
use crate::offer::Dialect;
use crate::{Guard, ServerConfig, ServerStats};

/// The most bytes in one client's commands that wait, however high its rate is set.
const MAX_WAITING_BYTES: usize = 4 << 20;

pub(super) struct Commands {
    /// Whether the client stated a protocol version that has commands.
    allowed: bool,
    rate: RateLimiter,
    waiting: u32,
    waiting_bytes: usize,
}

/// A command that has passed its checks, and waits for a tick.
pub(crate) struct WaitingCommand<G: Game> {
    seq: u32,
    len: usize,
    command: G::Command,
}

impl Commands {
    pub(super) fn new(config: &ServerConfig, version: Admitted) -> Self {
        let (allowed, rate) = (version.is_v3(), RateLimiter::new(config.command_rate));
        Self {
            allowed,
            rate,
            waiting: 0,
            waiting_bytes: 0,
        }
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
        if self.dialect == Dialect::Stock && !commands.rate.take(now) {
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
        commands.waiting_bytes += len;
        Ok(WaitingCommand { seq, len, command })
    }

    /// Pays for the oldest waiting command if that is still owed, and says whether it may run.
    pub(crate) fn pay_for_command(&mut self, now: Instant) -> bool {
        self.dialect == Dialect::Stock || self.commands.rate.take(now)
    }

    pub(crate) fn run_command(
        &mut self,
        waiting: WaitingCommand<G>,
        realm: &mut Realm<G>,
    ) -> CommandResult {
        self.commands.waiting -= 1;
        self.commands.waiting_bytes -= waiting.len;
        let mut result = CommandResult {
            seq: waiting.seq,
            ..CommandResult::default()
        };
        let reply = realm.command(self.player, waiting.command);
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
