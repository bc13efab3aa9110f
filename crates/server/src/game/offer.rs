//! The server's answer to an offer of the lane.

use tickwire_transport::ConnectionId;
use tickwire_wire::lane::{self, declined};
use tickwire_wire::proto::{LaneAnswer, LaneOffer};

use super::ServerConfig;

/// What a client offered and what it was told, as seen in the clear.
#[derive(Debug)]
pub(super) struct LaneTerms {
    pub(super) offer: Option<LaneOffer>,
    /// Only an offer is answered, so that a stock client sees nothing new.
    pub(super) answer: Option<LaneAnswer>,
    pub(super) declined: Option<&'static str>,
}

impl LaneTerms {
    pub(super) fn decide(
        offer: Option<LaneOffer>,
        config: &ServerConfig,
        fingerprint: u64,
        connection_id: ConnectionId,
    ) -> Self {
        let offer_heard = offer.as_ref().filter(|_| config.lane);
        let declined = match offer_heard {
            None => Some(declined::NOT_OFFERED),
            Some(_) if !config.sealed => Some(declined::NOT_SEALED),
            Some(offer) if !offer.versions.contains(&lane::VERSION) => {
                Some(declined::VERSION_MISMATCH)
            }
            Some(offer) if offer.fingerprint != fingerprint => Some(declined::SCHEMA_MISMATCH),
            Some(_) => None,
        };
        let answer = offer_heard.map(|_| match declined {
            Some(reason) => LaneAnswer {
                fingerprint,
                declined: reason.to_owned(),
                ..LaneAnswer::default()
            },
            None => LaneAnswer {
                version: lane::VERSION,
                fingerprint,
                connection_id: connection_id.0,
                ..LaneAnswer::default()
            },
        });
        Self {
            offer,
            answer,
            declined,
        }
    }

    pub(super) fn agreed(&self) -> Option<(&LaneOffer, &LaneAnswer)> {
        let both = self.offer.as_ref().zip(self.answer.as_ref());
        both.filter(|_| self.declined.is_none())
    }
}
