//! Commands, events, pushes and effects.

use std::time::Duration;

use bevy::prelude::*;
use tickwire_bevy::SendError;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;
use tickwire_bevy::tickwire::client::CommandError;

use crate::stage::*;

#[derive(Message, Clone, Debug, Default, Delta, PartialEq)]
struct Note {
    #[delta(range = 0..=1000)]
    number: u32,
    #[delta(via = Mapped<Option<Entity>>)]
    about: Option<Entity>,
    #[delta(owner_only)]
    secret: u8,
}

#[derive(Message, Clone, Debug, Delta, PartialEq)]
struct Thud;

fn note(number: u32) -> Note {
    Note {
        number,
        ..default()
    }
}

fn post(app: &mut App) {
    app.add_client_message::<Note>()
        .add_server_message::<Note>()
        .add_server_message::<Thud>()
        .add_plugins((
            record::<Note>,
            record::<FromClient<Note>>,
            record::<SendFailed>,
        ))
        .add_plugins((record::<Thud>, record::<Cancelled<Thud>>));
}

#[test]
fn commands_arrive_once_and_in_order_from_a_client_and_a_host_however_many_at_once() {
    let mut stage = Stage::new(serve().playing(), post);
    let orc = stage.spawn(());
    for app in [stage.server, stage.join()] {
        let (player, about) = (stage.player(app), stage.copy(app, orc));
        let notes = (0..20).map(|number| {
            ToServer::new(Note {
                about,
                ..note(number)
            })
        });
        stage.world(app).write_message_batch(notes);
        stage.net.run_for(4 * SECOND);
        let got = stage.take::<FromClient<Note>>(stage.server);
        assert!(got.iter().map(|it| it.message.number).eq(0..20));
        assert!(
            got.iter()
                .all(|it| (it.player, it.message.about) == (player, Some(orc)))
        );
    }
}

#[test]
fn a_message_that_is_not_sent_is_reported() {
    let mut stage = Stage::new(serve(), post);
    let (server, client) = (stage.server, stage.join());
    stage.world(client).write_message(ToServer::new(note(1001)));
    stage.on_server().write_message(ToClients::all(note(1001)));
    stage.settle();
    for app in [server, client] {
        let failed = stage.take::<SendFailed>(app);
        assert!(
            matches!(&failed[..], [it] if it.message == "Note" && matches!(it.error, SendError::Encode(_)))
        );
    }
    Disconnect.apply(stage.world(client));
    stage.settle();
    stage
        .world(client)
        .write_message(ToServer::unreliable(note(1)));
    stage.settle();
    assert_eq!(
        stage.take::<SendFailed>(client)[0].error,
        CommandError::NotConnected.into()
    );
    assert!(stage.take::<FromClient<Note>>(server).is_empty());
}

#[test]
fn a_leaving_players_last_command_is_read_while_the_player_is_there() {
    fn check(mut notes: MessageReader<FromClient<Note>>, players: Query<&Player>) {
        assert!(notes.read().all(|note| players.contains(note.player)));
    }
    fn leave(mut server: MessageWriter<ToServer<Note>>, mut commands: Commands) {
        server.write(ToServer::new(note(1)));
        commands.queue(Disconnect);
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_plugins(post)
            .add_systems(Update, check)
            .add_systems(FixedUpdate, check);
    });
    for (app, frame) in [(stage.join(), SECOND / 20), (stage.server, SECOND / 500)] {
        stage.net.set_frame_time(stage.server, frame);
        stage.settle();
        // It does so in every frame, which must not put off its leaving.
        stage.net[app].add_systems(Update, leave);
        stage.settle();
        assert_eq!(stage.take::<FromClient<Note>>(stage.server).len(), 1);
    }
    assert_eq!(stage.all::<With<Player>>(stage.server), []);
}

