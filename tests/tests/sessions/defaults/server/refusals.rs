use std::sync::Arc;
use std::time::Instant;

use tickwire::client::{CommandError, ConnectError, Destination, DisconnectCause, Reason, State};
use tickwire::delta::{ComponentTable, Components, View};
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, InputRecord};
use tickwire::server::SetupError;
use tickwire::sim::Simulation;

use super::club::*;
use crate::support::*;

#[test]
fn a_refusal_by_the_rules_is_final_whatever_its_code() {
    for code in ["banned", "Server is full", "internal error", "rate limited"] {
        let (mut sim, server) = start(server());
        let ann = client(server, "ann").join_data(Wish::Refuse(code.into()));
        assert_eq!(refusal(&mut sim, ann), Reason::Custom(code.into()));
        assert_eq!(*sim.server(server).world().global(), 1, "{code}");
    }
}

#[test]
fn a_join_is_tried_again_when_the_rules_say_so() {
    let (mut sim, server) = start(server());
    join(&mut sim, client(server, "ann").join_data(Wish::Wait));
    assert_eq!(*sim.server(server).world().global(), 3);
}

#[test]
fn a_command_refused_with_a_library_code_is_still_the_games_refusal() {
    let (mut sim, server) = start(server());
    let ann = join(&mut sim, client(server, "ann"));
    let wish = Wish::Refuse("rate_limited".into());
    sim.client_mut(ann).command(&wish).unwrap();
    sim.run_for(SECOND);
    let refused = CommandError::Refused(Reason::Custom("rate_limited".into()));
    assert_eq!(results(&mut sim, ann), [Err(refused)]);
}

#[test]
fn a_kick_with_a_library_code_keeps_the_player_out() {
    for code in ["no_sealed_session", "server_shutdown", "duplicate_login"] {
        let (mut sim, server) = start(server());
        let ann = join(&mut sim, client(server, "ann"));
        let wish = Wish::Kick(code.into());
        sim.client_mut(ann).command(&wish).unwrap();
        sim.run_for(5 * SECOND);
        assert_eq!(sim.client(ann).state(), State::Ended, "{code}");
        let cause = endings(&events(&mut sim, ann)).pop();
        let kicked = DisconnectCause::Kicked(Reason::Custom(code.into()));
        assert_eq!(cause, Some(kicked));
    }
}

#[test]
fn a_client_with_other_data_is_refused_although_it_could_play_in_classic_mode() {
    let (mut sim, server) = start(server());
    let ann = ClientBuilder::direct(Club(1), server.address()).classic(Arc::new(Club(1)));
    assert_eq!(refusal(&mut sim, ann), Reason::DataMismatch);
    assert_eq!(sim.server(server).stats().refusals.values().sum::<u64>(), 1);
}

/// A game of components, which also has data.
struct Ecs(ComponentTable);

impl Game for Ecs {
    type Input = ();
    type Entity = Components;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn data_hash(&self) -> u64 {
        7
    }

    fn components(&self) -> Option<&ComponentTable> {
        Some(&self.0)
    }

    fn position(_: &Components) -> Option<[f32; 3]> {
        None
    }
}

struct Admit;

impl Rules<Ecs> for Admit {
    fn join(&mut self, _: &mut World<Ecs>, _: PlayerId, (): &()) -> Result<(), Refusal> {
        Ok(())
    }
}

#[test]
fn a_client_with_other_components_is_refused_although_its_data_is_the_same() {
    let with = |name| {
        let mut table = ComponentTable::default();
        table.add::<u8>(name, None);
        Ecs(table)
    };
    let mut sim = Simulation::new(1);
    let server = ServerBuilder::new(with("health"), Admit);
    let server = sim.add_server(server).unwrap();
    let [same, other] = ["health", "ammo"].map(|name| {
        let client = ClientBuilder::direct(with(name), server.address());
        sim.add_client(client, link(0.0)).unwrap()
    });
    sim.run_for(SECOND);
    assert_eq!(sim.client(same).state(), State::InWorld);
    assert_eq!(first_refusal(&mut sim, other), Some(Reason::DataMismatch));
}

/// A build of the game with other types, at a version of choice.
struct Rebuilt<const VERSION: u32>;

