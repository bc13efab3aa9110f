//! The stages in which a slot waits for a store, and the order of one user's slots.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::client::{CommandError, ConnectError, DisconnectCause, Reason, State};
use tickwire::prelude::*;
use tickwire::replica::{Applicant, TaskError};
use tickwire::server::{ServerConfig, ServerEvent};
use tickwire::sim::{ServerId, Simulation};
use tickwire_sim::{Store, StoreConditions, sleep};

use super::club::*;
use super::slow::{crowd, longest_gap};
use crate::support::*;

/// Counts each user's visits in the store, and notes each slot's fencing number.
#[derive(Clone, Default)]
struct Porter(Arc<Mutex<Vec<u64>>>);

impl Rules<Club> for Porter {
    fn admit(&mut self, _: &World<Club>, applicant: &Applicant<'_, Club>) -> Result<(), Refusal> {
        match applicant.data {
            Wish::Refuse(code) => Err(code.clone().into()),
            _ => Ok(()),
        }
    }

    fn join(&mut self, world: &mut World<Club>, id: PlayerId, _: &Wish) -> Result<(), Refusal> {
        let load = |key| Store.load::<u8>(key);
        world.load(id, load, move |rules: &mut Self, world, visits| {
            world.spawn_for(id, visits?.unwrap_or(0) + 1);
            let fence = world.player(id).unwrap().fence();
            rules.0.lock().unwrap().push(fence);
            Ok(())
        })
    }

    fn command(&mut self, world: &mut World<Club>, _: PlayerId, wish: Wish) -> Result<(), Refusal> {
        if let Wish::Team(steps) = wish {
            return poll(world, steps);
        }
        let wait = async move {
            sleep(if let Wish::Wait = wish {
                60 * SECOND
            } else {
                SECOND
            })
            .await;
            Ok(())
        };
        world.reply_later(wait, |_: &mut Self, _, result| Ok(result?))
    }

    fn leave(&mut self, world: &mut World<Club>, id: PlayerId) {
        let visits = *world
            .entity(world.player(id).unwrap().controlled()[0])
            .unwrap();
        world.save(id, move |key| Store.save(key, visits));
    }
}

/// A reply that takes this many tasks of a second each.
fn poll(world: &mut World<Club>, steps: u8) -> Result<(), Refusal> {
    let step = async {
        sleep(SECOND).await;
        Ok(())
    };
    world.reply_later(step, move |_: &mut Porter, world, result| {
        result?;
        if steps > 1 {
            poll(world, steps - 1)
        } else {
            Ok(())
        }
    })
}

fn porter(rules: &Porter) -> ServerBuilder<Club> {
    ServerBuilder::new(Club(0), rules.clone()).classic(Arc::new(Club(0)))
}

fn set_store(sim: &mut Simulation<Club>, millis: u32, failure: f64) {
    let mut store = StoreConditions::with_delay(SECOND * millis / 1000);
    store.failure = failure;
    sim.set_store_conditions(store).unwrap();
}

/// A server whose store takes 500 ms.
fn hotel(change: impl FnOnce(&mut ServerConfig)) -> (Simulation<Club>, ServerId) {
    let (mut sim, server) = start(porter(&Porter::default()).configure(change));
    set_store(&mut sim, 500, 0.0);
    (sim, server)
}

fn visits(sim: &Simulation<Club>, server: ServerId) -> Vec<u8> {
    let entities = sim.server(server).world().entities();
    entities.map(|(_, visits)| *visits).collect()
}

fn lost_saves(sim: &mut Simulation<Club>, server: ServerId) -> Vec<(String, TaskError)> {
    let events = std::iter::from_fn(|| sim.server_mut(server).poll_event());
    let lost = events.filter_map(|event| match event {
        ServerEvent::SaveLost { user_id, error, .. } => Some((user_id, error)),
        _ => None,
    });
    lost.collect()
}

#[test]
fn with_a_store_that_takes_half_a_second_200_joins_at_once_delay_no_tick() {
    let (mut sim, server) = hotel(|it| it.capacity = 201);
    let ann = join(&mut sim, client(server, "ann"));
    sim.run_for(SECOND);
    let (started, mut most_loading) = (sim.now(), 0);
    let crowd = crowd(&mut sim, server, 200);
    let gap = longest_gap(&mut sim, ann, |sim| {
        let stats = sim.server(server).stats();
        most_loading = most_loading.max(stats.world.tasks);
        let due = sim.now().as_nanos() * 60 / SECOND.as_nanos();
        assert!(due.abs_diff(stats.tick.0.into()) <= 1, "{due} {stats:?}");
        (crowd.iter()).all(|id| sim.client(*id).state() == State::InWorld)
    });
    assert_eq!(most_loading, 200);
    assert!(gap < SECOND / 10, "no snapshot for {gap:?}");
    assert!(sim.now() - started < SECOND * 3 / 2);
}

