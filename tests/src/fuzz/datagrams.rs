//! A listener that unauthenticated peers send to, with and without the transport key.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire_seal::{DatagramKey, Entropy};
use tickwire_transport::internal::MAX_DATAGRAM;
use tickwire_transport::{Dialer, DialerConfig, Listener, ListenerConfig, ListenerEvent};

use super::script::{Script, steps};
use crate::rig::address;

const PORTS: usize = 8;
const MAX_LINKS: usize = 4;

const RAW: u8 = 0;
const KEYED: u8 = 1;
const WAIT: u8 = 2;

/// Every frame is answered at length, and still nobody gets over three times what it sent.
pub(super) fn run(input: &[u8]) {
    let key = input
        .first()
        .filter(|first| **first >= 0x80)
        .map(|_| DatagramKey::from_bytes(&[3; 32]));
    let mut config = ListenerConfig::default();
    (
        config.datagram_key,
        config.max_links,
        config.max_links_per_ip,
    ) = (key.clone(), MAX_LINKS, 3);
    let mut listener = Listener::new(config, Entropy::from_seed(1)).unwrap();
    let (mut now, mut credit, mut out) = (Instant::now(), [0; PORTS], Vec::new());

    for (operation, argument, bytes) in steps(input) {
        let port = usize::from(argument) % PORTS;
        let mut datagram = bytes.to_vec();
        if let (KEYED, Some(key)) = (operation % 4, &key) {
            datagram.splice(..0, [0; DatagramKey::OVERHEAD]);
            key.encrypt_with_nonce(&mut datagram, [argument; 16]).ok();
        }
        match operation % 4 {
            RAW | KEYED => {
                credit[port] += 3 * datagram.len();
                listener.handle_datagram(now, sender(port), &mut datagram);
            }
            WAIT.. => now += Duration::from_millis(u64::from(argument).pow(2) / 4),
        }
        listener.handle_timeout(now);
        while let Some(event) = listener.poll_event() {
            if let ListenerEvent::Readable(id) = event {
                let link = listener.link_mut(id).unwrap();
                while link.poll_frame(&mut out) {
                    link.send_frame(&out.repeat(4)).ok();
                }
            }
        }
        while let Some(to) = listener.poll_transmit(now, &mut out) {
            let credit = &mut credit[usize::from(to.port())];
            assert!(out.len() <= MAX_DATAGRAM.min(*credit));
            *credit -= out.len();
        }
        assert!(listener.stats().links <= MAX_LINKS);
    }
}

fn sender(port: usize) -> SocketAddr {
    address(port as u8 % 2, port as u16)
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let seed = |keyed: u8| {
        let (mut script, now, mut out) = (Script::default(), Instant::now(), Vec::new());
        for port in 0..6 {
            let entropy = Entropy::from_seed(port.into());
            let mut dialer = Dialer::new(now, DialerConfig::default(), entropy).unwrap();
            for frame in ["join", "and more"] {
                dialer.link_mut().send_frame(frame.as_bytes()).unwrap();
                while dialer.poll_transmit(now, &mut out) {
                    script.step(KEYED | keyed, port, &out);
                }
            }
            script.step(WAIT, 50 + port * 10, []);
        }
        script.0
    };
    vec![seed(0), seed(0x80)]
}
