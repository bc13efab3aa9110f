//! Lag compensation: a shot is judged against where its shooter saw the targets.
//!
//! See Bernier's "Latency Compensating Methods in Client/Server In-game Protocol Design and
//! Optimization". The rounding is protocol 3's.

use std::time::Duration;

use tickwire_game::{Tick, TickRate, TickTime};

use crate::vector::lerp3;

/// The moment at which to judge a shot that acts on tick `now`, for a shooter who was drawing
/// others at `view`.
///
/// It is `now` if the view is missing, 0 or in the future, and is never more than `limit` back,
/// rounded down to whole ticks.
pub fn rewind_time(now: Tick, view: Option<TickTime>, rate: TickRate, limit: Duration) -> TickTime {
    let window = limit.as_millis() * u128::from(rate.hz()) / 1000;
    let oldest = now - u64::try_from(window).unwrap_or(u64::MAX);
    match view {
        Some(view) if view.tick() == Tick(0) || view.tick() >= now => now.into(),
        Some(view) if view.tick() < oldest => oldest.into(),
        Some(view) => view,
        None => now.into(),
    }
}

/// Where something was at `time`, given where it was at the end of whole ticks. `None` if the tick
/// of `time` has no record; without the next tick's, the position is not blended.
pub fn position_at(
    time: TickTime,
    recorded: impl Fn(Tick) -> Option<[f32; 3]>,
) -> Option<[f32; 3]> {
    let start = recorded(time.tick())?;
    let end = (time.fraction() > 0.0)
        .then(|| recorded(time.tick().next()))
        .flatten();
    Some(end.map_or(start, |end| lerp3(start, end, time.fraction())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewound(now: u64, view: u64) -> TickTime {
        let view = Some(TickTime::new(Tick(view), 0.5));
        rewind_time(
            Tick(now),
            view,
            TickRate::default(),
            Duration::from_millis(200),
        )
    }

    #[test]
    fn only_a_view_inside_the_window_keeps_its_fraction() {
        assert_eq!(rewound(100, 88), TickTime::new(Tick(88), 0.5));
        assert_eq!(rewound(100, 87), Tick(88).into());
        assert_eq!(rewound(100, 100), Tick(100).into());
        assert_eq!(rewound(100, u64::MAX), Tick(100).into());
        assert_eq!(rewound(5, 0), Tick(5).into());
    }
}