#[test]
fn what_is_written_before_a_server_stops_arrives_and_what_is_written_after_is_not_sent_by_the_next()
{
    let mut stage = Stage::new(serve().playing(), |app| {
        let announce = |_: On<Remove, Health>, mut out: MessageWriter<ToClients<Note>>| {
            out.write(ToClients::all(note(9)));
        };
        app.add_plugins(post).add_observer(announce);
    });
    let (host, client) = (stage.server, stage.join());
    let player = stage.player(client);
    stage.spawn(Health(1));
    let last = [ToClients::push(player, note(0)), ToClients::all(note(1))];
    stage.on_server().write_message_batch(last);
    StopServer.apply(stage.on_server());
    stage.settle();
    assert_eq!(stage.take::<Note>(client), [note(0), note(1)]);

    stage.net.serve(host, serve().playing());
    stage.spawn(Health(1));
    stage.net.serve(host, serve().playing());
    stage.settle();
    assert_eq!(stage.take::<Note>(host), [note(1)]);
}

#[test]
fn each_audience_gets_its_messages_and_only_one_player_a_private_field() {
    let mut stage = Stage::new(serve().playing(), post);
    let [host, ann, bob] = [stage.server, stage.join(), stage.join()];
    let [to_host, to_ann] = [host, ann].map(|app| stage.player(app));
    let hers = stage.spawn((OwnedBy(to_ann), VisibleTo::new(Viewers::Owner)));
    stage.settle();
    let secret = |number| Note {
        secret: 9,
        ..note(number)
    };
    stage.on_server().write_message_batch([
        ToClients::all(secret(0)),
        ToClients::seeing(hers, secret(1)),
        ToClients::player(to_ann, secret(2)),
        ToClients::push(to_ann, secret(3)),
        ToClients::push_unreliable(to_ann, secret(4)),
        ToClients::push(to_host, secret(5)),
    ]);
    stage.settle();
    let [host, ann, bob] = [host, ann, bob].map(|app| {
        let mut got = Vec::from_iter(
            stage
                .take::<Note>(app)
                .iter()
                .map(|it| (it.number, it.secret)),
        );
        got.sort_unstable();
        got
    });
    assert_eq!(host, [(0, 0), (1, 0), (5, 9)]);
    assert_eq!(ann, [(0, 0), (1, 0), (2, 9), (3, 9), (4, 9)]);
    assert_eq!(bob, [(0, 0)]);
}

#[test]
fn an_event_finds_the_entity_that_its_tick_spawned_or_despawned() {
    let mut stage = Stage::new(serve(), |app| {
        let look =
            |mut notes: MessageReader<Note>, all: Query<&Health>, mut log: ResMut<Log<bool>>| {
                log.extend(notes.read().map(|note| all.contains(note.about.unwrap())));
            };
        app.add_plugins(post)
            .init_resource::<Log<bool>>()
            .add_systems(Update, look);
    });
    let client = stage.join();
    // Each round is on another tick of the snapshot interval.
    for _ in 0..4 {
        let orc = stage.spawn(Health(1));
        let event = || {
            ToClients::seeing(
                orc,
                Note {
                    about: Some(orc),
                    ..note(0)
                },
            )
        };
        stage.on_server().write_message(event());
        stage.net.run_for(SECOND / 2);
        stage.edit(orc).despawn();
        stage.on_server().write_message(event());
        stage.net.run_for(SECOND / 2 + SECOND / 64);
    }
    assert_eq!(stage.take::<bool>(client), [true; 8]);
    assert_eq!(stage.all::<With<Health>>(client), []);
}

