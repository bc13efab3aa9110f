//! The worlds that one server runs for parties, and the room that they are promised.

use std::collections::BTreeMap;
use std::time::Duration;

use web_time::Instant;

use crate::registry::ServerInfo;

/// A map and a party.
pub(super) type WorldName = (String, String);

#[derive(Debug, Default)]
pub(super) struct Worlds(pub(super) BTreeMap<WorldName, World>);

#[derive(Debug, Default)]
pub(super) struct World {
    pub(super) size: usize,
    /// `None` unless its server lists it.
    pub(super) players: Option<usize>,
    /// Those who have joined since it was last listed.
    pub(super) joined: usize,
    /// Those with a reservation.
    pub(super) coming: usize,
    /// How often a member has asked again without getting in.
    pub(super) failures: usize,
    /// The party has not been sent anywhere else since it was last sent here.
    pub(super) is_latest: bool,
    /// When the last token for it was issued, and how long that lasts. Until then it is known even
    /// with no reservation, which a client gives up if it leaves the gateway before joining.
    pub(super) tied: Option<(Instant, Duration)>,
}

impl Worlds {
    pub(super) fn list(&mut self, info: &ServerInfo, now: Instant) {
        for world in self.0.values_mut() {
            (world.players, world.joined) = (None, 0);
            (world.tied).take_if(|(since, hold)| now.duration_since(*since) > *hold);
        }
        for listed in &info.parties {
            let name = (listed.map_id.clone(), listed.party_id.clone());
            let world = self.0.entry(name).or_default();
            world.size = info.party_size(&listed.map_id).unwrap_or(0);
            world.players = Some(listed.players);
        }
        (self.0).retain(|_, it| it.players.is_some() || it.tied.is_some() || it.members() > 0);
    }

    pub(super) fn in_use(&self) -> usize {
        self.0.values().filter(|it| it.members() > 0).count()
    }

    pub(super) fn promised(&self) -> usize {
        (self.0.values().map(World::promise)).fold(0, usize::saturating_add)
    }
}

impl World {
    pub(super) fn present(&self) -> usize {
        self.players.unwrap_or(0) + self.joined
    }

    pub(super) fn members(&self) -> usize {
        self.present() + self.coming
    }

    /// The slots that are kept for members who have yet to ask.
    pub(super) fn promise(&self) -> usize {
        match self.members() {
            0 => 0,
            members => self.size.saturating_sub(members),
        }
    }
}
