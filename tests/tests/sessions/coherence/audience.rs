//! A session gets the events that were emitted while its player was connected, and no others.

use super::stage::{DROPPED, JOINED, RESUMED, Show};
use crate::support::link;

/// Emits an event each millisecond for `millis`, and lists those that found the viewer connected.
/// Their numbers go on from `next`.
fn chatter(show: &mut Show, next: &mut u32, millis: u32) -> Vec<u32> {
    let mut owed = Vec::new();
    for _ in 0..millis {
        let world = show.world();
        if world.players().any(|(_, player)| player.is_connected()) {
            owed.push(*next);
        }
        show.emit(*next, &[]);
        *next += 1;
        show.run(1);
    }
    owed
}

fn numbers(show: &mut Show) -> Vec<u32> {
    show.run(500);
    show.cues().into_iter().map(|cue| cue.0).collect()
}

#[test]
fn a_newcomer_gets_what_its_join_emitted_and_everything_after() {
    for classic in [false, true] {
        let mut show = Show::opening(link(0.0), classic);
        let owed = chatter(&mut show, &mut 2000, 1000);
        assert!((1..990).contains(&owed.len()));
        assert_eq!(numbers(&mut show), [vec![JOINED], owed].concat());
    }
}

#[test]
fn a_resumed_session_gets_nothing_from_before_it_began() {
    for classic in [false, true] {
        for phase in 0..4 {
            let mut show = Show::new(link(0.0), classic);
            show.run(17 * phase);
            // The new session replaces one that the server still takes for alive.
            show.sim.break_socket(show.viewer);
            let owed = chatter(&mut show, &mut 2000, 3000);
            let got = numbers(&mut show);
            let resumed = got.iter().position(|number| *number == RESUMED);
            assert_eq!(resumed, Some(0), "{:?}", &got[..=resumed.unwrap()]);
            assert!(!got.contains(&DROPPED));
            assert!(got.len() > 100 && owed.ends_with(&got[1..]));
        }
    }
}
