//! The client's two clocks: the predicted one, ahead of the server, and the render one, behind it.
//!
//! Each is steered toward a target that is measured without reference to the clock itself, so
//! that network delay is never inside a control loop. Local time is in seconds of game time, and
//! server time is in ticks from the first snapshot's tick.

pub(crate) mod arrivals;
mod fit;
mod server_clock;
mod steered;
mod window;

use std::time::Duration;

use tickwire_game::internal::InputAck;
use tickwire_game::{Tick, TickRate, TickTime};

use self::arrivals::Arrivals;
use self::server_clock::ServerClock;
use self::steered::SteeredClock;
use crate::pace::Pace;
use crate::timing::{Outlook, Timing};
use crate::{InputReport, SceneConfig, SceneStats};

/// A clock this many seconds behind its target jumps forward instead of hurrying.
const JUMP_FORWARD: f64 = 0.15;
/// The predicted clock jumps back when it is this far ahead. The render clock never does.
const JUMP_BACK: Duration = Duration::from_secs(1);
/// Short of that it slows down by up to this fraction, which takes back nothing that was drawn.
const MAX_BRAKE: f64 = 0.75;
/// The fraction by which a fitted rate is taken to be wrong.
const FITTED_RATE_DOUBT: f64 = 0.002;

#[derive(Debug)]
pub(crate) struct Clocks {
    origin: Tick,
    server: ServerClock,
    arrivals: Arrivals,
    predicted: SteeredClock,
    render: SteeredClock,
    last_frame: Option<f64>,
    mean_frame: f64,
    /// The last speed that was not a pause.
    speed: f64,
}

impl Clocks {
    /// Clocks that start with the snapshot of tick `origin`.
    pub(crate) fn new(origin: Tick, rate: Option<TickRate>) -> Self {
        Self {
            origin,
            server: ServerClock::new(rate),
            arrivals: Arrivals::new(),
            predicted: SteeredClock::new(MAX_BRAKE),
            render: SteeredClock::new(steered::MAX_TRIM),
            last_frame: None,
            mean_frame: 0.0,
            speed: 1.0,
        }
    }

    pub(crate) fn handle_snapshot(&mut self, arrived: f64, tick: Tick, stats: &mut SceneStats) {
        if self.server.observe(arrived, self.ticks(tick), stats) {
            tracing::debug!(
                tick = tick.0,
                "the server's clock moved, by a stall, a new route or a new pace"
            );
            self.arrivals.clear();
        }
    }

    /// Notes that the input stamped `stamp` is on its way.
    pub(crate) fn handle_sent(&mut self, now: f64, stamp: Tick, timing: &dyn Timing) {
        let due = now - (self.predicted.position() - self.ticks(stamp)) / self.server.rate();
        self.arrivals.sent(stamp, timing.departure(due, now));
    }

    pub(crate) fn handle_ack(&mut self, ack: InputAck, snapshot: Tick, stats: &mut SceneStats) {
        // Without the applied tick, it is one of those since the previous snapshot.
        let applied = ack.applied.map_or_else(
            || self.ticks(snapshot) - (self.server.spacing() - 1.0) / 2.0,
            |applied| self.ticks(applied),
        );
        self.arrivals.arrived(ack.stamp, applied - 0.5, stats);
    }

    pub(crate) fn handle_report(&mut self, report: InputReport, stats: &mut SceneStats) {
        let (stamp, earliness) = report.measured(self.predicted().tick());
        stats.input_margin_ticks = Some(earliness);
        stats.late_reports += u64::from(earliness < 0.0);
        self.arrivals
            .arrived(stamp, self.ticks(stamp) - earliness, stats);
    }

