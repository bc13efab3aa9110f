use std::net::Ipv6Addr;

use tickwire_wire::MAX_BODY_LEN;

use super::super::admission::{Admission, MAX_ADDRESSES};
use super::super::core::OWN_BUFFER;
use super::*;

/// How many of `attempts` connections from `peer` are admitted.
fn admitted(bench: &mut Bench, peer: &str, attempts: usize) -> usize {
    (0..attempts)
        .filter_map(|_| bench.open_from(peer.parse().unwrap()))
        .count()
}

/// The first `len` bytes of the largest frame.
fn unfinished(len: usize) -> Vec<u8> {
    let mut bytes = (MAX_BODY_LEN as u32).to_be_bytes().to_vec();
    bytes.resize(len, 0);
    bytes
}

#[test]
fn an_address_gets_ten_connections_and_then_one_every_six_seconds() {
    let mut bench = Bench::with(make_public);
    assert_eq!(admitted(&mut bench, "192.0.2.1", 11), 10);
    assert_eq!(admitted(&mut bench, "192.0.2.2", 1), 1);
    bench.wait(SECOND * 6);
    assert_eq!(admitted(&mut bench, "::ffff:192.0.2.1", 2), 1);
    assert_eq!(bench.core.stats().refused_by_rate, 2);
}

/// How many of 40 users get in from one address, one after the other.
fn logins_from_one_address(stay: bool) -> u64 {
    let mut config = GatewayConfig::default();
    make_public(&mut config);
    let mut bench = Bench::with(make_public);
    for user in 0..40 {
        let Some(client) = bench.open_from([192, 0, 2, 1].into()) else {
            break;
        };
        let token = config
            .login_secrets
            .sign(&Claims::login(user.to_string(), bench.wall));
        bench.send(
            client,
            AuthRequest {
                token,
                protocol_version: 3,
            },
        );
        if !stay {
            bench.core.handle_closed(client);
        }
    }
    bench.core.stats().logins
}

#[test]
fn players_who_stay_logged_in_may_share_an_address_but_churn_is_limited() {
    assert_eq!([true, false].map(logins_from_one_address), [40, 10]);
}

#[test]
fn loopback_is_exempt_from_the_address_limit_but_not_from_the_cap() {
    let mut bench = Bench::with(|config| config.max_connections = 50);
    assert_eq!(
        admitted(&mut bench, "127.0.0.1", 25) + admitted(&mut bench, "::1", 26),
        50
    );
    assert_eq!(bench.core.stats().refused_as_full, 1);
}

#[test]
fn the_address_table_is_capped_and_empties_by_itself() {
    let mut bench = Bench::new();
    let mut admission = Admission::new(GatewayConfig::default().connection_rate);
    let peer = |index: usize| Ipv6Addr::from_bits(0x2001_0db8 << 96 | (index as u128) << 64).into();
    assert!((0..MAX_ADDRESSES).all(|index| admission.admit(peer(index), bench.now)));
    assert!(!admission.admit(peer(MAX_ADDRESSES), bench.now));
    assert!(admission.admit(peer(0), bench.now));
    bench.wait(SECOND * 7);
    assert!(admission.admit(peer(MAX_ADDRESSES), bench.now));
}

#[test]
fn the_frame_after_the_burst_draws_one_refusal_and_a_close() {
    let mut bench = Bench::new();
    let client = bench.log_in("ada");
    for _ in 1..120 {
        assert_eq!(bench.ask(client, Message::Unknown(77)), []);
    }
    assert_eq!(bench.ask(client, map("map")), [refusal("rate limited")]);
    assert!(bench.is_closed(client));
    assert_eq!(bench.ask(client, map("map")), []);
}

#[test]
fn thirty_seconds_without_a_login_close_the_connection() {
    let mut bench = Bench::new();
    let client = bench.open();
    bench.wait(SECOND * 29);
    bench.send(client, PongMessage::default());
    assert_eq!(bench.frames(client).len(), 2, "pings start at the accept");
    assert!(!bench.is_closed(client));
    bench.wait(SECOND);
    assert!(bench.is_closed(client));
    assert_eq!(bench.core.stats().auth_timeouts, 1);
}

#[test]
fn only_pongs_keep_a_connection_alive() {
    let mut bench = Bench::new();
    let [answering, chatty] = ["ada", "bob"].map(|user| bench.log_in(user));
    for round in 1..=400 {
        bench.wait(SECOND * 10);
        bench.send(answering, PongMessage::default());
        bench.send(chatty, PingMessage::default());
        assert_eq!(bench.is_closed(chatty), round >= 4);
    }
    bench.enter(answering, map("map"));
    assert_eq!(bench.core.stats().heartbeat_timeouts, 1);
}

#[test]
fn a_bad_length_or_envelope_closes_without_a_reply() {
    let mut bench = Bench::new();
    let streams: [&[u8]; 5] = [
        b"\0\0\0\0",
        b"\0\x10\0\x01",
        b"GET / HTTP/1.1",
        b"\0\0\0\x01\x08",
        b"\0\0\0\x02{}",
    ];
    for bytes in streams {
        let client = bench.log_in("ada");
        bench.send_bytes(client, bytes);
        assert!(bench.is_closed(client), "{bytes:?}");
        assert!(bench.frames(client).is_empty(), "{bytes:?}");
    }
    assert_eq!(bench.core.stats().malformed, 5);
}

#[test]
fn the_largest_frame_is_read_and_the_next_still_arrives() {
    let mut bench = Bench::new();
    let client = bench.open();
    let mut body = br#"{"type":1,"payload":{"token":"x"}}"#.to_vec();
    body.resize(MAX_BODY_LEN, b' ');
    let mut stream = Vec::new();
    write_frame(&body, &mut stream).unwrap();
    Message::from(bench.auth("ada"))
        .encode_frame(Encoding::Json, &mut stream)
        .unwrap();
    for chunk in stream.chunks(4093) {
        bench.send_bytes(client, chunk);
    }
    assert_eq!(
        bench.replies(client),
        [refusal("invalid token"), welcome("ada", 3)]
    );
}

