use std::mem;
use std::sync::Arc;

use tickwire_delta::{Delta, Quantized, View};
use tickwire_game::{Game, NetId, SpawnKey, Tick};

use crate::interest::Scene;
use crate::lane::{Span, Spans, Status};
use crate::world::{Record, WorldEvent};
use crate::{PlayerId, RealmConfig, World};

/// The world at one snapshot, in the form that every client's encoder shares.
pub(crate) struct Capture<G: Game> {
    /// Its address tells realms apart.
    pub(crate) realm: Arc<()>,
    /// Counts captures from 1.
    pub(crate) number: u64,
    pub(crate) tick: Tick,
    pub(crate) scene: Scene,
    /// By slot. Only those that the scene lists are current.
    pub(crate) entities: Vec<Captured<G::Entity>>,
    pub(crate) global: Version<G::Global>,
    /// The events since the previous capture, oldest first.
    pub(crate) events: Vec<WorldEvent<G>>,
    /// Where each of them is in `event_bits`.
    pub(crate) event_spans: Vec<Span>,
    pub(crate) event_bits: Spans,
    spare_entity: Quantized<G::Entity>,
    spare_global: Quantized<G::Global>,
}

/// One entity in a capture.
pub(crate) struct Captured<E: Delta> {
    pub(crate) id: NetId,
    serial: Option<u64>,
    pub(crate) priority: f32,
    owner: Option<PlayerId>,
    spawn_key: Option<SpawnKey>,
    public: Version<E>,
    /// What the owner gets, if there is one.
    private: Version<E>,
}

/// A value as some clients should have it.
pub(crate) struct Version<T: Delta> {
    pub(crate) value: Quantized<T>,
    pub(crate) status: Status,
    /// The last capture at which the value or its status changed. Clients are compared by this,
    /// never by value: one that acknowledged A may be showing the B that came between two As.
    pub(crate) changed: u64,
}

impl<G: Game> Capture<G> {
    pub(crate) fn new(config: &RealmConfig) -> Self {
        let mut global = Version::new();
        global.value.set(&G::Global::default(), View::Public);
        Self {
            realm: Arc::new(()),
            number: 0,
            tick: config.start_tick,
            scene: Scene::new(config),
            entities: Vec::new(),
            global,
            events: Vec::new(),
            event_spans: Vec::new(),
            event_bits: Spans::default(),
            spare_entity: Quantized::default(),
            spare_global: Quantized::default(),
        }
    }

    pub(crate) fn take(&mut self, world: &mut World<G>) {
        self.number += 1;
        self.tick = world.tick;
        world.follow_viewpoints();
        self.scene.rebuild(world);

        let slots = world.entities.slots_mut();
        self.entities.resize_with(slots.len(), Captured::vacant);
        for (captured, record) in self.entities.iter_mut().zip(slots) {
            if let Some(record) = record {
                captured.refresh(record, self.number, &mut self.spare_entity);
            }
        }

        if mem::take(&mut world.global_touched) {
            self.spare_global.set(world.global(), View::Public);
            if self.spare_global != self.global.value {
                mem::swap(&mut self.spare_global, &mut self.global.value);
                self.global.changed = self.number;
            }
        }

        world.mailbox.hand_over(&mut self.events);
        self.event_spans.clear();
        self.event_bits.clear();
        for WorldEvent { event, .. } in &self.events {
            let bits = &mut self.event_bits;
            let span = bits.record(|out| tickwire_delta::encode_into(event, out));
            self.event_spans.push(span);
        }
    }
}

impl<E: Delta> Captured<E> {
    /// What `player` gets of this entity.
    pub(crate) fn for_player(&self, player: PlayerId) -> (&Version<E>, Option<SpawnKey>) {
        if self.owner == Some(player) {
            (&self.private, self.spawn_key)
        } else {
            (&self.public, None)
        }
    }

    fn vacant() -> Self {
        Self {
            id: NetId::new(0, 0),
            serial: None,
            priority: 0.0,
            owner: None,
            spawn_key: None,
            public: Version::new(),
            private: Version::new(),
        }
    }

    fn refresh<G: Game<Entity = E>>(
        &mut self,
        record: &mut Record<G>,
        capture: u64,
        spare: &mut Quantized<E>,
    ) {
        let new = self.serial.replace(record.serial) != Some(record.serial);
        let new_owner = mem::replace(&mut self.owner, record.owner) != record.owner;
        let touched = mem::take(&mut record.touched);
        self.id = record.id;
        self.priority = record.priority;
        self.spawn_key = record.spawn_key;

        let mut refresh = |version: &mut Version<E>, view: View, new: bool| {
            let mut moved = new || version.value.view() != view;
            if moved || touched {
                spare.set(&record.state, view);
                moved |= *spare != version.value;
                mem::swap(spare, &mut version.value);
            }
            let status = Status {
                resting: !moved,
                teleports: record.teleports,
            };
            if mem::replace(&mut version.status, status) != status || moved {
                version.changed = capture;
            }
        };
        refresh(&mut self.public, View::Public, new);
        if record.owner.is_some() {
            let view = if record.controlled {
                View::Exact
            } else {
                View::Owner
            };
            refresh(&mut self.private, view, new || new_owner);
        }
    }
}

impl<T: Delta> Version<T> {
    fn new() -> Self {
        Self {
            value: Quantized::default(),
            status: Status::default(),
            changed: 0,
        }
    }
}
