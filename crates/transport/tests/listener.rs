//! Who is let in, and what an unauthenticated peer can cost.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use tickwire_seal::Entropy;
use tickwire_transport::{
    Address, Carrier, CloseCause, Dialer, DropCause, LinkId, Listener, ListenerConfig,
    ListenerEvent, Rate, Standing, Transport,
};
use tickwire_wire::FrameError;

const HOME: SocketAddr = address(1, 4000);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const fn address(host: u8, port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, host)), port)
}

/// A bare KCP push, written by hand.
fn push(conv: u32, number: u32, payload: &[u8]) -> Vec<u8> {
    let words = [conv, 0x0080_0051, 0, number, 0, payload.len() as u32];
    [words.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

/// The first datagram of a conversation, holding a one-byte frame.
fn initial(conv: u32) -> Vec<u8> {
    push(conv, 0, &[0, 0, 0, 1, b'!'])
}

/// A listener that is sent hand-made datagrams.
struct Server {
    listener: Listener,
    now: Instant,
}

impl Server {
    fn new(change: impl FnOnce(&mut ListenerConfig)) -> Self {
        let mut config = ListenerConfig::default();
        change(&mut config);
        Self {
            listener: Listener::new(config, Entropy::from_seed(1)).unwrap(),
            now: Instant::now(),
        }
    }

    /// Why the datagram was dropped, if it was.
    fn offer(&mut self, from: impl Into<Address>, mut datagram: Vec<u8>) -> Option<DropCause> {
        let before = self.listener.stats().drops;
        self.listener
            .handle_arrival(self.now, from.into().into(), &mut datagram);
        let mut after = self.listener.stats().drops.iter();
        after
            .find(|(cause, count)| *count > before.get(*cause))
            .map(|(cause, _)| cause)
    }

    fn open(&mut self, from: impl Into<Address>) -> LinkId {
        assert_eq!(self.offer(from, initial(1)), None);
        self.events().pop().unwrap().link()
    }

    fn events(&mut self) -> Vec<ListenerEvent> {
        std::iter::from_fn(|| self.listener.poll_event()).collect()
    }

    /// Runs the timers for a while, and gives the bytes sent.
    fn run(&mut self, millis: u64) -> usize {
        let (end, mut out, mut sent) = (self.now + ms(millis), Vec::new(), 0);
        while self.now < end {
            while self.listener.poll_transmit(self.now, &mut out).is_some() {
                sent += out.len();
            }
            self.now += ms(10);
            self.listener.handle_timeout(self.now);
        }
        sent
    }
}

#[test]
fn each_bad_datagram_is_counted_under_its_cause() {
    let mut server = Server::new(|_| {});
    server.open(HOME);
    let with_command = |command| {
        let mut datagram = push(1, 1, b"");
        datagram[4] = command;
        datagram
    };
    let unknown = address(9, 9);
    for (from, datagram, cause) in [
        (HOME, push(1, 1, &[0; 1475]), None),
        (HOME, push(1, 1, &[0; 1476]), None),
        (HOME, push(1, 1, &[0; 1477]), Some(DropCause::Oversize)),
        (HOME, vec![], Some(DropCause::Undersize)),
        (HOME, vec![0; 23], Some(DropCause::Undersize)),
        (HOME, with_command(0xf1), Some(DropCause::Fec)),
        (HOME, with_command(85), Some(DropCause::Malformed)),
        (HOME, with_command(0x80), Some(DropCause::NoLink)),
        (HOME, push(2, 1, b"x"), Some(DropCause::OtherConversation)),
        (HOME, initial(2)[..26].to_vec(), Some(DropCause::Malformed)),
        (unknown, push(1, 1, b"x"), Some(DropCause::NoLink)),
    ] {
        assert_eq!(server.offer(from, datagram), cause);
    }
    assert_eq!(
        (
            server.listener.stats().accepted,
            server.listener.stats().links
        ),
        (1, 1)
    );
}

#[test]
fn an_initial_datagram_with_a_new_conversation_replaces_a_bare_link() {
    let mut server = Server::new(|config| config.max_links = 1);
    let old = server.open(HOME);
    assert_eq!(server.offer(HOME, initial(0)), None);
    let events = server.events();
    let new = events[1].link();
    let replaced = ListenerEvent::Closed(old, CloseCause::Replaced);
    assert_eq!(
        events,
        [
            replaced,
            ListenerEvent::Accepted(new),
            ListenerEvent::Readable(new)
        ]
    );
    assert_eq!(server.offer(HOME, push(0, 1, b"x")), None);
}

#[test]
fn caps_refuse_the_next_link_until_one_has_gone() {
    type Limit = fn(&mut ListenerConfig);
    for (limit, cause) in [
        (
            (|config| config.max_links = 2) as Limit,
            DropCause::TooManyLinks,
        ),
        (
            |config| config.max_links_per_ip = 2,
            DropCause::TooManyFromIp,
        ),
        (
            |config| config.max_pending_per_ip = 2,
            DropCause::TooManyFromIp,
        ),
        (|config| config.max_pending = 2, DropCause::TooManyPending),
    ] {
        let mut server = Server::new(limit);
        let first = server.open(address(1, 1));
        server.open(address(1, 2));
        assert_eq!(server.offer(address(1, 3), initial(1)), Some(cause));
        assert!(server.listener.remove(first));
        server.open(address(1, 3));
    }
}

#[test]
fn loopback_is_exempt_from_the_cap_on_one_address() {
    let mut server = Server::new(|config| config.max_links_per_ip = 1);
    for port in 1..=50 {
        server.open(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    assert_eq!(server.listener.stats().links, 50);
}

#[test]
fn an_authenticated_link_no_longer_counts_as_pending() {
    let mut server = Server::new(|config| config.max_pending = 1);
    let id = server.open(HOME);
    server.listener.link_mut(id).unwrap().mark_authenticated();
    server.run(10);
    assert_eq!(server.listener.stats().pending, 0);
    server.open(address(2, 2));
}

#[test]
fn any_number_of_authenticated_peers_may_share_an_address() {
    let mut server = Server::new(|_| {});
    for port in 1..=40 {
        let id = server.open(address(1, port));
        server.listener.link_mut(id).unwrap().mark_authenticated();
        server.run(10);
    }
    assert_eq!(server.listener.stats().links, 40);
}

#[test]
fn new_links_and_datagrams_are_rate_limited() {
    let mut server = Server::new(|config| {
        config.accept_rate = Rate::per_second(1);
        config.datagram_rate = Rate::per_second(1);
    });
    server.open(HOME);
    server.open(address(2, 2));
    assert_eq!(
        server.offer(address(3, 3), initial(1)),
        Some(DropCause::AcceptRate)
    );
    assert_eq!(server.offer(HOME, initial(1)), None);
    assert_eq!(
        server.offer(HOME, initial(1)),
        Some(DropCause::DatagramRate)
    );
    server.run(1000);
    assert_eq!(server.offer(HOME, initial(1)), None);
    server.open(address(3, 3));
}

#[test]
fn an_unauthenticated_peer_gets_at_most_three_times_its_bytes() {
    for reply_len in [1, 30, 500, 50_000] {
        let mut server = Server::new(|_| {});
        let id = server.open(HOME);
        server
            .listener
            .link_mut(id)
            .unwrap()
            .send_frame(&vec![0; reply_len])
            .unwrap();
        assert!((24..=3 * initial(1).len()).contains(&server.run(4000)));
        assert_eq!(server.listener.stats().amplification_limited, 1);
    }
}

#[test]
fn a_trusted_peer_that_forges_its_address_gets_no_more_than_an_unauthenticated_one() {
    let mut server = Server::new(|_| {});
    let id = server.open(HOME);
    let link = server.listener.link_mut(id).unwrap();
    link.mark_authenticated();
    link.send_frame(&[0; 50_000]).unwrap();
    let (mut sent, mut received) = (initial(1).len(), server.run(10));
    // It hears nothing, so it guesses: cumulative acknowledgements, and the times to echo.
    for guess in 0..400 {
        for (command, number, una) in [(0x54, 0, guess / 8), (0x52, 0, 1)] {
            let words = [1, 0x0080_0000 | command, guess * 10, number, una, 0];
            server.offer(HOME, words.map(u32::to_le_bytes).concat());
            sent += 24;
        }
        received += server.run(10);
        assert!(received <= 3 * sent);
    }
    assert_eq!(server.listener.link(id).unwrap().backlog(), 50_004);
}

#[test]
fn a_trusted_peer_gets_a_long_answer_to_a_short_frame_whichever_datagram_is_lost() {
    for lost in 0..5 {
        let (mut now, mut bytes) = (Instant::now(), Vec::new());
        let mut listener = Listener::new(Default::default(), Entropy::from_seed(1)).unwrap();
        let mut dialer = Dialer::new(now, Default::default(), Entropy::from_seed(2)).unwrap();
        dialer.link_mut().send_frame(b"?").unwrap();
        let (start, mut arrives) = (now, (0..).map(|nth| nth != lost));
        while !dialer.link_mut().poll_frame(&mut bytes) {
            while dialer.poll_transmit(now, &mut bytes) {
                if arrives.next().unwrap() {
                    listener.handle_datagram(now, HOME, &mut bytes);
                }
            }
            listener.handle_timeout(now);
            if let Some(ListenerEvent::Accepted(id)) = listener.poll_event() {
                let link = listener.link_mut(id).unwrap();
                link.mark_authenticated();
                link.send_frame(&[0; 50_000]).unwrap();
            }
            while listener.poll_transmit(now, &mut bytes).is_some() {
                if arrives.next().unwrap() {
                    dialer.handle_datagram(now, &mut bytes);
                }
            }
            now += ms(10);
            assert!(
                now - start < ms(if lost == 2 { 2500 } else { 750 }),
                "{lost}"
            );
        }
    }
}

#[test]
fn debug_output_shows_no_frame() {
    let mut server = Server::new(|_| {});
    server.offer(HOME, push(1, 0, &[0, 0, 0, 3, 201, 202, 203]));
    let id = server.events()[0].link();
    let link = server.listener.link_mut(id).unwrap();
    link.send_frame(&[201, 202, 203]).unwrap();
    assert!(!format!("{:?}", server.listener).contains("201, 202"));
}

#[test]
fn an_unauthenticated_peer_is_buffered_a_few_kilobytes_and_for_a_while() {
    let mut server = Server::new(|_| {});
    let id = server.open(HOME);
    let frame = [&[0, 0, 3, 0xe8][..], &[0; 1000]].concat();
    for number in 1..100 {
        server.offer(HOME, push(1, number, &frame));
        server.run(100);
    }
    let link = server.listener.link_mut(id).unwrap();
    assert_eq!(
        (0..100)
            .filter(|_| link.poll_frame(&mut Vec::new()))
            .count(),
        6
    );
    server.run(100);
    let expired = ListenerEvent::Closed(id, CloseCause::Unauthenticated(ms(10_000)));
    assert_eq!(server.events().pop(), Some(expired));
}

#[test]
fn an_empty_frame_ends_the_link_by_name() {
    let mut server = Server::new(|_| {});
    server.offer(HOME, push(1, 0, &[0; 4]));
    let id = server.events()[0].link();
    assert!(
        !server
            .listener
            .link_mut(id)
            .unwrap()
            .poll_frame(&mut Vec::new())
    );
    assert_eq!(server.listener.poll_timeout(), Some(server.now));
    server.run(10);
    let cause = CloseCause::BadFrameLength(FrameError::Empty);
    assert_eq!(
        server.listener.poll_event(),
        Some(ListenerEvent::Closed(id, cause))
    );
    assert!(server.listener.link(id).is_some());
    assert_eq!(server.listener.poll_event(), None);
    assert!(server.listener.link(id).is_none());
}

#[test]
fn an_old_id_never_names_the_next_link_at_its_index() {
    let mut server = Server::new(|_| {});
    let old = server.open(HOME);
    server.listener.remove(old);
    let new = server.open(HOME);
    assert_eq!(old.index(), new.index());
    assert!(old < new);
    assert!(server.listener.link_mut(old).is_none());
    assert!(!server.listener.remove(old));
    assert_eq!(server.listener.address(new), Some(HOME.into()));
}

#[test]
fn a_setting_out_of_range_is_named() {
    let mut config = ListenerConfig::default();
    config.link.silence_timeout = Duration::MAX;
    assert_eq!(
        config.validate().unwrap_err().setting(),
        "link.silence_timeout"
    );
    let mut config = ListenerConfig::default();
    config.accept_rate = Rate::per_second(0);
    let error = Listener::new(config, Entropy::from_seed(1)).unwrap_err();
    assert_eq!(error.setting(), "accept_rate");
}

#[test]
fn a_quiet_link_holds_little_memory_and_gives_it_back() {
    let mut server = Server::new(|config| config.accept_rate = Rate::per_second(10_000));
    let open_all = |server: &mut Server| {
        for port in 1..=1000 {
            server.open(SocketAddr::from(([127, 0, 0, 1], port)));
        }
        server.run(10);
    };
    let held = allocation_counter::measure(|| open_all(&mut server)).bytes_current;
    assert!(held / 1000 < 10_000, "{held}");

    let expire_all = |server: &mut Server| {
        server.run(6000);
        assert_eq!(server.events().len(), 1000);
    };
    expire_all(&mut server);
    let grown = allocation_counter::measure(|| {
        open_all(&mut server);
        expire_all(&mut server);
    });
    assert!(grown.bytes_current < held / 100, "{grown:?}");
}

#[test]
fn a_connection_carries_one_link_and_its_transport_hears_what_becomes_of_that() {
    let mut server = Server::new(|config| config.max_pending_per_ip = 1);
    let relayed = |id| Address::connection(Carrier::datagrams(Transport::Other, 1000), id, None);
    let (first, second) = (server.open(relayed(1)), server.open(relayed(2)));
    let another = server.offer(relayed(1), initial(2));
    assert_eq!(another, Some(DropCause::OtherConversation));

    server
        .listener
        .link_mut(first)
        .unwrap()
        .mark_authenticated();
    server.run(10);
    server.offer(relayed(2), Vec::new());
    let lost = ListenerEvent::Closed(second, CloseCause::ConnectionLost);
    assert_eq!(server.events(), [lost]);
    let standings = Vec::from_iter(std::iter::from_fn(|| server.listener.poll_standing()));
    let expected = [
        (relayed(1), Standing::Authenticated),
        (relayed(2), Standing::Ended),
    ];
    assert_eq!(standings, expected);
    let share = server.listener.stats().over(Transport::Other);
    assert_eq!((share.links, share.accepted), (1, 2));
}

#[test]
fn an_ip_address_has_one_cap_over_all_transports() {
    let mut server = Server::new(|config| config.max_pending_per_ip = 1);
    let link = server.open(HOME);
    let browser = Address::connection(Carrier::stream(Transport::WebSocket), 0, Some(HOME));
    assert_eq!(
        server.offer(browser, initial(1)),
        Some(DropCause::TooManyFromIp)
    );
    // Anyone can forge an empty datagram, so over UDP it ends nothing.
    assert_eq!(server.offer(HOME, Vec::new()), Some(DropCause::Undersize));
    assert_eq!(server.listener.link(link).unwrap().close_cause(), None);
}
