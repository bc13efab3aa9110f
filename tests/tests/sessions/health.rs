//! The health line, and the probe of what is drawn.

use std::time::Duration;

use tickwire::client::{Health, Smoothness};
use tickwire::prelude::*;
use tickwire::sim::{ClientId, Conditions, Frames, ServerId, Simulation};

use crate::ferry::{Ferry, Harbour, Input, Role, Thing};
use crate::logs::logged;
use crate::support::*;

const WINDOW: Duration = Duration::from_secs(5);
const LONG_QUAY: Ferry = Ferry { quay: 1e4 };

/// Ann, who is watched, walks at 4 m/s. Bob walks at 2 m/s, and the boat lies still.
struct Walk {
    sim: Simulation<Ferry>,
    server: ServerId,
    ann: ClientId,
    bob: ClientId,
}

impl Walk {
    fn new(conditions: Conditions) -> Self {
        let mut sim = Simulation::new(5);
        let server = ServerBuilder::new(LONG_QUAY, Harbour::default());
        let server = sim.add_server(server).unwrap();
        let [ann, bob] = [(1.0, conditions), (0.5, link(0.0))].map(|(push, conditions)| {
            let client = ClientBuilder::direct(LONG_QUAY, server.address());
            let client = client.join_data(Role::Sailor("sailor".into()));
            let client = sim.add_client(client, conditions).unwrap();
            sim.client_mut(client)
                .set_input(Input { push, fire: false });
            client
        });
        sim.client_mut(ann).set_health_interval(Some(WINDOW));
        let mut walk = Self {
            sim,
            server,
            ann,
            bob,
        };
        walk.window();
        walk
    }

    /// Runs to the end of the window.
    fn window(&mut self) -> Health {
        let ann = self.ann;
        let end = |sim: &Simulation<Ferry>| sim.client(ann).health().map(|it| it.tick);
        let before = end(&self.sim);
        assert!(self.sim.run_until(2 * WINDOW, |sim| end(sim) != before));
        self.sim.client(ann).health().unwrap().clone()
    }

    fn smoothness(&mut self) -> Smoothness {
        self.window().smoothness.unwrap()
    }

    fn sailor(&self, client: ClientId) -> NetId {
        self.sim.client(client).controlled().next().unwrap()
    }

    fn teleport(&mut self, id: NetId, by: f32) {
        let world = self.sim.server_mut(self.server).world_mut();
        if let Some(Thing::Sailor { x, .. } | Thing::Boat { x, .. }) = world.teleport(id) {
            *x += by;
        }
    }
}

#[test]
fn a_smooth_walk_reads_as_one_on_good_and_bad_links() {
    for loss in [0.0, 0.02] {
        let mut walk = Walk::new(link(loss));
        let health = walk.window();
        let Smoothness {
            own,
            others,
            observer,
            ..
        } = health.smoothness.clone().unwrap();
        assert_eq!((own.entities, others.entities), (1, 2));
        for (motion, speed) in [(own, 4.0), (others, 2.0)] {
            assert!((motion.median_speed / speed - 1.0).abs() < 0.08, "{motion}");
            assert!((1.0..1.3).contains(&motion.worst_over_median), "{motion}");
            assert_eq!(motion.frozen_share, 0.0);
        }
        let drawn = walk.sim.client(walk.ann).entity(walk.sailor(walk.ann));
        assert!((observer.unwrap()[0] - drawn.unwrap().x()).abs() < 0.2);
        assert!((health.frame_rate - 144.0).abs() < 0.1, "{health}");
        assert!((70..=76).contains(&health.stats.snapshots), "{health}");
        assert!(health.stats.scene.input_margin_ticks.unwrap() > 0.0);
    }
}

#[test]
fn a_jump_is_told_from_a_long_frame() {
    let mut walk = Walk::new(link(0.0));
    let (frame, long) = (SECOND / 60, SECOND / 10);
    let hitches = std::iter::repeat_n(frame, 100).chain([long]);
    walk.sim
        .set_frames(walk.ann, Frames::repeating(hitches))
        .unwrap();
    let smoothness = walk.smoothness();
    assert_eq!(smoothness.longest_frame, long);
    assert!(smoothness.own.worst_over_median < 1.3, "{smoothness}");
    assert!(smoothness.others.worst_over_median < 1.3, "{smoothness}");

    walk.sim
        .set_frames(walk.ann, Frames::repeating([frame]))
        .unwrap();
    walk.window();
    let bob = walk.sailor(walk.bob);
    walk.teleport(bob, 1.0);
    let Smoothness { own, others, .. } = walk.smoothness();
    assert!(own.worst_over_median < 1.3, "{own}");
    assert!(others.worst_over_median > 25.0, "{others}");
    assert!((1.0..1.2).contains(&others.worst_step), "{others}");
    assert_eq!(others.worst_frame, frame);
    assert_eq!(others.worst_entity.unwrap().net_id(), Some(bob));
}

#[test]
fn the_jump_of_a_resting_entity_is_judged_by_those_that_move() {
    let mut walk = Walk::new(link(0.0));
    let drawn = walk.sim.client(walk.ann).entities();
    let boat = drawn
        .filter(|it| matches!(it.state, Thing::Boat { .. }))
        .last();
    let boat = boat.unwrap().id;
    walk.teleport(boat.net_id().unwrap(), 1.0);
    let others = walk.smoothness().others;
    assert_eq!(others.worst_entity, Some(boat));
    assert!(others.worst_over_median > 25.0, "{others}");
}

