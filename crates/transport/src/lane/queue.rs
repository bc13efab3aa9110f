//! A queue of unreliable messages.

use std::collections::VecDeque;

use super::Channel;
use crate::bytes::take_front;

/// Messages laid end to end, so that queueing one allocates nothing.
#[derive(Debug, Default)]
pub(super) struct MessageQueue {
    messages: VecDeque<(Channel, u16)>,
    bytes: VecDeque<u8>,
    /// The most that it has held lately.
    peak: usize,
}

impl MessageQueue {
    /// Whether one more message would keep it within `cap` bytes. Empty messages count too.
    pub(super) fn has_room(&self, len: usize, cap: usize) -> bool {
        let entries = (self.messages.len() + 1) * size_of::<(Channel, u16)>();
        entries + self.bytes.len() + len <= cap
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// The bytes that its messages will take in packets.
    pub(super) fn wire_len(&self) -> usize {
        self.bytes.len() + 2 * self.messages.len()
    }

    pub(super) fn push(&mut self, channel: Channel, message: &[u8]) {
        self.messages.push_back((channel, message.len() as u16));
        self.bytes.extend(message);
        self.peak = self.peak.max(self.bytes.len());
    }

    /// The channel and length of the message at `index`.
    pub(super) fn peek(&self, index: usize) -> Option<(Channel, usize)> {
        let &(channel, len) = self.messages.get(index)?;
        Some((channel, len.into()))
    }

    /// Moves the oldest message to the end of `out`.
    pub(super) fn pop(&mut self, out: &mut Vec<u8>) -> Option<Channel> {
        let (channel, len) = self.messages.pop_front()?;
        take_front(&mut self.bytes, len.into(), out);
        if self.messages.is_empty() {
            // A burst, as at a join, should not keep its room for the whole session.
            self.peak -= self.peak / 16;
            if self.bytes.capacity() > 3 * self.peak + 128 {
                self.bytes.shrink_to(self.peak + self.peak / 2);
            }
        }
        Some(channel)
    }

    /// Drops the oldest message, and says if there was one.
    pub(super) fn discard(&mut self) -> bool {
        let oldest = self.messages.pop_front();
        oldest.is_some_and(|(_, len)| {
            self.bytes.drain(..usize::from(len));
            true
        })
    }
}
