use std::time::Duration;

use tickwire_game::internal::MAX_MEMBERS;
use tickwire_game::{ConfigError, NetId, Tick};
use tickwire_wire::internal::lane::MAX_MESSAGE;

/// The settings of a [`World`](crate::World).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorldConfig {
    /// The tick that the world shows before it first advances. The default is 0.
    pub start_tick: Tick,
    /// Whether a despawned entity's index is used again, which keeps ids short on the wire. On by
    /// default. Either way a [`NetId`] names only one entity.
    pub reuse_ids: bool,
    /// How long a freed index waits before it is reused. The default is 2 s.
    pub id_reuse_delay: Duration,
    /// How far a player sees, boundary included. The default is infinity.
    pub interest_radius: f32,
    /// How far beyond the radius an entity that is in view stays in view, as a fraction of the
    /// radius, so that one on the boundary does not flicker. From 0 to 1; the default is 0.1.
    pub interest_hysteresis: f32,
    /// Which axes count toward distance. The default is all three.
    pub interest_shape: InterestShape,
    /// The most entities in a player's [predicted set](tickwire_game::Game::prediction) besides its
    /// own, up to 256. Those that are always predicted come first, then the nearest. The default is 64.
    pub max_predicted: usize,
    /// The most events that wait for a snapshot. Further ones are refused and counted. The default
    /// is 65,536.
    pub max_events: usize,
    /// The same for their encoded bytes. The default is 16 MiB.
    pub max_event_bytes: usize,
    /// The most pushes that wait for the server. Further ones are refused and counted. The default
    /// is 65,536.
    pub max_outgoing: usize,
    /// The same for their encoded bytes. The default is 64 MiB.
    pub max_outgoing_bytes: usize,
    /// How long a load, a late reply, a task or one attempt to save may take. The default is 5 s,
    /// which is half of what a client waits for a reply.
    pub task_timeout: Duration,
    /// How long after it was asked for a save is given up. The default is 30 s.
    pub save_timeout: Duration,
    /// The most loads, late replies and tasks under way. Further ones fail as
    /// [`Full`](crate::TaskError::Full). The default is 4096.
    pub max_tasks: usize,
    /// The same for one player's late replies, and for its unfinished saves. The default is 64.
    pub max_player_tasks: usize,
    /// Whether a panic in the game's code is kept to its call or its world, as
    /// [`Rules`](crate::Rules#panics) describes. On by default. Off, it unwinds through the server.
    pub catch_panics: bool,
    /// The id of the first entity, for testing their wrap.
    #[cfg(any(test, feature = "test-knobs"))]
    pub first_id: NetId,
}

impl WorldConfig {
    /// Checks the settings, as a server does when it starts.
    ///
    /// # Errors
    ///
    /// The first that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let require = ConfigError::require;
        require(self.start_tick.0 < 1 << 62, "start_tick", "under 2^62")?;
        ConfigError::require_span(self.id_reuse_delay, "id_reuse_delay", Duration::ZERO)?;
        let least = Duration::from_millis(1);
        ConfigError::require_span(self.task_timeout, "task_timeout", least)?;
        ConfigError::require_span(self.save_timeout, "save_timeout", least)?;
        require(self.interest_radius >= 0.0, "interest_radius", "0 or more")?;
        // A distance written here by mistake would show players several times too much.
        let is_fraction = (0.0..=1.0).contains(&self.interest_hysteresis);
        require(
            is_fraction,
            "interest_hysteresis",
            "a fraction of the radius, from 0 to 1",
        )?;
        let fits = self.max_predicted <= MAX_MEMBERS;
        require(fits, "max_predicted", "at most 256")?;
        for (value, setting, least) in [
            (self.max_events, "max_events", 1),
            (self.max_event_bytes, "max_event_bytes", MAX_MESSAGE),
            (self.max_outgoing, "max_outgoing", 1),
            (self.max_outgoing_bytes, "max_outgoing_bytes", MAX_MESSAGE),
            (self.max_tasks, "max_tasks", 1),
            (self.max_player_tasks, "max_player_tasks", 1),
        ] {
            require(value >= least, setting, &format!("at least {least}"))?;
        }
        Ok(())
    }
}

impl WorldConfig {
    pub(crate) fn first_id(&self) -> NetId {
        #[cfg(any(test, feature = "test-knobs"))]
        return self.first_id;
        #[cfg(not(any(test, feature = "test-knobs")))]
        NetId::new(0, 0)
    }
}

impl Default for WorldConfig {
    fn default() -> Self {
        Self {
            start_tick: Tick(0),
            reuse_ids: true,
            id_reuse_delay: Duration::from_secs(2),
            interest_radius: f32::INFINITY,
            interest_hysteresis: 0.1,
            interest_shape: InterestShape::Sphere,
            max_predicted: 64,
            max_events: 1 << 16,
            max_event_bytes: 16 << 20,
            max_outgoing: 1 << 16,
            max_outgoing_bytes: 64 << 20,
            task_timeout: Duration::from_secs(5),
            save_timeout: Duration::from_secs(30),
            max_tasks: 4096,
            max_player_tasks: 64,
            catch_panics: true,
            #[cfg(any(test, feature = "test-knobs"))]
            first_id: NetId::new(0, 0),
        }
    }
}

/// How the distance from a viewpoint to an entity is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InterestShape {
    /// In all three dimensions.
    #[default]
    Sphere,
    /// On the ground of a world in which z is up.
    PlanarXy,
    /// On the ground of a world in which y is up.
    PlanarXz,
}
