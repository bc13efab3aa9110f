//! A host's own player meets the limits of size that a client does, with the same errors.

use bevy::prelude::*;
use tickwire_bevy::prelude::*;
use tickwire_bevy::sim::AppId;

use crate::stage::*;

#[derive(Component, Message, Clone, Debug, Default, Delta)]
struct Bulk(#[delta(bytes, max_len = 2_000_000)] Vec<u8>);

fn bulk(len: usize) -> Bulk {
    Bulk(vec![7; len])
}

fn game(app: &mut App) {
    app.add_client_message::<Bulk>()
        .add_server_message::<Bulk>()
        .add_join_data::<Bulk>()
        .add_request(|len: In<FromClient<u32>>| Ok::<_, Refusal>(bulk(len.message as usize)))
        .add_plugins((record::<Bulk>, record::<FromClient<Bulk>>))
        .add_plugins((record::<SendFailed>, record::<Reply<u32, Bulk>>));
}

fn errors(stage: &mut Stage, app: AppId) -> Vec<tickwire_bevy::SendError> {
    Vec::from_iter(stage.take::<SendFailed>(app).into_iter().map(|it| it.error))
}

#[test]
fn in_what_it_sends() {
    let strict = serve().configure(|config| config.max_command_len = 2000);
    let mut stage = Stage::new(strict.playing(), game);
    let [host, client] = [stage.server, stage.join()].map(|app| {
        stage.world(app).write_message_batch([
            ToServer::unreliable(bulk(1150)),
            ToServer::new(bulk(1900)),
            ToServer::new(bulk(2000)),
            ToServer::new(bulk(1_000_001)),
        ]);
        stage.settle();
        let arrived = stage.take::<FromClient<Bulk>>(stage.server).len();
        (arrived, errors(&mut stage, app))
    });
    assert_eq!((client.0, client.1.len()), (1, 3));
    assert_eq!(host, client);
}

#[test]
fn in_what_it_is_sent() {
    let mut stage = Stage::new(serve().playing(), game);
    let [host, client] = [stage.server, stage.join()].map(|app| {
        let player = stage.player(app);
        // The first fits the payload of an envelope, but not with the envelope around it.
        for len in [999_992, 1_000_001] {
            stage.world(app).write_message(ToServer::new(len as u32));
            stage.on_server().write_message_batch([
                ToClients::all(bulk(len)),
                ToClients::player(player, bulk(len)),
                ToClients::push(player, bulk(len)),
            ]);
        }
        stage.on_server().write_message_batch([
            ToClients::push_unreliable(player, bulk(1150)),
            ToClients::push(player, bulk(1150)),
        ]);
        stage.settle();
        let replies = stage.take::<Reply<u32, Bulk>>(app).into_iter();
        let refusals = Vec::from_iter(replies.filter_map(|it| it.result.err()));
        let server = stage.server;
        (
            stage.take::<Bulk>(app).len(),
            refusals,
            errors(&mut stage, server),
        )
    });
    assert_eq!((client.0, client.1.len(), client.2.len()), (1, 2, 7));
    assert_eq!(host, client);
}

#[test]
fn in_its_join_data() {
    let mut stage = Stage::new(serve().playing().with(bulk(3072)), game);
    let client = stage.join_as(app(game), stage.connect().with(bulk(3072)));
    for app in [stage.server, client] {
        let reason = stage.connection(app).reason.as_ref().unwrap();
        assert!(
            reason.to_string().contains("over the limit of 3072"),
            "{reason}"
        );
    }
    assert_eq!(stage.all::<With<Player>>(stage.server), []);
}
