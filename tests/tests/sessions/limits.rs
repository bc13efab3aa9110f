//! One under, at and one over each limit on a game's messages, and the small one that follows.

use tickwire::client::Reason;
use tickwire::client::{CommandError, DisconnectCause, SetupError, State};
use tickwire::delta::encode;
use tickwire::prelude::*;
use tickwire::replica::SendError;
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, Conditions, ServerId, SimError, Simulation};
use tickwire_replica::lane::{LaneConfig, PacketError};
use tickwire_replica::{Replica, Replicator};
use tickwire_wire::internal::lane::{MAX_JOIN_DATA, MAX_MESSAGE, MAX_UNRELIABLE};

use crate::support::*;

/// A game of nothing but messages.
struct Post;

#[derive(Clone, Debug, Default, Delta, PartialEq)]
struct Parcel {
    #[delta(max_len = 4)]
    label: String,
    #[delta(bytes, max_len = 2 << 20)]
    bytes: Vec<u8>,
    /// In a command, the size of the reply to send.
    reply: u32,
}

impl Game for Post {
    type Input = ();
    type Entity = ();
    type Global = ();
    type Event = Parcel;
    type Command = Parcel;
    type Reply = Parcel;
    type Push = Parcel;
    type JoinData = Parcel;

    fn step(&self, (): &mut (), (): &(), _: &mut StepContext<'_, Self>) {}

    fn position((): &()) -> Option<[f32; 3]> {
        None
    }
}

impl Rules<Post> for Post {
    fn join(
        &mut self,
        world: &mut World<Post>,
        player: PlayerId,
        data: &Parcel,
    ) -> Result<(), Refusal> {
        world.spawn_for(player, ());
        Ok(world.push(player, data.clone())?)
    }

    fn command(
        &mut self,
        world: &mut World<Post>,
        _: PlayerId,
        order: Parcel,
    ) -> Result<Parcel, Refusal> {
        Ok(match order.reply {
            0 => order,
            1 => labelled(5),
            NEVER => {
                return world.reply_later(std::future::pending(), |_: &mut Self, _, it| Ok(it?));
            }
            len => sized(len as usize),
        })
    }

    fn unreliable_command(&mut self, world: &mut World<Post>, player: PlayerId, message: Parcel) {
        world.push(player, message).unwrap();
    }
}

const SMALL: usize = 20;
/// Asks for a reply that does not come.
const NEVER: u32 = 2;

/// A parcel that encodes to exactly `len` bytes.
fn sized(len: usize) -> Parcel {
    let parcel = |len| Parcel {
        bytes: vec![7; len],
        ..Parcel::default()
    };
    let overhead = encode(&parcel(len)).unwrap().len() - len;
    let fits = |parcel: &Parcel| encode(parcel).unwrap().len() == len;
    (len - overhead..len).map(parcel).find(fits).unwrap()
}

fn labelled(len: usize) -> Parcel {
    Parcel {
        label: "x".repeat(len),
        ..Parcel::default()
    }
}

struct Office {
    sim: Simulation<Post>,
    server: ServerId,
    client: ClientId,
}

impl Office {
    fn open(data: Parcel) -> Self {
        Self::with(data, |_| {})
    }

    fn with(data: Parcel, change: impl FnOnce(&mut ServerConfig)) -> Self {
        let mut sim = Simulation::new(5);
        let server = ServerBuilder::new(Post, Post).configure(change);
        let server = sim.add_server(server).unwrap();
        let client = ClientBuilder::direct(Post, server.address())
            .join_data(data.clone())
            .configure(|config| config.command_timeout = 60 * SECOND);
        let client = sim.add_client(client, Conditions::lan()).unwrap();
        let mut office = Self {
            sim,
            server,
            client,
        };
        assert_eq!(office.next(), Ok(data));
        office
    }

    fn client(&mut self) -> &mut Client<Post> {
        self.sim.client_mut(self.client)
    }

    /// The next push, event or outcome of a command.
    fn next(&mut self) -> Result<Parcel, CommandError> {
        for _ in 0..500 {
            while let Some(event) = self.client().poll_event() {
                match event {
                    Event::Push(parcel) => return Ok(parcel),
                    Event::Scene(SceneEvent::Event(timed)) => return Ok(timed.event),
                    Event::CommandDone(_, outcome) => return outcome,
                    Event::Disconnected(cause) => panic!("{cause}"),
                    _ => {}
                }
            }
            self.sim.run_for(SECOND / 50);
        }
        panic!("nothing arrived");
    }

