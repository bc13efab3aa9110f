/// Where to play, and as whom.
///
/// ```
/// # use tickwire_client::Destination;
/// let town = Destination::map("town");
/// let dungeon = Destination::map("crypt").with_party("party-7").with_character("mage");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destination {
    /// The map, or with a party, the dungeon.
    pub map_id: String,
    /// The party whose own instance to enter. `None` is the shared map.
    pub party_id: Option<String>,
    /// The character to play. `None` is the one that the login token names, or else the default.
    pub character_id: Option<String>,
}

impl Destination {
    /// The shared map of this name.
    pub fn map(map_id: impl Into<String>) -> Self {
        Self {
            map_id: map_id.into(),
            party_id: None,
            character_id: None,
        }
    }

    /// This party's own instance of the map. An empty id is no party.
    #[must_use]
    pub fn with_party(mut self, party_id: impl Into<String>) -> Self {
        self.party_id = non_empty(party_id.into());
        self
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
        Self::map("map_01")
    }
}

impl From<&str> for Destination {
    fn from(map_id: &str) -> Self {
        Self::map(map_id)
    }
}

/// The wire has no `None`: it writes an empty string.
pub(crate) fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
