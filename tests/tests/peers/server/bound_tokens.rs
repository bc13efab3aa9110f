//! What someone who can read and alter the clear part of a join gains by it.

use tickwire_seal::{Claims, ClientHandshake};
use tickwire_server::{Guard, Protocol};
use tickwire_sim::ClientId;
use tickwire_wire::Encoding::Protobuf;
use tickwire_wire::proto::*;

use super::bench::*;
use crate::rail::{GREETING, Rail};

fn key() -> ClientHandshake {
    ClientHandshake::from_private_key(&PRIVATE_KEY)
}

fn offer() -> LaneOffer {
    LaneOffer::new(tickwire_game::fingerprint::<Rail>(), 0, 0)
}

fn bound(bench: &mut Bench) -> Claims {
    let mut claims = bench.claims("ann");
    claims.client_key = Some(key().public_key());
    claims
}

/// Joins as the key's holder, with the offer arriving as `seen`, and the answer arriving or not.
fn join(
    bench: &mut Bench,
    claims: &Claims,
    seen: Option<LaneOffer>,
    answer_arrives: bool,
) -> ClientId {
    let request = JoinTokenRequest {
        lane_offer: seen,
        ..request(claims)
    };
    let (peer, _) = bench.open(Protobuf, request);
    bench.peer(peer).answer.take_if(|_| !answer_arrives);
    bench.peer(peer).greet();
    bench.run(MOMENT);
    bench.peer(peer).confirm(Vec::new());
    bench.run(MOMENT);
    peer
}

/// A server, and `ann` playing on its lane.
pub(crate) fn on_lane() -> (Bench, ClientId) {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let claims = bound(&mut bench);
    let ann = join(&mut bench, &claims, Some(offer()), true);
    (bench, ann)
}

#[test]
fn a_copied_token_spends_spawns_and_evicts_nothing() {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let earlier = bound(&mut bench);
    let playing = join(&mut bench, &earlier, Some(offer()), true);
    let claims = bound(&mut bench);

    let (own_key, _) = bench.open(Protobuf, request(&claims));
    bench.say(
        own_key,
        SealedClientHello {
            public_key: vec![9; 32],
        },
    );
    assert_eq!(bench.told(own_key), ["kick token_bound_to_another_key"]);
    let (copied_key, _) = bench.open(Protobuf, request(&claims));
    bench.peer(copied_key).greet();
    bench.run(6 * SECOND);
    let greeting = tickwire_delta::encode(&vec![GREETING]).unwrap()[0];
    assert_eq!(
        bench.told(playing),
        ["welcome", &format!("push {greeting}")]
    );
    assert_eq!(bench.stats().joins, 1);
    assert_eq!(bench.stats().guards[&Guard::TokenWrongKey], 1);

    let rightful = join(&mut bench, &claims, Some(offer()), true);
    assert_eq!(bench.told(rightful), ["welcome"]);
    assert_eq!(
        bench.open(Protobuf, request(&claims)).1.error,
        "Token already used"
    );
}

#[test]
fn a_stripped_or_altered_offer_or_answer_is_noticed() {
    let other_lane = LaneOffer {
        versions: vec![1],
        ..offer()
    };
    for (seen, answer_arrives) in [
        (None, true),
        (Some(other_lane), true),
        (Some(offer()), false),
    ] {
        let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
        let claims = bound(&mut bench);
        let peer = join(&mut bench, &claims, seen, answer_arrives);
        assert_eq!(bench.told(peer), ["kick lane_offer_altered"]);
        assert_eq!(bench.stats().joins, 0);
        assert_eq!(bench.stats().guards[&Guard::OfferAltered], 1);
    }
}

#[test]
fn an_altered_offer_that_is_still_accepted_gives_keys_that_do_not_match() {
    let mut bench = Bench::new(|config| config.protocol = Protocol::Lane);
    let claims = bound(&mut bench);
    let peer = join(
        &mut bench,
        &claims,
        Some(LaneOffer {
            versions: vec![1, tickwire_wire::internal::lane::VERSION],
            ..offer()
        }),
        true,
    );
    bench.run(8 * SECOND);
    assert!(bench.told(peer).is_empty());
    let stats = bench.stats();
    assert_eq!((stats.joins, stats.refusals["link_ended"]), (0, 1));
}
