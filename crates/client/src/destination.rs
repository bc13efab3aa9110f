use tickwire_replica::WorldKey;
use tickwire_seal::Claims;
use tickwire_wire::internal::names::MAX_NAME_LEN;
use tickwire_wire::proto::KickMessage;

/// Where to play, and as whom.
///
/// ```
/// # use tickwire_client::Destination;
/// let town = Destination::map("town");
/// let dungeon = Destination::map("crypt").with_party("party-7").with_character("mage");
/// let duel = Destination::map("arena").with_code("QX7P");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destination {
    /// The map, or with a party, the dungeon.
    pub map_id: String,
    /// The party whose own world to enter, or a [join code](Self::with_code). `None` is the shared map.
    pub party_id: Option<String>,
    /// The character to play. `None` is the one that the login token names, or else the default.
    pub character_id: Option<String>,
}

impl Destination {
    pub(crate) fn is_too_long(&self) -> bool {
        let others = self.party_id.iter().chain(&self.character_id);
        self.map_id.len() + others.map(String::len).sum::<usize>() > MAX_NAME_LEN
    }

    /// The shared map of this name.
    pub fn map(map_id: impl Into<String>) -> Self {
        Self {
            map_id: map_id.into(),
            party_id: None,
            character_id: None,
        }
    }

    /// This party's own world of the map. An empty id is no party.
    #[must_use]
    pub fn with_party(mut self, party_id: impl Into<String>) -> Self {
        self.party_id = non_empty(party_id.into());
        self
    }

    /// The world of the map that has this join code, which starts if it is not running.
    #[must_use]
    pub fn with_code(self, code: impl AsRef<str>) -> Self {
        self.in_world(&WorldKey::code(&self.map_id, code))
    }

    /// The world that this leads to.
    pub fn world(&self) -> WorldKey {
        WorldKey::party(&self.map_id, self.party_id.clone().unwrap_or_default())
    }

    /// The same character in another world.
    pub(crate) fn in_world(&self, world: &WorldKey) -> Self {
        Self {
            map_id: world.map_id().to_owned(),
            party_id: world.group_id().map(str::to_owned),
            character_id: self.character_id.clone(),
        }
    }

    /// The same map, played as this character. An empty id is no choice.
    #[must_use]
    pub fn with_character(mut self, character_id: impl Into<String>) -> Self {
        self.character_id = non_empty(character_id.into());
        self
    }
}

/// `map_01`, which is also what a server hosts by default.
impl Default for Destination {
    fn default() -> Self {
        Self::map(Claims::DEFAULT_MAP)
    }
}

impl From<&str> for Destination {
    fn from(map_id: &str) -> Self {
        Self::map(map_id)
    }
}

impl From<WorldKey> for Destination {
    fn from(world: WorldKey) -> Self {
        Self::default().in_world(&world)
    }
}

pub(crate) fn sent_to(kick: &KickMessage) -> Option<WorldKey> {
    let transfer = kick.transfer.as_ref()?;
    Some(WorldKey::party(&transfer.map_id, &transfer.party_id))
}

/// The wire has no `None`: it writes an empty string.
pub(crate) fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