#[derive(Clone, Debug, Default, Delta)]
struct Team(#[delta(range = 1..=4)] u8);

impl<const VERSION: u32> Game for Rebuilt<VERSION> {
    type Input = ();
    type Entity = ();
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = Team;

    const VERSION: u32 = VERSION;

    fn step(&self, (): &mut (), (): &(), _: &mut StepContext<'_, Self>) {}

    fn position((): &()) -> Option<[f32; 3]> {
        None
    }
}

impl<const VERSION: u32> ClassicAdapter<Self> for Rebuilt<VERSION> {
    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_entity(&self, (): &(), _: View, _: &mut EntityRecord) -> bool {
        true
    }

    fn read_entity(&self, _: &EntityRecord) -> Option<()> {
        Some(())
    }

    fn write_input(&self, (): &()) -> InputRecord {
        InputRecord::default()
    }

    fn read_input(&self, _: &InputRecord, (): &()) {}
}

/// On real sockets, since a simulation has one game.
fn refusal_of_version<const VERSION: u32>() -> Reason {
    let server = server().bind("127.0.0.1:0").unwrap();
    let client = ClientBuilder::direct(Rebuilt::<VERSION>, server.local_addr()).join_data(Team(1));
    let mut client = client
        .classic(Arc::new(Rebuilt::<VERSION>))
        .connect()
        .unwrap();
    let deadline = Instant::now() + 30 * SECOND;
    while Instant::now() < deadline {
        client.update();
        match client.poll_event() {
            Some(Event::ConnectFailed(ConnectError::Refused { error, .. })) => return error,
            Some(Event::StateChanged(_)) | None => std::thread::yield_now(),
            Some(other) => panic!("{other:?}"),
        }
    }
    panic!("no outcome");
}

#[test]
fn a_client_of_another_version_or_other_types_is_told_which_and_not_given_classic_mode() {
    assert_eq!(refusal_of_version::<8>(), Reason::GameVersionMismatch);
    assert_eq!(refusal_of_version::<7>(), Reason::TypesMismatch);
}

impl Rules<Self> for Rebuilt<0> {
    fn join(&mut self, _: &mut World<Self>, _: PlayerId, _: &Team) -> Result<(), Refusal> {
        Ok(())
    }
}

#[test]
fn classic_mode_is_refused_where_it_would_give_the_rules_join_data_out_of_bounds() {
    let server = ServerBuilder::new(Rebuilt::<0>, Rebuilt::<0>).classic(Arc::new(Rebuilt::<0>));
    let Err(SetupError::Config(error)) = server.bind("127.0.0.1:0") else {
        panic!("it started");
    };
    assert_eq!(error.setting(), "classic");
}

#[test]
fn a_name_that_no_server_would_take_is_refused_at_once() {
    let (mut sim, server) = start(server().configure(|it| it.map_id = "m".repeat(1024)));
    let longest = client(server, &"u".repeat(512)).destination(&*"m".repeat(1024));
    let ann = join(&mut sim, longest);
    assert!((sim.add_client(client(server, &"u".repeat(513)), link(0.0))).is_err());

    let destination = Destination::map("m".repeat(1000)).with_code("c".repeat(25));
    sim.client_mut(ann).connect(destination);
    let error = outcome(&mut sim, ann).unwrap_err();
    assert!(matches!(error, ConnectError::DestinationTooLong), "{error}");
}

#[test]
fn an_open_server_of_one_world_refuses_another_map_and_admits_a_client_that_names_none() {
    let (mut sim, server) = start(server().configure(|it| it.map_id = "lobby".into()));
    let lost = client(server, "eve").destination("nowhere");
    assert_eq!(refusal(&mut sim, lost), Reason::MapNotAvailable);
    join(&mut sim, client(server, "bob").destination("lobby"));
    let ann = join(&mut sim, client(server, "ann"));

    let player = sim.server(server).player_of("ann").unwrap();
    let world = sim.server_mut(server).world_mut();
    world.transfer(player, "nowhere").unwrap();
    match outcome(&mut sim, ann) {
        Err(ConnectError::Refused { error, .. }) => assert_eq!(error, Reason::MapNotAvailable),
        other => panic!("{other:?}"),
    }
}
