//! Rules that take long, and what the players who are already in see of it.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use tickwire::client::State;
use tickwire::prelude::*;
use tickwire::sim::{ClientId, Frames, ServerId, Simulation};
use tickwire_sim::spend;

use super::club::*;
use crate::support::*;

const SLOW: Duration = Duration::from_millis(80);

#[derive(Clone, Copy, Debug, PartialEq)]
enum SlowIn {
    Join,
    Command,
    Leave,
}

impl SlowIn {
    fn run(self, hook: Self) {
        spend(SLOW * u32::from(self == hook));
    }
}

impl Rules<Club> for SlowIn {
    fn join(&mut self, _: &mut World<Club>, _: PlayerId, _: &Wish) -> Result<(), Refusal> {
        self.run(Self::Join);
        Ok(())
    }

    fn command(&mut self, _: &mut World<Club>, _: PlayerId, _: Wish) -> Result<(), Refusal> {
        self.run(Self::Command);
        Ok(())
    }

    fn leave(&mut self, _: &mut World<Club>, _: PlayerId) {
        self.run(Self::Leave);
    }
}

fn lane_client(server: ServerId, user: impl Into<String>) -> ClientBuilder<Club> {
    ClientBuilder::direct_as(Club(0), server.address(), user.into())
}

pub(super) fn crowd(sim: &mut Simulation<Club>, server: ServerId, size: usize) -> Vec<ClientId> {
    let add = |nth| {
        let client = lane_client(server, format!("user-{nth}"));
        let id = sim.add_client(client, link(0.0)).unwrap();
        sim.set_frames(id, Frames::per_second(10)).unwrap();
        id
    };
    (0..size).map(add).collect()
}

/// Runs until `done`, and gives the longest that `watcher` went without a snapshot.
#[track_caller]
pub(super) fn longest_gap(
    sim: &mut Simulation<Club>,
    watcher: ClientId,
    mut done: impl FnMut(&Simulation<Club>) -> bool,
) -> Duration {
    let (started, mut longest) = (sim.now(), Duration::ZERO);
    let mut last = (sim.client(watcher).stats().snapshots, started);
    while !done(sim) {
        assert!(sim.now() < started + 30 * SECOND, "it never ended");
        sim.run_for(SECOND / 100);
        longest = longest.max(sim.now() - last.1);
        let snapshots = sim.client(watcher).stats().snapshots;
        if snapshots != last.0 {
            last = (snapshots, sim.now());
        }
    }
    longest
}

fn slow_server(hook: SlowIn) -> (Simulation<Club>, ServerId, ClientId) {
    let server = ServerBuilder::new(Club(0), hook).configure(|it| it.capacity = 200);
    let (mut sim, server) = start(server);
    let ann = join(&mut sim, lane_client(server, "ann"));
    sim.run_for(SECOND);
    (sim, server, ann)
}

#[track_caller]
fn assert_undisturbed(sim: &mut Simulation<Club>, server: ServerId, ann: ClientId, gap: Duration) {
    assert!(gap < 3 * SLOW, "no snapshot for {gap:?}");
    assert_eq!(endings(&events(sim, ann)), []);
    assert_eq!(sim.server(server).stats().ticks_skipped, 0);
}

#[test]
fn a_crowd_of_slow_joins_all_get_in_while_play_goes_on() {
    let (mut sim, server, ann) = slow_server(SlowIn::Join);
    let crowd = crowd(&mut sim, server, 120);
    let all_in =
        |sim: &Simulation<Club>| (crowd.iter()).all(|id| sim.client(*id).state() == State::InWorld);
    let gap = longest_gap(&mut sim, ann, all_in);
    assert_undisturbed(&mut sim, server, ann, gap);
    let stats = sim.server(server).stats();
    assert_eq!((stats.joins, stats.refusals.len()), (121, 0));
}

#[test]
fn slow_commands_and_leaves_are_spread_over_ticks() {
    for hook in [SlowIn::Command, SlowIn::Leave] {
        let (mut sim, server, ann) = slow_server(hook);
        let crowd = crowd(&mut sim, server, 20);
        sim.run_for(2 * SECOND);
        for id in crowd {
            sim.client_mut(id).command(&Wish::Nothing).unwrap();
            sim.client_mut(id).disconnect();
        }
        let end = sim.now() + 3 * SECOND;
        let gap = longest_gap(&mut sim, ann, |sim| sim.now() > end);
        assert_undisturbed(&mut sim, server, ann, gap);
        let stats = sim.server(server).stats();
        assert_eq!((stats.commands_run, stats.world.players), (20, 1));
    }
}

struct SlowTicks;

impl Rules<Club> for SlowTicks {
    fn join(&mut self, _: &mut World<Club>, _: PlayerId, _: &Wish) -> Result<(), Refusal> {
        Ok(())
    }

    fn tick(&mut self, _: &mut World<Club>) {
        spend(SECOND * 12 / 100);
    }
}

#[test]
fn a_server_whose_ticks_are_slow_admits_and_sends_between_them() {
    let server = ServerBuilder::new(Club(0), SlowTicks).configure(|it| it.snapshot_rate = 60);
    let (mut sim, server) = start(server);
    let ann = join(&mut sim, lane_client(server, "ann"));
    sim.run_for(SECOND);
    let end = sim.now() + 5 * SECOND;
    let gap = longest_gap(&mut sim, ann, |sim| sim.now() > end);
    assert!(gap < SECOND / 4, "no snapshot for {gap:?}");
}

/// Says when its first tick has begun, and stays in it until it is let go.
struct Stuck(Sender<()>, Receiver<()>);

impl Rules<Club> for Stuck {
    fn join(&mut self, _: &mut World<Club>, _: PlayerId, _: &Wish) -> Result<(), Refusal> {
        Ok(())
    }

    fn tick(&mut self, _: &mut World<Club>) {
        self.0.send(()).ok();
        self.1.recv().ok();
    }
}

#[test]
fn asking_for_a_servers_state_does_not_wait_for_its_tick() {
    let ((begins, begun), (release, released)) = (channel(), channel());
    let server = ServerBuilder::new(Club(0), Stuck(begins, released));
    let server = server.bind("127.0.0.1:0").unwrap();
    begun.recv().unwrap();
    let (answer, answered) = channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (_, _) = (server.server_id(), server.identity_key());
            let state = (server.is_running(), server.stats().players);
            answer.send((state, server.poll_event())).ok();
        });
        let answer = answered.recv_timeout(20 * SECOND);
        drop(release);
        assert_eq!(answer, Ok(((true, 0), None)));
    });
}
