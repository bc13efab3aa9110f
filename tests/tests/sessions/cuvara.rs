//! The built-in game's client predicts rightly against each kind of scripted Cuvara server.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tickwire::client::{DevAuth, Protocol};
use tickwire::prelude::*;
use tickwire::rpg::content::StatusId;
use tickwire::rpg::{Input, Map, Rpg, RpgAdapter};
use tickwire::sim::{ClientId, ServerId, Simulation};
use tickwire_wire::Message;
use tickwire_wire::proto::{EntitySnapshot, SnapshotMessage, StatusEffect};

use crate::support::SECOND;

/// What a server states as an entity's speed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum States {
    Base,
    UnderStatuses,
}

const BOTH: [States; 2] = [States::Base, States::UnderStatuses];

/// A status, the share of the speed that it leaves, and the ticks on which it acts.
type Spell = (StatusId, f32, Range<u64>);

/// One player who walks along x, on a server that ticks 60 times a second.
struct Cuvara {
    sim: Simulation<Rpg>,
    server: ServerId,
    client: ClientId,
    states: States,
    base: f32,
    spell: Option<Spell>,
    /// The newest input's stamp and direction.
    input: Rc<Cell<(u64, f32)>>,
    ack: (u64, u64),
    tick: u64,
    x: f32,
}

impl Cuvara {
    fn new(version: u32, map: Map, states: States, base: f32) -> Self {
        let mut sim = Simulation::new(1);
        let server = sim.add_raw_server(Default::default()).unwrap();
        let input = Rc::new(Cell::new((0, 0.0)));
        let heard = Rc::clone(&input);
        sim.raw_server(server).set_script(move |message, replies| {
            match (message, replies.first_mut()) {
                (Message::Input(input), _) => heard.set((input.tick, input.move_x)),
                (_, Some(Message::JoinTokenResp(reply))) => reply.protocol_version = version,
                _ => {}
            }
        });
        let game = Arc::new(Rpg::new(map));
        let client = ClientBuilder::gateway(Arc::clone(&game), server.address(), DevAuth::new("a"))
            .classic(Arc::new(RpgAdapter::new(game)))
            .configure(|config| config.protocol = Protocol::ClassicUnsealed);
        let link = Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.0);
        let client = sim.add_client(client, link).unwrap();
        sim.run_for(SECOND);
        sim.client_mut(client).set_input(Input::walk([1.0, 0.0]));
        Self {
            sim,
            server,
            client,
            states,
            base,
            spell: None,
            input,
            ack: (0, 0),
            tick: 0,
            x: 0.0,
        }
    }

    fn spell_on(&self, tick: u64) -> Option<&Spell> {
        self.spell.as_ref().filter(|spell| spell.2.contains(&tick))
    }

    fn speed_on(&self, tick: u64) -> f32 {
        self.base * self.spell_on(tick).map_or(1.0, |spell| spell.1)
    }

    /// Runs up to `tick`, and returns how far the client was corrected meanwhile.
    fn run_to(&mut self, tick: u64) -> f64 {
        let corrected =
            |sim: &Simulation<Rpg>| sim.client(self.client).stats().scene.correction_sum;
        let before = corrected(&self.sim);
        while self.tick < tick {
            self.tick += 1;
            self.sim.run_for(SECOND / 60);
            let (stamp, direction) = self.input.get();
            if stamp > self.ack.0 {
                self.ack = (stamp, self.tick);
            }
            self.x += direction * (self.speed_on(self.tick) * (1.0 / 60.0));
            if self.tick % 4 == 1 {
                let snapshot = self.snapshot();
                self.sim.raw_server(self.server).send(snapshot);
            }
        }
        corrected(&self.sim) - before
    }

    /// The state at the end of the tick, which is what the next one starts from.
    fn snapshot(&self) -> SnapshotMessage {
        let next = self.tick + 1;
        let status = self.spell_on(next).map(|(id, _, ticks)| StatusEffect {
            effect_id: id.0,
            stacks: 1,
            expires_tick: ticks.end - 1,
            source: 0,
        });
        let speed = match self.states {
            States::Base => self.base,
            States::UnderStatuses => self.speed_on(next),
        };
        let mut player = EntitySnapshot {
            id: "player".into(),
            handle: 1,
            x: self.x,
            hp: 100,
            max_hp: 100,
            speed: Some(speed),
            statuses: status.into_iter().collect(),
            ..Default::default()
        };
        player.set_kind("player");
        SnapshotMessage {
            tick: self.tick,
            ack_tick: self.ack.0,
            ack_applied_tick: self.ack.1,
            full: true,
            entities: vec![player],
            ..Default::default()
        }
    }

    /// Where the client's prediction is.
    fn predicted(&self) -> [f32; 3] {
        let client = self.sim.client(self.client);
        let (scene, id) = (client.scene().unwrap(), client.controlled().next().unwrap());
        scene.predicted(id).unwrap().position()
    }
}

