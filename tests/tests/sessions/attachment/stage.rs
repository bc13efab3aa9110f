//! A player and a bystander in the harbour, with every frame that they draw on record.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::game::TickTime;
use tickwire::prelude::*;
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::harbour::{Harbour, Orders, Thing};
use crate::support::{SECOND, classic_if};

/// The length of a frame, in seconds.
pub(super) const FRAME: f32 = 1.0 / 144.0;
pub(super) const MILLISECOND: Duration = Duration::from_millis(1);

type Hook = Box<dyn FnMut(&mut World<Harbour>) + Send>;

pub(super) struct Stage {
    pub(super) sim: Simulation<Harbour>,
    server: ServerId,
    pub(super) player: Viewer,
    pub(super) bystander: Viewer,
    hook: Arc<Mutex<Option<Hook>>>,
}

pub(super) struct Viewer {
    pub(super) client: ClientId,
    pub(super) id: PlayerId,
    pub(super) body: NetId,
    frames: Rc<RefCell<Vec<Frame>>>,
}

pub(super) struct Frame {
    pub(super) render: Option<TickTime>,
    pub(super) drawn: BTreeMap<DrawnId, Drawn<Thing>>,
    pub(super) events: Vec<SceneEvent<u8>>,
}

pub(super) struct Setup {
    pub(super) seed: u64,
    pub(super) classic: bool,
    pub(super) link: Conditions,
    pub(super) server: fn(&mut ServerConfig),
}

struct HarbourMaster(Arc<Mutex<Option<Hook>>>);

impl Rules<Harbour> for HarbourMaster {
    fn join(&mut self, world: &mut World<Harbour>, id: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(id, Thing::default());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Harbour>) {
        let dt = world.tick_rate().dt();
        let moving = world.entities().filter(|(_, it)| it.course != (0.0, 0.0));
        for id in moving.map(|(id, _)| id).collect::<Vec<_>>() {
            let thing = world.entity_mut(id).unwrap();
            thing.advance(thing.course.0 * dt);
            thing.facing += thing.course.1 * dt;
        }
        if let Some(hook) = &mut *self.0.lock().unwrap() {
            hook(world);
        }
    }
}

/// A clean link, an ordinary one, and one that loses a fifth and reorders a tenth.
pub(super) fn links() -> [Conditions; 3] {
    let mut bad = Conditions::from_round_trip(SECOND / 4, 40 * MILLISECOND, 0.2);
    (bad.reordering, bad.reorder_delay) = (0.1, SECOND / 10);
    let clean = Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.0);
    [clean, crate::support::link(0.02), bad]
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            seed: 0,
            classic: false,
            link: links()[0],
            server: |_| {},
        }
    }
}

impl Setup {
    /// Returns once the clocks have settled, at a phase of the snapshots that varies with the seed.
    pub(super) fn start(self) -> Stage {
        let (game, hook) = (Arc::new(Harbour), Arc::<Mutex<Option<Hook>>>::default());
        let server = ServerBuilder::new(game.clone(), HarbourMaster(hook.clone()))
            .classic(game.clone())
            .configure(self.server);
        let mut sim = Simulation::new(self.seed);
        let server = sim.add_server(server).unwrap();
        let clients = [(); 2].map(|()| {
            let client = ClientBuilder::direct(game.clone(), server.address())
                .classic(game.clone())
                .configure(classic_if(self.classic));
            sim.add_client(client, self.link).unwrap()
        });
        for client in clients {
            crate::support::await_world(&mut sim, client, 20 * SECOND);
        }
        sim.run_for(2 * SECOND + self.seed as u32 * 17 * MILLISECOND);
        let [player, bystander] = clients.map(|client| Viewer::watch(client, server, &mut sim));
        Stage {
            sim,
            server,
            player,
            bystander,
            hook,
        }
    }
}

impl Stage {
    pub(super) fn world(&mut self) -> &mut World<Harbour> {
        self.sim.server_mut(self.server).world_mut()
    }

    /// Has the rules call `hook` on every tick.
    pub(super) fn each_tick(&mut self, hook: impl FnMut(&mut World<Harbour>) + Send + 'static) {
        *self.hook.lock().unwrap() = Some(Box::new(hook));
    }

    pub(super) fn order(&mut self, orders: Orders) {
        self.sim.client_mut(self.player.client).set_input(orders);
    }

    pub(super) fn walk(&mut self, walk: [f32; 2]) {
        self.order(Orders {
            walk,
            ..Orders::default()
        });
    }

    /// Runs for `span`, and forgets the frames so far.
    pub(super) fn skip(&mut self, span: Duration) {
        self.sim.run_for(span);
        for viewer in self.viewers() {
            viewer.frames.borrow_mut().clear();
        }
    }

    pub(super) fn viewers(&self) -> [&Viewer; 2] {
        [&self.player, &self.bystander]
    }

    /// Whether the player and the bystander have been sent an entity.
    pub(super) fn have(&self, id: NetId) -> [bool; 2] {
        let has = |client| self.sim.client(client).scene()?.latest(id);
        self.viewers().map(|viewer| has(viewer.client).is_some())
    }
}

impl Viewer {
    fn watch(client: ClientId, server: ServerId, sim: &mut Simulation<Harbour>) -> Self {
        let frames = Rc::<RefCell<Vec<Frame>>>::default();
        let film = frames.clone();
        sim.set_script(client, move |_, client| {
            let events = std::iter::from_fn(|| client.poll_event());
            let events = events.filter_map(|event| match event {
                Event::Scene(event) => Some(event),
                _ => None,
            });
            let events = events.collect();
            film.borrow_mut().push(Frame {
                render: client.scene().and_then(|scene| scene.render_time()),
                drawn: client.entities().map(|one| (one.id, one)).collect(),
                events,
            });
        });
        let user = &sim.client(client).join_info().unwrap().user_id;
        let id = sim.server(server).player_of(user).unwrap();
        Self {
            client,
            id,
            body: sim.server(server).world().player(id).unwrap().controlled()[0],
            frames,
        }
    }

    pub(super) fn frames(&self) -> Ref<'_, Vec<Frame>> {
        self.frames.borrow()
    }

    pub(super) fn events(&self) -> Vec<SceneEvent<u8>> {
        let frames = self.frames();
        frames.iter().flat_map(|it| it.events.clone()).collect()
    }
}

impl Frame {
    pub(super) fn get(&self, id: NetId) -> Option<&Drawn<Thing>> {
        self.drawn.get(&DrawnId::Server(id))
    }
}
