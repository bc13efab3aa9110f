use std::time::Duration;

/// The settings of [`RpgRules`](super::RpgRules).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RpgConfig {
    /// Decides spawn places, mobs' walks and critical hits. The default is 0.
    pub seed: u64,
    /// Players appear within this distance of the map's [start](crate::Map::start). Up to 25, all
    /// see each other. The default is 0.
    pub spawn_spread: f32,
    /// How many mobs live in the world. The default is 6.
    pub mobs: usize,
    /// Mobs have their homes within this distance of the same point. The default is 30.
    pub mob_spread: f32,
    /// Whether players can hurt each other. They can by default.
    pub player_combat: bool,
    /// Whether players may [warp](crate::Command::Warp) anywhere, which load tests use to spread
    /// their bots. Off by default.
    pub allow_warp: bool,
    /// How long the dead stay dead. The default is 5 s.
    pub respawn_delay: Duration,
    /// How far back a classic player's cast is judged by what its caster saw. The default is
    /// protocol 3's 200 ms. On the lane, only the server's `max_rewind` limits that.
    pub rewind_limit: Duration,
    /// How often a player is saved to an [`AsyncStore`](crate::AsyncStore) during play, which is the
    /// most that a crash of the server costs. Zero is never. The default is 30 s.
    pub save_interval: Duration,
}

impl Default for RpgConfig {
    fn default() -> Self {
        Self {
            seed: 0,
            spawn_spread: 0.0,
            mobs: 6,
            mob_spread: 30.0,
            player_combat: true,
            allow_warp: false,
            respawn_delay: Duration::from_secs(5),
            rewind_limit: Duration::from_millis(200),
            save_interval: Duration::from_secs(30),
        }
    }
}
