//! The core's own guards, with no driver's help. No socket is opened.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Instant, SystemTime};

use tickwire::prelude::*;
use tickwire::seal::{Entropy, SecretError, Secrets};
use tickwire::server::{Admission, Guard, ServerCore, ServerIo, SetupError};
use tickwire::transport::{Arrival, Route};
use tickwire_server::{Claim, ClaimError, Directory, Eviction, Presence, ServerInfo};
use tickwire_transport::Dialer;
use tickwire_wire::Encoding;
use tickwire_wire::proto::JoinTokenRequest;

use super::club::*;

fn build(server: ServerBuilder<Club>, address: &str) -> Result<ServerCore<Club>, SetupError> {
    let (address, entropy) = (address.parse().unwrap(), Entropy::from_seed(1));
    server.build(address, Instant::now(), SystemTime::now(), entropy)
}

fn admitting(admission: &Admission) -> ServerBuilder<Club> {
    server().configure(|config| config.admission = admission.clone())
}

fn unfit_admissions() -> [(Admission, Option<SecretError>); 3] {
    let short = Secrets::parse("a").unwrap();
    let development = Secrets::development_join();
    [
        (Admission::default(), None),
        (
            Admission::Tokens(development),
            Some(SecretError::Development),
        ),
        (Admission::Tokens(short), Some(SecretError::Short)),
    ]
}

fn fit_admissions() -> [Admission; 2] {
    let strong = Secrets::generate(&mut Entropy::from_seed(2));
    [Admission::Open, Admission::Tokens(strong)]
}

#[test]
fn development_settings_are_refused_on_a_public_address_whether_bound_or_announced() {
    for (bound, public) in [
        ("0.0.0.0:9000", None),
        ("192.0.2.1:9000", Some("localhost:9000")),
        ("127.0.0.1:9000", Some("play.example:9000")),
    ] {
        let start = |admission: &Admission| {
            let public = public.map(str::to_owned);
            let server = admitting(admission).configure(|it| it.public_address = public);
            build(server, bound)
        };
        for (admission, expected) in unfit_admissions() {
            let weakness = match start(&admission).unwrap_err() {
                SetupError::Unprotected(_) => None,
                SetupError::WeakSecret(_, weakness) => Some(weakness),
                other => panic!("{other}"),
            };
            assert_eq!(weakness, expected);
        }
        for admission in fit_admissions() {
            start(&admission).unwrap();
        }
    }
}

/// A driver that receives one datagram, and sends nothing.
struct Knock(Instant, Option<(SocketAddr, Vec<u8>)>);

impl ServerIo for Knock {
    fn now(&self) -> Instant {
        self.0
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn receive(&mut self, datagram: &mut Vec<u8>) -> Option<Arrival> {
        let from;
        (from, *datagram) = self.1.take()?;
        Some(from.into())
    }

    fn send(&mut self, _: Route, _: &[u8]) {}
}

/// Gives how many links the first datagram of a join opened, and how often the guard acted.
fn knock(admission: &Admission, from: &str) -> (usize, u64) {
    let mut core = build(admitting(admission), "127.0.0.1:9000").unwrap();
    let (now, from) = (Instant::now(), from.parse::<SocketAddr>().unwrap());
    let mut dialer = Dialer::new(now, Default::default(), Entropy::from_seed(3)).unwrap();
    let (request, mut datagram) = (JoinTokenRequest::default(), Vec::new());
    let link = dialer.link_mut();
    link.send_message(Encoding::Protobuf, &request).unwrap();
    assert!(dialer.poll_transmit(now, &mut datagram));
    core.turn(&mut Knock(now, Some((from, datagram))), &mut Vec::new());
    let stats = core.stats();
    (stats.transport.links, stats.guards[&Guard::NotLoopback])
}

#[test]
fn development_settings_hear_no_peer_beyond_loopback_whatever_the_driver_bound() {
    for (admission, _) in unfit_admissions() {
        assert_eq!(knock(&admission, "192.0.2.7:4000"), (0, 1));
        assert_eq!(knock(&admission, "[::ffff:127.0.0.1]:4000"), (1, 0));
    }
    for admission in fit_admissions() {
        assert_eq!(knock(&admission, "192.0.2.7:4000"), (1, 0));
    }
}

/// Stands for a registry that gateways on other machines read.
#[derive(Debug)]
struct Remote;

impl Directory for Remote {
    fn register(&self, _: &ServerInfo, _: Instant) {}

    fn deregister(&self, _: &str) {}

    fn set_presence(&self, _: &str, _: &str, _: Presence<'_>) {}

    fn release(&self, _: &str, _: &str) {}

    fn claim(&self, _: &Claim<'_>, _: Instant) -> Poll<Result<u64, ClaimError>> {
        Poll::Ready(Err(ClaimError::Unavailable))
    }

    fn hosts_map(&self, _: &str, _: Instant) -> bool {
        false
    }

    fn poll_eviction(&self, _: &str) -> Option<Eviction> {
        None
    }
}

#[test]
fn a_server_does_not_announce_an_address_that_nobody_can_dial() {
    let start = |public: Option<&str>| {
        let server = admitting(&Admission::Open).registry(Arc::new(Remote));
        let server = server.configure(|it| it.public_address = public.map(str::to_owned));
        build(server, "0.0.0.0:9000")
    };
    for public in [None, Some("0.0.0.0:9000"), Some("play.example")] {
        let Err(SetupError::Config(error)) = start(public) else {
            panic!("{public:?} was accepted");
        };
        assert_eq!(error.setting(), "public_address");
    }
    start(Some("play.example:9000")).unwrap();
}
