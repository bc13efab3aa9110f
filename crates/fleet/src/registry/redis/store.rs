//! The connection to Redis, and the script that runs there.

use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult};
use tickwire_server::ServerInfo;
use tickwire_transport::Endpoint;

use super::op::Op;
use super::{RedisConfig, RedisError};
use crate::registry::{FORGET_AFTER, MAX_EVICTIONS};

/// Part of every key. Releases with the same number can share a fleet.
const LAYOUT_VERSION: u32 = 1;

pub(super) const CLOCK: &str = include_str!("script/clock.lua");
const OPERATIONS: &str = concat!(
    include_str!("script/store.lua"),
    include_str!("script/servers.lua"),
    include_str!("script/sessions.lua"),
    include_str!("script/assign.lua"),
    include_str!("script/run.lua"),
);

pub(super) struct Store {
    client: Client,
    script: String,
    prefix: String,
    timeout: Duration,
}

pub(super) struct Connection {
    redis: redis::Connection,
    script_hash: String,
    prefix: String,
}

impl Store {
    /// `clock` is Lua that defines `now`.
    pub(super) fn new(config: &RedisConfig, clock: &str) -> Result<Self, RedisError> {
        config.validate()?;
        let client = config.url.trim().into_connection_info().and_then(|info| {
            Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
        });
        let client = client.map_err(|error| RedisError::Url(error.to_string()))?;
        if exposes_password(client.get_connection_info()) && !config.allow_plaintext {
            return Err(RedisError::Plaintext);
        }
        let limits = format!(
            "local LIFETIME, FORGET_AFTER, MAX_EVICTIONS = {}, {}, {MAX_EVICTIONS}",
            ServerInfo::LIFETIME.as_millis(),
            FORGET_AFTER.as_millis(),
        );
        Ok(Self {
            client,
            script: [&limits, clock, OPERATIONS].join("\n"),
            prefix: format!("{}:v{LAYOUT_VERSION}:", config.namespace),
            timeout: config.timeout,
        })
    }

    /// Without the password.
    pub(super) fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    /// A socket calls its timeout "resource temporarily unavailable".
    pub(super) fn explain(&self, error: &redis::RedisError) -> String {
        match error.is_timeout() {
            true => format!("no answer within {:?}", self.timeout),
            false => error.to_string(),
        }
    }

    /// Succeeds only if the script can run and write.
    pub(super) fn connect(&self) -> RedisResult<Connection> {
        let mut redis = self.client.get_connection_with_timeout(self.timeout)?;
        redis.set_read_timeout(Some(self.timeout))?;
        redis.set_write_timeout(Some(self.timeout))?;
        let mut connection = Connection {
            script_hash: redis::cmd("SCRIPT")
                .arg("LOAD")
                .arg(&self.script)
                .query(&mut redis)?,
            redis,
            prefix: self.prefix.clone(),
        };
        connection.run(&[])?;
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
    /// Runs a batch atomically, in one round trip, and gives each operation's reply.
    pub(super) fn run(&mut self, batch: &[Op]) -> RedisResult<Vec<Vec<String>>> {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.script_hash).arg(0).arg(&self.prefix);
        for op in batch {
            command
                .arg(op.name)
                .arg(op.arguments.len())
                .arg(&op.arguments);
        }
        command.query(&mut self.redis)
    }
}
