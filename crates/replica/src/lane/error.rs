use tickwire_delta::DecodeError;

/// Why bytes from the peer were refused. Nothing was changed by them. A packet can be treated as
/// lost, whereas a reliable message that is refused should end the session.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PacketError {
    /// The packet was overtaken by so many others that what it builds on is gone. It is harmless:
    /// treat it as lost.
    #[error("the packet arrived too late to be decoded")]
    Late,
    /// A value could not be read.
    #[error("malformed packet: {0}")]
    Value(#[from] DecodeError),
    /// The packet's structure is impossible.
    #[error("malformed packet: {0}")]
    Malformed(&'static str),
    /// The peer acknowledged something that was never sent to it.
    #[error("an acknowledgement of a packet that was never sent")]
    NeverSent,
    /// The server sent more entities than a client keeps.
    #[error("more than {0} entities are in view")]
    TooManyEntities(usize),
}

/// Why an encoder could not do its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    /// The player had not joined when the realm was last captured.
    #[error("the player is not in the realm's last capture")]
    UnknownPlayer,
    /// Reliable messages are not being polled, and the events of this snapshot were not kept. End
    /// the session, since it can no longer have every event.
    #[error("more than {0} bytes of reliable messages are waiting")]
    Backlog(usize),
    /// A classic client takes events more slowly than they happen. End the session, since it can no
    /// longer have every event.
    #[error("more than {0} events are waiting")]
    EventBacklog(usize),
}
