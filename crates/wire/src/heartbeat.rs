//! Protocol 3's heartbeat: a ping at a fixed interval, and an end once no pong has come for too long.
//!
//! Each side judges only its own pings, so two peers need not have the same settings.

use std::time::Duration;

use web_time::Instant;

use crate::proto::PingMessage;

/// One side's heartbeat on one connection: when to ping, and when to give up on the peer.
///
/// Only pongs count as life. Answer the peer's pings with [`PingMessage::pong`].
#[derive(Debug, Clone)]
pub struct Heartbeat {
    config: HeartbeatConfig,
    started: Instant,
    next_beat: Instant,
    last_pong: Instant,
}

/// How often a connection is pinged, and when it is given up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeartbeatConfig {
    /// The time between pings, or a third of `timeout` if that is less. Default: 10 s.
    pub interval: Duration,
    /// The peer is dead at the first beat that finds no pong for longer than this. Default: 30 s.
    pub timeout: Duration,
}

/// What to do when a heartbeat's timer has run out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Beat {
    /// Send this ping.
    Ping(PingMessage),
    /// Close the connection.
    Dead,
}

impl Default for HeartbeatConfig {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(30),
        }
    }
}

impl Heartbeat {
    /// Starts a heartbeat whose first ping is due one interval from `now`.
    pub fn new(mut config: HeartbeatConfig, now: Instant) -> Self {
        // A healthy peer has to be asked often enough to answer within the timeout.
        config.interval = (config.interval.min(config.timeout / 3))
            .clamp(Duration::from_millis(1), Duration::from_secs(86_400));
        Self {
            config,
            started: now,
            next_beat: now + config.interval,
            last_pong: now,
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) next has something to say.
    pub fn poll_timeout(&self) -> Instant {
        self.next_beat
    }

    /// Runs the timer. A late call gives one beat, not all that were missed.
    pub fn handle_timeout(&mut self, now: Instant) -> Option<Beat> {
        if now < self.next_beat {
            return None;
        }
        self.next_beat = now + self.config.interval;
        if now.duration_since(self.last_pong) > self.config.timeout {
            return Some(Beat::Dead);
        }
        let elapsed = now.duration_since(self.started).as_millis();
        let timestamp = elapsed.try_into().unwrap_or(i64::MAX);
        Some(Beat::Ping(PingMessage { timestamp }))
    }

    /// Any pong is a sign of life, whichever ping it answers.
    pub fn handle_pong(&mut self, now: Instant) {
        self.last_pong = now;
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_silent_peer_gets_three_pings_and_is_dead_at_forty_seconds() {
        let start = Instant::now();
        let mut heartbeat = Heartbeat::new(HeartbeatConfig::default(), start);
        let beats: Vec<_> = (0..=40)
            .filter_map(|s| {
                Some((
                    s,
                    heartbeat.handle_timeout(start + SECOND * s)? == Beat::Dead,
                ))
            })
            .collect();
        assert_eq!(beats, [(10, false), (20, false), (30, false), (40, true)]);
    }

    #[test]
    fn a_pong_keeps_the_peer_alive_and_a_late_call_gives_one_beat() {
        let start = Instant::now();
        let mut heartbeat = Heartbeat::new(HeartbeatConfig::default(), start);
        heartbeat.handle_pong(start + SECOND * 21);
        let beat = heartbeat.handle_timeout(start + SECOND * 50);
        assert!(matches!(beat, Some(Beat::Ping(_))));
        assert_eq!(heartbeat.poll_timeout(), start + SECOND * 60);
    }
}
