//! State packets, reliable messages and acknowledgements, for one client.

use std::sync::Arc;

use tickwire::game::TickRate;
use tickwire::prelude::*;
use tickwire::replica::WorldConfig;
use tickwire::replica::lane::LaneConfig;
use tickwire_game::{StampedInput, Update};
use tickwire_replica::internal::{LaneDecoder, LaneEncoder, Realm};

use super::Tape;
use super::types::{Piece, Stick, Yard};

struct OneCart;

impl Rules<Yard> for OneCart {
    fn join(&mut self, world: &mut World<Yard>, player: PlayerId, _: &u8) -> Result<(), Refusal> {
        world.spawn_for(player, Piece::Cart { x: 0.0, ammo: 5 });
        Ok(())
    }
}

struct Pair<'t> {
    tape: &'t mut Tape,
    realm: Realm<Yard>,
    player: PlayerId,
    encoder: LaneEncoder<Yard>,
    decoder: LaneDecoder<Yard>,
    /// The carts that move by themselves.
    rolling: Vec<NetId>,
    held: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Whole,
    LosesAcks,
    LosesPackets,
    /// They follow those of the next snapshot.
    HoldsPackets,
}

pub(super) fn script(tape: &mut Tape) {
    tape.comment(
        "What a client of Yard receives, in order, and the acknowledgements that it sends.",
    );
    tape.comment(
        "Yard is in tests/tests/sessions/golden/types.rs. Labels end with the server's tick.",
    );
    let mut pair = Pair::new(tape);
    let cart = |x| Piece::Cart { x, ammo: 1 };
    let carts = [1.0, 2.0, 3.0, 4.0, 5.0].map(|x| pair.world().spawn(cart(x)));
    let rock = pair.world().spawn(Piece::Rock);
    pair.rolling = carts.into();
    pair.play(
        "Whole states until one is acknowledged.",
        2,
        Link::LosesAcks,
    );
    pair.play("Deltas, ending in the short form.", 5, Link::Whole);

    pair.rolling = vec![carts[0], carts[2], carts[4]];
    pair.play("Two carts come to rest: runs and statuses.", 3, Link::Whole);

    *pair.world().teleport(carts[2]).unwrap() = cart(-40.0);
    pair.world().global_mut().round = 1;
    pair.steer(-0.5, true);
    pair.play("A teleport, a shot and the global state.", 1, Link::Whole);

    pair.steer(-0.5, false);
    pair.world().global_mut().round = 2;
    pair.world().despawn(carts[0]);
    pair.world().despawn(rock);
    pair.play(
        "Two snapshots are lost, with their removals.",
        2,
        Link::LosesPackets,
    );
    pair.rolling.push(carts[1]);
    pair.play(
        "A cart starts again from an older packet.",
        2,
        Link::LosesAcks,
    );
    pair.play("The acknowledgements catch up.", 2, Link::Whole);

    pair.world().spawn(Piece::Sign("reused".into()));
    pair.emit(carts[2]);
    pair.tick();
    pair.emit(rock);
    pair.play(
        "An index is reused, with events, a tick late.",
        2,
        Link::Whole,
    );

    let sign = pair.world().spawn(Piece::Sign("long ".repeat(26)));
    pair.world().global_mut().notice = "wide ".repeat(26);
    pair.play("States too large for a packet.", 2, Link::Whole);
    pair.world().global_mut().round = 3;
    *pair.world().entity_mut(sign).unwrap() = Piece::Sign("short".into());
    pair.play("Deltas from them.", 2, Link::Whole);

    let signs = ["north ", "south ", "round "].map(|word| Piece::Sign(word.repeat(7)));
    let signs = signs.map(|sign| pair.world().spawn(sign));
    pair.play("One snapshot in two packets.", 2, Link::Whole);

    for id in signs {
        pair.world().despawn(id);
    }
    pair.rolling.clear();
    pair.steer(0.0, false);
    pair.play(
        "All rests, for longer than a section reaches.",
        50,
        Link::Whole,
    );
    pair.rolling = vec![carts[1], carts[2], carts[3]];
    pair.play("Named deltas.", 2, Link::Whole);

    pair.rolling.clear();
    for (comment, snapshots) in [
        ("A shot starts and ends.", 2),
        ("One lives between two snapshots.", 0),
    ] {
        pair.steer(0.0, true);
        pair.tick();
        let shell = pair.world().spawned_by_steps()[0];
        *pair.world().entity_mut(shell).unwrap() = Piece::Shell(3.0);
        pair.play(comment, snapshots, Link::Whole);
        pair.tick();
        *pair.world().entity_mut(shell).unwrap() = Piece::Shell(4.5);
        pair.world().despawn(shell);
        pair.play("Its end.", 2, Link::Whole);
    }

    pair.rolling = vec![carts[1]];
    pair.play("One cart rolls.", 4, Link::Whole);
    pair.play("This packet is held up.", 1, Link::HoldsPackets);
    pair.play("It arrives after a newer one.", 4, Link::Whole);
    pair.play("The other carts rest for long.", 40, Link::Whole);
    pair.rolling = vec![carts[2]];
    pair.play("A base too old for guides.", 2, Link::Whole);
}

