//! What a client that checks nothing can get to the rules.

use std::time::{Duration, Instant};

use tickwire::client::CommandError;
use tickwire::prelude::*;
use tickwire::server::Guard;

use super::shop::{Card, Forger, Order, Price, Shop, Shopper, Stick, Till, Visit};
use crate::support::SECOND;

#[test]
fn nan_and_long_lists_are_refused_at_the_call() {
    let mut visit = Visit::new(None);
    let client = visit.sim.client_mut(visit.ann);
    for order in [Order::Weigh(f32::NAN), Order::List(vec![0; 1025])] {
        let refused = client.command(&order);
        assert!(matches!(refused, Err(CommandError::Encode(_))), "{order:?}");
    }
    let longest = Order::List(vec![0; 1024]);
    client.command(&longest).unwrap();
    visit.sim.run_for(SECOND);
    assert_eq!(visit.till.0.lock().unwrap().orders, [longest]);
}

#[test]
fn bad_commands_through_a_classic_adapter_are_refused_and_counted() {
    let orders = [
        Order::Weigh(f32::NAN),
        Order::Weigh(f32::INFINITY),
        Order::List(vec![0; 1025]),
        Order::Pay(250),
        Order::Pay(100),
    ];
    let mut visit = Visit::new(Some(Forger {
        orders: (0..).zip(orders).collect(),
        ..Forger::default()
    }));
    for number in 0..5 {
        let client = visit.sim.client_mut(visit.ann);
        client.command(&Order::Quote(number)).unwrap();
    }
    visit.sim.run_for(SECOND);
    assert_eq!(visit.till.0.lock().unwrap().orders, [Order::Pay(100)]);
    let stats = visit.sim.server(visit.server).stats();
    assert_eq!(stats.guards.get(&Guard::ValueRefused), Some(&4));
}

#[test]
fn no_input_out_of_range_gets_through_a_classic_adapter() {
    for (direction, fastest) in [
        ([50.0, 0.0], 1.0),
        ([1.0001, 0.0], 1.0),
        ([1.0, f32::NAN], 0.0),
    ] {
        let mut visit = Visit::new(Some(Forger {
            direction,
            ..Forger::default()
        }));
        visit.sim.client_mut(visit.ann).set_input(Stick {
            push: -1.0,
            ..Stick::default()
        });
        visit.sim.run_for(SECOND);
        let sticks = &visit.till.0.lock().unwrap().sticks;
        let pushes = sticks.iter().map(|stick| stick.push);
        assert_eq!(pushes.fold(0.0, f32::max), fastest, "{direction:?}");
    }
}

/// The shop as built by someone who has switched the client's own checks off.
mod lax {
    use tickwire::prelude::*;

    #[derive(Clone, Debug, Default, Delta)]
    pub(super) struct Stick {
        #[delta(range = -1.0..=1.0, step = 0.01)]
        pub(super) push: f32,
        #[delta(non_finite)]
        pub(super) lean: f32,
        #[delta(range = 1..=9)]
        pub(super) gear: u8,
        pub(super) brake: bool,
        pub(super) shout: Option<u8>,
    }

    #[derive(Clone, Debug, Delta)]
    pub(super) enum Order {
        Pay(#[delta(range = 0..=100)] u8),
        Weigh(#[delta(non_finite)] f32),
        List(Vec<u8>),
        Quote(u8),
    }

    #[derive(Clone, Debug, Default, Delta)]
    pub(super) struct Card {
        #[delta(range = 0..=9)]
        pub(super) level: u8,
        #[delta(non_finite)]
        pub(super) height: f32,
    }
}

struct LaxShop;

impl Game for LaxShop {
    type Input = lax::Stick;
    type Entity = Shopper;
    type Global = Price;
    type Event = Price;
    type Command = lax::Order;
    type Reply = Price;
    type Push = Price;
    type JoinData = lax::Card;

    fn step(&self, _: &mut Shopper, _: &lax::Stick, _: &mut StepContext<'_, Self>) {}

    fn position(shopper: &Shopper) -> Option<[f32; 3]> {
        Shop::position(shopper)
    }
}

/// Runs frames until `done` says so. A simulation holds only one game, so this is on real sockets.
#[track_caller]
fn play(client: &mut Client<LaxShop>, mut done: impl FnMut(&mut Client<LaxShop>) -> bool) {
    let deadline = Instant::now() + 60 * SECOND;
    while !done(client) {
        assert!(Instant::now() < deadline, "{}", client.stats());
        client.update();
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn nan_on_the_lane_is_refused_wherever_it_comes_and_counted() {
    let till = Till::default();
    let server = ServerBuilder::new(Shop, till.clone());
    let server = server.bind("127.0.0.1:0").unwrap();
    let refused = || {
        let guards = server.stats().guards;
        let counts = [Guard::ValueRefused, Guard::InputNotFinite].map(|guard| guards.get(&guard));
        counts.into_iter().flatten().sum::<u64>()
    };
    let join = |height| {
        let client = ClientBuilder::direct(LaxShop, server.local_addr());
        let card = lax::Card { level: 0, height };
        client.join_data(card).connect().unwrap()
    };

    play(&mut join(f32::NAN), |client| match client.poll_event() {
        Some(Event::Joined(_)) => panic!("a NaN in the join data was let in"),
        event => matches!(event, Some(Event::ConnectFailed(_))),
    });
    let mut client = join(0.0);
    play(&mut client, |client| client.controlled().next().is_some());
    let sends: [fn(&mut Client<LaxShop>); 3] = [
        |client| _ = client.command(&lax::Order::Weigh(f32::NAN)).unwrap(),
        |client| {
            client
                .command_unreliable(&lax::Order::Weigh(f32::NAN))
                .unwrap()
        },
        |client| {
            client.set_input(lax::Stick {
                lean: f32::INFINITY,
                ..lax::Stick::default()
            })
        },
    ];
    play(&mut client, |_| refused() > 0);
    for send in sends {
        let before = refused();
        send(&mut client);
        play(&mut client, |_| refused() > before);
    }

    let seen = till.0.lock().unwrap();
    assert_eq!(seen.cards, [Card::default()]);
    assert_eq!(seen.orders, []);
    assert!(seen.sticks.iter().all(|stick| stick.lean == 0.0));
}
