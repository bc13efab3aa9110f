use std::collections::HashSet;

use tickwire_client::*;
use tickwire_seal::HandshakeError;
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Message};

use super::bench::*;

#[test]
fn a_connection_passes_through_its_states_and_dials_the_gateways_host() {
    let mut bench = Bench::new(|_| {});
    let server = bench.server_id.address();
    bench.alter(ticket(move |it| {
        it.server_addr = format!("0.0.0.0:{}", server.port())
    }));
    bench.settle();
    let states = bench.events.iter().filter_map(|event| match event {
        Event::StateChanged(state) => Some(*state),
        _ => None,
    });
    use State::*;
    assert_eq!(
        states.collect::<Vec<_>>(),
        [Authenticating, Assigning, Joining, InWorld]
    );
    assert_eq!(
        bench.client().join_info().unwrap().server.to_string(),
        server.to_string()
    );
    assert!(bench.client().stats().link.rtt.is_some());
    assert!(
        bench
            .client()
            .stats()
            .to_string()
            .contains("no snapshot yet")
    );
}

#[test]
fn each_join_attempt_has_a_fresh_token_from_one_login() {
    let mut bench = Bench::new(|_| {});
    let full = JoinTokenResponse {
        error: "Server is full".into(),
        ..Default::default()
    };
    bench.answer(MsgType::JoinToken, [full.into()]);
    bench.run_until(|bench| bench.count(MsgType::JoinToken) == 1);
    let pause = bench.run_until(|bench| bench.count(MsgType::JoinToken) == 2);
    bench.settle();
    let tokens = bench
        .heard()
        .into_iter()
        .filter_map(|message| match message {
            Message::JoinToken(join) => Some(join.token),
            _ => None,
        });
    assert_eq!(tokens.collect::<HashSet<_>>().len(), 3);
    assert_eq!(bench.count(MsgType::Auth), 1);
    assert!((SECOND..2 * SECOND).contains(&pause), "{pause:?}");
}

#[test]
fn a_server_of_version_two_three_or_none_is_accepted_and_only_three_takes_commands() {
    let (two, three) = (Protocol::Version2Unsealed, Protocol::ClassicUnsealed);
    for (stated, echo, commands) in [
        (three, 3, true),
        (three, 2, false),
        (three, 0, false),
        (two, 3, false),
    ] {
        let mut bench = Bench::new(|config| config.protocol = stated);
        bench.alter(admission(move |it| it.protocol_version = echo));
        bench.settle();
        let agreed = if stated == two { 2 } else { echo };
        assert_eq!(bench.client().join_info().unwrap().protocol_version, agreed);
        let refusal = bench.client().command(&vec![1]).err();
        assert_eq!(refusal, (!commands).then_some(CommandError::ProtocolTooOld));
    }
}

#[test]
fn a_json_client_writes_json_on_both_hops_and_reads_either() {
    let mut bench = Bench::joined(|config| config.protocol = Protocol::ClassicJson);
    let frames = bench.server().inbox.frames.iter();
    let encodings: Vec<_> = frames.map(|body| Encoding::sniff(body).unwrap()).collect();
    assert_eq!(encodings, [Encoding::Json; 3]);
}

fn sealed_join(lane: bool, change: impl FnOnce(&mut Bench)) -> Bench {
    let mut bench = Bench::new(|config| {
        config.protocol = if lane {
            Protocol::Lane
        } else {
            Protocol::ClassicSealed
        }
    });
    change(&mut bench);
    bench.settle();
    bench
}

#[test]
fn with_the_lane_off_every_message_is_plain_protocol_three() {
    let mut bench = sealed_join(false, |_| {});
    let info = bench.client().join_info().unwrap();
    assert_eq!((info.mode, &info.lane_declined), (Mode::Classic, &None));
    for message in bench.heard() {
        match message {
            Message::EnterWorld(enter) => assert!(enter.client_public_key.is_empty()),
            Message::JoinToken(join) => assert!(join.lane_offer.is_none()),
            other => assert!(!other.kind().unwrap().is_extension()),
        }
    }
}

#[test]
fn a_server_that_ignores_the_offer_gets_classic_and_the_client_says_so() {
    let mut bench = sealed_join(true, |bench| {
        bench.alter(admission(|it| it.lane_answer = None))
    });
    let info = bench.client().join_info().unwrap();
    assert_eq!(info.mode, Mode::Classic);
    assert_eq!(info.lane_declined, Some(Reason::LaneNotOffered));
    assert_eq!(bench.count(MsgType::JoinConfirm), 0);
}

