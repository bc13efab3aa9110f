//! Presses and taps, at frame rates above and below the tick rate.

use tickwire::prelude::*;
use tickwire::sim::{Frames, Simulation};

use super::shop::{Forger, Stick, Visit};
use crate::support::{SECOND, await_world, link};

#[derive(Clone, Debug, Default, Delta)]
struct Pad {
    jump: Press,
    slots: [Press<u8>; 2],
    seat: Seat,
    crouch: bool,
    /// Made one-shot by a hand-written `take_actions`.
    wave: bool,
}

#[derive(Clone, Debug, Default, Delta)]
enum Seat {
    #[default]
    Walking,
    Driving {
        horn: Option<Press>,
    },
}

/// What the steps have seen.
#[derive(Clone, Debug, Default, Delta, PartialEq)]
struct Tally {
    jumps: u32,
    horns: u32,
    waves: u32,
    crouches: u32,
    crouching: bool,
    slots: Vec<u8>,
}

struct Arcade;

impl Game for Arcade {
    type Input = Pad;
    type Entity = Tally;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, tally: &mut Tally, pad: &Pad, _: &mut StepContext<'_, Self>) {
        tally.jumps += u32::from(pad.jump.is_pressed());
        tally.waves += u32::from(pad.wave);
        tally.crouches += u32::from(pad.crouch && !tally.crouching);
        tally.crouching = pad.crouch;
        tally.slots.extend(pad.slots[1].get());
        if let Seat::Driving { horn: Some(horn) } = pad.seat {
            tally.horns += u32::from(horn.is_pressed());
        }
    }

    fn position(_: &Tally) -> Option<[f32; 3]> {
        None
    }

    fn take_actions(from: &mut Pad, into: &mut Pad) {
        into.wave |= std::mem::take(&mut from.wave);
    }
}

impl Rules<Arcade> for Arcade {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Tally::default());
        Ok(())
    }
}

/// Plays `frames` frames at `rate` a second, then rests. Gives the server's tally, which the client
/// must have predicted, and how many presses the client dropped.
fn play(rate: u32, frames: u32, loss: f64, pad: fn(u32) -> Pad) -> (Tally, u64) {
    let mut sim = Simulation::new(5);
    let server = sim.add_server(ServerBuilder::new(Arcade, Arcade)).unwrap();
    let client = ClientBuilder::direct(Arcade, server.address());
    let client = sim.add_client(client, link(loss)).unwrap();
    sim.set_frames(client, Frames::per_second(rate)).unwrap();
    await_world(&mut sim, client, 5 * SECOND);
    sim.run_for(3 * SECOND);

    let mut frames_left = 0..frames;
    sim.set_script(client, move |_, client| {
        client.set_input(frames_left.next().map(pad).unwrap_or_default());
    });
    sim.run_for(SECOND * frames / rate + 2 * SECOND);
    let id = sim.client(client).controlled().next().unwrap();
    let tally = sim.server(server).world().entity(id).unwrap().clone();
    assert_eq!(sim.client(client).entity(id).as_ref(), Some(&tally));
    (tally, sim.client(client).stats().scene.presses_dropped)
}

#[test]
fn a_hundred_one_frame_presses_act_a_hundred_times_at_any_frame_rate() {
    for rate in [30, 60, 144] {
        let (tally, _) = play(rate, 700, 0.01, |frame| {
            let now = frame % 7 == 0;
            Pad {
                jump: now.into(),
                wave: frame % 7 == 1,
                // The very next frame is in another variant.
                seat: match now {
                    true => Seat::Driving {
                        horn: Some(true.into()),
                    },
                    false => Seat::Walking,
                },
                ..Pad::default()
            }
        });
        let counts = [tally.jumps, tally.horns, tally.waves];
        assert_eq!(counts, [100; 3], "at {rate} frames a second");
    }
}

#[test]
fn presses_between_two_ticks_act_in_turn_with_their_values() {
    let (tally, dropped) = play(1000, 5, 0.01, |frame| Pad {
        slots: [None.into(), Some(frame as u8).into()],
        ..Pad::default()
    });
    assert_eq!(tally.slots, [0, 1, 2, 3, 4]);
    assert_eq!(dropped, 0);
}

#[test]
fn presses_far_faster_than_ticks_are_dropped_and_counted() {
    let (tally, dropped) = play(1000, 200, 0.0, |_| Pad {
        jump: true.into(),
        ..Pad::default()
    });
    assert!(tally.jumps < 30, "{tally:?}");
    assert_eq!(u64::from(tally.jumps) + dropped, 200);
}

#[test]
fn a_one_frame_tap_of_a_held_key_is_seen_and_so_is_a_one_frame_release() {
    let tap = |frame| Pad {
        crouch: frame % 7 == 0,
        ..Pad::default()
    };
    let release = |frame| Pad {
        crouch: frame % 7 != 6,
        ..Pad::default()
    };
    for pad in [tap, release] {
        assert_eq!(play(144, 700, 0.01, pad).0.crouches, 100);
    }
}

/// How many separate taps the rules see while `tap` plays.
fn taps_seen(adapter: Option<Forger>, tap: impl FnOnce(&mut Visit)) -> usize {
    let mut visit = Visit::new(adapter);
    visit.sim.client_mut(visit.bob).disconnect();
    visit.sim.run_for(SECOND);
    tap(&mut visit);
    visit.sim.run_for(4 * SECOND);
    let sticks = &visit.till.0.lock().unwrap().sticks;
    let taps = sticks
        .windows(2)
        .filter(|two| !two[0].brake && two[1].brake);
    taps.count()
}

fn braking(brake: bool) -> Stick {
    Stick {
        brake,
        ..Stick::new(0.0, 0.0)
    }
}

#[test]
fn a_tap_is_seen_even_if_a_long_frame_makes_it_late() {
    let seen = taps_seen(None, |visit| {
        for _ in 0..3 {
            visit.sim.client_mut(visit.ann).set_input(braking(true));
            visit.sim.client_mut(visit.ann).set_input(braking(false));
            visit.sim.stall_client(visit.ann, SECOND / 6);
            visit.sim.run_for(5 * SECOND);
        }
    });
    assert_eq!(seen, 3);
}

#[test]
fn quick_taps_are_seen_apart_in_classic_mode() {
    let mut taps = (0..400).map(|frame| frame % 10 == 0);
    let seen = taps_seen(Some(Forger::default()), |visit| {
        // A tap that is lost and sent again can land on the tick before the next one.
        let lossless = Conditions::from_round_trip(SECOND * 3 / 100, SECOND / 200, 0.0);
        visit.sim.set_conditions(visit.ann, lossless).unwrap();
        visit.sim.set_script(visit.ann, move |_, client| {
            client.set_input(braking(taps.next() == Some(true)));
        });
    });
    assert_eq!(seen, 40);
}