#[test]
fn each_quick_rejoin_loads_the_save_before_it_with_a_higher_fence() {
    for classic in [false, true] {
        let rules = Porter::default();
        let (mut sim, server) = start(porter(&rules));
        // Requests overtake each other, and some fail.
        let mut store = StoreConditions::with_delay(SECOND / 100);
        (store.jitter, store.failure) = (SECOND * 2, 0.05);
        sim.set_store_conditions(store).unwrap();
        let ann = client(server, "ann").configure(classic_if(classic));
        let ann = join(&mut sim, ann);
        for visit in 2..=30 {
            sim.client_mut(ann).disconnect();
            sim.run_for(SECOND / 5);
            sim.client_mut(ann).reconnect();
            outcome(&mut sim, ann).unwrap();
            let entered = |sim: &mut Simulation<Club>| !visits(sim, server).is_empty();
            assert!(sim.run_until(10 * SECOND, entered));
            assert_eq!(visits(&sim, server), [visit]);
        }
        assert!(rules.0.lock().unwrap().is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn a_join_elsewhere_ends_a_held_slot_and_waits_for_its_save() {
    let (mut sim, first) = hotel(|_| {});
    let second = sim.add_server(porter(&Porter::default())).unwrap();
    let ann = join(&mut sim, client(first, "ann"));
    sim.crash_client(ann);
    sim.run_for(9 * SECOND);
    let ann = join(&mut sim, client(second, "ann"));
    assert_eq!(
        (visits(&sim, first), visits(&sim, second)),
        (vec![], vec![2])
    );
    sim.client_mut(ann).disconnect();
    sim.run_for(40 * SECOND);
    assert_eq!(sim.stored::<u8>("ann", ""), Some(&2));
    assert_eq!(lost_saves(&mut sim, first), []);
}

#[test]
fn a_join_that_the_rules_do_not_admit_leaves_the_users_session_alone() {
    let (mut sim, server) = hotel(|_| {});
    let ann = join(&mut sim, client(server, "ann"));
    let unwanted = client(server, "ann").join_data(Wish::Refuse("password".into()));
    assert_eq!(refusal(&mut sim, unwanted).as_str(), "password");
    sim.run_for(SECOND);
    assert_eq!(endings(&events(&mut sim, ann)), []);
    assert_eq!(visits(&sim, server), [1]);

    join(&mut sim, client(server, "ann").join_data(Wish::Team(1)));
    let evicted = DisconnectCause::Kicked(Reason::DuplicateLogin);
    assert_eq!(endings(&events(&mut sim, ann)), [evicted]);
    assert_eq!(visits(&sim, server), [2]);
}

#[test]
fn users_who_are_loading_or_being_saved_count_against_the_capacity() {
    let (mut sim, server) = hotel(|it| it.capacity = 1);
    set_store(&mut sim, 4500, 0.0);
    let ann = sim.add_client(client(server, "ann"), link(0.0)).unwrap();
    sim.run_for(SECOND / 2);
    let stats = sim.server(server).stats();
    assert_eq!((stats.slots, stats.joining, stats.players), (1, 1, 0));
    assert_eq!(refusal(&mut sim, client(server, "bob")), Reason::ServerFull);
    outcome(&mut sim, ann).unwrap();
    sim.client_mut(ann).disconnect();
    assert_eq!(refusal(&mut sim, client(server, "bob")), Reason::ServerFull);
    sim.run_for(3 * SECOND);
    assert_eq!(sim.server(server).stats().slots, 0);
}

#[test]
fn a_client_that_goes_away_while_it_loads_never_enters_and_frees_its_user() {
    let (mut sim, first) = hotel(|it| it.world.task_timeout = 15 * SECOND);
    let second = sim.add_server(porter(&Porter::default())).unwrap();
    set_store(&mut sim, 10_000, 0.0);
    let ann = sim.add_client(client(first, "ann"), link(0.0)).unwrap();
    sim.run_for(SECOND);
    sim.crash_client(ann);
    sim.run_for(12 * SECOND);
    let stats = sim.server(first).stats();
    assert_eq!((stats.joins, stats.slots, stats.world.tasks), (0, 0, 0));
    set_store(&mut sim, 1, 0.0);
    join(&mut sim, client(second, "ann"));
    assert_eq!(visits(&sim, second), [1]);
}

#[test]
fn of_two_joins_that_are_loading_the_later_one_gets_in() {
    let (mut sim, server) = hotel(|_| {});
    set_store(&mut sim, 3000, 0.0);
    let earlier = sim.add_client(client(server, "ann"), link(0.0)).unwrap();
    sim.run_for(SECOND);
    join(&mut sim, client(server, "ann"));
    assert!(matches!(
        outcome(&mut sim, earlier),
        Err(ConnectError::Refused {
            error: Reason::DuplicateLogin,
            ..
        })
    ));
    assert_eq!(visits(&sim, server), [1]);
}

#[test]
fn a_join_behind_a_failing_save_times_out_and_the_lost_save_is_reported() {
    let (mut sim, server) = hotel(|_| {});
    let ann = join(&mut sim, client(server, "ann"));
    set_store(&mut sim, 500, 1.0);
    sim.client_mut(ann).disconnect();
    sim.run_for(SECOND);
    let again = sim.add_client(client(server, "ann"), link(0.0)).unwrap();
    sim.run_for(19 * SECOND);
    assert_eq!(first_refusal(&mut sim, again), None);
    sim.run_for(2 * SECOND);
    assert_eq!(first_refusal(&mut sim, again), Some(Reason::Unavailable));
    assert_eq!(lost_saves(&mut sim, server), []);

    sim.run_for(9 * SECOND);
    let lost = lost_saves(&mut sim, server);
    assert!(
        matches!(&lost[..], [(user, _)] if user == "ann"),
        "{lost:?}"
    );
    let world = sim.server(server).stats().world;
    assert!(
        world.saves_lost == 1 && world.saves_retried > 5,
        "{world:?}"
    );
}

#[test]
fn each_late_command_has_one_outcome_and_a_shutdown_waits_for_it() {
    let (mut sim, server) = hotel(|_| {});
    let ann = join(&mut sim, client(server, "ann"));
    for wish in [Wish::Wait, Wish::Nothing] {
        sim.client_mut(ann).command(&wish).unwrap();
    }
    sim.run_for(SECOND / 2);
    sim.server_mut(server).shut_down();
    sim.run_for(15 * SECOND);
    let outcomes = results(&mut sim, ann);
    assert!(
        matches!(
            outcomes[..],
            [Ok(()), Err(CommandError::Refused(Reason::Unavailable))]
        ),
        "{outcomes:?}"
    );
    assert_eq!(sim.server(server).shutdown_result(), Some(Ok(())));
    assert_eq!(sim.stored::<u8>("ann", ""), Some(&1));
}

#[test]
fn a_server_that_is_shutting_down_keeps_others_from_loading_its_players() {
    let (mut sim, first) = hotel(|it| it.world.task_timeout = 10 * SECOND);
    let second = sim.add_server(porter(&Porter::default())).unwrap();
    let ann = join(&mut sim, client(first, "ann"));
    sim.crash_client(ann);
    // Longer than a listing lasts without a refresh.
    set_store(&mut sim, 8000, 0.0);
    sim.server_mut(first).shut_down();
    sim.run_for(SECOND / 5);
    set_store(&mut sim, 1, 0.0);
    assert_eq!(sim.server(first).shutdown_result(), None);
    let started = sim.now();
    join(&mut sim, client(second, "ann"));
    assert!(sim.now() - started > 7 * SECOND);
    assert_eq!(visits(&sim, second), [2]);
    assert!(sim.server(first).is_drained());
}

#[test]
fn a_shutdown_gives_up_at_its_timeout_and_names_who_is_unsaved() {
    let (mut sim, server) = hotel(|_| {});
    for user in ["bob", "ann"] {
        join(&mut sim, client(server, user));
    }
    set_store(&mut sim, 60_000, 0.0);
    sim.server_mut(server).shut_down();
    sim.run_for(Duration::from_millis(9900));
    assert!(!sim.server(server).is_drained());
    sim.run_for(Duration::from_millis(400));
    assert!(sim.server(server).is_drained());
    let unsaved = sim.server(server).shutdown_result().unwrap().unwrap_err();
    assert_eq!(unsaved.user_ids, ["ann", "bob"]);
    assert_eq!(lost_saves(&mut sim, server).len(), 2);
}

#[test]
fn a_reply_that_goes_on_and_on_leaves_a_shutdown_time_to_save() {
    for timeout in [10 * SECOND, 2 * SECOND] {
        let (mut sim, server) = hotel(|it| it.shutdown_timeout = timeout);
        let ann = join(&mut sim, client(server, "ann"));
        sim.client_mut(ann).command(&Wish::Team(30)).unwrap();
        sim.run_for(SECOND / 2);
        sim.server_mut(server).shut_down();
        sim.run_for(timeout + SECOND);
        assert_eq!(sim.server(server).shutdown_result(), Some(Ok(())));
        assert_eq!(sim.stored::<u8>("ann", ""), Some(&1));
        assert_eq!(results(&mut sim, ann).len(), 1);
    }
}

#[test]
fn a_late_reply_arrives_before_the_end_of_its_world() {
    let (mut sim, server) = hotel(|_| {});
    let ann = join(&mut sim, client(server, "ann"));
    sim.client_mut(ann).command(&Wish::Nothing).unwrap();
    sim.run_for(SECOND / 2);
    sim.server_mut(server).world_mut().end("over");
    sim.run_for(2 * SECOND);
    assert!(matches!(results(&mut sim, ann)[..], [Ok(())]));
    assert_eq!(sim.server(server).stats().players, 0);
}
