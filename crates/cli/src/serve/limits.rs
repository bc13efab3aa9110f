//! A server's admission limits, under the variable names that protocol 3 deployments already use.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use tickwire::server::{GatewayConfig, ServerConfig};
use tickwire::transport::Rate;

use crate::options::positive;

const HEADING: &str = "Limits (loopback is exempt from those per address)";

#[derive(clap::Args, Debug)]
#[command(next_help_heading = HEADING)]
pub(super) struct GatewayLimits {
    /// Gateway connections open at once [default: 16384]
    #[arg(long, value_parser = positive::<NonZeroUsize>, value_name = "N")]
    max_connections: Option<NonZeroUsize>,
    /// New gateway connections a minute from one address [default: 10]
    #[arg(long, env = "GATEWAY_CONN_RATE_PER_MIN", value_parser = positive::<NonZeroU32>, value_name = "N")]
    connection_rate: Option<NonZeroU32>,
    /// How many of those may come at once [default: 10]
    #[arg(long, env = "GATEWAY_CONN_BURST", value_parser = positive::<NonZeroU32>, value_name = "N")]
    connection_burst: Option<NonZeroU32>,
    /// Frames a second on one gateway connection [default: 60]
    #[arg(long, env = "GATEWAY_MSG_RATE_PER_SEC", value_parser = positive::<NonZeroU32>, value_name = "N")]
    frame_rate: Option<NonZeroU32>,
    /// How many of those may come at once [default: 120]
    #[arg(long, env = "GATEWAY_MSG_BURST", value_parser = positive::<NonZeroU32>, value_name = "N")]
    frame_burst: Option<NonZeroU32>,
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = HEADING)]
pub(super) struct GameLimits {
    /// Game links, joined or not [default: 4096, or twice the capacity]
    #[arg(long, env = "GAMESERVER_KCP_MAX_SESSIONS", value_parser = positive::<NonZeroUsize>, value_name = "N")]
    max_links: Option<NonZeroUsize>,
    /// Game links from one address [default: any number, of which 16 may be joining]
    #[arg(long, env = "GAMESERVER_KCP_MAX_SESSIONS_PER_IP", value_parser = positive::<NonZeroUsize>, value_name = "N")]
    max_links_per_ip: Option<NonZeroUsize>,
    /// Game links that have not joined yet [default: 1024]
    #[arg(long, env = "GAMESERVER_MAX_PENDING_HANDSHAKES", value_parser = positive::<NonZeroUsize>, value_name = "N")]
    max_pending: Option<NonZeroUsize>,
    /// New game links a second [default: 200]
    #[arg(long, env = "GAMESERVER_KCP_NEW_SESSIONS_PER_SEC", value_parser = positive::<NonZeroU32>, value_name = "N")]
    link_rate: Option<NonZeroU32>,
    /// Datagrams a second on one game link [default: 500]
    #[arg(long, env = "GAMESERVER_KCP_DATAGRAMS_PER_SEC", value_parser = positive::<NonZeroU32>, value_name = "N")]
    datagram_rate: Option<NonZeroU32>,
    /// The time allowed for each step of a join [default: 5000]
    #[arg(long, env = "GAMESERVER_HANDSHAKE_TIMEOUT_MS", value_parser = positive::<NonZeroU32>, value_name = "MS")]
    handshake_timeout_ms: Option<NonZeroU32>,
    /// Commands a second from one player, in bursts of twice that [default: 5]
    #[arg(long, value_parser = positive::<NonZeroU32>, value_name = "N")]
    command_rate: Option<NonZeroU32>,
}

impl GatewayLimits {
    pub(super) fn apply(&self, gateway: &mut GatewayConfig) {
        set(&mut gateway.max_connections, self.max_connections);
        set(&mut gateway.connection_rate.events, self.connection_rate);
        set(&mut gateway.connection_rate.burst, self.connection_burst);
        set(&mut gateway.frame_rate.events, self.frame_rate);
        set(&mut gateway.frame_rate.burst, self.frame_burst);
    }
}

impl GameLimits {
    pub(super) fn apply(&self, server: &mut ServerConfig) {
        let per_second = |rate: Option<NonZeroU32>| rate.map(|rate| Rate::per_second(rate.get()));
        let transport = &mut server.transport;
        set(&mut transport.max_links, self.max_links);
        set(&mut transport.max_links_per_ip, self.max_links_per_ip);
        set(&mut transport.max_pending, self.max_pending);
        set(&mut transport.accept_rate, per_second(self.link_rate));
        set(&mut transport.datagram_rate, per_second(self.datagram_rate));
        set(&mut server.command_rate, per_second(self.command_rate));
        if let Some(millis) = self.handshake_timeout_ms {
            server.handshake_timeout = Duration::from_millis(millis.get().into());
            transport.pending_timeout = transport.pending_timeout.max(server.handshake_timeout);
        }
    }
}

fn set<T>(setting: &mut T, value: Option<impl Into<T>>) {
    if let Some(value) = value {
        *setting = value.into();
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        gateway: GatewayLimits,
        #[command(flatten)]
        game: GameLimits,
    }

    #[test]
    fn a_given_rate_sets_its_burst_and_zero_is_refused() {
        let flags = Flags::parse_from(["", "--link-rate", " 50\r", "--connection-rate", "3"]);
        let (mut gateway, mut server) = Default::default();
        flags.gateway.apply(&mut gateway);
        flags.game.apply(&mut server);
        assert_eq!(
            server.transport.accept_rate,
            Rate::new(50, Duration::from_secs(1), 100)
        );
        assert_eq!(
            gateway.connection_rate,
            Rate::new(3, Duration::from_secs(60), 10)
        );
        assert!(Flags::try_parse_from(["", "--max-links", "0"]).is_err());
    }
}