    fn ask(&mut self, command: &Parcel) -> Result<Parcel, CommandError> {
        self.client().command(command)?;
        self.next()
    }
}

#[test]
fn events_and_pushes_arrive_up_to_the_limit_and_no_further() {
    type Send = fn(&mut World<Post>, PlayerId, Parcel) -> Result<(), SendError>;
    let ways: [(usize, Send); 4] = [
        (MAX_MESSAGE, |world, _, parcel| {
            world.emit(parcel, Audience::All)
        }),
        (MAX_MESSAGE, World::push),
        (MAX_MESSAGE, |world, _, parcel| world.broadcast(parcel)),
        (MAX_UNRELIABLE, World::push_unreliable),
    ];
    let mut office = Office::open(Parcel::default());
    for (max, send) in ways {
        let mut send = |parcel: Parcel| {
            let world = office.sim.server_mut(office.server).world_mut();
            let (player, _) = world.players().next().unwrap();
            send(world, player, parcel.clone()).map(|()| assert!(office.next() == Ok(parcel)))
        };
        for parcel in [sized(max - 1), sized(max), labelled(3), labelled(4)] {
            assert_eq!(send(parcel), Ok(()));
        }
        assert_eq!(
            send(sized(max + 1)),
            Err(SendError::TooLarge { len: max + 1, max })
        );
        assert!(matches!(send(labelled(5)), Err(SendError::Encode(_))));
        assert_eq!(send(sized(SMALL)), Ok(()));
    }
    let counts = office.sim.server(office.server).stats().world;
    assert_eq!((counts.events_refused, counts.pushes_refused), (2, 6));
}

#[test]
fn commands_arrive_up_to_the_limit_and_no_further() {
    let (mut office, max) = (Office::open(Parcel::default()), 64 << 10);
    for parcel in [sized(max - 1), sized(max), labelled(3), labelled(4)] {
        assert!(office.ask(&parcel) == Ok(parcel));
    }
    let len = max + 1;
    assert_eq!(
        office.ask(&sized(len)),
        Err(CommandError::TooLarge { len, max })
    );
    assert!(matches!(
        office.ask(&labelled(5)),
        Err(CommandError::Encode(_))
    ));
    assert_eq!(office.ask(&sized(SMALL)), Ok(sized(SMALL)));
}

#[test]
fn replies_arrive_up_to_the_limit_and_no_further() {
    let mut office = Office::open(Parcel::default());
    let mut ask = |len: usize| {
        let reply = office.ask(&Parcel {
            reply: len as u32,
            ..Parcel::default()
        });
        reply.map(|reply| encode(&reply).unwrap().len())
    };
    let too_large = Err(CommandError::Refused(Reason::ReplyTooLarge));
    assert_eq!(ask(MAX_MESSAGE - 1), Ok(MAX_MESSAGE - 1));
    assert_eq!(ask(MAX_MESSAGE), Ok(MAX_MESSAGE));
    assert_eq!(ask(MAX_MESSAGE + 1), too_large);
    assert_eq!(ask(1), Err(CommandError::Refused(Reason::InvalidReply)));
    assert_eq!(ask(SMALL), Ok(SMALL));
}

#[test]
fn unreliable_commands_arrive_up_to_the_limit_and_no_further() {
    let (mut office, max) = (Office::open(Parcel::default()), MAX_UNRELIABLE);
    let mut send = |parcel: Parcel| {
        let sent = office.client().command_unreliable(&parcel);
        sent.map(|()| assert_eq!(office.next(), Ok(parcel)))
    };
    assert_eq!((send(sized(max - 1)), send(sized(max))), (Ok(()), Ok(())));
    assert_eq!(
        send(sized(max + 1)),
        Err(CommandError::TooLarge { len: max + 1, max })
    );
    assert!(matches!(send(labelled(5)), Err(CommandError::Encode(_))));
    assert_eq!(send(sized(SMALL)), Ok(()));
}

#[test]
fn user_ids_that_a_classic_bystander_can_take() {
    let mut sim = Simulation::new(5);
    let server = sim.add_server(rpg_server("map_01")).unwrap();
    let clients = [1, 511, 512, 513].map(|len| {
        let client = rpg_client(&sim, &"u".repeat(len), false);
        sim.add_client(client, Conditions::lan()).unwrap()
    });
    sim.run_for(SECOND / 2);
    let playing = clients.map(|client| sim.client(client).state() == State::InWorld);
    assert_eq!(playing, [true, true, true, false]);
    assert_eq!(
        sim.server(server).stats().guards[&tickwire::server::Guard::TokenMalformed],
        1
    );
}

#[test]
fn join_data_arrives_up_to_the_limit_and_no_further() {
    Office::open(sized(MAX_JOIN_DATA - 1));
    let mut office = Office::open(sized(MAX_JOIN_DATA));
    let over = sized(MAX_JOIN_DATA + 1);
    let builder = ClientBuilder::direct(Post, office.server.address()).join_data(over.clone());
    let error = office
        .sim
        .add_client(builder, Conditions::lan())
        .unwrap_err();
    assert!(
        matches!(error, SimError::Client(SetupError::JoinDataTooLarge(3073))),
        "{error}"
    );

    let client = office.client();
    assert!(matches!(
        client.set_join_data(&over),
        Err(SetupError::JoinDataTooLarge(3073))
    ));
    assert!(matches!(
        client.set_join_data(&labelled(5)),
        Err(SetupError::JoinData(_))
    ));
    client.set_join_data(&sized(SMALL)).unwrap();
    client.connect("map_01");
    events(&mut office.sim, office.client);
    office.sim.run_for(SECOND);
    let is_echo = |event: &_| matches!(event, Event::Push(data) if *data == sized(SMALL));
    assert!(events(&mut office.sim, office.client).iter().any(is_echo));
}

#[test]
fn a_world_holds_events_and_pushes_up_to_their_bytes_and_has_room_again_once_they_are_sent() {
    let mut office = Office::with(Parcel::default(), |config| {
        config.world.max_event_bytes = MAX_MESSAGE;
        config.world.max_outgoing_bytes = MAX_MESSAGE;
    });
    type Send = fn(&mut World<Post>, Parcel) -> Result<(), SendError>;
    let ways: [Send; 2] = [|world, it| world.emit(it, Audience::All), World::broadcast];
    for send in ways {
        let world = office.sim.server_mut(office.server).world_mut();
        let lens = [MAX_MESSAGE - SMALL, SMALL + 1, SMALL];
        let sent = lens.map(|len| send(world, sized(len)));
        assert_eq!(sent, [Ok(()), Err(SendError::Full), Ok(())]);
        assert!(office.next() == Ok(sized(lens[0])) && office.next() == Ok(sized(SMALL)));
        let world = office.sim.server_mut(office.server).world_mut();
        assert_eq!(send(world, sized(SMALL + 1)), Ok(()));
        assert_eq!(office.next(), Ok(sized(SMALL + 1)));
    }
}

#[test]
fn unanswered_commands_are_held_up_to_four_mebibytes() {
    let mut office = Office::with(Parcel::default(), |config| {
        config.max_command_len = MAX_MESSAGE;
        config.world.task_timeout = 60 * SECOND;
    });
    let mut order = sized(900_000);
    order.reply = NEVER;
    for _ in 0..4 {
        office.client().command(&order).unwrap();
        office.sim.run_for(3 * SECOND);
    }
    assert_eq!(office.sim.server(office.server).stats().commands_run, 4);
    let refused = CommandError::Refused(Reason::RateLimited);
    assert_eq!(office.ask(&order).err(), Some(refused));
    assert_eq!(office.ask(&sized(SMALL)), Ok(sized(SMALL)));
}

const MAX_ENTITIES: usize = 262_144;

/// A world of this many entities, with one player and no budget.
fn crowd(entities: usize, max_packet: usize) -> (Replicator<Post>, PlayerId) {
    let mut lane = LaneConfig::default();
    (lane.max_packet, lane.budget) = (max_packet, usize::MAX);
    let (rate, world) = Default::default();
    let mut server = Replicator::new(Post, Post, rate, world, lane).unwrap();
    let player = server.join("ann", Parcel::default()).unwrap();
    for _ in 1..entities {
        server.world_mut().spawn(());
    }
    (server, player)
}

#[test]
fn a_snapshot_has_at_most_the_bytes_of_32_packets() {
    let ((mut server, _), mut sent) = (crowd(20_000, 128), 0);
    server.tick();
    server.snapshot(|_, _, packet| sent += packet.len());
    // Packets are not filled to the last byte.
    assert!((28 * 128..=32 * 128).contains(&sent), "{sent}");
}

#[test]
fn a_client_takes_entities_up_to_the_limit_and_no_further() {
    let (mut server, player) = crowd(MAX_ENTITIES, 1 << 16);
    let mut client = Replica::<Post>::default();
    let mut snapshot = |server: &mut Replicator<Post>| {
        let mut states = Vec::new();
        server.tick();
        server.snapshot(|_, how, bytes| {
            states.push(client.receive(how, bytes).map(|it| it.entities.len()));
        });
        server
            .receive(player, client.poll_packet().unwrap())
            .unwrap();
        states.into_iter().sum::<Result<usize, _>>()
    };
    assert_eq!(snapshot(&mut server), Ok(MAX_ENTITIES));
    server.world_mut().spawn(());
    let refused = Err(PacketError::TooManyEntities(MAX_ENTITIES));
    assert_eq!(snapshot(&mut server), refused);
}

#[test]
#[ignore = "takes a minute in a debug build"]
fn a_session_ends_when_its_client_is_sent_too_many_entities() {
    let mut office = Office::with(Parcel::default(), |config| {
        config.lane_snapshots.budget = usize::MAX;
    });
    // A game that drew them all would take most of the test's time.
    office.sim.stall_client(office.client, 5 * SECOND);
    let world = office.sim.server_mut(office.server).world_mut();
    for _ in 0..MAX_ENTITIES {
        world.spawn(());
    }
    let client = office.client;
    let has_left = |sim: &mut Simulation<Post>| sim.client(client).stats().mode.is_none();
    assert!(office.sim.run_until(5 * SECOND, has_left));
    let now = office.sim.instant();
    office.client().update_at(now);
    let causes = endings(&events(&mut office.sim, client));
    assert_eq!(causes, [DisconnectCause::TooManyEntities(MAX_ENTITIES)]);
}
