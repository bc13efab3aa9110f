//! A shooting gallery whose rules learn all that rules can from outside, for the tests of recordings.
//!
//! `tests/golden/recording-v1.twr` is a match of it, so its types and what its rules do cannot change.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire_client::ClientBuilder;
use tickwire_delta::{Delta, Press};
use tickwire_game::{Game, NetId, StepContext, Tick};
use tickwire_replay::{Recorder, RecorderConfig, Recording};
use tickwire_replica::{
    Audience, BlobEvent, PlayerId, Refusal, Room, Rules, TaskResults, Team, Viewpoint, World,
};
use tickwire_server::ServerBuilder;
use tickwire_sim::{ClientId, Conditions, ServerId, Simulation, Store, sleep};

const SECOND: Duration = Duration::from_secs(1);

/// The target that the rules move to and fro.
pub const DUCK: NetId = NetId::new(0, 0);
/// An entity that is too far away for any player to see.
pub const POST: NetId = NetId::new(1, 0);

/// The game, on a map with this hash.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gallery(pub u64);

/// Its input.
#[derive(Clone, Debug, Default, Delta)]
#[allow(missing_docs)]
pub struct Stick {
    #[delta(step = 0.01, range = -1.0..=1.0)]
    pub walk: f32,
    pub fire: Press,
}

/// Its entity.
#[derive(Clone, Debug, Default, PartialEq, Delta)]
#[allow(missing_docs)]
pub struct Figure {
    #[delta(step = 0.001)]
    pub x: f32,
    /// Where the rules found that its player saw the duck, at its last shot.
    pub aim: f32,
    #[delta(owner_only)]
    pub coins: u32,
    pub stamp: u64,
}

/// Its global state: counts of what the rules have been told.
#[derive(Clone, Debug, Default, PartialEq, Delta)]
#[allow(missing_docs)]
pub struct Tally {
    pub shots: u32,
    pub refused: u32,
    pub uploaded: u32,
    pub returns: u32,
}

/// Its event.
#[derive(Clone, Debug, PartialEq, Delta)]
pub enum Sound {
    /// For those who see the shooter.
    Shot(NetId),
    /// For the buyer alone.
    Receipt(u32),
    /// For those who see the post.
    Creak,
}

/// Its command.
#[derive(Clone, Debug, Delta)]
pub enum Order {
    /// Adds its length to the sender's stamp.
    Say(String),
    /// Adds coins, once a query has finished.
    Buy(u32),
    /// Pushes to the sender until that is refused.
    Flood,
    /// Panics.
    Crash,
}

/// Its push.
#[derive(Clone, Debug, Delta)]
pub struct Parcel(#[delta(bytes)] Vec<u8>);

impl Game for Gallery {
    type Input = Stick;
    type Entity = Figure;
    type Global = Tally;
    type Event = Sound;
    type Command = Order;
    type Reply = u32;
    type Push = Parcel;
    type JoinData = u8;

    fn data_hash(&self) -> u64 {
        self.0
    }

    fn step(&self, figure: &mut Figure, stick: &Stick, context: &mut StepContext<'_, Self>) {
        figure.x += stick.walk * 4.0 * context.dt();
    }

    fn position(figure: &Figure) -> Option<[f32; 3]> {
        Some([figure.x, 0.0, 0.0])
    }
}

/// Its rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keeper {
    /// Something more to do at the end of each tick.
    pub quirk: Option<fn(&mut World<Gallery>)>,
    /// It does not declare its tasks' results.
    pub is_forgetful: bool,
}

impl Keeper {
    /// Rules that also do this on each tick.
    pub fn with(quirk: fn(&mut World<Gallery>)) -> Self {
        Self {
            quirk: Some(quirk),
            is_forgetful: false,
        }
    }

    /// A server that records.
    pub fn server(self, recorder: &Recorder) -> ServerBuilder<Gallery> {
        (ServerBuilder::new(Gallery(0), self).record(recorder.clone())).configure(|config| {
            config.world.interest_radius = 30.0;
            config.transport.max_blob_len = 1 << 16;
        })
    }
}

fn figure_of(world: &mut World<Gallery>, player: PlayerId) -> Option<&mut Figure> {
    let id = *world.player(player)?.controlled().first()?;
    world.entity_mut(id)
}

impl Rules<Gallery> for Keeper {
    fn start(&mut self, world: &mut World<Gallery>) {
        for x in [0.0, 1000.0] {
            world.spawn(Figure {
                x,
                ..Figure::default()
            });
        }
    }

