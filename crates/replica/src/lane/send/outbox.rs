use smallvec::SmallVec;
use tickwire_game::internal::prefetch;

use crate::slots::fit;

/// Messages that wait to be polled, in one reused buffer.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    ends: SmallVec<[usize; 2]>,
    polled: usize,
    /// How many there have been in all.
    pub(super) pushed: u64,
}

impl Outbox {
    pub(super) fn prefetch(&self) {
        prefetch::whole(&*self.bytes);
    }

    pub(super) fn push(&mut self, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.ends.push(self.bytes.len());
        self.pushed += 1;
    }

    pub(super) fn poll(&mut self) -> Option<&[u8]> {
        let message = self.polled_bytes()..*self.ends.get(self.polled)?;
        self.polled += 1;
        Some(&self.bytes[message])
    }

    pub(super) fn len_of(&self, nth: usize) -> usize {
        self.ends[nth] - self.ends[..nth].last().unwrap_or(&0)
    }

    pub(super) fn waiting_bytes(&self) -> usize {
        self.bytes.len() - self.polled_bytes()
    }

    /// Frees the room of the messages that have been polled.
    pub(super) fn compact(&mut self) {
        let freed = self.polled_bytes();
        self.bytes.drain(..freed);
        self.ends.drain(..self.polled);
        self.ends.iter_mut().for_each(|end| *end -= freed);
        self.polled = 0;
    }

    pub(super) fn clear(&mut self) {
        fit(&mut self.bytes, 192);
        self.bytes.clear();
        self.ends.clear();
        self.polled = 0;
    }

    fn polled_bytes(&self) -> usize {
        self.ends[..self.polled].last().copied().unwrap_or(0)
    }
}