#[test]
fn an_identity_that_came_over_plain_tcp_is_checked_and_not_verified() {
    let security = |mut bench: Bench| bench.client().join_info().unwrap().security;
    assert_eq!(security(sealed_join(false, |_| {})), Security::Checked);
    let bench = sealed_join(false, |bench| {
        bench.alter(ticket(|it| it.server_public_key.truncate(31)))
    });
    assert_eq!(security(bench), Security::Sealed);
    assert_eq!(security(Bench::joined(|_| {})), Security::Unsealed);
}

#[test]
fn a_server_whose_key_is_known_is_refused_if_it_does_not_sign() {
    let bench = sealed_join(true, |bench| {
        bench.alter(|reply| {
            if let Message::SealedServerHello(hello) = reply {
                hello.server_signature.clear();
            }
        })
    });
    assert_eq!(*bench.failure(), HandshakeError::IdentityMissing.into());
}

#[test]
fn a_required_identity_refuses_a_server_without_one() {
    let mut bench =
        Bench::new(|config| (config.protocol, config.require_identity) = (Protocol::Lane, true));
    bench.alter(ticket(|it| it.server_public_key.clear()));
    bench.settle();
    assert_eq!(*bench.failure(), HandshakeError::IdentityMissing.into());
}

#[test]
fn a_ping_while_waiting_on_the_gateway_is_answered() {
    let mut bench = Bench::new(|_| {});
    bench.server().set_script(|message, replies| {
        if let Message::Auth(_) = message {
            replies.insert(0, PingMessage { timestamp: 5 }.into());
            replies.insert(1, PongMessage::default().into());
        }
    });
    bench.settle();
    assert_eq!(bench.client().state(), State::InWorld);
    assert!(
        bench
            .heard()
            .iter()
            .any(|one| matches!(one, Message::Pong(pong) if pong.timestamp == 5))
    );
}

#[test]
fn cancelling_at_any_step_is_reported_once_and_leaves_nothing_open() {
    let mut states = Vec::new();
    for steps in 0..12 {
        let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
        (0..steps).for_each(|_| bench.step());
        states.push(bench.client().state());
        bench.client().disconnect();
        bench.run(5 * SECOND);
        let endings = bench.events.iter().filter(|event| {
            matches!(
                event,
                Event::ConnectFailed(ConnectError::Cancelled)
                    | Event::Disconnected(DisconnectCause::Left)
            )
        });
        assert_eq!(endings.count(), 1, "{steps}: {:?}", bench.events);
        assert_eq!(bench.client().state(), State::Ended);
        assert!(bench.sim.is_idle(bench.id), "{steps}");
    }
    states.dedup();
    assert_eq!(
        states,
        [
            State::Authenticating,
            State::Assigning,
            State::Joining,
            State::InWorld
        ]
    );
}

#[test]
fn a_new_destination_replaces_an_attempt_at_any_step() {
    for steps in 0..8 {
        let mut bench = Bench::new(|_| {});
        (0..steps).for_each(|_| bench.step());
        let crypt = Destination::map("crypt")
            .with_party("p1")
            .with_character("mage");
        bench.client().connect(crypt.clone());
        bench.settle();
        assert_eq!(
            bench.client().join_info().unwrap().destination,
            crypt,
            "{steps}"
        );
        let asked = bench
            .heard()
            .into_iter()
            .rev()
            .find_map(|message| match message {
                Message::EnterWorld(enter) => {
                    Some([enter.map_id, enter.party_id, enter.character_id])
                }
                _ => None,
            });
        assert_eq!(asked.unwrap(), ["crypt", "p1", "mage"]);
    }
}

#[test]
fn bad_settings_and_addresses_are_named() {
    let build = |address: &str, change: fn(&mut ClientConfig)| {
        let builder = ClientBuilder::direct(crate::rail::Rail, address).configure(change);
        let entropy = tickwire_seal::Entropy::from_seed(1);
        let built = builder.build(std::time::Instant::now(), std::time::UNIX_EPOCH, entropy);
        built.unwrap_err()
    };
    assert!(matches!(build("nowhere", |_| {}), SetupError::Address(_)));
    let setting = |change| match build("a:1", change) {
        SetupError::Config(error) => error.setting().to_owned(),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        setting(|it| it.protocol = Protocol::ClassicSealed),
        "protocol"
    );
    assert_eq!(
        setting(|it| it.connect.timeout = SECOND * 1_000_000),
        "connect.timeout"
    );
}