const SPELLS: [(StatusId, f32); 4] = [
    (StatusId::SLOW, 0.5),
    (StatusId::HASTE, 1.2),
    (StatusId::ROOT, 0.0),
    (StatusId::STUN, 0.0),
];

#[test]
fn a_status_costs_one_correction_when_it_begins_and_none_when_it_ends() {
    for (states, base) in BOTH
        .into_iter()
        .flat_map(|it| [(it, 5.0), (it, 10.0), (it, 2.5)])
    {
        for (id, share) in SPELLS {
            let mut cuvara = Cuvara::new(3, Map::default(), states, base);
            cuvara.spell = Some((id, share, 62..140));
            cuvara.run_to(58);
            assert!(cuvara.run_to(72) > 0.01);
            let corrected = cuvara.run_to(180);
            assert!(corrected < 1e-3, "{states:?} {base} {id:?}: {corrected}");
        }
    }
}

#[test]
fn a_player_who_joins_under_a_status_finds_its_speed_by_walking() {
    for (states, base) in BOTH
        .into_iter()
        .flat_map(|it| [(it, 7.0), (it, 10.0), (it, 2.5)])
    {
        for (id, share) in &SPELLS[..2] {
            let mut cuvara = Cuvara::new(3, Map::default(), states, base);
            cuvara.spell = Some((*id, *share, 0..140));
            cuvara.run_to(60);
            let corrected = cuvara.run_to(180);
            assert!(corrected < 1e-3, "{states:?} {base} {id:?}: {corrected}");
        }
    }
}

#[test]
fn a_speed_of_zero_holds_a_player_whose_status_is_unknown_here() {
    let mut cuvara = Cuvara::new(3, Map::default(), States::UnderStatuses, 5.0);
    cuvara.spell = Some((StatusId(7), 0.0, 62..200));
    cuvara.run_to(72);
    assert_eq!(cuvara.run_to(190), 0.0);
    assert_eq!(cuvara.predicted()[0], cuvara.x);
    cuvara.run_to(220);
    assert!(cuvara.run_to(260) < 1e-3);
    assert!(cuvara.predicted()[0] > cuvara.x);
}

#[test]
fn before_protocol_3_a_player_walks_through_boxes_and_does_not_jump() {
    let walled = br#"{"bounds": {"minX": -20, "minY": -20, "maxX": 20, "maxY": 20},
        "boxes": [{"minX": 7, "minY": -5, "minZ": 0, "maxX": 8, "maxY": 5, "maxZ": 4}]}"#;
    for (version, is_planar) in [(0, true), (2, true), (3, false)] {
        let mut cuvara = Cuvara::new(version, Map::parse(walled).unwrap(), States::Base, 5.0);
        cuvara.run_to(60);
        let mut input = Input::walk([1.0, 0.0]);
        input.jump = true.into();
        cuvara.sim.client_mut(cuvara.client).set_input(input);
        let mut corrected = cuvara.run_to(64);
        assert_eq!(cuvara.predicted()[2] == 0.0, is_planar, "{version}");
        corrected += cuvara.run_to(150);
        assert_eq!(corrected < 1e-3, is_planar, "{version}: {corrected}");
    }
}
