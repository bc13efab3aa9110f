//! What a panic in the game's code costs.

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::{Game, StampedInput, StepContext, Tick, TickRate};

use crate::internal::{Finished, Realm};
use crate::{Outgoing, PlayerId, Reason, Refusal, Rules, TaskError, World, WorldConfig};

/// Whatever is given `true` panics.
struct Mine;

impl Game for Mine {
    type Input = bool;
    type Entity = u32;
    type Global = ();
    type Event = ();
    type Command = bool;
    type Reply = ();
    type Push = u32;
    type JoinData = bool;

    fn step(&self, steps: &mut u32, explode: &bool, _: &mut StepContext<'_, Self>) {
        assert!(!explode, "boom");
        *steps += 1;
    }

    fn position(_: &u32) -> Option<[f32; 3]> {
        None
    }
}

impl Rules<Mine> for Mine {
    fn join(&mut self, world: &mut World<Mine>, id: PlayerId, boom: &bool) -> Result<(), Refusal> {
        world.spawn_for(id, 0);
        assert!(!boom, "boom");
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        let player = world.player(player).unwrap();
        assert_ne!(player.user_id(), "boom");
        let steps = *world.entity(player.controlled()[0]).unwrap();
        world.broadcast(steps).unwrap();
    }

    fn command(&mut self, _: &mut World<Mine>, _: PlayerId, boom: bool) -> Result<(), Refusal> {
        assert!(!boom, "boom");
        Ok(())
    }
}

fn realm() -> Realm<Mine> {
    let (rate, config) = (TickRate::default(), WorldConfig::default());
    Realm::new(Arc::new(Mine), Box::new(Mine), rate, config)
}

fn reports(realm: &mut Realm<Mine>) -> Vec<&'static str> {
    let name = |finished| match finished {
        Finished::Panicked(panic) if panic.message.contains("boom") => panic.hook,
        Finished::SaveLost {
            error: TaskError::Panicked,
            ..
        } => "lost",
        other => panic!("{other:?}"),
    };
    let all = std::iter::from_fn(|| realm.poll_finished(Duration::ZERO));
    all.map(name).collect()
}

#[test]
fn a_panic_in_a_call_for_one_player_costs_that_call() {
    let mut realm = realm();
    let internal = Refusal::from(Reason::InternalError);
    let player = realm.join("boom", "", &false).unwrap();
    assert_eq!(realm.join("other", "", &true), Err(internal.clone()));
    assert_eq!(realm.command(player, true), Err(internal));
    assert_eq!(realm.command(player, false), Ok(()));
    assert!(realm.leave(player));
    assert_eq!(reports(&mut realm), ["join", "command", "leave", "lost"]);
    let stats = realm.stats();
    assert_eq!((stats.players, stats.entities, stats.panics), (0, 0, 3));
    assert!(!realm.has_failed());
}

#[test]
fn a_panic_in_a_step_ends_the_world_and_leaves_its_entity_to_be_saved() {
    let mut realm = realm();
    let player = realm.join("user", "", &false).unwrap();
    realm.tick();
    realm.set_input(player, StampedInput::new(Tick(0), true));
    realm.tick();
    realm.tick();
    assert!(realm.has_failed());
    assert!(realm.join("late", "", &false).is_err() && realm.command(player, false).is_err());
    realm.leave(player);
    assert_eq!(realm.poll_outgoing(), Some(Outgoing::Broadcast(1)));
    assert_eq!(reports(&mut realm), ["tick"]);
}
