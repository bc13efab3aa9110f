//! Two players on the range, with every frame that they draw on record.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::game::{SpawnKey, TickTime};
use tickwire::prelude::*;
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::range::{Controls, Piece, Range};
use crate::support::{SECOND, classic_if};

/// The length of a frame, in seconds.
pub(super) const FRAME: f32 = 1.0 / 144.0;
pub(super) const MILLISECOND: Duration = Duration::from_millis(1);

type Hook = Box<dyn FnMut(&mut World<Range>) + Send>;

pub(super) struct Stage {
    pub(super) sim: Simulation<Range>,
    server: ServerId,
    pub(super) shooter: Viewer,
    pub(super) bystander: Viewer,
    referee: Arc<Mutex<Referee>>,
}

pub(super) struct Viewer {
    pub(super) client: ClientId,
    pub(super) player: PlayerId,
    /// The body that it joined with.
    pub(super) body: NetId,
    frames: Rc<RefCell<Vec<Frame>>>,
}

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) render: Option<TickTime>,
    pub(super) drawn: Vec<Drawn<Piece>>,
    pub(super) events: Vec<SceneEvent<()>>,
    /// Where each entity that this frame removed ended.
    pub(super) ended: Vec<Piece>,
}

pub(super) struct Setup {
    pub(super) seed: u64,
    pub(super) classic: bool,
    pub(super) link: Conditions,
    pub(super) wall: f32,
    pub(super) server: fn(&mut ServerConfig),
}

#[derive(Default)]
struct Referee {
    fired: usize,
    hook: Option<Hook>,
}

#[derive(Default)]
pub(super) struct Shared(Arc<Mutex<Referee>>);

impl Rules<Range> for Shared {
    fn join(&mut self, world: &mut World<Range>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Piece::body([0.0; 2], [0.0; 2]));
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Range>) {
        let driverless = |(id, piece): (NetId, &Piece)| {
            (!piece.is_shot() && world.controller(id).is_none()).then_some(id)
        };
        let dt = world.tick_rate().dt();
        for id in world.entities().filter_map(driverless).collect::<Vec<_>>() {
            world.entity_mut(id).unwrap().coast(dt);
        }
        let referee = &mut *self.0.lock().unwrap();
        referee.fired += world.spawned_by_steps().len();
        if let Some(hook) = &mut referee.hook {
            hook(world);
        }
    }
}

impl Setup {
    /// A round trip of 100 ms that loses nothing.
    pub(super) fn new(seed: u64, classic: bool) -> Self {
        Self {
            seed,
            classic,
            link: Conditions::from_round_trip(SECOND / 10, 2 * MILLISECOND, 0.0),
            wall: 40.2,
            server: |_| {},
        }
    }

    /// Returns once the clocks have settled, at a phase of the snapshots that varies with the seed.
    pub(super) fn start(self) -> Stage {
        let game = Arc::new(Range { wall: self.wall });
        let referee = Arc::<Mutex<Referee>>::default();
        let server = ServerBuilder::new(game.clone(), Shared(referee.clone()))
            .classic(game.clone())
            .configure(|config| config.world.interest_radius = f32::INFINITY)
            .configure(self.server);
        let mut sim = Simulation::new(self.seed);
        let server = sim.add_server(server).unwrap();
        let clients = [(); 2].map(|()| {
            let client = ClientBuilder::direct(game.clone(), server.address())
                .classic(game.clone())
                .configure(classic_if(self.classic));
            sim.add_client(client, self.link).unwrap()
        });
        sim.run_for(3 * SECOND + self.seed as u32 * 17 * MILLISECOND);
        let [shooter, bystander] = clients.map(|client| Viewer::watch(client, server, &mut sim));
        Stage {
            sim,
            server,
            shooter,
            bystander,
            referee,
        }
    }
}

impl Stage {
    pub(super) fn world(&mut self) -> &mut World<Range> {
        self.sim.server_mut(self.server).world_mut()
    }

