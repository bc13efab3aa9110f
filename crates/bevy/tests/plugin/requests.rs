//! Requests and their replies.

use std::time::Duration;

use bevy::prelude::*;
use tickwire_bevy::SendError;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;
use tickwire_bevy::tickwire::client::{CommandError, Reason};

use crate::stage::*;

/// Asks for a monster with this much health.
#[derive(Clone, Debug, Delta)]
struct Summon(#[delta(range = 0..=1000)] u32);

#[derive(Clone, Debug, Delta, PartialEq)]
struct Summoned {
    #[delta(range = 0..=100)]
    health: u32,
    #[delta(via = Mapped)]
    monster: Entity,
}

type Outcome = Reply<Summon, Summoned>;

fn summon(In(asked): In<FromClient<Summon>>, mut commands: Commands) -> Result<Summoned, Refusal> {
    let Summon(health @ 1..) = asked.message else {
        return Err("too_weak".into());
    };
    let monster = (Replicated, Health(health), OwnedBy(asked.player));
    let monster = commands.spawn(monster).id();
    Ok(Summoned { health, monster })
}

fn game(app: &mut App) {
    app.add_request(summon)
        .add_plugins((record::<Outcome>, record::<SendFailed>));
}

fn ask(stage: &mut Stage, app: AppId, healths: impl IntoIterator<Item = u32>) {
    let requests = healths.into_iter().map(|it| ToServer::new(Summon(it)));
    stage.world(app).write_message_batch(requests);
}

/// What was asked and what was answered, by the first.
fn replies(stage: &mut Stage, app: AppId) -> Vec<(u32, Result<u32, SendError>)> {
    let replies = stage.take::<Outcome>(app).into_iter();
    let mut all = Vec::from_iter(replies.map(|it| (it.request.0, it.result.map(|it| it.health))));
    all.sort_by_key(|it| it.0);
    all
}

fn refused(reason: Reason) -> Result<u32, SendError> {
    Err(CommandError::Refused(reason).into())
}

#[test]
fn each_request_of_a_client_and_a_host_gets_its_own_answer_refusal_or_error() {
    let mut stage = Stage::new(serve().playing(), game);
    for app in [stage.server, stage.join()] {
        ask(&mut stage, app, (0..20).chain([101, 1001]));
        stage.net.run_for(4 * SECOND);
        let got = replies(&mut stage, app);
        assert_eq!(got[0], (0, refused(Reason::Custom("too_weak".into()))));
        assert_eq!(got[1..20], Vec::from_iter((1..20).map(|it| (it, Ok(it)))));
        assert_eq!(got[20], (101, refused(Reason::InternalError)));
        assert!(matches!(got[21..], [(1001, Err(SendError::Encode(_)))]));
        assert!(stage.take::<SendFailed>(app).is_empty());
    }
    assert_eq!(stage.all::<With<Health>>(stage.server).len(), 2 * 20);
}

#[test]
fn a_reply_can_name_the_entity_that_its_system_spawned() {
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_plugins((game, record::<FromClient<Target>>))
            .add_client_message::<Target>();
    });
    for app in [stage.server, stage.join()] {
        ask(&mut stage, app, [7]);
        stage.settle();
        // A client may not have had the monster yet, but can name it to the server all the same.
        let monster = stage.take::<Outcome>(app).remove(0).result.unwrap().monster;
        stage
            .world(app)
            .write_message(ToServer::new(Target(monster)));
        stage.settle();
        let named = stage.take::<FromClient<Target>>(stage.server).remove(0);
        let owner = stage.on_server().get::<OwnedBy>(named.message.0);
        assert_eq!(owner.unwrap().0, named.player);
    }
}

#[test]
fn a_request_that_its_session_does_not_outlast_gets_an_error() {
    let mut stage = Stage::new(serve(), game);
    let client = stage.join();
    ask(&mut stage, client, [1]);
    Disconnect.apply(stage.world(client));
    stage.settle();
    ask(&mut stage, client, [2]);
    stage.settle();
    let errors = [CommandError::ConnectionClosed, CommandError::NotConnected];
    let [closed, never] = errors.map(|it| Err(it.into()));
    assert_eq!(replies(&mut stage, client), [(1, closed), (2, never)]);
}

#[test]
fn a_server_that_stops_does_not_wait_for_requests_that_it_has_not_read() {
    for millis in (40..100).step_by(10) {
        let mut stage = Stage::new(serve(), game);
        let client = stage.join();
        ask(&mut stage, client, [1]);
        stage.net.run_for(Duration::from_millis(millis));
        StopServer.apply(stage.on_server());
        stage.net.run_for(2 * SECOND);
        let state = stage.on_server().resource::<State<ServerState>>();
        assert_eq!(*state, ServerState::Stopped);
        assert_eq!(replies(&mut stage, client).len(), 1);
    }
}

