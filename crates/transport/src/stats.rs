//! Measurements and counters.

use std::fmt;
use std::time::Duration;

use web_time::Instant;

use crate::Transport;
use crate::estimate::LossTotals;

/// What one link has measured.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct LinkStats {
    /// What carries the link.
    pub transport: Transport,
    /// The smoothed round trip, known from the first acknowledgement on.
    pub rtt: Option<Duration>,
    /// The round trip's mean deviation.
    pub jitter: Duration,
    /// The share of the peer's recent packets that were lost. Without the lane it is estimated from
    /// resent segments, and reads low when they are far apart.
    pub inbound_loss: f32,
    /// The share of this end's recent packets that were lost, known from the first acknowledgement on.
    pub outbound_loss: Option<f32>,
    /// The bytes a second that this end may send. While it sends that much, this follows the path's
    /// capacity. Otherwise it is an allowance that has not been tested.
    pub send_rate: u64,
    /// The largest datagram that this end sends: 1200 bytes, unless its transport takes fewer or those
    /// do not arrive.
    pub datagram_size: usize,
    /// What was sent.
    pub sent: Traffic,
    /// What was received, dropped or not.
    pub received: Traffic,
    /// Reliable segments sent again.
    pub resends: u64,
    /// What was dropped, by cause.
    pub drops: Drops,
    /// When the last valid datagram came, if any has.
    pub last_heard: Option<Instant>,
    pub(crate) inbound_totals: LossTotals,
}

impl LinkStats {
    /// These statistics less the counts of an `earlier` reading. The inbound loss is that between the
    /// two, unless nothing has come.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let traffic = |now: Traffic, then: Traffic| Traffic {
            datagrams: now.datagrams.saturating_sub(then.datagrams),
            bytes: now.bytes.saturating_sub(then.bytes),
        };
        let drops = |cause: usize| self.drops.0[cause].saturating_sub(earlier.drops.0[cause]);
        let loss = self.inbound_totals.fraction_since(earlier.inbound_totals);
        Self {
            inbound_loss: loss.unwrap_or(self.inbound_loss),
            sent: traffic(self.sent, earlier.sent),
            received: traffic(self.received, earlier.received),
            resends: self.resends.saturating_sub(earlier.resends),
            drops: Drops(std::array::from_fn(drops)),
            ..*self
        }
    }
}

/// The totals of a listener, its past links included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListenerStats {
    /// Links now open.
    pub links: usize,
    /// Those of them not yet authenticated.
    pub pending: usize,
    /// Links ever accepted.
    pub accepted: u64,
    /// Those of them that held bytes back, so as to send an unauthenticated peer at most three
    /// times its own.
    pub amplification_limited: u64,
    /// Times that a link moved to a new address.
    pub migrations: u64,
    /// Reliable segments sent again.
    pub resends: u64,
    /// What was sent.
    pub sent: Traffic,
    /// What was received, dropped or not.
    pub received: Traffic,
    /// Datagrams dropped, by cause.
    pub drops: Drops,
    pub(crate) by_transport: [TransportStats; Transport::ALL.len()],
}

/// One transport's share of a listener's totals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportStats {
    /// Links now open.
    pub links: usize,
    /// Links ever accepted.
    pub accepted: u64,
    /// What was sent, without the transport's own headers.
    pub sent: Traffic,
    /// What was received, likewise.
    pub received: Traffic,
}

impl ListenerStats {
    /// The share of one transport.
    pub fn over(&self, transport: Transport) -> TransportStats {
        self.by_transport[transport as usize]
    }
}

/// Datagrams in one direction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many.
    pub datagrams: u64,
    /// Their UDP payload.
    pub bytes: u64,
}

impl Traffic {
    pub(crate) fn count(&mut self, len: usize) {
        self.datagrams += 1;
        self.bytes += len as u64;
    }
}

macro_rules! drop_causes {
    ($($(#[$doc:meta])* $cause:ident $name:literal,)*) => {
        /// Why something received was dropped.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DropCause {
            $($(#[$doc])* $cause,)*
        }

        impl DropCause {
            const ALL: &[Self] = &[$(Self::$cause),*];

            /// A stable `snake_case` name, fit for a metric's label.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$cause => $name,)*
                }
            }
        }
    };
}

drop_causes! {
    /// Longer than 1500 bytes.
    Oversize "oversize",
    /// Shorter than any header.
    Undersize "undersize",
    /// It failed the transport key's check: damaged, or sent with another key or none.
    BadKey "bad_key",
    /// A kcp-go error correction packet, which the protocol does not use.
    Fec "fec",
    /// It breaks the format, or claims what cannot be true.
    Malformed "malformed",
    /// It belongs to no link and does not open one.
    NoLink "no_link",
    /// It came from a link's address with another conversation id.
    OtherConversation "other_conversation",
    /// The link is over its datagram rate.
    DatagramRate "datagram_rate",
    /// Links are being opened too fast.
    AcceptRate "accept_rate",
    /// The listener is at its cap on links.
    TooManyLinks "too_many_links",
    /// The address is at its cap on links or on unauthenticated ones, or opens those too fast.
    TooManyFromIp "too_many_from_ip",
    /// The listener is at its cap on unauthenticated links.
    TooManyPending "too_many_pending",
    /// A lane packet that failed authentication.
    NotAuthentic "not_authentic",
    /// A lane packet seen before, or too old to tell.
    Replayed "replayed",
    /// Bare KCP for a link whose lane is up.
    BareOnLane "bare_on_lane",
    /// An unread unreliable message, pushed out of a full queue by a newer one.
    Unread "unread",
    /// A browser's connection from a page whose origin is not allowed.
    Origin "origin",
}

impl fmt::Display for DropCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A count for each [`DropCause`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Drops([u64; DropCause::ALL.len()]);

impl Drops {
    /// The count for one cause.
    pub fn get(&self, cause: DropCause) -> u64 {
        self.0[cause as usize]
    }

    /// The sum over all causes.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Every cause with its count, zeros included.
    pub fn iter(&self) -> impl Iterator<Item = (DropCause, u64)> + use<> {
        DropCause::ALL.iter().copied().zip(self.0)
    }

    pub(crate) fn add(&mut self, cause: DropCause, count: u64) {
        self.0[cause as usize] += count;
    }
}

impl fmt::Debug for Drops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = self.iter().filter(|(_, count)| *count > 0);
        f.debug_map().entries(counted).finish()
    }
}
