//! The page that answers a complaint.

use tickwire::prelude::*;
use tickwire::replay::ReplayError;
use tickwire::sim::player_report;
use tickwire_replay::internal::inquire;
use tickwire_tests::gallery::*;

use super::Stage;
use crate::support::{SECOND, link};

#[test]
fn what_it_says_was_shown_is_what_the_rules_rewound_to() {
    let mut stage = Stage::new(Keeper::default());
    let ann = stage.join("ann", link(0.2));
    stage.sim.run_for(3 * SECOND);
    let own = stage.sim.client(ann).controlled().next().unwrap();
    let mut shots = Vec::new();
    for _ in 0..8 {
        let count = |sim: &tickwire::sim::Simulation<Gallery>| {
            sim.server(stage.server).world().global().shots
        };
        let before = count(&stage.sim);
        assert!(stage.sim.run_until(2 * SECOND, |sim| count(sim) > before));
        let world = stage.sim.server(stage.server).world();
        shots.push((
            world.tick(),
            world.entity(own).unwrap().aim,
            world.entity(DUCK).unwrap().x,
        ));
    }
    let mut recording = open(&stage.finish());
    assert!(shots.iter().any(|(_, aim, x)| (aim - x).abs() > 1.0));
    for &(tick, aim, x) in &shots {
        let moment = inquire::<Gallery>(&mut recording, "ann", Some(tick))
            .unwrap()
            .moment;
        let [first, duck] = &moment.sightings[..] else {
            panic!("{moment:?}");
        };
        assert!(first.is_own && duck.is_rewound && duck.id == DUCK);
        let [on_server, shown] =
            [&duck.on_server, &duck.shown].map(|it| it.as_ref().unwrap().1.unwrap()[0]);
        assert!(
            on_server == x && (shown - aim).abs() < 0.001,
            "{moment:?} against {aim}"
        );
        assert_eq!(
            moment.events,
            [format!("Shot({own:?})"), "Creak".to_owned()]
        );
    }
    let unasked = inquire::<Gallery>(&mut recording, "ann", None).unwrap();
    assert_eq!(unasked.moment.tick, shots[7].0);
}

#[test]
fn it_has_the_link_as_the_server_counted_it() {
    let mut stage = Stage::new(Keeper::default());
    let ann = stage.join("ann", link(0.0));
    stage.sim.run_for(4 * SECOND);
    let bad = Conditions::from_round_trip(SECOND * 2 / 5, SECOND / 100, 0.2);
    stage.sim.set_conditions(ann, bad).unwrap();
    stage.sim.run_for(4 * SECOND);
    stage.sim.set_conditions(ann, link(0.0)).unwrap();
    stage.sim.run_for(4 * SECOND);
    let late = stage.sim.server(stage.server).stats().inputs.late;
    let mut recording = open(&stage.finish());

    let readings = inquire::<Gallery>(&mut recording, "ann", None)
        .unwrap()
        .readings;
    let at = |second: u64| {
        readings
            .iter()
            .find(|it| it.tick >= Tick(second * 60))
            .unwrap()
    };
    let round_trips = [3, 7].map(|second| at(second).link.round_trip.unwrap().as_millis());
    assert!(
        (90..130).contains(&round_trips[0]) && (300..500).contains(&round_trips[1]),
        "{round_trips:?}"
    );
    assert!(at(3).link.loss_up == 0.0 && at(7).link.loss_up > 0.05);
    assert!(at(7).render_delay > at(3).render_delay.map(|ticks| ticks + 10.0));
    assert!((7..=8).contains(&at(3).link.snapshots_sent));
    let page = player_report::<Gallery>(&mut recording, "ann", None).unwrap();
    assert!(
        late > 0 && page.contains(&format!("<dt>Inputs late</dt><dd>{late}</dd>")),
        "{late}"
    );
}

#[test]
fn a_players_text_stays_text() {
    let (user, mut stage) = ("<img src=x onerror='a'>", Stage::new(Keeper::default()));
    let client = stage.join(user, link(0.0));
    stage.sim.run_for(2 * SECOND);
    let said = Order::Say("</code><script>alert(1)</script>".into());
    stage.sim.client_mut(client).command(&said).unwrap();
    stage.sim.run_for(SECOND);
    let page = player_report::<Gallery>(&mut open(&stage.finish()), user, None).unwrap();
    assert!(!page.contains("<img") && !page.contains("<script"));
    assert!(page.contains("&#60;script&#62;alert(1)") && page.contains("<td>&#60;img src=x"));
}

#[test]
fn a_user_or_a_tick_that_is_not_there_is_an_error() {
    let mut recording = open(&Stage::new(Keeper::default()).play(2).finish());
    let mut report = |user, tick| player_report::<Gallery>(&mut recording, user, tick).unwrap_err();
    assert!(matches!(report("bob", None), ReplayError::NoSuchUser(_)));
    for tick in [Tick(1), Tick(u64::MAX)] {
        assert!(matches!(
            report("ann", Some(tick)),
            ReplayError::NoSuchMoment(_)
        ));
    }
}
