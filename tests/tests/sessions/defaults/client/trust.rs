//! Whom a client gives its tokens to, and whom it takes for its server.

use tickwire::client::{AuthRequest, ConnectError, DevAuth, Security, SetupError, Ticket};
use tickwire::prelude::*;
use tickwire::seal::{Claims, Entropy, Secrets};
use tickwire::server::Admission;
use tickwire::sim::{ServerId, Simulation};
use tickwire_seal::HandshakeError;

use super::field::Field;
use crate::support::{SECOND, events, link};

/// Builds a client and drops it. No driver runs it, so nothing is dialled.
fn build(address: &str, allow_plaintext: bool) -> Result<(), SetupError> {
    let (now, wall) = (std::time::Instant::now(), std::time::UNIX_EPOCH);
    ClientBuilder::gateway(Field, address, DevAuth::new("ann"))
        .configure(|config| config.allow_plaintext = allow_plaintext)
        .build(now, wall, Entropy::from_seed(1))
        .map(drop)
}

#[test]
fn a_login_token_goes_in_the_clear_only_to_loopback_or_when_asked() {
    for near in [
        "127.0.0.1:1",
        "127.8.9.1:1",
        "[::1]:1",
        "[::ffff:127.0.0.1]:1",
        "LocalHost:1",
    ] {
        assert!(build(near, false).is_ok(), "{near}");
    }
    for far in [
        "192.0.2.1:1",
        "[2001:db8::1]:1",
        "gw.test:1",
        "localhost.test:1",
        "127.0.0.1.test:1",
    ] {
        let refused = build(far, false);
        assert!(
            matches!(refused, Err(SetupError::Plaintext(_))),
            "{far}: {refused:?}"
        );
        assert!(build(far, true).is_ok(), "{far}");
    }
}

fn host() -> (Simulation<Field>, ServerId) {
    let mut sim = Simulation::new(1);
    let server = ServerBuilder::new(Field, Field).configure(|config| {
        config.admission = Admission::Tokens(Secrets::development_join());
        config.server_id = "field".into();
    });
    let server = sim.add_server(server).unwrap();
    (sim, server)
}

fn join(
    sim: &mut Simulation<Field>,
    client: ClientBuilder<Field>,
) -> Result<Security, ConnectError> {
    let client = sim.add_client(client, link(0.0)).unwrap();
    sim.run_for(10 * SECOND);
    let outcome = events(sim, client)
        .into_iter()
        .find_map(|event| match event {
            Event::Joined(info) => Some(Ok(info.security)),
            Event::ConnectFailed(error) => Some(Err(error)),
            _ => None,
        });
    outcome.unwrap()
}

fn backend(mint: impl Fn(AuthRequest) -> Ticket + Send + Sync + 'static) -> ClientBuilder<Field> {
    ClientBuilder::backend(Field, move |request| std::future::ready(Ok(mint(request))))
}

#[test]
fn a_token_that_the_backend_forgot_to_bind_is_never_sent() {
    let (mut sim, server) = host();
    let forgetful = backend(move |request| {
        let claims = Claims::join("ann", "field", request.nonce, request.now);
        Ticket::new(
            server.address().into(),
            Secrets::development_join().sign(&claims),
        )
    });
    assert_eq!(join(&mut sim, forgetful), Err(ConnectError::UnboundToken));
    assert_eq!(sim.server(server).stats().transport.received.bytes, 0);
}

const IMPOSTOR: Result<Security, ConnectError> =
    Err(ConnectError::Sealing(HandshakeError::IdentityRejected));

#[test]
fn the_identity_key_in_a_ticket_is_checked() {
    let (mut sim, server) = host();
    let other = sim.add_server(ServerBuilder::new(Field, Field)).unwrap();
    for (owner, outcome) in [(server, Ok(Security::Checked)), (other, IMPOSTOR)] {
        let key = sim.server(owner).identity_key();
        let client = backend(move |request| {
            let token = Secrets::development_join().sign(&request.join_claims("ann", "field"));
            Ticket::new(server.address().into(), token).with_identity_key(key)
        });
        assert_eq!(join(&mut sim, client), outcome);
    }
}

#[test]
fn the_identity_key_given_to_a_direct_client_is_checked() {
    let (mut sim, other) = host();
    let server = sim.add_server(ServerBuilder::new(Field, Field)).unwrap();
    for (owner, outcome) in [(server, Ok(Security::Checked)), (other, IMPOSTOR)] {
        let key = sim.server(owner).identity_key();
        let client = ClientBuilder::direct(Field, server.address()).identity_key(key);
        assert_eq!(join(&mut sim, client), outcome);
    }
}
