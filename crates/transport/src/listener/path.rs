//! Where a link's datagrams go, and how that changes when a phone moves or a NAT rebinds.
//!
//! This is path validation by challenge and response, as in QUIC (RFC 9000, section 8.2). Unlike QUIC,
//! nothing but the challenge goes to the new address before it has answered.

use std::net::SocketAddr;
use std::time::Duration;

use tickwire_seal::Entropy;
use web_time::Instant;

use crate::lane::PathEvidence;

/// A link's address, and the one that its peer may have moved to.
///
/// Anyone who sees a packet can send it on from elsewhere, and the peer itself can forge a source.
/// So traffic follows only once the new address has returned a random token.
#[derive(Debug)]
pub(super) struct Path {
    pub(super) address: SocketAddr,
    candidate: Option<Candidate>,
}

#[derive(Debug)]
struct Candidate {
    address: SocketAddr,
    token: u64,
    challenged: Instant,
    is_due: bool,
}

const CHALLENGE_INTERVAL: Duration = Duration::from_millis(50);

impl Path {
    pub(super) fn new(address: SocketAddr) -> Self {
        Self {
            address,
            candidate: None,
        }
    }

    /// Notes where a fresh, authentic packet came from, and says if the link has moved there.
    ///
    /// A packet earns at most one challenge, which is less than twice the smallest packet.
    pub(super) fn observe(
        &mut self,
        now: Instant,
        from: SocketAddr,
        evidence: PathEvidence,
        entropy: &mut Entropy,
    ) -> bool {
        match &mut self.candidate {
            Some(candidate) if candidate.address == from => {
                if evidence.response == Some(candidate.token) {
                    *self = Self::new(from);
                    return true;
                }
                if evidence.is_newest && now >= candidate.challenged + CHALLENGE_INTERVAL {
                    candidate.challenged = now;
                    candidate.is_due = true;
                }
            }
            // A delayed packet from an old address must not start a move back.
            _ if evidence.is_newest && from != self.address => {
                self.candidate = Some(Candidate {
                    address: from,
                    token: entropy.next_u64(),
                    challenged: now,
                    is_due: true,
                });
            }
            _ => {}
        }
        false
    }

    /// The address and token of a challenge to send now.
    pub(super) fn take_challenge(&mut self) -> Option<(SocketAddr, u64)> {
        let candidate = self.candidate.as_mut()?;
        std::mem::take(&mut candidate.is_due).then_some((candidate.address, candidate.token))
    }
}
