//! Frames that are too large for the path's datagrams, in pieces.
//!
//! The pieces of one frame go in consecutive packets, so a piece needs no name beyond its place.

use std::collections::VecDeque;

/// The most pieces of one frame.
pub(super) const MAX_PIECES: u8 = 4;
/// The pieces that are kept while they wait for the rest. Beyond it, the oldest is dropped.
const MAX_HELD: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Piece<'a> {
    pub(super) index: u8,
    pub(super) is_last: bool,
    pub(super) bytes: &'a [u8],
}

#[derive(Debug, Default)]
pub(super) struct Fragments {
    /// The frame that is being sent, and how far that has come.
    outgoing: Vec<u8>,
    sent: (usize, u8),
    held: VecDeque<Held>,
}

#[derive(Debug)]
struct Held {
    /// The number of the packet with the frame's first piece.
    frame: u64,
    index: u8,
    is_last: bool,
    bytes: Vec<u8>,
}

impl Fragments {
    pub(super) fn has_unsent(&self) -> bool {
        self.sent.0 < self.outgoing.len()
    }

    /// The buffer to write the next frame to.
    pub(super) fn begin(&mut self) -> &mut Vec<u8> {
        self.outgoing.clear();
        self.sent = (0, 0);
        &mut self.outgoing
    }

    pub(super) fn next_piece(&mut self, room: usize) -> Piece<'_> {
        let (start, index) = self.sent;
        let end = self.outgoing.len().min(start + room);
        self.sent = (end, index + 1);
        Piece {
            index,
            is_last: end == self.outgoing.len(),
            bytes: &self.outgoing[start..end],
        }
    }

    /// Takes the piece in packet `number`, and gives its frame if that is now whole.
    pub(super) fn receive(&mut self, number: u64, piece: Piece<'_>) -> Option<Vec<u8>> {
        let frame = number.checked_sub(piece.index.into())?;
        if self.held.len() == MAX_HELD {
            self.held.pop_front();
        }
        self.held.push_back(Held {
            frame,
            index: piece.index,
            is_last: piece.is_last,
            bytes: piece.bytes.to_vec(),
        });
        let mut whole = Vec::new();
        for index in 0..MAX_PIECES {
            let next = (self.held.iter()).find(|it| (it.frame, it.index) == (frame, index))?;
            whole.extend_from_slice(&next.bytes);
            if next.is_last {
                self.held.retain(|it| it.frame != frame);
                return Some(whole);
            }
        }
        None
    }
}
