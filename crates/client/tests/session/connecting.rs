use std::collections::HashSet;

use tickwire_client::*;
use tickwire_wire::proto::*;
use tickwire_wire::{Encoding, Message};

use crate::bench::*;

#[test]
fn a_connection_passes_through_its_states_and_dials_the_gateways_host() {
    let mut bench = Bench::new(|_| {});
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
    assert_eq!(bench.game_dials[0].0.to_string(), "gw.test:9000");
    assert!(bench.client.stats().link.rtt.is_some());
    assert!(bench.client.stats().to_string().contains("no snapshot yet"));
}

#[test]
fn each_join_attempt_has_a_fresh_token_from_one_login() {
    let mut bench = Bench::new(|_| {});
    let full = JoinTokenResponse {
        error: "Server is full".into(),
        ..Default::default()
    };
    bench.answer(MsgType::JoinToken, [full.into()]);
    bench.settle();
    let tokens = bench.heard.iter().filter_map(|(_, message)| match message {
        Message::JoinToken(join) => Some(&join.token),
        _ => None,
    });
    assert_eq!(tokens.collect::<HashSet<_>>().len(), 3);
    assert_eq!(bench.count(MsgType::Auth), 1);
    let pause = bench.game_dials[1].1 - bench.game_dials[0].1;
    assert!((SECOND..2 * SECOND).contains(&pause), "{pause:?}");
}

#[test]
fn echoes_of_two_three_and_none_are_accepted_and_only_three_has_commands() {
    for (stated, echo, commands) in [(3, 3, true), (3, 2, false), (3, 0, false), (2, 2, false)] {
        let mut bench = Bench::new(|config| config.protocol_version = stated);
        bench.answer(MsgType::JoinToken, [admitted(echo).into()]);
        bench.settle();
        assert_eq!(bench.client.join_info().unwrap().protocol_version, echo);
        let refusal = bench.client.command(&vec![1]).err();
        assert_eq!(refusal, (!commands).then_some(CommandError::ProtocolTooOld));
    }
}

#[test]
fn a_json_client_writes_json_on_both_hops_and_reads_either() {
    let bench = Bench::joined(|config| config.encoding = Encoding::Json);
    assert_eq!(bench.heard.len(), 3);
    assert!(
        bench
            .heard
            .iter()
            .all(|(encoding, _)| *encoding == Encoding::Json)
    );
}

fn sealed_join(lane: bool, change: impl FnOnce(&mut Bench)) -> Bench {
    let mut bench = Bench::new(|config| (config.sealed, config.lane) = (true, lane));
    bench.seals = true;
    change(&mut bench);
    bench.settle();
    bench
}

#[test]
fn with_the_lane_off_every_message_is_plain_protocol_three() {
    let bench = sealed_join(false, |_| {});
    let info = bench.client.join_info().unwrap();
    assert_eq!((info.mode, &info.lane_declined), (Mode::Classic, &None));
    for (_, message) in &bench.heard {
        match message {
            Message::EnterWorld(enter) => assert!(enter.client_public_key.is_empty()),
            Message::JoinToken(join) => assert!(join.lane_offer.is_none()),
            other => assert!(!other.kind().unwrap().is_extension()),
        }
    }
}

#[test]
fn a_server_that_ignores_the_offer_gets_classic_and_the_client_says_so() {
    let bench = sealed_join(true, |_| {});
    let info = bench.client.join_info().unwrap();
    assert_eq!(info.mode, Mode::Classic);
    assert_eq!(
        info.lane_declined,
        Some(tickwire_client::Reason::LaneNotOffered)
    );
    assert_eq!(bench.count(MsgType::JoinConfirm), 0);
}

#[test]
fn an_identity_that_came_over_plain_tcp_is_checked_and_not_verified() {
    let security = |bench: Bench| bench.client.join_info().unwrap().security;
    assert_eq!(security(sealed_join(false, |_| {})), Security::Checked);
    let keyless = EnterWorldResponse {
        server_public_key: vec![1; 31],
        ..assigned("t")
    };
    let bench = sealed_join(false, |bench| {
        bench.answer(MsgType::EnterWorld, [keyless.into()])
    });
    assert_eq!(security(bench), Security::Sealed);
    assert_eq!(security(Bench::joined(|_| {})), Security::Unsealed);
}