#[test]
fn a_player_whom_an_answer_removes_gets_its_replies_and_is_served_no_more() {
    fn judge(In(asked): In<FromClient<u8>>, mut commands: Commands) -> Result<(), Refusal> {
        let mut player = commands.entity(asked.player);
        match asked.message {
            0 => _ = player.insert(Kick("cheat".to_owned())),
            _ => player.despawn(),
        }
        Ok(())
    }
    for way in [0u8, 1] {
        let mut stage = Stage::new(serve().playing(), |app| {
            app.add_plugins((game, record::<Reply<u8, ()>>))
                .add_request(judge);
        });
        for app in [stage.join(), stage.server] {
            ask(&mut stage, app, [1]);
            stage.world(app).write_message(ToServer::new(way));
            ask(&mut stage, app, [2]);
            stage.settle();
            let expected = [(1, Ok(1)), (2, refused(Reason::Unavailable))];
            assert_eq!(replies(&mut stage, app), expected);
            assert_eq!(stage.take::<Reply<u8, ()>>(app)[0].result, Ok(()));
            let reason = &stage.connection(app).reason;
            assert!(matches!(reason, Some(DisconnectReason::Kicked(_))));
        }
    }
}

#[test]
fn a_player_cannot_put_off_its_kick_by_asking_on() {
    let lavish = serve().configure(|config| config.command_rate = config.message_rate);
    let mut stage = Stage::new(lavish, game);
    let client = stage.join();
    let player = stage.player(client);
    for nth in 0..100 {
        ask(&mut stage, client, [0]);
        stage.net.run_for(SECOND / 140);
        if nth == 30 {
            stage.edit(player).insert(Kick("rude".to_owned()));
        }
    }
    assert_eq!(stage.state(client), ClientState::Disconnected);
}

#[test]
fn an_answering_system_sees_simulated_values_and_can_compensate_for_lag() {
    /// How far the player's avatar is from where the last tick left it.
    fn measure(
        In(asked): In<FromClient<()>>,
        avatars: Query<(Entity, &Transform, &ControlledBy)>,
        past: LagCompensation,
    ) -> Result<f32, Refusal> {
        let (avatar, now, _) = avatars.iter().find(|it| it.2.0 == asked.player).unwrap();
        let seen = past.seen_by::<Transform>(asked.player, avatar);
        Ok(seen.ok_or("unseen")?.translation.distance(now.translation))
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        // A game brings this order about with one system that is between the two.
        let order = TickwireSystems::Draw.before(TickwireSystems::Send);
        app.add_plugins(record::<Reply<(), f32>>)
            .configure_sets(PostUpdate, order)
            .add_request(measure);
    });
    for app in [stage.server, stage.join()] {
        stage.pad(app).run = 1.0;
        stage.settle();
        stage.world(app).write_message(ToServer::new(()));
        stage.settle();
        let off = stage.take::<Reply<(), f32>>(app).remove(0).result.unwrap();
        assert!(off < 0.006, "{off}");
    }
}

#[test]
fn a_host_that_leaves_before_the_next_tick_gets_its_answer() {
    let mut stage = Stage::new(serve().playing(), game);
    let host = stage.server;
    let leave = |mut commands: Commands| commands.queue(Disconnect);
    stage.net[host].add_systems(Update, leave.run_if(run_once));
    ask(&mut stage, host, [1]);
    stage.settle();
    assert_eq!(replies(&mut stage, host), [(1, Ok(1))]);
}

#[test]
fn a_host_that_asks_after_its_player_is_despawned_is_refused() {
    let mut stage = Stage::new(serve().playing(), game);
    stage.settle();
    let (host, player) = (stage.server, stage.player(stage.server));
    stage.edit(player).despawn();
    ask(&mut stage, host, [1]);
    stage.settle();
    assert_eq!(
        replies(&mut stage, host),
        [(1, refused(Reason::Unavailable))]
    );
}

#[test]
fn an_unreliable_request_is_carried_out_and_gets_no_reply() {
    let mut stage = Stage::new(serve().playing(), game);
    for app in [stage.server, stage.join()] {
        (stage.world(app)).write_message(ToServer::unreliable(Summon(1)));
        stage.settle();
        assert_eq!(replies(&mut stage, app), []);
    }
    assert_eq!(stage.all::<With<Health>>(stage.server).len(), 2);
}

#[test]
fn a_client_that_expects_another_answer_is_refused() {
    let mut stage = Stage::new(serve(), game);
    let other = app(|app| _ = app.add_request(|_: In<FromClient<Summon>>| Ok::<_, Refusal>(0u8)));
    let client = stage.join_as(other, stage.connect());
    assert!(matches!(
        &stage.connection(client).reason,
        Some(DisconnectReason::Schema(SchemaMismatch::Differs(name))) if name == "Summon"
    ));
}
