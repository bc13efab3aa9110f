//! Blobs: runs of bytes of any size that travel beside play, as a game sees them.

use derive_where::derive_where;

/// Names one blob among those of one player, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlobId {
    pub(crate) number: u64,
    pub(crate) is_incoming: bool,
}

impl BlobId {
    /// Whether the other end is sending it.
    pub fn is_incoming(self) -> bool {
        self.is_incoming
    }
}

/// News of a blob. Each ends in exactly one of `Received`, `Sent` and `Failed`.
#[derive(Clone, PartialEq, Eq)]
#[derive_where(Debug)]
#[non_exhaustive]
pub enum BlobEvent {
    /// The other end has begun to send one. Cancel it if it is not wanted.
    Started {
        /// Which one.
        id: BlobId,
        /// What its sender calls it. A player may have chosen this, so never use it as a path.
        name: String,
        /// Its length in bytes.
        len: usize,
    },
    /// More of one has arrived, here or at the other end. It is said at most for each hundredth.
    Progress {
        /// Which one.
        id: BlobId,
        /// The bytes that have arrived.
        done: usize,
        /// Its length in bytes.
        len: usize,
    },
    /// All of one is here.
    Received {
        /// Which one.
        id: BlobId,
        /// What its sender calls it.
        name: String,
        /// Its contents.
        #[derive_where(skip)]
        bytes: Vec<u8>,
    },
    /// The other end has taken all of one.
    Sent {
        /// Which one.
        id: BlobId,
    },
    /// One has ended unfinished. If it was all but done, its receiver may have it even so.
    Failed {
        /// Which one.
        id: BlobId,
        /// Why.
        error: BlobError,
    },
}

/// Why a blob was not sent, or did not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BlobError {
    /// 64 blobs or 64 MiB are under way. Try again when one has ended.
    #[error("too many blobs are under way")]
    Full,
    /// Its name is over 255 bytes.
    #[error("the blob's name is over 255 bytes")]
    NameTooLong,
    /// It is over the limit that its receiver has set.
    #[error("the blob takes {len} bytes, over its receiver's limit of {max}")]
    TooLarge {
        /// Its length.
        len: usize,
        /// The most allowed.
        max: usize,
    },
    /// The session is in classic mode, which has no blobs.
    #[error("blobs need the lane")]
    NeedsLane,
    /// There is no session, or it ended first. A reconnection does not resume a blob.
    #[error("not connected")]
    NotConnected,
    /// This end cancelled it.
    #[error("cancelled")]
    Cancelled,
    /// The other end cancelled it.
    #[error("cancelled by the other end")]
    CancelledByPeer,
}

impl BlobEvent {
    /// The blob that it concerns.
    pub fn id(&self) -> BlobId {
        match *self {
            Self::Started { id, .. }
            | Self::Progress { id, .. }
            | Self::Received { id, .. }
            | Self::Sent { id }
            | Self::Failed { id, .. } => id,
        }
    }
}
