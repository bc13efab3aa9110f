//! What tells one of a server's worlds from another.

use std::fmt;

/// Protocol 3 knows only parties, so a join code travels as a party id that starts with this.
const CODE_PREFIX: &str = "code:";

/// Names a world: a map, and whom it is for. Those who ask for the same key play together.
///
/// ```
/// # use tickwire_replica::WorldKey;
/// let lobby = WorldKey::map("lobby");
/// let dungeon = WorldKey::party("crypt", "party-7");
/// let duel = WorldKey::code("arena", "QX7P");
/// assert_eq!((duel.map_id(), duel.join_code()), ("arena", Some("QX7P")));
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorldKey {
    map_id: String,
    /// As on the wire: empty for everyone.
    group: String,
}

impl WorldKey {
    /// The world of this map that is open to everyone.
    pub fn map(map_id: impl Into<String>) -> Self {
        Self::party(map_id, "")
    }

    /// A party's own world of this map. An empty id is no party, and one that starts with `code:`
    /// is a join code.
    pub fn party(map_id: impl Into<String>, party_id: impl Into<String>) -> Self {
        Self {
            map_id: map_id.into(),
            group: party_id.into(),
        }
    }

    /// The world of this map for whoever knows `code`.
    pub fn code(map_id: impl Into<String>, code: impl AsRef<str>) -> Self {
        Self::party(map_id, [CODE_PREFIX, code.as_ref()].concat())
    }

    /// The map.
    pub fn map_id(&self) -> &str {
        &self.map_id
    }

    /// The party, if it is a party's world.
    pub fn party_id(&self) -> Option<&str> {
        self.group_id().filter(|_| self.join_code().is_none())
    }

    /// The join code, if it is entered with one.
    pub fn join_code(&self) -> Option<&str> {
        self.group.strip_prefix(CODE_PREFIX)
    }

    /// What requests, tokens and registries carry as the party id, for a party or a join code.
    pub fn group_id(&self) -> Option<&str> {
        Some(self.group.as_str()).filter(|group| !group.is_empty())
    }
}

impl From<&str> for WorldKey {
    fn from(map_id: &str) -> Self {
        Self::map(map_id)
    }
}

/// A join code is a secret of sorts, so it is left out of logs.
impl fmt::Debug for WorldKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.party_id(), self.join_code()) {
            (Some(party_id), _) => write!(f, "{:?} for the party {party_id:?}", self.map_id),
            (_, Some(_)) => write!(f, "{:?} for a join code", self.map_id),
            (None, None) => write!(f, "{:?}", self.map_id),
        }
    }
}