    /// Moves both clocks to `now`, which is in game time as `round_trip` is not. Returns whether
    /// the predicted one jumped.
    pub(crate) fn advance(
        &mut self,
        now: f64,
        (speed, round_trip): (f64, f64),
        timing: &dyn Timing,
        config: &SceneConfig,
        stats: &mut SceneStats,
    ) -> bool {
        if speed > 0.0 && std::mem::replace(&mut self.speed, speed) != speed {
            // The way to the server takes another number of ticks now.
            self.arrivals.clear();
        }
        let predicted = self.predicted_target(now, round_trip * self.speed, timing, config);
        let render = self.render_target(now, config);
        let rate = self.server.rate();
        let ceiling = self.server.newest() + config.max_extrapolation.as_secs_f64() * rate;
        let jumped = match self.last_frame.replace(now) {
            None => {
                self.predicted.jump_to(predicted);
                self.render.jump_to(render.min(ceiling));
                true
            }
            Some(last) => {
                let frame = (now - last).max(0.0);
                self.mean_frame += (frame.min(JUMP_FORWARD) - self.mean_frame) * 0.05;
                self.steer_render(frame, render, ceiling, stats);
                self.steer_predicted(frame, predicted, config)
            }
        };
        // A client that joins in a pause would otherwise never get to its first snapshot.
        if speed == 0.0 && self.render.position() < 0.0 {
            self.render.jump_to(0.0);
        }
        let arriving = self.server.at(now);
        stats.frames += 1;
        stats.extrapolated_frames += u64::from(self.render.position() > self.server.newest());
        stats.lead_ticks = self.predicted.position() - arriving;
        stats.clock_error_ticks = self.predicted.position() - predicted;
        let delay = (arriving - self.render.position()) / rate;
        stats.interpolation_delay = Duration::try_from_secs_f64(delay).unwrap_or_default();
        jumped
    }

    pub(crate) fn predicted(&self) -> TickTime {
        TickTime::from(self.origin).offset(self.predicted.position())
    }

    /// `None` until the first frame.
    pub(crate) fn render(&self) -> Option<TickTime> {
        let time = TickTime::from(self.origin).offset(self.render.position());
        self.last_frame.map(|_| time)
    }

    pub(crate) fn tick_rate(&self) -> TickRate {
        self.server.tick_rate()
    }

    fn predicted_target(
        &mut self,
        now: f64,
        round_trip: f64,
        timing: &dyn Timing,
        config: &SceneConfig,
    ) -> f64 {
        let rate = self.server.rate();
        let arriving = self.server.at(now);
        let outlook = Outlook {
            now,
            rate,
            guess: arriving + round_trip * rate,
            frame: self.mean_frame,
            input_interval: config.input_interval.as_secs_f64(),
            cover_lost_inputs: config.cover_lost_inputs,
        };
        let target = timing.target(&mut self.arrivals, outlook);
        // A quarter of the replay is kept in hand for snapshots that are late.
        let max_lead = self.limit(config.max_prediction) * 0.75;
        target.max(arriving).min(arriving + max_lead)
    }

    fn render_target(&self, now: f64, config: &SceneConfig) -> f64 {
        let rate = self.server.rate();
        let delay = (self.server.interpolation_delay())
            .max(config.min_interpolation_delay.as_secs_f64() * rate)
            .min(config.max_interpolation_delay.as_secs_f64() * rate);
        self.server.at(now) - delay
    }

    fn steer_predicted(&mut self, frame: f64, target: f64, config: &SceneConfig) -> bool {
        let (rate, doubt) = (self.server.rate(), self.rate_doubt());
        let ceiling = self.server.newest() + self.limit(config.max_prediction);
        let behind = self.predicted.steer(frame, rate, target, ceiling, doubt);
        let too_far = JUMP_FORWARD.max(2.0 / rate);
        let too_early = -behind * rate > self.limit(JUMP_BACK).max(2.0);
        let jump = target < ceiling && (behind > too_far || too_early);
        if jump {
            self.predicted.jump_to(target);
        }
        jump
    }

    fn steer_render(&mut self, frame: f64, target: f64, ceiling: f64, stats: &mut SceneStats) {
        let (rate, doubt) = (self.server.rate(), self.rate_doubt());
        let before = self.render.position();
        let behind = self.render.steer(frame, rate, target, ceiling, doubt);
        if behind > JUMP_FORWARD && target < ceiling {
            tracing::debug!(seconds = behind, "the render clock jumped forward");
            self.render.jump_to(target);
        }
        stats.frozen_frames += u64::from(frame > 0.0 && self.render.position() == before);
    }

    /// The fraction by which the server's rate may be wrong, which the integral makes up.
    fn rate_doubt(&self) -> f64 {
        match self.server.is_fitted() {
            true => FITTED_RATE_DOUBT,
            false => steered::MAX_TRIM,
        }
    }

    fn limit(&self, span: Duration) -> f64 {
        let (rate, speed) = (self.tick_rate(), self.speed);
        Pace { rate, speed }.limit(span) as f64
    }

    fn ticks(&self, tick: Tick) -> f64 {
        tick.since(self.origin) as f64
    }
}
