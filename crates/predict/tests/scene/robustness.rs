//! Whatever a peer sends, and whenever, nothing panics or hangs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickwire_game::internal::InputAck;
use tickwire_game::{EntityUpdate, NetId, Removal, SpawnKey, StampedInput, Tick, TickRate, Update};
use tickwire_predict::{DrawnId, InputQueue, InputReport, Scene, SceneConfig, SceneEvent};

use crate::game::{Input, Thing, Yard};
use crate::pair::BOTH;

fn tick() -> impl Strategy<Value = Tick> {
    prop_oneof![8 => 0..200u64, 1 => any::<u64>(), 1 => u64::MAX - 9..].prop_map(Tick)
}

fn id() -> impl Strategy<Value = NetId> {
    (0..3u32, 0..2u32).prop_map(|(index, generation)| NetId::new(index, generation))
}

prop_compose! {
    fn entity()(
        id in id(), tick in tick(), x in prop::num::f32::ANY, flags in any::<[bool; 3]>(), key in 0..400u32,
    ) -> EntityUpdate<Thing> {
        let mut entity = EntityUpdate::new(id, tick, Thing::at(x));
        (entity.controlled, entity.resting, entity.teleports) = (flags[0], flags[1], flags[2].into());
        entity.spawn_key = SpawnKey::new(key);
        entity
    }
}

prop_compose! {
    fn update()(
        snapshot in prop::option::of(tick()),
        entities in prop::collection::vec(entity(), 0..3),
        removed in prop::option::of((id(), tick())),
        ack in prop::option::of((tick(), prop::option::of(tick()))),
    ) -> Update<Yard> {
        let mut update = Update::default();
        (update.snapshot, update.entities) = (snapshot, entities);
        update.removed.extend(removed.map(|(id, tick)| Removal::new(id, tick)));
        update.input_ack = ack.map(|(stamp, applied)| InputAck::new(stamp, applied));
        update
    }
}

fn pause() -> impl Strategy<Value = Duration> {
    prop_oneof![Just(0), 0..100u64, 0..10_000u64].prop_map(Duration::from_millis)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn events_always_tell_what_is_drawn(
        timing in prop::sample::select(&BOTH[..]),
        hz in prop::option::of(1..=1000u32),
        steps in prop::collection::vec((pause(), update(), any::<[u8; 5]>(), any::<bool>()), 0..40),
    ) {
        let rate = hz.and_then(TickRate::new);
        let mut scene = Scene::new(Arc::new(Yard), timing, rate, SceneConfig::default());
        let (mut now, mut told) = (Instant::now(), BTreeSet::new());
        for (pause, mut update, report, fire) in steps {
            now += pause;
            scene.handle_update(now, &mut update).unwrap();
            scene.handle_report(InputReport::decode(&report).unwrap());
            scene.set_input(Input { fire, ..Input::toward(1.0, 0.0) });
            scene.advance(now);
            while let Some(event) = scene.poll_event() {
                match event {
                    SceneEvent::Appeared(id) => prop_assert!(told.insert(DrawnId::Server(id))),
                    SceneEvent::Removed(id) => prop_assert!(told.remove(&DrawnId::Server(id))),
                    _ => {}
                }
            }
            let named = scene.entities().map(|e| e.id).filter(|id| matches!(id, DrawnId::Server(_)));
            prop_assert_eq!(&named.collect::<BTreeSet<_>>(), &told);
            prop_assert!(scene.stats().correction_sum.is_finite());
        }
    }

    #[test]
    fn no_stamp_acts_twice(
        timing in prop::sample::select(&BOTH[..]),
        stamps in prop::collection::vec(tick(), 0..200),
    ) {
        let mut queue = InputQueue::<Yard>::new(timing, TickRate::default());
        let (mut sent, mut jumps) = (BTreeSet::new(), 0);
        for (now, stamp) in (0..).map(Tick).zip(stamps) {
            let jump = Input { jump: true, ..Input::default() };
            queue.handle_input(now.into(), StampedInput::new(stamp, jump));
            sent.insert(stamp);
            jumps += usize::from(queue.take(now.next()).input.jump);
            queue.report();
            prop_assert!(jumps <= sent.len());
        }
    }
}