    fn join(
        &mut self,
        world: &mut World<Gallery>,
        player: PlayerId,
        &lane: &u8,
    ) -> Result<(), Refusal> {
        let load = |key| Store.load::<u32>(key);
        world.load(player, load, move |_: &mut Self, world, coins| {
            let (x, coins) = (lane.into(), coins?.unwrap_or(7));
            world.spawn_for(
                player,
                Figure {
                    x,
                    coins,
                    ..Figure::default()
                },
            );
            Ok(())
        })
    }

    fn reconnected(&mut self, world: &mut World<Gallery>, _: PlayerId) {
        world.global_mut().returns += 1;
    }

    fn leave(&mut self, world: &mut World<Gallery>, player: PlayerId) {
        if let Some(&mut Figure { coins, .. }) = figure_of(world, player) {
            world.save(player, move |key| Store.save(key, coins));
        }
    }

    fn tick(&mut self, world: &mut World<Gallery>) {
        // It turns between two snapshots, so what a player saw depends on which of them arrived.
        let phase = (world.tick().0 % 26) as f32;
        if let Some(duck) = world.entity_mut(DUCK) {
            duck.x = (phase - 13.0).abs();
        }
        let firing = world
            .players()
            .filter(|(_, it)| it.input().fire.is_pressed());
        let firing = firing.filter_map(|(id, it)| Some((id, *it.controlled().first()?)));
        for (player, shooter) in firing.collect::<Vec<_>>() {
            let seen = world.as_seen_by(player, DUCK).unwrap_or_default();
            figure_of(world, player)
                .into_iter()
                .for_each(|it| it.aim = seen.x);
            world.global_mut().shots += 1;
            world
                .emit(Sound::Shot(shooter), Audience::Seeing(shooter))
                .ok();
            world.emit(Sound::Creak, Audience::Seeing(POST)).ok();
        }
        self.quirk.inspect(|quirk| quirk(world));
    }

    fn command(
        &mut self,
        world: &mut World<Gallery>,
        player: PlayerId,
        order: Order,
    ) -> Result<u32, Refusal> {
        match order {
            Order::Say(text) => figure_of(world, player).ok_or("gone")?.stamp += text.len() as u64,
            Order::Buy(coins) => {
                let query = async move {
                    sleep(SECOND / 5).await;
                    Ok(coins.checked_add(1).ok_or(Refusal::new("too_dear"))?)
                };
                return world.reply_later(query, move |_: &mut Self, world, coins| {
                    let (coins, figure) = (coins?, figure_of(world, player).ok_or("gone")?);
                    figure.coins = figure.coins.wrapping_add(coins);
                    world.emit(Sound::Receipt(coins), Audience::Player(player))?;
                    Ok(coins)
                });
            }
            Order::Flood => {
                for _ in 0..4 {
                    let sent = world.push(player, Parcel(vec![0; 600_000]));
                    world.global_mut().refused += u32::from(sent.is_err());
                }
            }
            // This skips the panic hook, from which a fuzzer would take it for a finding.
            Order::Crash => std::panic::resume_unwind(Box::new("a crash was ordered")),
        }
        Ok(0)
    }

    fn blob(&mut self, world: &mut World<Gallery>, _: PlayerId, event: BlobEvent) {
        if let BlobEvent::Received { bytes, .. } = event {
            let tally = world.global_mut();
            tally.uploaded = bytes
                .iter()
                .fold(tally.uploaded, |sum, it| sum.wrapping_add((*it).into()));
        }
    }

    fn declare_results(&mut self, results: &mut TaskResults) {
        if !self.is_forgetful {
            results.add::<Option<u32>>();
            results.add::<u32>();
        }
    }
}

/// Files in memory.
#[derive(Clone, Debug, Default)]
pub struct Shelf(Arc<Mutex<Vec<Vec<u8>>>>);

struct Book(Shelf, usize);

impl Shelf {
    /// A recorder that writes here.
    pub fn recorder(&self, config: RecorderConfig) -> Recorder {
        let shelf = self.clone();
        Recorder::new(config, move |_| Ok(shelf.add())).unwrap()
    }

    /// A new file.
    pub fn add(&self) -> impl Write + use<> {
        let mut files = self.0.lock().unwrap();
        files.push(Vec::new());
        Book(self.clone(), files.len() - 1)
    }