#[test]
fn fixed_update_reads_every_message_though_most_frames_have_no_tick_and_some_replay() {
    fn answer(mut notes: MessageReader<FromClient<Note>>, mut out: MessageWriter<ToClients<Note>>) {
        out.write_batch(
            notes
                .read()
                .map(|it| ToClients::push(it.player, it.message.clone())),
        );
    }
    fn read(mut notes: MessageReader<Note>, mut log: ResMut<Log<u32>>) {
        log.extend(notes.read().map(|note| note.number));
    }
    let slow = serve().configure(|config| {
        config.tick_rate = tickwire_bevy::tickwire::game::TickRate::new(20).unwrap();
    });
    let mut stage = Stage::new(slow, |app| {
        let systems = (answer, read.run_if(not(replaying)));
        app.add_plugins(post)
            .init_resource::<Log<u32>>()
            .add_systems(FixedUpdate, systems);
    });
    let client = stage.join();
    let avatar = stage.avatar(client);
    for app in [stage.server, client] {
        stage.net.set_frame_time(app, Duration::from_millis(3));
    }
    for number in 0..20 {
        stage
            .world(client)
            .write_message(ToServer::new(note(number)));
        stage.shove(avatar);
        stage.net.run_for(Duration::from_millis(211));
    }
    stage.settle();
    assert!(stage.stats(client).rollbacks > 15);
    assert_eq!(stage.take::<u32>(client), Vec::from_iter(0..20));
}

/// Has the client roll back on every snapshot, and acts every `period` meanwhile.
fn shake(stage: &mut Stage, client: AppId, period: u32, mut act: impl FnMut(&mut Stage)) {
    let (avatar, before) = (stage.avatar(client), stage.stats(client));
    for nth in 0..20 * period {
        stage.shove(avatar);
        if nth % period == 0 {
            act(stage);
        }
        stage.net.run_for(Duration::from_millis(17));
    }
    stage.net.run_for(3 * SECOND);
    assert!(stage.stats(client).since(&before).rollbacks > 3 * u64::from(period));
}

#[test]
fn a_command_from_a_tick_is_sent_once_though_each_replay_gives_it_other_fields() {
    fn report(
        own: Query<(&Transform, &TickInput<Pad>), With<Controlled>>,
        mut server: MessageWriter<ToServer<Note>>,
    ) {
        for (at, _) in own.iter().filter(|it| it.1.jump.is_pressed()) {
            server.write(ToServer::new(note((at.translation.y * 10.0) as u32)));
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        app.add_plugins(post)
            .add_systems(FixedUpdate, report.after(walk));
    });
    let client = stage.join();
    shake(&mut stage, client, 5, |stage| {
        stage.pad(client).jump = true.into()
    });
    assert_eq!(stage.take::<FromClient<Note>>(stage.server).len(), 20);
    let avatar = stage.avatar(client);
    assert_eq!(stage.seen(client, avatar), Some(Jumps(20)));
}

#[test]
fn a_command_that_a_rollback_moves_to_another_tick_or_first_makes_is_sent_once() {
    fn finish(
        own: Query<(&Transform, &mut Jumps), With<TickInput<Pad>>>,
        mut server: MessageWriter<ToServer<Note>>,
    ) {
        for (at, mut laps) in own {
            if at.translation.x > 2.0 * (laps.0 + 1) as f32 {
                laps.0 += 1;
                server.write(ToServer::new(note(laps.0)));
            }
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        app.add_plugins(post)
            .add_systems(FixedUpdate, finish.after(walk));
    });
    let client = stage.join();
    let avatar = stage.avatar(client);
    stage.pad(client).run = 1.0;
    // A tailwind that the client does not know of has it cross each line sooner than it predicted.
    for _ in 0..256 {
        stage
            .edit(avatar)
            .get_mut::<Transform>()
            .unwrap()
            .translation
            .x += 0.01;
        stage.net.run_for(SECOND / 64);
    }
    stage.pad(client).run = 0.0;
    stage.net.run_for(2 * SECOND);
    let Jumps(laps) = stage.seen(client, avatar).unwrap();
    let got = stage.take::<FromClient<Note>>(stage.server);
    let got = Vec::from_iter(got.iter().map(|it| it.message.number));
    assert!(laps >= 10);
    assert_eq!(got, Vec::from_iter(1..=laps));
}

