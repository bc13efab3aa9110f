//! Settings that must agree with each other, on one end or across the two.

use tickwire::client::{CommandError, State};
use tickwire::prelude::*;

use super::club::*;
use crate::support::*;

#[test]
fn a_whole_burst_of_commands_runs() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    for _ in 0..10 {
        sim.client_mut(ann).command(&Wish::Nothing).unwrap();
    }
    sim.run_for(SECOND);
    assert_eq!(results(&mut sim, ann), vec![Ok(()); 10]);
}

#[test]
fn every_command_that_a_client_accepts_runs_however_the_link_bunches_them() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let jittery = Conditions::from_round_trip(SECOND / 5, SECOND / 20, 0.05);
    sim.set_conditions(ann, jittery).unwrap();
    let mut accepted = 0;
    for step in 0..400 {
        sim.set_blackout(ann, (100..160).contains(&step));
        match sim.client_mut(ann).command(&Wish::Nothing) {
            Ok(_) => accepted += 1,
            Err(error) => assert_eq!(error, CommandError::Busy),
        }
        sim.run_for(SECOND / 20);
    }
    sim.run_for(8 * SECOND);
    assert_eq!(results(&mut sim, ann), vec![Ok(()); accepted]);
    // 20 s at 5 a second, and the burst.
    assert!((100..=110).contains(&accepted), "{accepted}");
}

#[test]
fn a_command_over_the_servers_limit_is_refused_at_the_call() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let long = Wish::Carry("x".repeat(70_000));
    let error = sim.client_mut(ann).command(&long).unwrap_err();
    assert!(matches!(error, CommandError::TooLarge { max: 65_536, .. }));
}

#[test]
fn unreliable_commands_over_the_servers_rate_are_refused_at_the_call() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let client = sim.client_mut(ann);
    let sent = (0..300).filter(|_| client.command_unreliable(&Wish::Nothing).is_ok());
    assert_eq!(sent.count(), 240);
}

#[test]
fn unreliable_commands_that_run_as_commands_are_accepted_only_at_the_rate_of_commands() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let mut accepted = 0;
    for _ in 0..100 {
        accepted += u32::from(sim.client_mut(ann).command_unreliable(&Wish::Wait).is_ok());
        sim.run_for(SECOND / 20);
    }
    sim.run_for(SECOND);
    // The join, and then each of them.
    assert_eq!(*sim.server(server).world().global(), 1 + accepted);
    assert!((30..=40).contains(&accepted), "{accepted}");
}

#[test]
fn any_tick_rate_works_with_the_default_snapshot_rate() {
    for (hz, snapshots) in [(10, 10), (20, 20), (60, 15), (64, 16), (128, 16)] {
        let rate = TickRate::new(hz).unwrap();
        let (mut sim, server) = start(server().configure(|config| config.tick_rate = rate));
        join(&mut sim, client(server, "ann"));
        let before = sim.server(server).stats().snapshots_sent;
        sim.run_for(2 * SECOND);
        let sent = sim.server(server).stats().snapshots_sent - before;
        assert_eq!(sent, 2 * snapshots, "{hz} Hz");
    }
}

#[test]
fn a_heartbeat_timeout_under_the_interval_does_not_end_a_healthy_session() {
    let (mut sim, server) = start(server().configure(|it| it.heartbeat.timeout = 3 * SECOND));
    let ann = client(server, "ann").configure(|it| it.heartbeat.interval = 60 * SECOND);
    let ann = join(&mut sim, ann);
    sim.run_for(70 * SECOND);
    assert_eq!(sim.server(server).stats().joins, 1);
    assert_eq!(sim.client(ann).state(), State::InWorld);
}

#[test]
fn the_server_allows_each_step_of_a_join_as_long_as_the_client_does() {
    let (mut sim, server) = start(server());
    let slow = Conditions::from_round_trip(3 * SECOND, SECOND / 100, 0.0);
    let ann = sim.add_client(client(server, "ann"), slow).unwrap();
    outcome(&mut sim, ann).unwrap();
    assert_eq!(sim.server(server).stats().refusals.values().sum::<u64>(), 0);
}
