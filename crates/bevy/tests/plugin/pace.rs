//! Pausing and scaling `Time<Virtual>`.

use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;

use crate::stage::*;

fn time(stage: &mut Stage, app: AppId) -> Mut<'_, Time<Virtual>> {
    stage.world(app).resource_mut()
}

/// How many ticks each app advances in a second.
fn ticks<const N: usize>(stage: &mut Stage, apps: [AppId; N]) -> [u64; N] {
    let now = |stage: &mut Stage, app| stage.world(app).resource::<CurrentTick>().tick.0;
    let before = apps.map(|app| now(stage, app));
    stage.net.run_for(SECOND);
    std::array::from_fn(|nth| now(stage, apps[nth]) - before[nth])
}

#[test]
fn clients_follow_a_servers_speed_and_not_their_own() {
    let mut stage = Stage::new(serve(), |_| {});
    let (server, client) = (stage.server, stage.join());
    time(&mut stage, client).pause();
    stage.pad(client).run = 1.0;
    for (speed, rate) in [(0.25, 16), (2.0, 128), (100.0, 256)] {
        time(&mut stage, server).set_relative_speed(speed);
        stage.net.run_for(2 * SECOND);
        let before = stage.stats(client);
        let counts = ticks(&mut stage, [server, client]);
        assert!(
            counts.iter().all(|it| it.abs_diff(rate) <= 2 + rate / 20),
            "{counts:?}"
        );
        assert_eq!(stage.stats(client).since(&before).rollbacks, 0);
    }
}

#[test]
fn messages_joins_and_kicks_go_on_in_a_pause_and_a_request_can_end_it() {
    #[derive(Message, Clone, Debug, Delta)]
    struct Notice;
    fn pause(
        In(asked): In<FromClient<bool>>,
        mut time: ResMut<Time<Virtual>>,
    ) -> Result<(), Refusal> {
        match asked.message {
            true => time.pause(),
            false => time.unpause(),
        }
        Ok(())
    }
    let mut stage = Stage::new(serve().playing(), |app| {
        app.add_request(pause)
            .add_server_message::<Notice>()
            .add_plugins((record::<Notice>, record::<Reply<bool, ()>>));
    });
    let [host, ann, bob] = [stage.server, stage.join(), stage.join()];
    stage.world(host).write_message(ToServer::new(true));
    stage.settle();
    assert_eq!(ticks(&mut stage, [host, ann]), [0, 0]);

    let [to_ann, to_bob] = [ann, bob].map(|app| stage.player(app));
    stage.pad(host).jump = true.into();
    stage
        .on_server()
        .write_message_batch([ToClients::push(to_ann, Notice), ToClients::all(Notice)]);
    stage.edit(to_bob).insert(Kick("idle".to_owned()));
    let late = stage.join();
    assert_eq!(stage.take::<Notice>(ann).len(), 1);
    assert_eq!(stage.state(bob), ClientState::Disconnected);
    assert_eq!(stage.all::<With<Player>>(host).len(), 3);

    stage.world(late).write_message(ToServer::new(false));
    stage.net.run_for(2 * SECOND);
    assert_eq!(stage.take::<Reply<bool, ()>>(late)[0].result, Ok(()));
    assert_eq!(stage.take::<Notice>(ann).len(), 1);
    assert!(
        ticks(&mut stage, [host, ann, late])
            .iter()
            .all(|it| it.abs_diff(64) <= 4)
    );
    let avatars = [host, ann, late].map(|app| stage.avatar(app));
    assert_eq!(avatars.map(|it| stage.seen(late, it)), [Some(Jumps(0)); 3]);
}

#[test]
fn a_server_can_start_and_stop_in_a_pause() {
    let mut stage = Stage::new(serve(), |app| {
        app.world_mut().resource_mut::<Time<Virtual>>().pause()
    });
    let (server, orc) = (stage.server, stage.spawn(Health(1)));
    let client = stage.join();
    assert_eq!(stage.all::<With<Player>>(server).len(), 1);
    time(&mut stage, server).unpause();
    stage.settle();
    assert_eq!(stage.seen(client, orc), Some(Health(1)));
    time(&mut stage, server).pause();
    stage.settle();
    StopServer.apply(stage.on_server());
    stage.settle();
    assert!(matches!(
        stage.connection(client).reason,
        Some(DisconnectReason::ServerStopped)
    ));
}

#[test]
fn a_pause_keeps_messages_for_the_fixed_schedules_up_to_a_limit() {
    #[derive(Message, Clone, Debug, Delta)]
    struct Chat;
    let mut stage = Stage::new(serve(), |app| _ = app.add_client_message::<Chat>());
    let (server, client) = (stage.server, stage.join());
    time(&mut stage, server).pause();
    let mut kept_after = |count| {
        for _ in 0..count {
            stage
                .world(client)
                .write_message(ToServer::unreliable(Chat));
            stage.net.run_for(SECOND / 100);
        }
        stage.settle();
        let messages = stage.on_server().resource::<Messages<FromClient<Chat>>>();
        messages.len()
    };
    assert!(kept_after(1000) > 900);
    let kept = kept_after(2500);
    assert!((1024..2100).contains(&kept), "{kept}");
}
