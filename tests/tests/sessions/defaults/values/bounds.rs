//! Values outside their declared bounds.

use tickwire::client::{CommandError, SetupError};
use tickwire::prelude::*;
use tickwire::replica::SendError;

use super::shop::{Card, Forger, Order, Price, Shop, Shopper, Stick, Visit};
use crate::support::{SECOND, events};

#[test]
fn a_command_out_of_range_is_refused_at_the_call_in_both_modes() {
    for adapter in [None, Some(Forger::default())] {
        let mut visit = Visit::new(adapter);
        let refused = visit.sim.client_mut(visit.ann).command(&Order::Pay(250));
        let Err(CommandError::Encode(error)) = refused else {
            panic!("{refused:?}");
        };
        assert_eq!(error.field(), "Pay.0");
        visit.sim.run_for(SECOND);
        assert_eq!(visit.till.0.lock().unwrap().orders, []);
    }
}

#[test]
fn an_unreliable_command_and_join_data_out_of_range_are_refused_at_the_call() {
    let mut visit = Visit::new(None);
    let client = visit.sim.client_mut(visit.ann);
    let refused = client.command_unreliable(&Order::Pay(101));
    assert!(matches!(refused, Err(CommandError::Encode(_))));
    let refused = client.set_join_data(&Card {
        level: 10,
        height: 0.0,
    });
    assert!(matches!(refused, Err(SetupError::JoinData(_))));
}

#[test]
fn an_event_or_push_out_of_range_is_refused_at_the_call() {
    let mut visit = Visit::new(None);
    let world = visit.world();
    let (player, _) = world.players().next().unwrap();
    for refused in [
        world.emit(Price(250), Audience::All),
        world.push(player, Price(250)),
        world.push_unreliable(player, Price(250)),
        world.broadcast(Price(250)),
    ] {
        assert!(matches!(refused, Err(SendError::Encode(_))), "{refused:?}");
    }
}

#[test]
fn a_reply_out_of_range_fails_its_command() {
    let mut visit = Visit::new(None);
    let client = visit.sim.client_mut(visit.ann);
    client.command(&Order::Quote(100)).unwrap();
    client.command(&Order::Quote(250)).unwrap();
    visit.sim.run_for(SECOND);
    let replies = events(&mut visit.sim, visit.ann).into_iter();
    let replies = replies.filter_map(|event| match event {
        Event::CommandDone(_, reply) => Some(reply.ok()),
        _ => None,
    });
    assert_eq!(replies.collect::<Vec<_>>(), [Some(Price(100)), None]);
}

#[test]
fn state_out_of_bounds_arrives_whole_and_keeps_its_secrets() {
    let mut visit = Visit::new(None);
    let id = visit.sim.client(visit.ann).controlled().next().unwrap();
    for (x, health, bag) in [
        (0.0, 150, vec![]),
        (0.0, 100, vec![1, 2, 3]),
        (1e12, 0, vec![]),
        (2.0, 100, vec![1, 2]),
    ] {
        let shopper = |purse| Shopper {
            x,
            health,
            bag: bag.clone(),
            purse,
        };
        *visit.world().teleport(id).unwrap() = shopper(77);
        *visit.world().global_mut() = Price(health);
        visit.sim.run_for(2 * SECOND);
        assert_eq!(visit.sim.client(visit.ann).entity(id), Some(shopper(77)));
        assert_eq!(visit.sim.client(visit.bob).entity(id), Some(shopper(0)));
        assert_eq!(visit.sim.client(visit.bob).global(), Some(&Price(health)));
    }
}

#[test]
fn an_effect_out_of_range_arrives_whole() {
    let mut visit = Visit::new(None);
    visit.sim.client_mut(visit.ann).set_input(Stick {
        shout: Some(250),
        ..Stick::default()
    });
    visit.sim.run_for(SECOND);
    let heard = events(&mut visit.sim, visit.bob);
    assert_eq!(heard.iter().find_map(Event::game_event), Some(&Price(250)));
}

#[test]
fn an_input_out_of_bounds_is_clamped_for_both_ends_and_counted() {
    for (push, lean, counted) in [
        (1.0001, 0.0, false),
        (7.0, 0.0, true),
        (1.0, f32::NAN, true),
    ] {
        let mut visit = Visit::new(None);
        let client = visit.sim.client_mut(visit.ann);
        let clamped_before = client.stats().scene.inputs_clamped;
        client.set_input(Stick::new(push, lean));
        visit.sim.run_for(2 * SECOND);

        let sticks = &visit.till.0.lock().unwrap().sticks;
        let ran = sticks.iter().rfind(|stick| stick.push != 0.0);
        assert_eq!(ran.map(|ran| (ran.push, ran.lean)), Some((1.0, 0.0)));
        let stats = visit.sim.client(visit.ann).stats().scene;
        assert_eq!(stats.last_divergence, None);
        assert_eq!(stats.inputs_clamped > clamped_before, counted);
    }
}

#[test]
fn the_default_that_stands_in_for_a_missing_input_is_within_bounds() {
    for adapter in [None, Some(Forger::default())] {
        let mut visit = Visit::new(adapter);
        visit
            .sim
            .client_mut(visit.ann)
            .set_input(Stick::new(1.0, 0.0));
        visit.sim.run_for(SECOND);
        visit.sim.stall_client(visit.ann, 2 * SECOND);
        visit.sim.run_for(4 * SECOND);
        let sticks = &visit.till.0.lock().unwrap().sticks;
        assert_eq!(sticks.iter().find(|stick| stick.gear != 1), None);
    }
}

#[test]
fn a_build_with_two_variants_swapped_is_refused() {
    mod swapped {
        use tickwire::prelude::*;

        #[derive(Clone, Debug, Delta)]
        pub(super) enum Trade {
            Sell(u8),
            Buy(u8),
        }
    }

    #[derive(Clone, Debug, Delta)]
    enum Trade {
        Buy(u8),
        Sell(u8),
    }

    struct Market<T>(std::marker::PhantomData<T>);

    impl<T: tickwire::game::Data> Game for Market<T> {
        type Input = ();
        type Entity = ();
        type Global = ();
        type Event = ();
        type Command = T;
        type Reply = ();
        type Push = ();
        type JoinData = <Shop as Game>::JoinData;

        fn step(&self, (): &mut (), (): &(), _: &mut StepContext<'_, Self>) {}

        fn position((): &()) -> Option<[f32; 3]> {
            None
        }
    }

    assert_ne!(
        tickwire::game::fingerprint::<Market<Trade>>(),
        tickwire::game::fingerprint::<Market<swapped::Trade>>()
    );
}
