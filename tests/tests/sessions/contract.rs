//! Every part of the game contract, through the same client and server that run `rpg`.

use tickwire::client::Reason;
use tickwire::client::{CommandError, ConnectError, Mode};
use tickwire::prelude::*;
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::ferry::*;
use crate::support::*;

type Sim = Simulation<Ferry>;

fn harbour() -> (Sim, ServerId) {
    let mut sim = Simulation::new(11);
    let server = ServerBuilder::new(FERRY, Harbour::default());
    let server = server.configure(|config| config.world.interest_radius = 100.0);
    let server = sim.add_server(server).unwrap();
    (sim, server)
}

fn enter(sim: &mut Sim, server: ServerId, role: Role) -> ClientId {
    let client = ClientBuilder::direct(FERRY, server.address()).join_data(role);
    let client = sim.add_client(client, link(0.03)).unwrap();
    await_world(sim, client, 5 * SECOND);
    sim.run_for(2 * SECOND);
    client
}

fn sailor(sim: &mut Sim, server: ServerId, name: &str) -> (ClientId, NetId) {
    let client = enter(sim, server, Role::Sailor(name.into()));
    let id = sim.client(client).controlled().next().unwrap();
    (client, id)
}

fn push(sim: &mut Sim, client: ClientId, push: f32) {
    sim.client_mut(client)
        .set_input(Input { push, fire: false });
}

/// Sends a command, and gives its outcome and everything else that happened meanwhile.
fn order(
    sim: &mut Sim,
    client: ClientId,
    order: Order,
) -> (Result<Answer, CommandError>, Vec<Event<Ferry>>) {
    let id = sim.client_mut(client).command(&order).unwrap();
    sim.run_for(2 * SECOND);
    let mut events = events(sim, client);
    let at = events
        .iter()
        .position(|event| matches!(event, Event::CommandDone(done, _) if *done == id));
    let Event::CommandDone(_, outcome) = events.remove(at.unwrap()) else {
        unreachable!()
    };
    (outcome, events)
}

fn scene_events(events: Vec<Event<Ferry>>) -> Vec<SceneEvent<News>> {
    let events = events.into_iter().filter_map(|event| match event {
        Event::Scene(event) => Some(event),
        _ => None,
    });
    events.collect()
}

#[test]
fn join_data_reaches_the_rules_and_their_push_comes_back() {
    let (mut sim, server) = harbour();
    let (ann, _) = sailor(&mut sim, server, "Ann");
    assert_eq!(sim.client(ann).join_info().unwrap().mode, Mode::Lane);
    let events = events(&mut sim, ann);
    assert!(
        events
            .iter()
            .any(|one| matches!(one, Event::Push(Notice::Welcome(name)) if name == "Ann"))
    );
}

#[test]
fn the_rules_can_refuse_a_join() {
    let (mut sim, server) = harbour();
    let client =
        ClientBuilder::direct(FERRY, server.address()).join_data(Role::Sailor(String::new()));
    let client = sim.add_client(client, link(0.0)).unwrap();
    sim.run_for(8 * SECOND);
    let last = events(&mut sim, client).pop();
    assert!(
        matches!(last, Some(Event::ConnectFailed(ConnectError::Refused { error, .. })) if error == Reason::Custom("nameless".into()))
    );
}

#[test]
fn a_step_that_reads_the_game_the_global_state_and_other_entities_is_predicted_exactly() {
    let (mut sim, server) = harbour();
    sim.server_mut(server).world_mut().global_mut().wind = 0.5;
    sim.server_mut(server)
        .world_mut()
        .spawn(Thing::Wall { x: 12.25 });
    let (ann, id) = sailor(&mut sim, server, "Ann");
    sim.set_conditions(ann, link(0.0)).unwrap();
    sim.run_for(SECOND);
    sim.reset_measurements();
    push(&mut sim, ann, 0.77);
    sim.run_for(5 * SECOND);
    assert_eq!(sim.client(ann).entity(id).unwrap().x(), 12.25);
    assert_eq!(sim.server(server).world().entity(id).unwrap().x(), 12.25);
    let measured = sim.measurements(ann);
    assert!(measured.reconciles > 50, "{measured}");
    assert_eq!(measured.max_prediction_error, 0.0, "{measured}");
}

#[test]
fn an_owner_only_field_reaches_only_the_owner() {
    let (mut sim, server) = harbour();
    let (ann, id) = sailor(&mut sim, server, "Ann");
    let (bob, _) = sailor(&mut sim, server, "Bob");
    let seen_by = |client| sim.client(client).entity(id).unwrap();
    let with = |flares| Thing::Sailor {
        x: 0.0,
        name: "Ann".into(),
        flares,
    };
    assert_eq!((seen_by(ann), seen_by(bob)), (with(3), with(0)));
}

