//! Live diagnosis: what the session did and what was drawn, one window at a time.

mod probe;

use std::fmt;
use std::time::Duration;

use tickwire_game::{Game, Tick};
use tickwire_predict::Scene;
use web_time::Instant;

use self::probe::Probe;
pub use self::probe::{Motion, Smoothness};
use crate::ClientStats;

const SHORTEST_WINDOW: Duration = Duration::from_secs(1);
const LONGEST_WINDOW: Duration = Duration::from_secs(60);

/// How the last few seconds went. See [`Client::set_health_interval`](crate::Client::set_health_interval).
///
/// Its `Display` is the health line, which says why when there is no session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Health {
    /// The time that the figures cover.
    pub window: Duration,
    /// Calls of `update` a second.
    pub frame_rate: f64,
    /// The counts of this window alone, and the present values at its end.
    pub stats: ClientStats,
    /// The predicted tick at its end.
    pub tick: Option<Tick>,
    /// How smoothly things were drawn. `None` with no session.
    pub smoothness: Option<Smoothness>,
    /// The world's speed at its end.
    speed: f32,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stats, scene) = (&self.stats, &self.stats.scene);
        let seconds = self.window.as_secs_f64();
        write!(f, "window={seconds:.1}s fps={:.0} {stats}", self.frame_rate)?;
        let Some((tick, server_tick)) = self.tick.zip(stats.server_tick) else {
            return Ok(());
        };
        write!(
            f,
            " in_view={} mean_correction={:.4} snaps={} rollbacks={} tick={} server_tick={} \
             clock_error={:+.2}t clock_jumps={} tick_rate={:.2}",
            stats.entities,
            scene.mean_correction(),
            scene.snaps,
            scene.rollbacks,
            tick.0,
            server_tick.0,
            scene.clock_error_ticks,
            scene.clock_jumps,
            scene.measured_tick_rate,
        )?;
        if self.speed != 1.0 {
            write!(f, " speed={}", self.speed)?;
        }
        if let Some(margin) = scene.input_margin_ticks {
            write!(f, " input_margin={margin:+.1}t")?;
        }
        if let Some(divergence) = &scene.last_divergence {
            write!(f, " differed={:?}", divergence.field)?;
        }
        let classic = stats.classic.unwrap_or_default();
        let troubles = [
            ("late_reports", scene.late_reports),
            ("inputs_clamped", scene.inputs_clamped),
            ("presses_dropped", scene.presses_dropped),
            ("extrapolated_frames", scene.extrapolated_frames),
            ("frozen_frames", scene.frozen_frames),
            ("rate_fits_refused", scene.rate_fits_refused),
            ("resends", stats.link.resends),
            ("keyframes", classic.keyframes),
            ("resyncs", classic.resyncs),
        ];
        for (name, count) in troubles.into_iter().filter(|(_, count)| *count > 0) {
            write!(f, " {name}={count}")?;
        }
        Ok(())
    }
}

/// Cuts a client's frames into windows.
pub(crate) struct Monitor {
    pub(crate) interval: Duration,
    /// The frame that is on the screen. It is looked at when the next begins, since a game that runs
    /// its own simulation finishes it after `update` has returned.
    shown: Option<Instant>,
    window: Option<Window>,
    probe: Probe,
    pub(crate) latest: Option<Health>,
}

struct Window {
    start: Instant,
    due: Instant,
    frames: u32,
    /// The game's count of joins, which the network side's can be ahead of.
    joins: u64,
    baseline: ClientStats,
}

impl Monitor {
    pub(crate) fn new(interval: Duration) -> Self {
        Self {
            interval,
            shown: None,
            window: None,
            probe: Probe::default(),
            latest: None,
        }
    }

    /// Call it before anything moves in the frame at `now`.
    pub(crate) fn begin_frame<G: Game>(
        &mut self,
        now: Instant,
        joins: u64,
        scene: Option<&Scene<G>>,
        read_stats: impl Fn() -> ClientStats,
    ) {
        let Some(shown) = self.shown.replace(now) else {
            return;
        };
        let interval = self.interval.clamp(SHORTEST_WINDOW, LONGEST_WINDOW);
        let next = shown + interval;
        let open = |due, baseline| Window {
            start: shown,
            due,
            frames: 0,
            joins,
            baseline,
        };
        let window = match &mut self.window {
            Some(window) if window.joins == joins => {
                window.frames += 1;
                window
            }
            // A join restarts every count. The cadence is kept, so that a client that keeps losing
            // its session still reports.
            slot => {
                let due = slot.as_ref().map_or(next, |it| it.due);
                self.probe = Probe::default();
                slot.insert(open(due.max(shown + SHORTEST_WINDOW), read_stats()))
            }
        };
        if let Some(scene) = scene {
            self.probe.observe(shown, scene);
        }
        // The interval may have been shortened since the window opened.
        if shown < window.due.min(window.start + interval) {
            return;
        }
        let stats = read_stats();
        let span = shown - window.start;
        let smoothness = self.probe.take();
        let health = Health {
            window: span,
            frame_rate: f64::from(window.frames) / span.as_secs_f64(),
            stats: stats.since(&window.baseline),
            tick: scene.and_then(Scene::tick),
            smoothness: scene.map(|_| smoothness),
            speed: scene.map_or(1.0, Scene::speed),
        };
        tracing::info!("{health}");
        if let Some(smoothness) = &health.smoothness {
            tracing::info!("{smoothness}");
        }
        self.latest = Some(health);
        *window = open(next, stats);
    }
}
