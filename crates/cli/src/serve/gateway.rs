//! A gateway's flags.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;

use anyhow::Context;
use tickwire::seal::Secrets;
use tickwire::server::{Gateway, GatewayBuilder, Membership, Parties, Registry};
use tickwire::transport::TlsServer;

use super::flags::Common;
use super::limits::GatewayLimits;
use crate::options::{self, Login};
use crate::stack;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Gateway")]
pub(super) struct GatewayFlags {
    /// Where clients log in (TCP); port 0 picks a free one
    #[arg(id = "gateway", long, default_value = "127.0.0.1:8000", value_parser = options::listen_address, value_name = "ADDR")]
    pub(super) address: SocketAddr,
    /// The gateway's PEM certificate chain, which turns TLS on. A renewal needs no restart
    #[arg(
        long,
        env = "GATEWAY_TLS_CERT",
        requires = "tls_key",
        value_name = "FILE"
    )]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(
        long,
        env = "GATEWAY_TLS_KEY",
        requires = "tls_cert",
        value_name = "FILE"
    )]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, for a proxy that ends TLS or for Cuvara clients. Login
    /// tokens then cross this hop in the clear
    #[arg(long)]
    allow_plaintext: bool,
    /// Take anyone who names a party for a member of it, so that its id works as an invitation
    /// [default: parties are refused]
    #[arg(long)]
    open_parties: bool,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    limits: GatewayLimits,
}

#[derive(Debug)]
struct OpenParties;

impl Parties for OpenParties {
    fn membership(&self, _: &str, _: &str) -> Poll<Membership> {
        Poll::Ready(Membership::Member)
    }
}

impl GatewayFlags {
    pub(super) fn login_secrets(&self, common: &Common) -> Secrets {
        common.game_id.apply(self.login.secrets())
    }

    pub(super) fn is_public(&self) -> bool {
        !self.address.ip().to_canonical().is_loopback()
    }

    /// `players` is how many it has to have room for, if that is known.
    pub(super) fn start(
        &self,
        common: &Common,
        players: usize,
        registry: Arc<dyn Registry>,
    ) -> anyhow::Result<Gateway> {
        let mut config =
            stack::gateway_config(self.login_secrets(common), common.join_secrets(), players);
        config.min_protocol_version = common.min_protocol;
        config.allow_plaintext = self.allow_plaintext;
        if self.open_parties {
            config.parties = Some(Arc::new(OpenParties));
        }
        self.limits.apply(&mut config);
        let mut builder = GatewayBuilder::new(registry).config(config);
        if let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) {
            let tls = TlsServer::from_files(chain, key);
            builder = builder.tls(tls.context("--tls-cert and --tls-key")?);
        }
        (common.web.config().into_iter())
            .fold(builder, GatewayBuilder::web)
            .bind(self.address)
            .context("the gateway cannot start")
    }
}
