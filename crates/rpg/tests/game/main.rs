//! The game played through a realm, with no network.

mod classic;
mod combat;
mod lane;
mod map_files;
mod players;
mod saving;

use std::sync::Arc;
use std::time::Duration;

use tickwire_game::{NetId, StampedInput, Tick, TickRate, TickTime, Update};
use tickwire_replica::classic::ClassicConfig;
use tickwire_replica::internal::{ClassicDecoder, ClassicEncoder, Realm};
use tickwire_replica::{PlayerId, World};
use tickwire_rpg::content::AbilityId;
use tickwire_rpg::{
    Actor, Cast, Entity, Event, EventKind, Input, Map, Rpg, RpgAdapter, RpgConfig, RpgRules,
};
use tickwire_wire::Encoding;

/// A server at 60 Hz.
struct Arena {
    realm: Realm<Rpg>,
    adapter: Arc<RpgAdapter>,
}

#[derive(Clone, Copy)]
struct Hero {
    player: PlayerId,
    id: NetId,
}

/// One player's classic connection.
struct Watcher {
    player: PlayerId,
    encoder: ClassicEncoder<Rpg>,
    decoder: ClassicDecoder<Rpg>,
    update: Update<Rpg>,
}

fn config(change: impl FnOnce(&mut RpgConfig)) -> RpgConfig {
    let mut config = RpgConfig::default();
    config.mobs = 0;
    change(&mut config);
    config
}

fn cast(ability: AbilityId, target: Option<NetId>, aim: [f32; 3]) -> Input {
    Input {
        cast: Some(Cast {
            ability,
            target,
            aim,
        })
        .into(),
        ..Input::default()
    }
}

fn bolt(aim: [f32; 3]) -> Input {
    cast(AbilityId::FROST_BOLT, None, aim)
}

fn attack(target: NetId) -> Input {
    Input {
        attack: Some(target).into(),
        ..Input::default()
    }
}

fn kinds(events: &[Event]) -> Vec<EventKind> {
    events.iter().map(|event| event.kind).collect()
}

impl Arena {
    fn new() -> Self {
        Self::with(Map::default(), RpgRules::new(config(|_| {})))
    }

    fn with(map: Map, rules: RpgRules) -> Self {
        let (game, rate) = (Arc::new(Rpg::new(map)), TickRate::default());
        let realm = Realm::new(
            Arc::clone(&game),
            Box::new(rules),
            rate,
            Rpg::world_config(),
        )
        .with_history(Duration::from_secs(1));
        Self {
            realm,
            adapter: Arc::new(RpgAdapter::new(game)),
        }
    }

    fn world(&self) -> &World<Rpg> {
        self.realm.world()
    }

    fn join(&mut self, name: &str) -> Hero {
        let player = self.realm.join(name, "", &()).unwrap();
        Hero {
            player,
            id: self.world().player(player).unwrap().controlled()[0],
        }
    }

    fn join_at(&mut self, name: &str, x: f32) -> Hero {
        let hero = self.join(name);
        self.edit(hero.id).position = [x, 0.0, 0.0];
        hero
    }

    fn actor(&self, id: NetId) -> &Actor {
        self.world().entity(id).and_then(Entity::actor).unwrap()
    }

    fn edit(&mut self, id: NetId) -> &mut Actor {
        self.realm
            .world_mut()
            .entity_mut(id)
            .and_then(Entity::actor_mut)
            .unwrap()
    }

    fn input(&mut self, hero: Hero, input: Input) {
        self.input_seeing(hero, input, None);
    }

    fn input_seeing(&mut self, hero: Hero, input: Input, view_time: Option<TickTime>) {
        let mut stamped = StampedInput::new(Tick(0), input);
        stamped.view_time = view_time;
        self.realm.set_input(hero.player, stamped);
    }

    fn run(&mut self, ticks: u32) {
        (0..ticks).for_each(|_| self.realm.tick());
    }

    fn watch(&mut self, hero: Hero, encoding: Encoding) -> Watcher {
        self.realm.set_classic(hero.player, true);
        let name = self.world().player(hero.player).unwrap().user_id();
        Watcher {
            player: hero.player,
            encoder: ClassicEncoder::new(
                self.adapter.clone(),
                3,
                encoding,
                ClassicConfig::default(),
                name,
            ),
            decoder: ClassicDecoder::new(self.adapter.clone(), name),
            update: Update::default(),
        }
    }

    /// The events since the last capture that reach `hero`.
    fn events(&mut self, hero: Hero) -> Vec<Event> {
        let mut watcher = self.watch(hero, Encoding::Protobuf);
        self.realm.capture();
        watcher.receive(self);
        watcher
            .update
            .events
            .iter()
            .map(|timed| timed.event)
            .collect()
    }
}

impl Watcher {
    /// Takes the last capture, and returns the size of its frame's body.
    fn receive(&mut self, arena: &Arena) -> usize {
        let mut body = Vec::new();
        self.encoder
            .encode(arena.realm.captured(), self.player, None, &mut body)
            .unwrap();
        self.decoder.decode(&body, &mut self.update).unwrap();
        body.len()
    }
}