#[test]
fn each_answer_to_a_message_is_sent_though_a_replay_reads_it_and_all_are_alike() {
    fn answer(
        (mut thuds, tick): (MessageReader<Thud>, Res<CurrentTick>),
        mut server: MessageWriter<ToServer<Note>>,
        mut log: ResMut<Log<bool>>,
    ) {
        for _ in thuds.read() {
            log.push(tick.is_replay);
            server.write(ToServer::new(note(0)));
        }
    }
    let mut stage = Stage::new(serve(), |app| {
        app.add_plugins(post)
            .init_resource::<Log<bool>>()
            .add_systems(FixedUpdate, answer);
    });
    let client = stage.join();
    shake(&mut stage, client, 1, |stage| {
        _ = stage.world(client).write_message(Thud)
    });
    assert!(stage.take::<bool>(client).contains(&true));
    assert_eq!(stage.take::<FromClient<Note>>(stage.server).len(), 20);
}

#[test]
fn commands_of_two_types_keep_their_order_while_they_wait() {
    let mut stage = Stage::new(serve(), |app| {
        app.add_client_message::<Thud>()
            .add_plugins((post, record::<FromClient<Thud>>));
    });
    let client = stage.join();
    let world = stage.world(client);
    world.write_message(ToServer::new(Thud));
    world.write_message_batch((0..30).map(|number| ToServer::new(note(number))));
    stage.settle();
    assert!(stage.take::<FromClient<Note>>(stage.server).len() < 30);
    assert_eq!(stage.take::<FromClient<Thud>>(stage.server).len(), 1);
}

#[test]
fn an_effect_outside_a_tick_is_reported_on_either_end() {
    let mut stage = Stage::new(serve(), post);
    let apps = [stage.server, stage.join()];
    let avatar = stage.avatar(apps[1]);
    for app in apps {
        let entity = stage.copy(app, avatar).unwrap();
        stage.world(app).write_message(Effect::new(entity, Thud));
    }
    stage.settle();
    for app in apps {
        let failed = stage.take::<SendFailed>(app);
        assert!(matches!(&failed[..], [it] if it.error == SendError::OutsideTick));
        assert_eq!(stage.take::<Thud>(app), []);
    }
}

/// A jump makes a thud, or a note if the jumper has `Health`.
fn noisy(app: &mut App) {
    fn land(
        jumpers: Query<(Entity, &TickInput<Pad>, Has<Health>)>,
        mut thuds: MessageWriter<Effect<Thud>>,
        mut notes: MessageWriter<Effect<Note>>,
    ) {
        for (entity, _, is_quiet) in jumpers.iter().filter(|it| it.1.jump.is_pressed()) {
            match is_quiet {
                true => _ = notes.write(Effect::new(entity, note(0))),
                false => _ = thuds.write(Effect::new(entity, Thud)),
            }
        }
    }
    app.add_plugins(post).add_systems(FixedUpdate, land);
}

#[test]
fn everyone_reads_an_effect_once_and_its_maker_at_once() {
    let mut stage = Stage::new(serve().playing(), noisy);
    let [host, jumper, watcher] = [stage.server, stage.join(), stage.join()];
    let avatar = stage.avatar(jumper);
    stage.shove(avatar);
    stage.pad(jumper).jump = true.into();
    stage.net.run_for(SECOND / 30);
    assert_eq!(stage.take::<Thud>(jumper), [Thud]);
    stage.settle();
    assert_eq!(
        [host, jumper, watcher].map(|app| stage.take::<Thud>(app).len()),
        [1, 0, 1]
    );
}

#[test]
fn a_mispredicted_effect_is_cancelled_and_not_taken_for_one_of_another_type() {
    let mut stage = Stage::new(serve(), noisy);
    let client = stage.join();
    let avatar = stage.avatar(client);
    stage.edit(avatar).insert(Health(1));
    stage.net.run_for(SECOND / 32);
    stage.pad(client).jump = true.into();
    stage.settle();
    assert_eq!(stage.take::<Thud>(client), [Thud]);
    assert_eq!(stage.take::<Cancelled<Thud>>(client).len(), 1);
    assert_eq!(stage.take::<Note>(client), [note(0)]);
}
