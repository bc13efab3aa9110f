//! The server's answer to an offer of the lane.

use tickwire_replica::Refusal;
use tickwire_transport::ConnectionId;
use tickwire_wire::Reason;
use tickwire_wire::internal::lane;
use tickwire_wire::proto::{LaneAnswer, LaneOffer, Ruling};

use crate::{Protocol, ServerConfig};

/// The first lane version whose clients state their game, read a `Ruling` and keep to
/// `SessionTerms`, in classic mode too.
const FIRST_WITH_TERMS: u32 = 2;

/// What a client offered and what it was told, as seen in the clear.
#[derive(Debug)]
pub(crate) struct LaneTerms {
    pub(crate) offer: Option<LaneOffer>,
    /// Only an offer is answered, so that a Cuvara client sees nothing new.
    pub(crate) answer: Option<LaneAnswer>,
    pub(crate) declined: Option<Reason>,
    pub(crate) dialect: Dialect,
}

/// Whether a client understands tickwire's extensions to protocol 3's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Cuvara,
    Tickwire,
}

impl Dialect {
    pub(crate) fn ruling(self, refusal: &Refusal) -> Option<Ruling> {
        (self == Self::Tickwire).then(|| Ruling {
            custom: matches!(refusal.reason(), Reason::Custom(_)),
            try_again: !refusal.is_final(),
        })
    }
}

impl LaneTerms {
    /// `ours` is what the server would offer. A client of another game is refused, since classic
    /// mode would only let it mispredict. One of another lane version is merely declined.
    pub(crate) fn decide(
        offer: Option<LaneOffer>,
        ours: &LaneOffer,
        config: &ServerConfig,
        connection_id: ConnectionId,
    ) -> Result<Self, Reason> {
        let Some(theirs) = &offer else {
            return Ok(Self {
                offer,
                answer: None,
                declined: Some(Reason::LaneNotOffered),
                dialect: Dialect::Cuvara,
            });
        };
        let newest = theirs.versions.iter().copied().max().unwrap_or(0);
        let same_lane = theirs.versions.contains(&lane::VERSION);
        let dialect = match newest >= FIRST_WITH_TERMS {
            true => Dialect::Tickwire,
            false => Dialect::Cuvara,
        };
        if dialect == Dialect::Tickwire {
            if theirs.game_version != ours.game_version {
                return Err(Reason::GameVersionMismatch);
            }
            // Another lane version may hash the same types differently.
            if same_lane && theirs.fingerprint != ours.fingerprint {
                return Err(Reason::TypesMismatch);
            }
            if theirs.data_hash != ours.data_hash {
                return Err(Reason::DataMismatch);
            }
        }
        let declined = match config.protocol {
            Protocol::Lane if same_lane => None,
            Protocol::Lane if newest < lane::VERSION => Some(Reason::ClientOutdated),
            Protocol::Lane => Some(Reason::ServerOutdated),
            Protocol::ClassicSealed => Some(Reason::LaneNotOffered),
            Protocol::ClassicUnsealed => Some(Reason::LaneNeedsSealing),
        };
        let mut answer = LaneAnswer {
            fingerprint: ours.fingerprint,
            ..LaneAnswer::default()
        };
        match &declined {
            Some(reason) => answer.declined = reason.as_str().to_owned(),
            None => (answer.version, answer.connection_id) = (lane::VERSION, connection_id.0),
        }
        Ok(Self {
            offer,
            answer: Some(answer),
            declined,
            dialect,
        })
    }

    pub(crate) fn agreed(&self) -> Option<(&LaneOffer, &LaneAnswer)> {
        let both = self.offer.as_ref().zip(self.answer.as_ref());
        both.filter(|_| self.declined.is_none())
    }
}
