//! The prediction figures that the documentation gives, on shorter runs and fewer seeds.

use std::time::Duration;

use tickwire::sim::{Conditions, Frames, Measurements};

use super::scenario::Scenario::{self, Circle, Obstacles, StartStop};
use super::scenario::{Plan, Run, STEP};

const LANE: bool = true;
const CLASSIC: bool = false;

fn far(scenario: Scenario, lane: bool, loss: f64) -> Plan {
    let link =
        Conditions::from_round_trip(Duration::from_millis(100), Duration::from_millis(15), loss);
    Plan {
        link,
        ..Plan::new(scenario, lane)
    }
}

fn warm(plan: &Plan) -> Run {
    let mut run = plan.start().unwrap();
    run.warm_up();
    run
}

fn play(run: &mut Run, seconds: u64) -> Measurements {
    run.sim.reset_measurements();
    run.sim.run_for(Duration::from_secs(seconds));
    run.measurements()
}

fn on_two_seeds(plan: Plan, seconds: u64, holds: impl Fn(&Measurements) -> bool) {
    for seed in [1, 2] {
        let plan = Plan {
            seed,
            ..plan.clone()
        };
        let measured = play(&mut warm(&plan), seconds);
        assert!(measured.reconciles > 12 * seconds, "{plan:?}\n{measured}");
        assert!(holds(&measured), "{plan:?}\n{measured}");
    }
}

fn is_exact(measured: &Measurements) -> bool {
    measured.corrections == 0
        && measured.predictions > 0
        && measured.mean_prediction_error == 0.0
        && measured.first_misprediction.is_none()
}

#[test]
fn the_lane_is_exact_on_a_near_link_with_a_short_buffer() {
    for scenario in [Circle, StartStop] {
        on_two_seeds(Plan::new(scenario, LANE), 10, |m| {
            is_exact(m) && m.mean_input_wait_ticks <= 2.0
        });
    }
}

#[test]
fn the_lane_is_exact_on_a_far_link_even_among_obstacles() {
    for scenario in [Circle, Obstacles] {
        on_two_seeds(far(scenario, LANE, 0.0), 15, is_exact);
    }
}

#[test]
fn the_lane_hides_loss_from_the_player_and_from_those_watching() {
    on_two_seeds(far(Circle, LANE, 0.05), 30, |m| {
        m.mean_correction <= 0.0001
            && m.mean_input_wait_ticks <= 5.0
            && m.moving_frames > 4000
            && m.frozen_share() < 0.005
            && m.mean_render_delay <= Duration::from_millis(170)
            && m.p99_interpolation_error <= 0.05
    });
}

#[test]
fn classic_corrections_are_small() {
    on_two_seeds(Plan::new(Circle, CLASSIC), 15, |m| {
        m.mean_correction <= 0.0011
    });
    on_two_seeds(Plan::new(StartStop, CLASSIC), 15, |m| {
        m.max_correction / STEP < 1.001
    });
    on_two_seeds(far(Circle, CLASSIC, 0.0), 15, |m| {
        m.mean_correction <= 0.0045
    });
}

#[test]
fn motion_is_smooth_at_a_thousand_frames_a_second() {
    for (lane, bound) in [(LANE, 1.1), (CLASSIC, 1.3)] {
        for scenario in [Circle, StartStop] {
            let measured = play(
                &mut warm(&Plan {
                    fps: 1000,
                    ..Plan::new(scenario, lane)
                }),
                5,
            );
            assert!(
                (0.95..=bound).contains(&measured.render_ratio),
                "{measured}"
            );
        }
    }
}

#[test]
fn skewed_client_clocks_settle_at_no_offset() {
    for (lane, rate) in [
        (LANE, 0.92),
        (LANE, 1.103),
        (CLASSIC, 0.92),
        (CLASSIC, 1.103),
    ] {
        let mut run = Plan::new(Circle, lane).start().unwrap();
        run.sim.set_client_clock(run.player, rate).unwrap();
        play(&mut run, 15);
        let measured = play(&mut run, 5);
        let error = run
            .sim
            .client(run.player)
            .scene()
            .unwrap()
            .stats()
            .clock_error_ticks;
        assert!(error.abs() < 0.2, "{rate}: {error}");
        assert!(
            measured.mean_correction <= if lane { 0.0 } else { 0.0011 },
            "{rate}\n{measured}"
        );
    }
}

#[test]
fn the_lane_is_exact_again_a_second_after_a_stall() {
    let mut run = warm(&far(Circle, LANE, 0.0));
    run.sim.stall_client(run.player, Duration::from_secs(2));
    assert!(play(&mut run, 3).corrections > 0);
    let measured = play(&mut run, 5);
    assert!(is_exact(&measured), "{measured}");
}

#[test]
fn ten_frames_a_second_build_no_backlog() {
    for lane in [LANE, CLASSIC] {
        let mut run = warm(&far(Circle, lane, 0.0));
        run.sim
            .set_frames(run.player, Frames::per_second(10))
            .unwrap();
        let [_, early, _, late] = [5, 5, 15, 5].map(|seconds| play(&mut run, seconds));
        assert!(late.mean_input_delay.abs_diff(early.mean_input_delay) < Duration::from_millis(17));
        assert!(late.mean_input_delay < Duration::from_millis(200), "{late}");
    }
}

#[test]
fn without_redundancy_loss_causes_corrections() {
    let mut plan = far(Circle, LANE, 0.05);
    plan.client.input.redundancy = 1;
    on_two_seeds(plan, 20, |m| {
        m.corrections >= 15 && m.mean_correction > 0.0001
    });
}
