//! Who can reach a server, and whether its admission is fit for them.
//!
//! Settings for development are confined to loopback three times over: by the bound address, by the
//! address that is announced, and by the sender of each datagram. The last holds whatever a driver
//! says that it has bound.

use std::net::SocketAddr;

use tickwire_game::{ConfigError, Game};
use tickwire_transport::Endpoint;

use crate::{Admission, ServerBuilder, SetupError};

/// Lets development settings serve any address, for a network that exists only in memory.
pub fn on_simulated_network<G: Game>(mut builder: ServerBuilder<G>) -> ServerBuilder<G> {
    builder.simulated = true;
    builder
}

/// How a server that passed its checks faces the network.
pub(crate) struct Exposure {
    /// Where clients are sent.
    pub(crate) address: Endpoint,
    pub(crate) loopback_only: bool,
}

impl<G: Game> ServerBuilder<G> {
    pub(crate) fn check_exposure(&self, bound: SocketAddr) -> Result<Exposure, SetupError> {
        const RULE: &str = "the `host:port` at which players reach this server";
        let unusable = || ConfigError::new("public_address", RULE);
        let bound = Endpoint::from(bound);
        let address = match &self.config.public_address {
            Some(text) => text.trim().parse().map_err(|_| unusable())?,
            None => bound.clone(),
        };
        let loopback_only = !self.simulated && self.check_admission(&bound).is_err();
        if loopback_only {
            // A client takes a listen address to mean its gateway's host, so that says nothing.
            let announced = Some(&address).filter(|address| !address.is_listen_address());
            let mut addresses = [&bound].into_iter().chain(announced);
            if let Some(public) = addresses.find(|address| !address.is_loopback()) {
                self.check_admission(public)?;
            }
        }
        // That host is the right one only if the gateway is in this process.
        let remote = self.registry.as_ref().is_some_and(|it| !it.is_in_process());
        if remote && address.is_listen_address() {
            return Err(unusable().into());
        }
        Ok(Exposure {
            address,
            loopback_only,
        })
    }

    /// Fails if the admission would be unfit for a public `address`.
    fn check_admission(&self, address: &Endpoint) -> Result<(), SetupError> {
        match &self.config.admission {
            Admission::LoopbackOnly => Err(SetupError::Unprotected(address.clone())),
            Admission::Open => Ok(()),
            Admission::Tokens(secrets) => (secrets.check_strength())
                .map_err(|weakness| SetupError::WeakSecret(address.clone(), weakness)),
        }
    }
}
