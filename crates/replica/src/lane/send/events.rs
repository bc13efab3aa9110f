//! Packs events into reliable messages.

use tickwire_delta::BitWriter;
use tickwire_game::Tick;

use super::outbox::Outbox;
use crate::lane::format::reliable;

/// A message of events is closed once it has this many bytes.
const EVENT_MESSAGE_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct EventWriter {
    out: BitWriter,
    /// That of the last event.
    tick: Tick,
}

impl EventWriter {
    pub(super) fn queue<E>(
        &mut self,
        (kind, events): (u64, impl Iterator<Item = (Tick, E)>),
        messages: &mut Outbox,
        mut write: impl FnMut(E, &mut BitWriter),
    ) {
        let (out, mut events) = (&mut self.out, events.peekable());
        while events.peek().is_some() {
            out.clear();
            out.write_bits(kind, reliable::KIND_BITS);
            while let Some((tick, event)) = events.next_if(|_| out.byte_len() < EVENT_MESSAGE_BYTES)
            {
                let tick = tick.max(self.tick);
                out.write_bool(true);
                out.write_gamma(tick.0 - self.tick.0, 0);
                write(event, out);
                self.tick = tick;
            }
            out.write_bool(false);
            messages.push(out.as_bytes());
        }
    }
}