impl<'t> Pair<'t> {
    fn new(tape: &'t mut Tape) -> Self {
        let mut world = WorldConfig::default();
        world.interest_radius = f32::INFINITY;
        world.start_tick = Tick(70_000);
        world.id_reuse_delay = std::time::Duration::ZERO;
        let mut realm = Realm::new(
            Arc::new(Yard),
            Box::new(OneCart),
            TickRate::default(),
            world,
        );
        let mut lane = LaneConfig::default();
        lane.max_packet = 128;
        let mut pair = Self {
            tape,
            player: realm.join("ann", "", &0).unwrap(),
            realm,
            encoder: LaneEncoder::new(lane),
            decoder: LaneDecoder::new(),
            rolling: Vec::new(),
            held: Vec::new(),
        };
        pair.steer(1.0, false);
        pair
    }

    fn world(&mut self) -> &mut World<Yard> {
        self.realm.world_mut()
    }

    fn emit(&mut self, event: NetId) {
        self.world().emit(event, Audience::All).unwrap();
    }

    fn steer(&mut self, push: f32, fire: bool) {
        let input = StampedInput::new(self.world().tick().next(), Stick { push, fire });
        self.realm.set_input(self.player, input);
    }

    fn tick(&mut self) {
        for id in &self.rolling {
            if let Some(Piece::Cart { x, .. }) = self.realm.world_mut().entity_mut(*id) {
                *x += 0.125 * id.index() as f32;
            }
        }
        self.realm.tick();
    }

    fn play(&mut self, comment: &str, snapshots: usize, link: Link) {
        self.tape.comment(comment);
        for _ in 0..snapshots {
            self.tick();
            self.tick();
            self.snapshot(link);
        }
    }

    fn snapshot(&mut self, link: Link) {
        let tick = self.world().tick();
        let (encoder, decoder) = (&mut self.encoder, &mut self.decoder);
        self.realm.capture();
        encoder.encode(self.realm.captured(), self.player).unwrap();
        let mut update = Update::default();

        let messages = std::iter::from_fn(|| encoder.poll_reliable().map(Vec::from));
        self.tape
            .carry(&format!("reliable {tick}"), messages, |bytes| {
                decoder.handle_reliable(bytes, &mut update).unwrap();
                describe(&update)
            });
        let packets = std::iter::from_fn(|| encoder.poll_packet().map(Vec::from));
        let mut packets: Vec<_> = packets.filter(|_| link != Link::LosesPackets).collect();
        packets.append(&mut self.held);
        if link == Link::HoldsPackets {
            self.held = std::mem::take(&mut packets);
        }
        self.tape.carry(&format!("state {tick}"), packets, |bytes| {
            decoder.handle_packet(bytes, &mut update).unwrap();
            describe(&update)
        });
        if link == Link::Whole {
            let mut ack = Vec::new();
            decoder.write_ack(&mut ack);
            self.tape.carry(&format!("ack {tick}"), [ack], |bytes| {
                encoder.handle_ack(bytes).unwrap();
                None::<&str>
            });
        }
    }
}

fn describe(update: &Update<Yard>) -> Vec<String> {
    let mut lines = Vec::new();
    for removal in &update.removed {
        lines.push(format!("{} {} removed", removal.tick, removal.id));
    }
    lines.extend(update.global.iter().map(|global| format!("{global:?}")));
    for entity in &update.entities {
        let notes = [
            entity.controlled.then(|| " controlled".into()),
            entity.spawn_key.map(|key| format!(" key={}", key.get())),
            entity.resting.then(|| " resting".into()),
            (entity.teleports > 0).then(|| format!(" teleports={}", entity.teleports)),
        ];
        let notes: String = notes.into_iter().flatten().collect();
        lines.push(format!(
            "{} {} {:?}{notes}",
            entity.tick, entity.id, entity.state
        ));
    }
    for birth in &update.births {
        let (tick, id, state) = (birth.tick, birth.id, &birth.state);
        lines.push(format!(
            "{tick} {id} starts as {state:?} from {:?}",
            birth.parent
        ));
    }
    for end in &update.ends {
        lines.push(format!("{} {} ends as {:?}", end.tick, end.id, end.state));
    }
    if update.spawns_pending {
        lines.push("a spawn is elsewhere".to_owned());
    }
    for timed in &update.events {
        lines.push(format!("{} event {}", timed.tick, timed.event));
    }
    lines
}
