use tickwire_delta::{Delta, View};
use tickwire_game::{Game, StepContext, StepOutput};
use tickwire_replica::classic::{
    ClassicAdapter, EntityKind, EntityRecord, PayloadError, StatRecord, StatusRecord,
};
use tickwire_rpg::content::StatId;
use tickwire_rpg::{Command, Kind, Push, Reply, Wander};
use tickwire_wire::proto::InputMessage;

use super::*;

/// Steps a client's copy of its entity through the server's last tick.
fn predict(arena: &Arena, entity: &mut Entity, input: &Input) {
    let (world, mut output) = (arena.world(), StepOutput::default());
    let mut context = StepContext::new(None, world.tick(), world.tick_rate(), world, &mut output);
    world.game().step(entity, input, &mut context);
}

#[test]
fn snapshots_never_correct_a_client_that_predicts_the_same_inputs() {
    for encoding in [Encoding::Protobuf, Encoding::Json] {
        let mut arena = Arena::with(Map::obstacles(), RpgRules::new(config(|_| {})));
        let (hero, mut wander) = (arena.join("ann"), Wander::new(5, [0.0; 2], 14.0));
        let mut watcher = arena.watch(hero, encoding);
        let mut predicted = arena.world().entity(hero.id).unwrap().clone();
        for tick in 1..=1200 {
            let mut input = Input {
                jump: (tick % 71 == 0).into(),
                ..wander.input(predicted.position(), 1.0 / 60.0)
            };
            if tick % 20 == 0 {
                input.cast = bolt([0.0, 20.0, 0.0]).cast;
            }
            let message = watcher
                .decoder
                .write_input(&StampedInput::new(Tick(tick), input));
            arena.realm.set_input(
                hero.player,
                watcher.encoder.read_input(&message, &Input::default()),
            );
            arena.run(1);
            predict(&arena, &mut predicted, &input);

            arena.realm.capture();
            watcher.receive(&arena);
            let own = watcher
                .update
                .entities
                .iter()
                .find(|entity| entity.controlled)
                .unwrap();
            let mut corrected = predicted.clone();
            arena.adapter.overlay(&mut corrected, &own.state);
            assert_eq!(corrected, predicted, "tick {tick}");
        }
    }
}

#[test]
fn the_end_of_a_slow_is_predicted_from_a_snapshot() {
    let mut arena = Arena::new();
    let (ann, bob) = (arena.join_at("ann", 0.0), arena.join_at("bob", 1.0));
    arena.input(ann, bolt([1.0, 0.0, 0.0]));
    arena.run(5);
    let mut watcher = arena.watch(bob, Encoding::Protobuf);
    arena.realm.capture();
    watcher.receive(&arena);
    let mut predicted = watcher.update.entities[1].state.clone();
    assert_eq!(predicted.actor().unwrap().speed, 2.5);

    arena.input(bob, Input::walk([1.0, 0.0]));
    for _ in 0..200 {
        arena.run(1);
        predict(&arena, &mut predicted, &Input::walk([1.0, 0.0]));
    }
    assert_eq!(predicted.position(), arena.actor(bob.id).position);
}

#[test]
fn a_rooted_player_is_sent_as_immobile() {
    for encoding in [Encoding::Protobuf, Encoding::Json] {
        let mut arena = Arena::new();
        let (ann, bob) = (arena.join_at("ann", 0.0), arena.join_at("bob", 1.0));
        let mut watcher = arena.watch(bob, encoding);
        let mut speed_after = |arena: &mut Arena, ticks| {
            arena.run(ticks);
            arena.realm.capture();
            watcher.receive(arena);
            let (_, record, _) = watcher.decoder.records().nth(1).unwrap();
            (record.speed, record.immobile)
        };
        assert_eq!(speed_after(&mut arena, 1), (5.0, false));
        let mut snare = bolt([0.0; 3]);
        let mut cast = *snare.cast.get().unwrap();
        (cast.ability, cast.target) = (tickwire_rpg::content::AbilityId::SNARE, Some(bob.id));
        snare.cast = Some(cast).into();
        arena.input(ann, snare);
        assert_eq!(speed_after(&mut arena, 5), (0.0, true));
        assert_eq!(speed_after(&mut arena, 200), (5.0, false));
    }
}

#[test]
fn others_arrive_within_the_declared_precision_and_without_their_stats() {
    let mut arena = Arena::with(Map::default(), RpgRules::default());
    let (ann, bob) = (arena.join("ann"), arena.join("bob"));
    arena.input(
        bob,
        Input {
            jump: true.into(),
            ..Input::walk([-0.3, -0.7])
        },
    );
    arena.run(10);
    let mut watcher = arena.watch(ann, Encoding::Protobuf);
    arena.realm.capture();
    watcher.receive(&arena);
    assert_eq!(watcher.update.entities.len(), 8);
    for (received, (_, actual)) in watcher.update.entities.iter().zip(arena.world().entities()) {
        assert!(
            received
                .state
                .first_difference(actual, View::Public)
                .is_none()
        );
    }
    assert!(
        watcher
            .decoder
            .records()
            .skip(1)
            .all(|(_, record, _)| record.stats.is_empty())
    );
}

