//! The probe of what is drawn, for a set that an external simulation steps.

use super::rink::{Disc, Rule, SPEED, Stage, Stick};
use crate::support::{SECOND, link};

#[test]
fn a_fading_correction_of_a_resting_member_does_not_hide_a_jump() {
    let mut stage = Stage::<true>::new(|_| {});
    let ball = stage.world().spawn(Disc {
        velocity: [2.0, 0.0],
        ..Disc::new([0.0, 5.0], Rule::Always)
    });
    let chest = stage.world().spawn(Disc::new([0.0, 7.0], Rule::Always));
    let skater = stage.join(link(0.02));
    stage.hold(&skater, Stick::along(1.0));
    stage.sim.run_for(SECOND);
    (stage.sim.client_mut(skater.client)).set_health_interval(Some(2 * SECOND));
    stage.world().entity_mut(chest).unwrap().at[0] += 0.01;
    stage.world().teleport(ball).unwrap().at[0] += 0.5;
    stage.sim.run_for(5 * SECOND / 2);

    let health = stage.sim.client(skater.client).health().unwrap();
    let smoothness = health.smoothness.as_ref().unwrap();
    assert_eq!(smoothness.others.worst_entity.unwrap().net_id(), Some(ball));
    assert!(
        (0.5..0.55).contains(&smoothness.others.worst_step),
        "{smoothness}"
    );
    assert!(
        (smoothness.own.median_speed - SPEED).abs() < 0.2,
        "{smoothness}"
    );
    assert!(smoothness.own.worst_over_median < 1.3, "{smoothness}");
}