#[test]
fn an_outage_shows_in_its_own_window_and_in_no_later_one() {
    let mut walk = Walk::new(link(0.0));
    walk.sim.set_blackout(walk.ann, true);
    walk.sim.run_for(3 * SECOND / 2);
    walk.sim.set_blackout(walk.ann, false);
    let bad = walk.window();
    assert!(bad.stats.snapshots < 56, "{bad}");
    assert!(bad.to_string().contains(" frozen_frames="), "{bad}");
    let others = bad.smoothness.unwrap().others;
    assert!((0.15..0.35).contains(&others.frozen_share), "{others}");

    assert!((0.2..0.4).contains(&bad.stats.link.inbound_loss));

    assert_eq!(walk.window().stats.link.inbound_loss, 0.0);
    let good = walk.window();
    assert!(good.to_string().contains(" snapshots=15.0/s"), "{good}");
    assert!(!good.to_string().contains("frozen_frames"), "{good}");
    assert_eq!(good.stats.scene.corrections, 0);
    assert_eq!(good.stats.scene.last_divergence, None);
    assert!(good.stats.link.received.datagrams < 100, "{good:?}");
    assert_eq!(good.smoothness.unwrap().others.frozen_share, 0.0);
}

#[test]
fn a_stutter_is_frozen_frames_and_a_rest_is_not() {
    let frozen_share = |half_period: u128| {
        let mut walk = Walk::new(link(0.0));
        walk.sim.set_script(walk.ann, move |now, client| {
            let push = (now.as_millis() / half_period % 2) as f32;
            client.set_input(Input { push, fire: false });
        });
        walk.smoothness().own.frozen_share
    };
    assert!((0.3..0.55).contains(&frozen_share(100)));
    assert_eq!(frozen_share(1000), 0.0);
}

#[test]
fn late_inputs_are_named_as_the_cause_of_corrections() {
    let mut walk = Walk::new(link(0.0));
    walk.sim.set_script(walk.ann, |now, client| {
        let push = now.as_secs_f32().sin();
        client.set_input(Input { push, fire: false });
    });
    let longer = Conditions::from_round_trip(SECOND / 2, Duration::ZERO, 0.0);
    walk.sim.set_conditions(walk.ann, longer).unwrap();
    let health = walk.window();
    assert!(health.stats.scene.corrections > 0, "{health}");
    for part in [" late_reports=", " differed=\""] {
        assert!(health.to_string().contains(part), "{health}");
    }
}

#[test]
fn a_shorter_interval_applies_at_once_and_a_pause_is_named() {
    let mut walk = Walk::new(link(0.0));
    let line = |walk: &Walk| walk.sim.client(walk.ann).health().unwrap().to_string();
    assert!(!line(&walk).contains("speed="));
    walk.sim
        .client_mut(walk.ann)
        .set_health_interval(Some(SECOND));
    walk.sim.server_mut(walk.server).world_mut().pause();
    walk.sim.run_for(5 * SECOND / 2);
    for part in ["window=1.0s ", " snapshots=0.0/s ", " speed=0 "] {
        assert!(line(&walk).contains(part), "{}", line(&walk));
    }
}

#[test]
fn a_new_session_starts_the_counts_again() {
    let mut walk = Walk::new(link(0.0));
    walk.window();
    walk.sim.run_for(SECOND);
    walk.sim.client_mut(walk.ann).reconnect();
    let health = walk.window();
    assert!(
        (2 * SECOND..4 * SECOND).contains(&health.window),
        "{health}"
    );
    let rate = health.stats.snapshots as f64 / health.window.as_secs_f64();
    assert!((14.0..16.0).contains(&rate), "{health}");
}

#[test]
fn the_lines_are_logged_on_request_and_say_why_there_is_nothing_to_report() {
    let log = logged(|| {
        let mut sim = Simulation::new(5);
        let server = ServerBuilder::new(LONG_QUAY, Harbour::default());
        let server = sim.add_server(server).unwrap();
        let spectator = ClientBuilder::direct(LONG_QUAY, server.address());
        let client = sim.add_client(spectator, link(0.0)).unwrap();
        sim.run_for(2 * WINDOW);
        assert!(sim.client(client).health().is_none());
        sim.client_mut(client).set_health_interval(Some(WINDOW));
        sim.run_for(WINDOW + SECOND);
        let world = sim.server_mut(server).world_mut();
        let (player, _) = world.players().next().unwrap();
        world.kick(player, "idle").unwrap();
        sim.run_for(2 * WINDOW);
        sim.client_mut(client).set_health_interval(None);
        sim.run_for(2 * WINDOW);
    });
    let lines: Vec<_> = log
        .lines()
        .filter(|it| it.contains("tickwire_client::health"))
        .collect();
    let [health, smoothness, absent, still_absent] = lines[..] else {
        panic!("{lines:#?}");
    };
    assert!(health.contains("window=5.0s fps=144 lane rtt="), "{health}");
    assert!(smoothness.contains("observer=none"), "{smoothness}");
    for line in [absent, still_absent] {
        assert!(
            line.contains("no session") && line.contains("idle"),
            "{line}"
        );
    }
}
