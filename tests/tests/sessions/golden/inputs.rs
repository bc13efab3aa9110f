//! Input packets, and the reports that answer them.

use tickwire::game::{Tick, TickRate, TickTime};
use tickwire::replica::lane::InputConfig;
use tickwire_game::{InputTiming, StampedInput};
use tickwire_predict::{InputQueue, InputReport};
use tickwire_replica::internal::{InputDecoder, InputEncoder};

use super::Tape;
use super::types::{Stick, Yard};

/// A tick, the stick, and how many ticks earlier the player's view was.
type Made = (u64, f32, bool, Option<f64>);

/// The server's time when each packet arrives, its new inputs, and whether its report gets back.
const PACKETS: [(f64, &[Made], bool); 5] = [
    (65_529.5, &[(65_532, 0.0, false, None)], false),
    (
        65_531.25,
        &[
            (65_533, 0.0, false, Some(9.5)),
            (65_534, 0.5, false, Some(9.5)),
        ],
        true,
    ),
    (
        65_535.75,
        &[
            (65_535, 0.75, true, Some(9.25)),
            (65_536, 1.0, false, Some(10.0)),
        ],
        false,
    ),
    (
        65_538.0,
        &[(65_540, 1.0, false, None), (65_541, -1.0, true, Some(0.0))],
        true,
    ),
    (65_539.0, &[(65_542, -1.0, false, Some(0.0))], true),
];

pub(super) fn script(tape: &mut Tape) {
    tape.comment(
        "Input packets of Yard, in tests/tests/sessions/golden/types.rs, and their reports.",
    );
    tape.comment("Labels end with the server's time, in ticks, when the packet arrived.");
    let mut encoder = InputEncoder::<Yard>::new(InputConfig::default());
    let mut decoder = InputDecoder::<Yard>::new();
    let mut queue = InputQueue::<Yard>::new(InputTiming::Stamped, TickRate::default());
    let mut presses = 0..;
    for (time, inputs, answered) in PACKETS {
        let arrival = TickTime::default().offset(time);
        for &(tick, push, fire, lag) in inputs {
            let mut input = StampedInput::new(Tick(tick), Stick { push, fire });
            input.view_time = lag.map(|lag| TickTime::from(Tick(tick)).offset(-lag));
            input.press_number = fire.then(|| presses.next().unwrap());
            encoder.push(input).unwrap();
        }
        let mut packet = Vec::new();
        encoder.write(&mut packet);
        tape.carry(&format!("input {time}"), [packet], |bytes| {
            let mut lines = Vec::new();
            let accept = |input: StampedInput<Stick>| {
                let view = input.view_time.map(|view| view.since(Tick(0)));
                let (tick, press) = (input.tick, input.press_number);
                lines.push(format!(
                    "{tick} {:?} view={view:?} press={press:?}",
                    input.input
                ));
                queue.handle_input(arrival, input);
            };
            decoder.decode(bytes, arrival.tick(), accept).unwrap();
            lines
        });

        let report = queue.report().unwrap().encode(&mut [0; 8]).into();
        tape.carry(&format!("report {time}"), [report], |bytes| {
            let report = InputReport::decode(bytes).unwrap();
            if answered {
                encoder.acknowledge(report.newest(arrival.tick()));
                encoder.acknowledge_presses(report.presses_received().unwrap_or(0));
            }
            [format!("{report:?}")]
        });
    }
}
