//! The connection to Redis, and the script that runs there.
//!
//! A batch that was given up must not run later, over newer state. So each carries the time, on
//! Redis's clock, at which its sender stops waiting, and a new connection retires the one before.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::{
    ConnectionAddr, ConnectionInfo, ErrorKind, IntoConnectionInfo, RedisResult, ServerErrorKind,
};
use tickwire_server::ServerInfo;
use tickwire_transport::Endpoint;
use web_time::Instant;

use super::op::Op;
use super::stream::Stream;
use super::{RedisConfig, RedisError};
use crate::registry::{
    FORGET_AFTER, MAX_EVICTIONS, MAX_TICKETS, RETURN_TIME, SUSPECT_AFTER, TRIAL_INTERVAL,
};

/// Part of every key. Releases with the same number can share a fleet.
const LAYOUT_VERSION: u32 = 1;

pub(super) const CLOCK: &str = include_str!("script/clock.lua");
const OPERATIONS: &str = concat!(
    include_str!("script/store.lua"),
    include_str!("script/parties.lua"),
    include_str!("script/room.lua"),
    include_str!("script/tickets.lua"),
    include_str!("script/claims.lua"),
    include_str!("script/servers.lua"),
    include_str!("script/sessions.lua"),
    include_str!("script/assign.lua"),
    include_str!("script/run.lua"),
);

pub(super) struct Store {
    info: ConnectionInfo,
    config: RedisConfig,
    script: Arc<str>,
    /// The connection that the next one retires.
    latest: Option<u64>,
}

pub(super) struct Connection {
    stream: Stream,
    script: Arc<str>,
    script_hash: String,
    prefix: String,
    timeout: Duration,
    /// Redis's time in microseconds when it first answered, which no other connection shares.
    id: u64,
    /// What Redis's clock had already reached at this moment, in microseconds.
    clock: Option<(u64, Instant)>,
}

/// What came of a batch.
pub(super) struct Outcome {
    /// One for each operation.
    pub(super) replies: Vec<Vec<String>>,
    /// Redis is at its `maxmemory`.
    pub(super) is_full: bool,
}

impl Store {
    /// `clock` is Lua that defines `now`.
    pub(super) fn new(config: &RedisConfig, clock: &str) -> Result<Self, RedisError> {
        config.validate()?;
        let info = config.url.trim().into_connection_info();
        let info = info.map_err(|error| RedisError::Url(error.to_string()))?;
        if exposes_password(&info) && !config.allow_plaintext {
            return Err(RedisError::Plaintext);
        }
        let limits = [
            ("LIFETIME", ServerInfo::LIFETIME.as_millis()),
            ("FORGET_AFTER", FORGET_AFTER.as_millis()),
            ("RETURN_TIME", RETURN_TIME.as_millis()),
            ("TRIAL_INTERVAL", TRIAL_INTERVAL.as_millis()),
            ("MAX_EVICTIONS", MAX_EVICTIONS as u128),
            ("MAX_TICKETS", MAX_TICKETS as u128),
            ("SUSPECT_AFTER", SUSPECT_AFTER as u128),
        ];
        let limits = limits.map(|(name, value)| format!("local {name} = {value}\n"));
        Ok(Self {
            info,
            config: config.clone(),
            script: [&limits.concat(), clock, OPERATIONS].join("\n").into(),
            latest: None,
        })
    }

    /// Without the password.
    pub(super) fn address(&self) -> String {
        self.info.addr().to_string()
    }

    /// A socket calls its timeout "resource temporarily unavailable".
    pub(super) fn explain(&self, error: &redis::RedisError) -> String {
        match error.is_timeout() {
            true => format!("no answer within {:?}", self.config.timeout),
            false => error.to_string(),
        }
    }

    /// Succeeds only if the script can run and write.
    pub(super) fn connect(&mut self) -> RedisResult<Connection> {
        let mut stream = Stream::open(&self.info, &self.config)?;
        let mut connection = Connection {
            script_hash: stream.query(redis::cmd("SCRIPT").arg("LOAD").arg(&*self.script))?,
            stream,
            script: Arc::clone(&self.script),
            prefix: format!("{}:v{LAYOUT_VERSION}:", self.config.namespace),
            timeout: self.config.timeout,
            id: 0,
            clock: None,
        };
        let retire = self.latest.map(|id| Op::retire(id, self.config.timeout));
        connection.run(retire.as_slice())?;
        connection.id = connection.clock.map_or(0, |(micros, _)| micros);
        self.latest = Some(connection.id);
        Ok(connection)
    }
}

fn exposes_password(info: &ConnectionInfo) -> bool {
    let ConnectionAddr::Tcp(host, port) = info.addr() else {
        return false;
    };
    let is_local = format!("{host}:{port}")
        .parse()
        .is_ok_and(|at: Endpoint| at.is_loopback());
    !is_local && info.redis_settings().password().is_some()
}

impl Connection {
    /// Runs a batch atomically, in one round trip.
    pub(super) fn run(&mut self, batch: &[Op]) -> RedisResult<Outcome> {
        let reply = match self.call("EVALSHA", self.script_hash.clone(), batch) {
            // `SCRIPT FLUSH` has been run. `EVAL` loads the script again.
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                self.call("EVAL", self.script.to_string(), batch)
            }
            reply => reply,
        };
        let (micros, is_full, replies) = reply?;
        self.clock = Some((micros, Instant::now()));
        let replies = replies.ok_or(io::Error::from(io::ErrorKind::TimedOut))?;
        Ok(Outcome { replies, is_full })
    }

    /// Gives Redis's time, whether it is full, and the replies unless the batch came too late.
    fn call(&mut self, verb: &str, script: String, batch: &[Op]) -> RedisResult<RawOutcome> {
        let deadline = self.clock.map_or(u128::MAX, |(micros, read)| {
            u128::from(micros) + (read.elapsed() + self.timeout).as_micros()
        });
        let mut command = redis::cmd(verb);
        command.arg(script).arg(0).arg(&self.prefix);
        command.arg(self.id).arg(deadline.to_string());
        for op in batch {
            command
                .arg(op.name)
                .arg(op.arguments.len())
                .arg(&op.arguments);
        }
        self.stream.query(&command)
    }
}

type RawOutcome = (u64, bool, Option<Vec<Vec<String>>>);
