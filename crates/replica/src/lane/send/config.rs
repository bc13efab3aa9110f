use tickwire_game::ConfigError;

/// How large a client's snapshots are on the lane.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneConfig {
    /// The most bytes in one packet, from 128 to 65,536. The default is 1150.
    pub max_packet: usize,
    /// The most bytes of state in one snapshot, up to 32 packets' worth. What does not fit waits
    /// its turn by priority. The entities that the player predicts are sent even if they exceed it, as is
    /// an item that would otherwise never fit, and events do not count. The default is 8192.
    pub budget: usize,
    /// The number after which packets are numbered, for testing their wrap.
    #[cfg(any(test, feature = "test-knobs"))]
    pub packets_before: u64,
}

impl LaneConfig {
    /// Checks the settings, as a server does when it starts.
    ///
    /// # Errors
    ///
    /// The first that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let fits = (128..=1 << 16).contains(&self.max_packet);
        ConfigError::require(fits, "max_packet", "from 128 to 65536")?;
        // In classic mode 0 means no limit. Here it would mean one entity a snapshot.
        ConfigError::require(self.budget > 0, "budget", "at least 1")
    }
}

impl Default for LaneConfig {
    fn default() -> Self {
        Self {
            max_packet: 1150,
            budget: 8192,
            #[cfg(any(test, feature = "test-knobs"))]
            packets_before: 0,
        }
    }
}
