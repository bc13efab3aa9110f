//! How much may be sent to an address that could be forged.
//!
//! This is QUIC's anti-amplification limit (RFC 9000, section 8.1): until the peer is validated, the
//! bytes sent never exceed three times the bytes received.

/// A multiple of what came from that address, so that a server is a poor amplifier.
const AMPLIFICATION: u64 = 3;

#[derive(Debug, Default)]
pub(super) struct AmplificationLimit {
    earned: u64,
    pub(super) has_withheld: bool,
}

impl AmplificationLimit {
    pub(super) fn earn(&mut self, received: usize) {
        self.earned += received as u64 * AMPLIFICATION;
    }

    /// What is left once `sent` bytes have gone in all.
    pub(super) fn left(&self, sent: u64) -> usize {
        usize::try_from(self.earned.saturating_sub(sent)).unwrap_or(usize::MAX)
    }
}
