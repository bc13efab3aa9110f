use tickwire_game::InputTiming::{self, OnArrival, Stamped};
use tickwire_game::internal::InputAck;
use tickwire_game::{SpawnKey, StampedInput, Tick, TickRate, TickTime};
use tickwire_predict::InputQueue;

use crate::game::{Input, Yard};
use crate::pair::BOTH;

struct Server {
    queue: InputQueue<Yard>,
    tick: Tick,
}

impl Server {
    fn new(timing: InputTiming) -> Self {
        let mut server = Self {
            queue: InputQueue::new(timing, TickRate::default()),
            tick: Tick(99),
        };
        server.run();
        server
    }

    fn receive(&mut self, stamp: u64, x: f32, jump: bool) {
        let input = Input {
            jump,
            ..Input::toward(x, 0.0)
        };
        let arrival = TickTime::new(self.tick, 0.5);
        self.queue
            .handle_input(arrival, StampedInput::new(Tick(stamp), input));
    }

    fn run(&mut self) -> (f32, bool) {
        self.tick = self.tick.next();
        let input = self.queue.take(self.tick).input;
        (input.direction[0], input.jump)
    }
}

#[test]
fn stamped_inputs_act_on_their_ticks_in_any_order_of_arrival() {
    let mut server = Server::new(Stamped);
    for stamp in [103, 102, 103, 102] {
        server.receive(stamp, stamp as f32, false);
    }
    assert_eq!([(); 3].map(|()| server.run().0), [0.0, 102.0, 103.0]);
    let stats = server.queue.stats();
    assert_eq!(stats.wait_ticks_sum / stats.used as f64, 2.0);
    assert_eq!(server.queue.report().unwrap().newest(Tick(90)), Tick(103));
}

#[test]
fn silence_repeats_the_direction_for_a_quarter_second_but_not_the_action() {
    for timing in BOTH {
        let mut server = Server::new(timing);
        server.receive(101, 1.0, true);
        assert_eq!(server.run(), (1.0, true));
        assert_eq!([(); 15].map(|()| server.run()), [(1.0, false); 15]);
        assert_eq!(server.queue.held(), &Input::toward(1.0, 0.0));
        assert_eq!(server.run(), (0.0, false));
        assert_eq!(server.queue.held(), &Input::default());
    }
}

#[test]
fn a_late_action_happens_once_however_often_it_arrives() {
    let mut server = Server::new(Stamped);
    let jumps = (0..200).filter(|_| {
        server.receive(99, 1.0, true);
        server.run().1
    });
    assert_eq!(jumps.count(), 1);
    assert_eq!(server.queue.stats().late, 1);
}

#[test]
fn a_late_action_does_not_swallow_a_punctual_one_and_both_keep_their_keys() {
    let mut server = Server::new(Stamped);
    server.receive(100, 0.0, true);
    server.receive(101, 0.0, true);
    for (tick, stamp) in [(101, 100), (102, 101)] {
        let input = server.queue.take(Tick(tick));
        assert!(input.input.jump);
        assert_eq!(input.spawn_key, SpawnKey::for_step(Tick(stamp), 0));
    }
    assert!(!server.queue.take(Tick(103)).input.jump);
}

#[test]
fn presses_that_were_held_back_act_one_to_a_tick() {
    for timing in BOTH {
        let mut server = Server::new(timing);
        (91..=100).for_each(|stamp| server.receive(stamp, 1.0, true));
        assert_eq!([(); 10].map(|()| server.run()), [(1.0, true); 10]);
        assert_eq!(server.run(), (1.0, false));
    }
}

#[test]
fn a_press_acts_up_to_a_second_and_a_half_late() {
    let mut server = Server::new(Stamped);
    (10..=11).for_each(|stamp| server.receive(stamp, 0.0, true));
    assert_eq!([(); 2].map(|()| server.run().1), [true, false]);
    assert_eq!(server.queue.stats().presses_dropped, 1);
}

#[test]
fn a_tick_that_is_stamped_anew_gets_the_newer_input() {
    let mut server = Server::new(Stamped);
    server.receive(101, 1.0, true);
    server.receive(101, -1.0, false);
    assert_eq!(server.run(), (-1.0, true));
}

#[test]
fn stamps_more_than_a_second_and_a_half_ahead_are_dropped() {
    let mut server = Server::new(Stamped);
    for stamp in [189, 190, 191, u64::MAX] {
        server.receive(stamp, 1.0, false);
    }
    assert_eq!(server.queue.stats().dropped, 2);
    assert_eq!(server.queue.report().unwrap().newest(Tick(100)), Tick(190));
}

#[test]
fn on_arrival_the_newest_moves_and_every_action_counts() {
    let mut server = Server::new(OnArrival);
    server.receive(5, 1.0, true);
    server.receive(7, 2.0, false);
    server.receive(6, 3.0, false);
    assert_eq!(server.queue.ack(), None);
    assert_eq!(server.run(), (2.0, true));
    server.receive(7, 4.0, true);
    assert_eq!(server.run(), (2.0, false));
    assert_eq!(
        server.queue.ack(),
        Some(InputAck::new(Tick(7), Some(Tick(101))))
    );
    assert_eq!(server.queue.stats().dropped, 2);
}

#[test]
fn on_arrival_a_tap_within_one_tick_is_seen_by_that_tick_only() {
    let mut queue = InputQueue::<Yard>::new(OnArrival, TickRate::default());
    for (stamp, crouch) in [(1, true), (2, false), (3, false)] {
        let input = Input {
            crouch,
            ..Input::default()
        };
        queue.handle_input(Tick(9).into(), StampedInput::new(Tick(stamp), input));
    }
    let crouching = [10, 11].map(|tick| queue.take(Tick(tick)).input.crouch);
    assert_eq!(crouching, [true, false]);
}

#[test]
fn on_arrival_a_flood_of_actions_is_cut_off() {
    let mut server = Server::new(OnArrival);
    (1..=91).for_each(|stamp| server.receive(stamp, 1.0, true));
    server.run();
    assert_eq!(server.queue.ack().unwrap().stamp, Tick(2));
    assert_eq!(server.queue.stats().presses_dropped, 1);
}
