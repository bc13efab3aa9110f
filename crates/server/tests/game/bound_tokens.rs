//! What someone who can read and alter the clear part of a join gains by it.

use tickwire_seal::{Claims, ClientHandshake};
use tickwire_server::Guard;
use tickwire_transport::ConnectionId;
use tickwire_wire::Encoding::Protobuf;
use tickwire_wire::proto::*;

use crate::bench::*;
use crate::game::Rail;

fn key() -> ClientHandshake {
    ClientHandshake::from_private_key(&[3; 32])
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
) -> usize {
    let (peer, reply) = bench.open(
        Protobuf,
        JoinTokenRequest {
            lane_offer: seen,
            ..request(claims)
        },
    );
    let answer = reply.lane_answer.filter(|_| answer_arrives);
    let keys = bench.greet(peer, key(), claims);
    let link = bench.peers[peer].link();
    link.seal(keys.sealer, keys.opener);
    if let Some(answer) = answer.as_ref().filter(|answer| answer.version != 0) {
        let (sealer, opener) = keys.lane.derive(&offer().key_context(answer));
        link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
    }
    bench.say(
        peer,
        JoinConfirm {
            offer: Some(offer()),
            answer,
            ..JoinConfirm::default()
        },
    );
    peer
}

/// A server, and `ann` playing on its lane.
pub(crate) fn on_lane() -> (Bench, usize) {
    let mut bench = Bench::new(|config| config.sealed = true);
    let claims = bound(&mut bench);
    let ann = join(&mut bench, &claims, Some(offer()), true);
    (bench, ann)
}

#[test]
fn a_copied_token_spends_spawns_and_evicts_nothing() {
    let mut bench = Bench::new(|config| config.sealed = true);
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
    assert_eq!(
        bench.peers[own_key].told(),
        ["kick token_bound_to_another_key"]
    );
    let (copied_key, _) = bench.open(Protobuf, request(&claims));
    bench.say(
        copied_key,
        SealedClientHello {
            public_key: key().public_key().into(),
        },
    );
    bench.run(6 * SECOND);
    assert_eq!(bench.peers[playing].told(), ["welcome", "push 200"]);
    assert_eq!(bench.server.stats().joins, 1);
    assert_eq!(bench.server.stats().guards[&Guard::TokenWrongKey], 1);

    let rightful = join(&mut bench, &claims, Some(offer()), true);
    assert_eq!(bench.peers[rightful].told(), ["welcome"]);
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
        let mut bench = Bench::new(|config| config.sealed = true);
        let claims = bound(&mut bench);
        let peer = join(&mut bench, &claims, seen, answer_arrives);
        assert_eq!(bench.peers[peer].told(), ["kick lane_offer_altered"]);
        assert_eq!(bench.server.stats().joins, 0);
        assert_eq!(bench.server.stats().guards[&Guard::OfferAltered], 1);
    }
}

#[test]
fn an_altered_offer_that_is_still_accepted_gives_keys_that_do_not_match() {
    let mut bench = Bench::new(|config| config.sealed = true);
    let claims = bound(&mut bench);
    let peer = join(
        &mut bench,
        &claims,
        Some(LaneOffer {
            versions: vec![1, tickwire_wire::lane::VERSION],
            ..offer()
        }),
        true,
    );
    bench.run(8 * SECOND);
    assert!(bench.peers[peer].told().is_empty());
    let stats = bench.server.stats();
    assert_eq!((stats.joins, stats.refusals["link_ended"]), (0, 1));
}