    /// What has been written, oldest first.
    pub fn files(&self) -> Vec<Vec<u8>> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for Book {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.0.lock().unwrap()[self.1].write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Opens a file that is in memory.
///
/// # Panics
///
/// If it is refused.
#[track_caller]
pub fn open(file: &[u8]) -> Recording {
    Recording::from_reader(Cursor::new(file.to_vec())).unwrap()
}

/// Adds a player who walks to and fro, and fires every so often.
///
/// # Panics
///
/// If the link's conditions are out of range.
pub fn add_shooter(
    sim: &mut Simulation<Gallery>,
    server: ServerId,
    user: &str,
    link: Conditions,
) -> ClientId {
    let client = ClientBuilder::direct_as(Gallery(0), server.address(), user);
    let client = sim
        .add_client(client.join_data(user.len() as u8), link)
        .unwrap();
    let mut next_shot = Duration::ZERO;
    sim.set_script(client, move |time, client| {
        let fire = time >= next_shot;
        if fire {
            next_shot = time + SECOND * 3 / 10;
        }
        let walk = if time.as_secs() % 2 == 0 { 1.0 } else { -1.0 };
        client.set_input(Stick {
            walk,
            fire: fire.into(),
        });
    });
    client
}

/// A whole recording of a match in which a little of everything happens, over six seconds.
///
/// # Panics
///
/// If that match does not go as planned.
pub fn eventful_match() -> Vec<u8> {
    let (shelf, mut config) = (Shelf::default(), RecorderConfig::default());
    config.notes = "build 17".to_owned();
    let (recorder, mut sim) = (shelf.recorder(config), Simulation::new(1));
    let server = sim.add_server(Keeper::default().server(&recorder)).unwrap();
    let link = Conditions::from_round_trip(SECOND / 10, SECOND / 100, 0.1);
    let [ann, bob] = ["ann", "robert"].map(|user| add_shooter(&mut sim, server, user, link));
    sim.run_for(2 * SECOND);
    for order in [
        Order::Say("hello".into()),
        Order::Buy(4),
        Order::Buy(u32::MAX),
    ] {
        sim.client_mut(ann).command(&order).unwrap();
    }
    sim.client_mut(ann)
        .command_unreliable(&Order::Say("hi".into()))
        .unwrap();
    sim.client_mut(ann)
        .send_blob("photo", vec![1; 300])
        .unwrap();
    sim.break_socket(bob);
    sim.run_for(2 * SECOND);

    let player = sim.server(server).player_of("ann").unwrap();
    meddle(sim.server_mut(server).world_mut(), player);
    sim.run_for(SECOND);
    sim.server_mut(server).world_mut().resume();
    sim.client_mut(ann).command(&Order::Flood).unwrap();
    sim.run_for(SECOND / 2);
    sim.client_mut(ann).disconnect();
    sim.run_for(SECOND);
    let world = sim.server(server).world();
    let Tally {
        shots,
        refused,
        uploaded,
        returns,
    } = *world.global();
    assert!(
        shots > 10 && refused > 0 && uploaded > 300 && returns > 0,
        "{:?}",
        world.global()
    );
    assert!(world.tick() > Tick(300));
    sim.server_mut(server).shut_down();
    sim.run_for(SECOND);
    assert!(recorder.flush());
    shelf.files().remove(0)
}

/// Changes a world in the ways that its host can.
fn meddle(world: &mut World<Gallery>, player: PlayerId) {
    let [lent, gone] = [3.0, 4.0].map(|x| {
        world.spawn(Figure {
            x,
            ..Figure::default()
        })
    });
    world.entity_mut(gone).unwrap().stamp = 1;
    world.despawn(gone);
    world.give_control(player, lent).unwrap();
    world.teleport(lent).unwrap().x = -5.0;
    world
        .entities_mut()
        .for_each(|(_, figure)| figure.stamp += 100);
    world.global_mut().uploaded += 1;
    world.set_team(player, Some(Team(2))).unwrap();
    world.set_entity_team(POST, Some(Team(3))).unwrap();
    world.set_owner(POST, Some(player)).unwrap();
    world.set_room(POST, Room(1)).unwrap();
    world.set_classic_name(POST, "post").unwrap();
    world.set_parent(POST, None).unwrap();
    let viewpoints = [
        Viewpoint::Controlled,
        Viewpoint::Entity(DUCK),
        Viewpoint::Point([1.0; 3]),
    ];
    world.set_viewpoints(player, viewpoints).unwrap();
    world.emit(Sound::Receipt(0), Audience::All).unwrap();
    let blob = world.send_blob(player, "map", vec![0; 50_000]).unwrap();
    world.cancel_blob(player, blob);
    world.save(player, |key| Store.save(key, 0_u32));
    world.set_speed(2.0).unwrap();
    world.pause();
}
