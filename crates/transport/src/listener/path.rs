//! Where a link's datagrams go, and how that changes when a phone moves or a NAT rebinds.
//!
//! This is path validation by challenge and response, as in QUIC (RFC 9000, section 8.2). Unlike QUIC,
//! nothing but the challenge goes to the new address before it has answered.

use std::time::Duration;

use tickwire_seal::Entropy;
use web_time::Instant;

use crate::Route;
use crate::lane::PathEvidence;

/// A link's address, and the one that its peer may have moved to.
///
/// Anyone who sees a packet can send it on from elsewhere, and the peer itself can forge a source.
/// So traffic follows only once the new address has returned a random token.
#[derive(Debug)]
pub(super) struct Path {
    pub(super) route: Route,
    candidate: Option<Box<Candidate>>,
}

#[derive(Debug)]
struct Candidate {
    route: Route,
    token: u64,
    challenged: Instant,
    is_due: bool,
}

const CHALLENGE_INTERVAL: Duration = Duration::from_millis(50);

impl Path {
    pub(super) fn new(route: Route) -> Self {
        Self {
            route,
            candidate: None,
        }
    }

    /// Notes where a fresh, authentic packet came from, and says if the link has moved there.
    ///
    /// A packet earns at most one challenge, which is less than twice the smallest packet.
    pub(super) fn observe(
        &mut self,
        now: Instant,
        from: Route,
        evidence: PathEvidence,
        entropy: &mut Entropy,
    ) -> bool {
        match &mut self.candidate {
            Some(candidate) if candidate.route == from => {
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
            _ if evidence.is_newest && from != self.route => {
                self.candidate = Some(Box::new(Candidate {
                    route: from,
                    token: entropy.next_u64(),
                    challenged: now,
                    is_due: true,
                }));
            }
            _ => {}
        }
        false
    }

    pub(super) fn owes_challenge(&self) -> bool {
        self.candidate.as_ref().is_some_and(|it| it.is_due)
    }

    /// The route and token of a challenge to send now.
    pub(super) fn take_challenge(&mut self) -> Option<(Route, u64)> {
        let candidate = self.candidate.as_mut()?;
        std::mem::take(&mut candidate.is_due).then_some((candidate.route, candidate.token))
    }
}
