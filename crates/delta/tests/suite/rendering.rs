//! Interpolating, nudging and comparing.

use tickwire_delta::{Delta, View};

use crate::fixtures::{Body, Everything, Mode, about, degrees_between};

#[derive(Clone, Debug, Delta, PartialEq)]
struct Shown {
    x: f32,
    #[delta(angle = 0.0..360.0)]
    degrees: f32,
    #[delta(angle)]
    heading: u8,
    #[delta(interpolate = linear)]
    bar: u8,
    #[delta(interpolate = step)]
    speed: f32,
    frame: u8,
}

const A: Shown = Shown {
    x: 1.0,
    degrees: 350.0,
    heading: 250,
    bar: 100,
    speed: 1.0,
    frame: 1,
};
const B: Shown = Shown {
    x: 3.0,
    degrees: 10.0,
    heading: 10,
    bar: 200,
    speed: 2.0,
    frame: 9,
};

#[test]
fn each_field_interpolates_in_its_own_way() {
    assert_eq!(
        Shown::interpolate(&A, &B, 0.5),
        Shown {
            x: 2.0,
            degrees: 360.0,
            heading: 2,
            bar: 150,
            ..A
        }
    );
    assert_eq!([0.0, 1.0].map(|t| Shown::interpolate(&A, &B, t)), [A, B]);
}

#[test]
fn past_the_end_it_extrapolates() {
    assert_eq!(
        Shown::interpolate(&A, &B, 2.0),
        Shown {
            x: 5.0,
            degrees: 390.0,
            heading: 26,
            bar: 255,
            ..B
        }
    );
}

#[test]
fn a_nudge_moves_only_what_interpolates() {
    let mut shown = B;
    shown.nudge(&B, &A, 0.25);
    assert_eq!(
        shown,
        Shown {
            x: 2.5,
            degrees: 5.0,
            heading: 6,
            bar: 175,
            ..B
        }
    );
}

#[test]
fn rotations_take_the_shortest_arc() {
    let turned = |radians| Body {
        rotation: about([0.0, 0.6, 0.8], radians),
        ..Body::default()
    };
    let (a, mut b) = (turned(0.2), turned(1.0));
    b.rotation = b.rotation.map(|part| -part);
    let mut nudged = turned(2.0);
    nudged.nudge(&a, &b, 0.5);
    for (got, radians) in [
        (Body::interpolate(&a, &b, 0.25), 0.4),
        (Body::interpolate(&a, &b, 3.0), 2.6),
        (nudged, 2.4),
    ] {
        assert!(degrees_between(got.rotation, turned(radians).rotation) < 0.001);
    }
}

#[test]
fn variants_interpolate_only_with_their_like() {
    let flying = |height| Mode::Flying {
        height,
        boost: false,
    };
    assert_eq!(
        Mode::interpolate(&flying(2.0), &flying(4.0), 0.5),
        flying(3.0)
    );
    assert_eq!(
        Mode::interpolate(&flying(2.0), &Mode::Idle, 0.9),
        flying(2.0)
    );
    assert_eq!(
        Mode::interpolate(&flying(2.0), &Mode::Idle, 1.0),
        Mode::Idle
    );
}

#[test]
fn a_difference_names_its_field_in_the_views_that_see_it() {
    let seen = |change: fn(&mut Everything)| {
        let flying = Mode::Flying {
            height: 1.0,
            boost: false,
        };
        let before = Everything {
            body: Body::circling(0.0),
            mode: flying,
            ..Everything::default()
        };
        let mut after = before.clone();
        change(&mut after);
        let found = crate::fixtures::VIEWS.map(|view| before.first_difference(&after, view));
        assert_eq!(before.same_as(&after, View::Public), found[0].is_none());
        (
            found.iter().flatten().count(),
            found[3].as_ref().unwrap().to_string(),
        )
    };
    assert_eq!(
        seen(|v| v.body.position[2] = 0.0004),
        (1, "body.position[2]: 0.0 vs 0.0004".into())
    );
    assert_eq!(seen(|v| v.body.position[2] = 0.0006).0, 4);
    assert_eq!(
        seen(|v| v.body.rotation = about([1.0, 0.0, 0.0], 0.0006)).0,
        1
    );
    assert_eq!(
        seen(|v| v.body.rotation = about([1.0, 0.0, 0.0], 0.0008)).0,
        4
    );
    assert_eq!(seen(|v| v.facing = std::f32::consts::TAU).0, 1);
    assert_eq!(seen(|v| v.secret = 4), (2, "secret: 0 vs 4".into()));
    assert_eq!(
        seen(|v| v.list.push(None)),
        (4, "list: length 0 vs 1".into())
    );
    assert_eq!(
        seen(|v| v.mode = Mode::Idle),
        (4, "mode: Flying vs Idle".into())
    );
    assert_eq!(
        seen(|v| v.mode = Mode::Flying {
            height: 1.0,
            boost: true
        })
        .1,
        "mode.Flying.boost: false vs true"
    );
}
