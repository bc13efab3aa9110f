//! Sealed frames, the replay window and the handshake's fields, each against a plain model.

use std::collections::BTreeSet;

use tickwire_seal::{
    ClientHandshake, FrameOpener, FrameSealer, ReplayWindow, ServerHandshake, ServerHello,
    ServerIdentity, Trust,
};

use super::script::{Script, padded, steps};
use crate::rig::secrets;

const KEY: [u8; 32] = [5; 32];

const FORGE: u8 = 0;
const SEAL: u8 = 1;
const TAMPER: u8 = 2;
const WINDOW: u8 = 3;
const HELLO: u8 = 4;

pub(super) fn run(input: &[u8]) {
    let (mut opener, mut highest) = (FrameOpener::from_key(&KEY), None);
    let (mut window, mut seen) = (ReplayWindow::new(), BTreeSet::new());
    let mut greeted = false;
    for (operation, argument, bytes) in steps(input) {
        let number = u64::from_le_bytes(padded(bytes));
        match operation % 5 {
            FORGE => assert!(opener.open(&mut bytes.to_vec()).is_err()),
            SEAL => {
                let ahead =
                    |highest| (1..=FrameOpener::MAX_JUMP).contains(&number.saturating_sub(highest));
                let expected = highest.is_none_or(ahead).then_some(bytes);
                assert_eq!(opener.open(&mut sealed(&KEY, number, bytes)).ok(), expected);
                highest = expected.map(|_| number).or(highest);
            }
            TAMPER => {
                let mut frame = sealed(&KEY, number, bytes);
                let bit = usize::from(argument) * 3 % (frame.len() * 8);
                frame[bit / 8] ^= 1 << (bit % 8);
                assert!(opener.open(&mut frame).is_err());
            }
            WINDOW => {
                let recent = |last: &u64| last.saturating_sub(number) < ReplayWindow::WIDTH;
                let fresh = seen.last().is_none_or(recent) && seen.insert(number);
                assert_eq!(window.insert(number), fresh);
            }
            // A handshake costs as much as a thousand frames.
            HELLO.. if std::mem::replace(&mut greeted, true) => {}
            HELLO.. => hello(bytes),
        }
    }
}

fn sealed(key: &[u8; 32], sequence: u64, plaintext: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    let mut sealer = FrameSealer::from_key(key, sequence);
    sealer.seal(plaintext, &mut frame).unwrap();
    frame
}

/// No hello made without the server's identity passes for it.
fn hello(bytes: &[u8]) {
    let (public_key, signature) = bytes.split_at(bytes.len().min(32));
    let identity = ServerIdentity::from_seed(&KEY);
    let server = ServerHandshake::from_private_key(&KEY);
    server.accept("id", public_key, &secrets(), &identity).ok();

    let identity_key = identity.public_key();
    let mut trust = Trust::new(&identity_key);
    trust.require_identity = true;
    let hello = ServerHello {
        public_key,
        signature,
        ..ServerHello::default()
    };
    let client = ClientHandshake::from_private_key(&KEY);
    assert!(client.finish("id", &hello, &trust).is_err());
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut scripts = vec![Script::default(); 3];
    for number in [0, 1, 1, 1025, 2, 3000, 2049, u64::MAX] {
        let bytes = number.to_le_bytes();
        scripts[0].step(TAMPER, 9, bytes).step(SEAL, 0, bytes);
        scripts[1].step(WINDOW, 0, bytes);
    }
    scripts[0].step(FORGE, 0, sealed(&[6; 32], 0, b"under another key"));
    scripts[2].step(HELLO, 0, [9; 96]);
    scripts.into_iter().map(|script| script.0).collect()
}
