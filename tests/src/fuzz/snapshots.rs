//! The decoders of state and input, in both modes, with no link in the way.

use tickwire_game::{Tick, Update};
use tickwire_replica::internal::{ClassicDecoder, InputDecoder, LaneDecoder};
use tickwire_rpg::Rpg;
use tickwire_wire::Message;
use tickwire_wire::internal::lane::channel;

use super::recording::{self, MODES, USER, adapter};
use super::script::{Script, steps};
use crate::rig::Heard;

const STATE: u8 = 0;
const RELIABLE: u8 = 1;
const INPUT: u8 = 2;
const CLASSIC: u8 = 3;

/// A refused packet reports nothing.
pub(super) fn run(input: &[u8]) {
    let (mut lane, mut inputs) = (LaneDecoder::<Rpg>::new(), InputDecoder::<Rpg>::new());
    let (mut classic, mut update) = (None, Update::default());
    for (operation, argument, bytes) in steps(input) {
        let mut accepted = 0;
        update.clear();
        let decoded = match operation % 4 {
            STATE => lane.handle_packet(bytes, &mut update).is_ok(),
            RELIABLE => lane.handle_reliable(bytes, &mut update).is_ok(),
            INPUT => inputs
                .decode(bytes, Tick(argument.into()), |_| accepted += 1)
                .is_ok(),
            CLASSIC.. => {
                let decoder = classic.get_or_insert_with(|| ClassicDecoder::new(adapter(), USER));
                let decoded = decoder.decode(bytes, &mut update).is_ok();
                // A client ends the session here.
                classic.take_if(|_| !decoded);
                decoded
            }
        };
        let news = update.entities.len() + update.removed.len() + update.events.len();
        assert!(decoded || accepted + news == 0);
        lane.write_ack(&mut Vec::new());
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let seed = |(terms, encoding)| {
        let (recording, mut script) = (recording::play(terms, encoding), Script::default());
        for heard in recording.down.into_iter().chain(recording.up.concat()) {
            match heard {
                Heard::Unreliable(channel::STATE, packet) => script.step(STATE, 0, packet),
                Heard::Unreliable(channel::INPUT, packet) => script.step(INPUT, 20, packet),
                Heard::Unreliable(..) => continue,
                Heard::Frame(body) => match Message::decode(&body).unwrap() {
                    Message::LaneData(data) => script.step(RELIABLE, 0, data.payload),
                    Message::Snapshot(_) => script.step(CLASSIC, 0, body),
                    _ => continue,
                },
            };
        }
        script.0
    };
    MODES.map(seed).into()
}