#[test]
fn a_server_whose_key_is_known_is_refused_if_it_does_not_sign() {
    let mut entropy = tickwire_seal::Entropy::from_seed(9);
    let unsigned = SealedServerHello {
        public_key: tickwire_seal::ClientHandshake::new(&mut entropy)
            .public_key()
            .into(),
        ..Default::default()
    };
    let bench = sealed_join(true, |bench| {
        bench.answer(MsgType::SealedClientHello, [unsigned.into()])
    });
    let missing = ConnectError::Sealing(tickwire_seal::HandshakeError::IdentityMissing);
    let last = bench.events.last();
    assert!(
        matches!(last, Some(Event::ConnectFailed(error)) if *error == missing),
        "{last:?}"
    );
}

#[test]
fn a_required_identity_refuses_a_server_without_one() {
    let mut bench = Bench::new(|config| (config.sealed, config.require_identity) = (true, true));
    bench.seals = true;
    let keyless = EnterWorldResponse {
        server_public_key: Vec::new(),
        ..assigned("t")
    };
    bench.answer(MsgType::EnterWorld, [keyless.into()]);
    bench.settle();
    assert!(matches!(
        bench.events.last(),
        Some(Event::ConnectFailed(ConnectError::Sealing(_)))
    ));
}

#[test]
fn a_ping_while_waiting_on_the_gateway_is_answered() {
    let mut bench = Bench::new(|_| {});
    let replies = [
        PingMessage { timestamp: 5 }.into(),
        PongMessage::default().into(),
        logged_in(3).into(),
    ];
    bench.answer(MsgType::Auth, replies);
    bench.settle();
    assert_eq!(bench.client.state(), State::InWorld);
    assert!(
        bench
            .heard
            .iter()
            .any(|(_, one)| matches!(one, Message::Pong(pong) if pong.timestamp == 5))
    );
}

#[test]
fn cancelling_at_any_step_is_reported_once_and_leaves_nothing_open() {
    let mut states = Vec::new();
    for steps in 0..12 {
        let mut bench = Bench::new(|config| config.sealed = true);
        bench.seals = true;
        (0..steps).for_each(|_| bench.step());
        states.push(bench.client.state());
        bench.client.disconnect();
        bench.run(5 * SECOND);
        let endings = bench.events.iter().filter(|event| {
            matches!(
                event,
                Event::ConnectFailed(ConnectError::Cancelled)
                    | Event::Disconnected(DisconnectCause::Left)
            )
        });
        assert_eq!(endings.count(), 1, "{steps}: {:?}", bench.events);
        assert_eq!(bench.client.state(), State::Ended);
        assert!(
            bench.holds_nothing_open() && bench.core.poll_timeout().is_none(),
            "{steps}"
        );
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
        bench.client.connect(crypt.clone());
        bench.settle();
        assert_eq!(
            bench.client.join_info().unwrap().destination,
            crypt,
            "{steps}"
        );
        let asked = bench
            .heard
            .iter()
            .rev()
            .find_map(|(_, message)| match message {
                Message::EnterWorld(enter) => {
                    Some([&enter.map_id, &enter.party_id, &enter.character_id])
                }
                _ => None,
            });
        assert_eq!(asked.unwrap(), ["crypt", "p1", "mage"]);
    }
}

#[test]
fn bad_settings_and_addresses_are_named() {
    let build = |address: &str, change: fn(&mut ClientConfig)| {
        let builder = ClientBuilder::direct(crate::game::Rail, address).configure(change);
        let entropy = tickwire_seal::Entropy::from_seed(1);
        let built = builder.build(std::time::Instant::now(), std::time::UNIX_EPOCH, entropy);
        built.unwrap_err().to_string()
    };
    assert!(build("nowhere", |_| {}).contains("has no port"));
    assert!(
        build("a:1", |config| config.encoding = Encoding::Json).contains("JSON cannot be sealed")
    );
    assert!(build("a:1", |config| config.lane = false).contains("classic adapter"));
    assert!(
        build("a:1", |config| config.connect.timeout =
            std::time::Duration::MAX)
        .contains("a day")
    );
}
