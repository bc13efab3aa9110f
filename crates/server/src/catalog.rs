//! The worlds that a server can host, and which of them a token asks for.

use std::sync::Arc;

use tickwire_game::Game;
use tickwire_game::internal::agreed_hash;
use tickwire_replica::WorldKey;
use tickwire_seal::Claims;
use tickwire_wire::Reason;

use crate::factory::Entrance;
use crate::tokens::JoinToken;
use crate::{PartyMap, WorldFactory};

pub(crate) struct Catalog<G: Game> {
    /// For the worlds that have no game of their own, with its data's hash.
    game: (Arc<G>, u64),
    /// The world that the server started with.
    pub(crate) standing: Option<WorldKey>,
    pub(crate) factories: Vec<WorldFactory<G>>,
}

impl<G: Game> Catalog<G> {
    pub(crate) fn new(
        game: Arc<G>,
        standing: Option<WorldKey>,
        factories: Vec<WorldFactory<G>>,
    ) -> Self {
        Self {
            game: (Arc::clone(&game), agreed_hash(&*game)),
            standing,
            factories,
        }
    }

    /// The world that a token leads to. One that names nothing leads to the first world that is open
    /// to everyone.
    ///
    /// A server of one world trusts a signed token's issuer to have chosen it. If it `is_open`, nobody
    /// has checked the map.
    pub(crate) fn resolve(&self, token: &JoinToken, is_open: bool) -> Result<WorldKey, Reason> {
        let map_id = token.map_id.as_deref().unwrap_or(Claims::DEFAULT_MAP);
        let asked = WorldKey::party(map_id, token.party_id.as_deref().unwrap_or_default());
        let found = if self.factories.is_empty() {
            let is_unchecked = is_open && token.map_id.is_some();
            (self.standing.clone()).filter(|own| !is_unchecked || own.map_id() == map_id)
        } else if self.standing.as_ref() == Some(&asked) || self.factory(&asked).is_some() {
            Some(asked)
        } else if token.map_id.is_none() && token.party_id.is_none() {
            self.maps().next().map(WorldKey::map)
        } else {
            None
        };
        found.ok_or(Reason::MapNotAvailable)
    }

    pub(crate) fn factory(&self, key: &WorldKey) -> Option<&WorldFactory<G>> {
        self.factories.iter().find(|it| it.makes(key))
    }

    pub(crate) fn factory_mut(&mut self, key: &WorldKey) -> Option<&mut WorldFactory<G>> {
        self.factories.iter_mut().find(|it| it.makes(key))
    }

    /// A world's game, and its data's hash.
    pub(crate) fn game(&self, key: &WorldKey) -> &(Arc<G>, u64) {
        let own = self.factory(key).and_then(|it| it.game.as_ref());
        own.unwrap_or(&self.game)
    }

    /// The maps that are open to everyone.
    pub(crate) fn maps(&self) -> impl Iterator<Item = &str> {
        let standing = self.standing.iter().filter(|key| key.group_id().is_none());
        let made = (self.factories.iter()).filter(|it| it.entrance == Entrance::Everyone);
        (standing.map(WorldKey::map_id)).chain(made.map(|it| it.map_id.as_str()))
    }

    /// A directory does not tell parties from join codes, so a map with both has the larger size.
    pub(crate) fn party_maps(&self) -> Vec<PartyMap> {
        let made = (self.factories.iter()).filter(|it| it.entrance != Entrance::Everyone);
        let mut maps: Vec<_> = made
            .map(|it| PartyMap::new(&it.map_id, it.party_size))
            .collect();
        maps.sort_by(|a, b| (&a.map_id, b.party_size).cmp(&(&b.map_id, a.party_size)));
        maps.dedup_by(|later, first| later.map_id == first.map_id);
        maps
    }
}