    /// Has the rules call `hook` on every tick.
    pub(super) fn each_tick(&mut self, hook: impl FnMut(&mut World<Range>) + Send + 'static) {
        self.referee.lock().unwrap().hook = Some(Box::new(hook));
    }

    /// How many shots the server has made.
    pub(super) fn fired(&self) -> usize {
        self.referee.lock().unwrap().fired
    }

    pub(super) fn fire(&mut self) {
        self.sim
            .client_mut(self.shooter.client)
            .set_input(Controls {
                fire: true.into(),
                ..Controls::default()
            });
    }

    pub(super) fn set_trigger(&mut self, trigger: bool) {
        self.sim
            .client_mut(self.shooter.client)
            .set_input(Controls {
                trigger,
                ..Controls::default()
            });
    }

    /// Cuts the shooter off for `span`.
    pub(super) fn outage(&mut self, span: Duration) {
        self.sim.set_blackout(self.shooter.client, true);
        self.sim.run_for(span);
        self.sim.set_blackout(self.shooter.client, false);
    }
}

impl Viewer {
    fn watch(client: ClientId, server: ServerId, sim: &mut Simulation<Range>) -> Self {
        let frames = Rc::<RefCell<Vec<Frame>>>::default();
        let film = frames.clone();
        while sim.client_mut(client).poll_event().is_some() {}
        sim.set_script(client, move |_, client| {
            film.borrow_mut().push(Frame::of(client));
        });
        let server = sim.server(server);
        let user = &sim.client(client).join_info().unwrap().user_id;
        let player = server.player_of(user).unwrap();
        Self {
            client,
            player,
            body: server.world().player(player).unwrap().controlled()[0],
            frames,
        }
    }

    pub(super) fn frames(&self) -> Vec<Frame> {
        self.frames.borrow().clone()
    }

    pub(super) fn events(&self) -> Vec<SceneEvent<()>> {
        let frames = self.frames().into_iter();
        frames.flat_map(|frame| frame.events).collect()
    }

    /// Where each shot was in each frame that drew it.
    pub(super) fn shots(&self) -> Vec<Vec<[f32; 2]>> {
        let mut shots = BTreeMap::<Result<SpawnKey, DrawnId>, Vec<_>>::new();
        let drawn = self.frames().into_iter().flat_map(|frame| frame.drawn);
        for shot in drawn.filter(|one| one.state.is_shot()) {
            let name = shot.spawn_key.ok_or(shot.id);
            shots.entry(name).or_default().push(shot.state.at());
        }
        shots.into_values().collect()
    }

    /// Where an entity was in each frame that drew it.
    pub(super) fn path(&self, id: NetId) -> Vec<[f32; 2]> {
        let drawn = self.frames().into_iter().flat_map(|frame| frame.drawn);
        let drawn = drawn.filter(|one| one.id == DrawnId::Server(id));
        drawn.map(|one| one.state.at()).collect()
    }
}

impl Frame {
    fn of(client: &mut Client<Range>) -> Self {
        let mut events = Vec::new();
        while let Some(event) = client.poll_event() {
            if let Event::Scene(event) = event {
                events.push(event);
            }
        }
        let ended = events.iter().filter_map(|event| match event {
            SceneEvent::Removed(id) => client.entity(*id),
            _ => None,
        });
        Self {
            render: client.scene().and_then(|scene| scene.render_time()),
            drawn: client.entities().collect(),
            ended: ended.collect(),
            events,
        }
    }
}

/// The least and the most that a path moves along x in a frame, as shares of `speed`.
pub(super) fn paces(path: &[[f32; 2]], speed: f32) -> (f32, f32) {
    assert!(path.len() > 1, "it was not drawn");
    let pace = |pair: &[[f32; 2]]| (pair[1][0] - pair[0][0]) / (speed * FRAME);
    let paces = path.windows(2).map(pace);
    paces.fold((f32::MAX, f32::MIN), |(least, most), pace| {
        (least.min(pace), most.max(pace))
    })
}

pub(super) fn furthest(path: &[[f32; 2]]) -> f32 {
    path.iter().map(|at| at[0]).fold(f32::MIN, f32::max)
}