#[test]
fn one_press_spawns_one_predicted_flare_and_one_effect_for_everyone() {
    let (mut sim, server) = harbour();
    let (ann, _) = sailor(&mut sim, server, "Ann");
    let (bob, _) = sailor(&mut sim, server, "Bob");
    drop((events(&mut sim, ann), events(&mut sim, bob)));
    sim.client_mut(ann).set_input(Input {
        push: 0.0,
        fire: true,
    });
    sim.run_for(SECOND / 25);
    let flares = |sim: &Sim| {
        sim.client(ann)
            .entities()
            .filter(|one| matches!(one.state, Thing::Flare { .. }))
            .count()
    };
    assert_eq!(flares(&sim), 1);
    sim.run_for(SECOND);
    assert_eq!(flares(&sim), 1);
    sim.run_for(2 * SECOND);

    use SceneEvent::*;
    let own = scene_events(events(&mut sim, ann));
    let count =
        |wanted: fn(&SceneEvent<News>) -> bool| own.iter().filter(|one| wanted(one)).count();
    assert_eq!(
        count(|one| matches!(one, Effect(_) | Event(_))),
        1,
        "{own:?}"
    );
    assert_eq!(
        count(|one| matches!(one, SpawnConfirmed { .. })),
        1,
        "{own:?}"
    );
    assert_eq!(count(|one| matches!(one, Removed(_))), 1, "{own:?}");
    let others = scene_events(events(&mut sim, bob));
    assert_eq!(
        others
            .iter()
            .filter(|one| matches!(one, Event(one) if one.event == News::Bang))
            .count(),
        1
    );
}

#[test]
fn a_command_moves_control_to_another_entity() {
    let (mut sim, server) = harbour();
    let (ann, sailor_id) = sailor(&mut sim, server, "Ann");
    let (bob, _) = sailor(&mut sim, server, "Bob");
    let (Ok(Answer::Aboard(boat)), meanwhile) = order(&mut sim, ann, Order::Board) else {
        panic!("not aboard");
    };
    let meanwhile = scene_events(meanwhile);
    assert!(meanwhile.contains(&SceneEvent::ControlLost(sailor_id)));
    assert!(meanwhile.contains(&SceneEvent::ControlGained(boat)));

    push(&mut sim, ann, 1.0);
    sim.run_for(SECOND);
    let drawn = |client, id| sim.client(client).entity(id).unwrap();
    assert!((drawn(ann, boat).x() - 7.0).abs() < 0.4);
    assert_eq!(drawn(ann, sailor_id).x(), 0.0);
    assert!(drawn(bob, boat).x() > 0.0);
    assert!(matches!(drawn(bob, boat), Thing::Boat { helm, .. } if helm == Some(sailor_id)));
    assert_eq!(sim.client(bob).global().unwrap().crossings, 1);

    let (outcome, meanwhile) = order(&mut sim, bob, Order::Board);
    assert_eq!(
        outcome,
        Err(CommandError::Refused(Reason::Custom("taken".into())))
    );
    let boarded =
        |one: &_| matches!(one, SceneEvent::Event(one) if one.event == News::Boarded(sailor_id));
    assert_eq!(
        scene_events(meanwhile)
            .iter()
            .filter(|one| boarded(one))
            .count(),
        1
    );
}

#[test]
fn one_input_moves_two_controlled_entities() {
    let (mut sim, server) = harbour();
    let (ann, _) = sailor(&mut sim, server, "Ann");
    order(&mut sim, ann, Order::Tow).0.unwrap();
    push(&mut sim, ann, 1.0);
    sim.run_for(SECOND);
    push(&mut sim, ann, 0.0);
    sim.run_for(2 * SECOND);
    let (client, world) = (sim.client(ann), sim.server(server).world());
    assert_eq!(client.controlled().count(), 2);
    for id in client.controlled() {
        let predicted = client.scene().unwrap().predicted(id).unwrap();
        assert!(predicted.x() > 3.5);
        assert_eq!(Some(predicted), world.entity(id));
    }
}

#[test]
fn a_spectator_controls_nothing_and_has_a_viewpoint_of_its_own() {
    let (mut sim, server) = harbour();
    let far = sim
        .server_mut(server)
        .world_mut()
        .spawn(Thing::Wall { x: 500.0 });
    let (ann, _) = sailor(&mut sim, server, "Ann");
    let eve = ClientBuilder::direct(FERRY, server.address()).join_data(Role::Spectator);
    let eve = sim.add_client(eve, link(0.03)).unwrap();
    sim.run_for(3 * SECOND);
    assert_eq!(sim.client(eve).state(), tickwire::client::State::InWorld);
    assert_eq!(sim.client(eve).entities().count(), 0);
    assert_eq!(sim.client(ann).entity(far), None);
    assert_eq!(
        order(&mut sim, eve, Order::Watch(450.0)).0,
        Ok(Answer::Done)
    );
    assert_eq!(
        sim.client(eve)
            .entities()
            .map(|one| one.state.x())
            .collect::<Vec<_>>(),
        [500.0]
    );
}

#[test]
fn unreliable_messages_go_both_ways() {
    let (mut sim, server) = harbour();
    let (ann, _) = sailor(&mut sim, server, "Ann");
    sim.set_conditions(ann, link(0.0)).unwrap();
    sim.client_mut(ann)
        .command_unreliable(&Order::Wave)
        .unwrap();
    sim.run_for(SECOND);
    let events = events(&mut sim, ann);
    assert_eq!(
        events
            .iter()
            .filter(|one| matches!(one, Event::Push(Notice::Wave)))
            .count(),
        1
    );
}
