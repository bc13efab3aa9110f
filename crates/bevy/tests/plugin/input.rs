//! Frames and ticks that do not line up.

use std::time::Duration;

use bevy::input::InputPlugin;
use bevy::input::InputSystems;
use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

/// The presses of the space bar that are still to come.
#[derive(Resource)]
struct Taps(u32);

fn keyboard(app: &mut App) {
    fn tap(
        mut taps: ResMut<Taps>,
        mut keys: ResMut<ButtonInput<KeyCode>>,
        time: Res<Time>,
        mut next: Local<Duration>,
    ) {
        keys.release(KeyCode::Space);
        if taps.0 > 0 && time.elapsed() >= *next {
            (taps.0, *next) = (taps.0 - 1, time.elapsed() + SECOND / 11);
            keys.press(KeyCode::Space);
        }
    }
    fn read(keys: Res<ButtonInput<KeyCode>>, mut hands: ResMut<Hands>) {
        hands.0.jump = keys.just_pressed(KeyCode::Space).into();
    }
    // What a game gets that reads the keys in `FixedUpdate`.
    fn naive(keys: Res<ButtonInput<KeyCode>>, mut log: ResMut<Log<()>>) {
        log.extend(keys.just_pressed(KeyCode::Space).then_some(()));
    }
    app.add_plugins(InputPlugin)
        .insert_resource(Taps(0))
        .init_resource::<Log<()>>()
        .add_systems(PreUpdate, tap.after(InputSystems))
        .add_systems(ReadInput, read.before(hold))
        .add_systems(FixedUpdate, naive);
}

#[test]
fn just_pressed_acts_once_in_a_frame_with_no_tick_or_with_several() {
    for (frame, is_host) in [(3, false), (3, true), (40, false), (40, true)] {
        let mut stage = Stage::new(serve().playing(), keyboard);
        let app = if is_host { stage.server } else { stage.join() };
        stage.net.set_frame_time(app, Duration::from_millis(frame));
        stage.net.run_for(2 * SECOND);
        stage.world(app).insert_resource(Taps(20));
        stage.net.run_for(4 * SECOND);
        let avatar = stage.avatar(app);
        assert_eq!(stage.edit(avatar).get(), Some(&Jumps(20)));
        assert_eq!(stage.seen(app, avatar), Some(Jumps(20)));
        assert_ne!(stage.take::<()>(app).len(), 20);
    }
}

#[test]
fn a_press_from_before_the_session_does_not_act_in_it() {
    let mut stage = Stage::new(serve(), |_| {});
    let client = stage.net.add(app(|_| {}));
    stage.pad(client).jump = true.into();
    stage.settle();
    stage.net.connect(client, stage.connect());
    stage.net.run_for(2 * SECOND);
    let avatar = stage.avatar(client);
    assert_eq!(stage.edit(avatar).get(), Some(&Jumps(0)));
}