#[test]
fn unfinished_frames_share_a_budget_that_never_blocks_a_login() {
    let mut bench = Bench::with(|config| config.max_buffered = 100_000);
    let [hog, small, next] = [(); 3].map(|()| bench.open());
    bench.send_bytes(hog, &unfinished(100_000));
    bench.send_bytes(small, &unfinished(OWN_BUFFER));
    bench.log_in("ada");
    assert!(!bench.is_closed(hog));
    assert!(!bench.is_closed(small));

    bench.send_bytes(small, &[0]);
    bench.send_bytes(hog, &[0]);
    assert!(bench.is_closed(hog));
    assert!(bench.is_closed(small));
    bench.send_bytes(next, &unfinished(100_000));
    assert_eq!(bench.core.stats().over_buffer, 2);
}

#[test]
fn a_byte_a_second_delays_nobody_and_buys_no_time() {
    let mut bench = Bench::new();
    let (slow, mut frame) = (bench.open(), Vec::new());
    let auth = Message::from(bench.auth("slow"));
    auth.encode_frame(Encoding::Protobuf, &mut frame).unwrap();
    for (second, byte) in frame[..30].iter().enumerate() {
        assert!(!bench.is_closed(slow));
        bench.send_bytes(slow, &[*byte]);
        let other = bench.log_in(&second.to_string());
        bench.enter(other, map("map"));
        bench.core.handle_closed(other);
        bench.wait(SECOND);
    }
    assert!(bench.is_closed(slow));
    assert_eq!(bench.core.stats().auth_timeouts, 1);
}

#[test]
fn at_the_cap_only_a_connection_that_is_slow_to_log_in_gives_way() {
    let mut bench = Bench::with(|config| config.max_connections = 3);
    let (player, slow) = (bench.log_in("ada"), bench.open());
    bench.wait(SECOND);
    let recent = bench.open();
    assert_eq!(admitted(&mut bench, "127.0.0.1", 1), 0);
    bench.wait(SECOND);
    bench.log_in("bob");
    assert_eq!(admitted(&mut bench, "127.0.0.1", 1), 0);
    assert_eq!(
        [player, slow, recent].map(|one| bench.is_closed(one)),
        [false, true, false]
    );

    assert_eq!(bench.core.handle_accept_error(bench.now), None);
    bench.wait(SECOND);
    assert_eq!(bench.core.handle_accept_error(bench.now), Some(recent));
    let stats = bench.core.stats();
    assert_eq!(
        (stats.displaced, stats.accept_errors, stats.sessions),
        (2, 2, 2)
    );
}

/// What 50 connections that have each sent `stream` keep allocated, per connection.
fn kept_after(stream: &[u8]) -> usize {
    let mut bench = Bench::with(|config| config.max_buffered = 0);
    let allocated = allocation_counter::measure(|| {
        for _ in 0..50 {
            let client = bench.open();
            for chunk in stream.chunks(4096) {
                bench.send_bytes(client, chunk);
            }
            assert!(!bench.is_closed(client));
        }
    });
    allocated.bytes_current as usize / 50
}

#[test]
fn before_login_a_connection_keeps_no_more_than_its_unfinished_frame() {
    assert!(kept_after(&[]) < 1024);
    assert!(kept_after(&unfinished(OWN_BUFFER)) < OWN_BUFFER + 1024);

    let (mut pong, mut stream) = (br#"{"type":12,"payload":{}}"#.to_vec(), Vec::new());
    pong.resize(OWN_BUFFER, b' ');
    write_frame(&pong, &mut stream).unwrap();
    stream.push(0);
    assert!(kept_after(&stream) < 2048);
}

#[test]
fn damaged_conversations_leave_nothing_behind() {
    let (mut bench, mut entropy) = (Bench::new(), Entropy::from_seed(5));
    for round in 0..2000 {
        let encoding = [Encoding::Protobuf, Encoding::Json][round % 2];
        let mut stream = Vec::new();
        for message in [
            bench.auth(&(round % 7).to_string()).into(),
            Message::from(map("map")),
        ] {
            message.encode_frame(encoding, &mut stream).unwrap();
        }
        let damaged = entropy.next_u32() as usize % stream.len();
        stream[damaged] = entropy.next_u32() as u8;
        let client = bench.open();
        for chunk in stream.chunks(1 + round % 100) {
            bench.send_bytes(client, chunk);
        }
        bench.wait(SECOND / 10);
    }
    bench.wait(SECOND * 40);
    let stats = bench.core.stats();
    assert!(stats.logins > 0);
    assert!(stats.invalid_tokens > 0);
    assert!(stats.malformed > 0);
    assert_eq!(
        (stats.connections, stats.sessions, bench.core.poll_timeout()),
        (0, 0, None)
    );
}

#[test]
fn a_pong_that_waited_for_a_stalled_gateway_is_read_before_the_timers_run() {
    let mut bench = Bench::new();
    let [answering, silent] = ["ada", "bob"].map(|user| bench.log_in(user));
    let (pong, mut frame) = (Message::from(PongMessage::default()), Vec::new());
    pong.encode_frame(Encoding::Protobuf, &mut frame).unwrap();
    let later = bench.now + 40 * SECOND;
    bench.core.turn(later, bench.wall, [(answering, frame)]);
    bench.drain();
    assert_eq!(
        [answering, silent].map(|one| bench.is_closed(one)),
        [false, true]
    );
}
