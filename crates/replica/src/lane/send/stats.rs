/// What a client's encoder has done since its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EncoderStats {
    /// State packets made.
    pub packets: u64,
    /// State packets that the client has acknowledged.
    pub packets_acked: u64,
    /// The bytes of those packets.
    pub bytes_acked: u64,
    /// The newest of those packets, counting all that were made from 1; 0 before the first.
    pub newest_acked: u64,
    /// The bits of entities' and the global state's values, without framing.
    pub value_bits: u64,
    /// Entity states sent.
    pub entity_updates: u64,
    /// Those of them that had no baseline.
    pub whole_states: u64,
    /// States that went reliably because they did not fit a packet.
    pub oversized_states: u64,
    /// How often news had to wait for a later snapshot.
    pub deferred: u64,
}
