//! Round-trip and loss reports that ride on other traffic.
//!
//! A pong waits for the next packet and says how long it waited, which the other end subtracts. QUIC's
//! acknowledgement delay does the same (RFC 9002, section 5.3).

use std::time::Duration;

use web_time::Instant;

use super::frame::{self, HOLD_UNIT, PingId, Pong};

/// The pings this end has sent and the pong that it owes.
#[derive(Debug, Default)]
pub(super) struct Echo {
    sent: [Option<Instant>; PingId::COUNT as usize],
    next_id: u8,
    last_ping: Option<Instant>,
    /// The next packet is to carry a ping that is answered at once.
    pub(super) probe: bool,
    owed: Option<(PingId, Instant)>,
    owed_now: bool,
    pub(super) outbound_loss: Option<f32>,
}

const PING_INTERVAL: Duration = Duration::from_millis(250);

impl Echo {
    /// Whether a packet should be sent for this alone.
    pub(super) fn is_urgent(&self) -> bool {
        self.probe || self.owed_now
    }

    pub(super) fn on_ping(&mut self, now: Instant, id: PingId, urgent: bool) {
        self.owed = Some((id, now));
        self.owed_now |= urgent;
    }

    /// The round trip that a pong shows, unless it answers no ping or claims too long a wait.
    pub(super) fn on_pong(&mut self, now: Instant, pong: Pong) -> Option<Duration> {
        let sent = self.sent[usize::from(pong.id.0)].take()?;
        self.outbound_loss = Some(f32::from(pong.loss) / 255.0);
        now.saturating_duration_since(sent)
            .checked_sub(HOLD_UNIT * pong.held.into())
    }

    /// Appends whatever is due, which is at most [`frame::ECHO_LEN`] bytes.
    pub(super) fn write(&mut self, now: Instant, inbound_loss: f32, out: &mut Vec<u8>) {
        if self.probe || self.last_ping.is_none_or(|at| now >= at + PING_INTERVAL) {
            let id = PingId(self.next_id);
            self.next_id = (self.next_id + 1) % PingId::COUNT;
            self.sent[usize::from(id.0)] = Some(now);
            self.last_ping = Some(now);
            frame::put_ping(out, id, std::mem::take(&mut self.probe));
        }
        self.owed_now = false;
        if let Some((id, since)) = self.owed.take() {
            let held = now.saturating_duration_since(since).as_micros() / HOLD_UNIT.as_micros();
            if let Ok(held) = u16::try_from(held) {
                let loss = (inbound_loss * 255.0).round() as u8;
                frame::put_pong(out, Pong { id, held, loss });
            }
        }
    }
}
