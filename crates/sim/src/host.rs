//! A game server's program.

use std::collections::BTreeMap;

use tickwire_game::Game;
use tickwire_server::ServerCore;

use crate::ServerId;
use crate::measure::Truth;

pub(crate) type Hosts<G> = BTreeMap<ServerId, Host<G>>;

pub(crate) struct Host<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) truth: Truth,
}