#[test]
fn a_respawn_counts_as_a_teleport() {
    let mut arena = Arena::new();
    let (ann, bob) = (arena.join_at("ann", 4.0), arena.join_at("bob", 5.0));
    let mut watcher = arena.watch(bob, Encoding::Protobuf);
    arena.edit(bob.id).hp = 1;
    arena.input(ann, attack(bob.id));
    let teleports = [1, 300].map(|ticks| {
        arena.run(ticks);
        arena.realm.capture();
        watcher.receive(&arena);
        watcher.update.entities[1].teleports
    });
    assert_eq!(teleports, [0, 1]);
}

#[test]
fn an_invalid_direction_leaves_the_held_one_in_force() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    let encoder = arena.watch(hero, Encoding::Protobuf).encoder;
    let read = |move_x| {
        let message = InputMessage {
            tick: 1,
            move_x,
            jump: true,
            ..Default::default()
        };
        let input = encoder.read_input(&message, &Input::walk([0.0, 1.0])).input;
        assert!(input.jump.is_pressed());
        input.direction
    };
    assert_eq!(
        [f32::NAN, 1.6, 1.5, 0.0].map(read),
        [[0.0, 1.0], [0.0, 1.0], [1.5, 0.0], [0.0, 0.0]]
    );

    // Only the snare, which takes a target, does without its aim.
    let casts = [1, 2, 3].map(|ability_id| {
        let message = InputMessage {
            ability_id,
            aim_x: f32::NAN,
            ..Default::default()
        };
        let input = encoder.read_input(&message, &Input::default()).input;
        input.cast.is_pressed()
    });
    assert_eq!(casts, [false, true, false]);
}

#[test]
fn what_another_server_sends_is_kept_or_defaulted() {
    let adapter = RpgAdapter::new(Arc::default());
    let mut record = EntityRecord::default();
    record.kind = EntityKind::Custom("boss".into());
    let status = |id| StatusRecord {
        id,
        stacks: u32::MAX,
        expires: None,
        source: None,
    };
    record.statuses.extend((200..220).map(status));
    let stat = |id| StatRecord { id, value: 7 };
    record.stats.extend((1..=40).map(stat));
    let entity = adapter.read_entity(&record).unwrap();
    let boss = entity.actor().unwrap();
    assert_eq!(
        (&boss.kind, boss.speed),
        (&Kind::Custom("boss".into()), Actor::DEFAULT_SPEED)
    );
    assert_eq!(boss.statuses().len(), 20);
    assert_eq!(boss.stat(StatId(40)), Some(7));
    let sent = tickwire_delta::Quantized::new(&entity, tickwire_delta::View::Owner).value();
    assert_eq!(sent, entity);

    record.statuses.truncate(4);
    record.stats.truncate(4);
    let entity = adapter.read_entity(&record).unwrap();
    assert_eq!(
        allocation_counter::measure(|| drop(entity.clone())).count_total,
        0
    );

    record.position[0] = f32::INFINITY;
    assert_eq!(adapter.read_entity(&record), None);
}

#[test]
fn commands_and_pushes_cross_as_opcodes_and_payloads() {
    let mut arena = Arena::new();
    let hero = arena.join("ann");
    let mut watcher = arena.watch(hero, Encoding::Protobuf);
    arena.realm.capture();
    watcher.receive(&arena);
    let Watcher {
        encoder,
        decoder,
        update,
        ..
    } = &mut watcher;

    let (opcode, payload) = decoder.write_command(&Command::Say("hi".into())).unwrap();
    assert_eq!(
        encoder.read_command(opcode, &payload),
        Ok(Command::Say("hi".into()))
    );
    assert_eq!(
        encoder.read_command(opcode, &payload[..2]),
        Err(PayloadError::InvalidPayload)
    );
    assert_eq!(
        encoder.read_command(1, &payload),
        Err(PayloadError::UnknownOpcode)
    );
    assert_eq!(
        decoder.read_reply(opcode, &encoder.write_reply(&Reply::Heard(3))),
        Ok(Reply::Heard(3))
    );

    let (opcode, payload) = decoder.write_command(&Command::Warp([1.0, 2.0])).unwrap();
    assert_eq!(
        encoder.read_command(opcode, &payload),
        Ok(Command::Warp([1.0, 2.0]))
    );

    let said = |speaker| Push::Said {
        speaker: Some(speaker),
        text: "hi".into(),
    };
    let push = encoder.write_push(&said(hero.id)).unwrap();
    assert_eq!(
        decoder.read_push(push.opcode, &push.payload),
        Ok(said(update.entities[0].id))
    );
    assert_eq!(
        decoder.read_push(100, b"x"),
        Ok(Push::Other {
            opcode: 100,
            payload: b"x".into()
        })
    );
}
