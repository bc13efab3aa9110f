//! Replicates a recorded motion trace over the lane, so that a program
//! outside can count the bytes and check every value.
//!
//! ```text
//! trace encode TRACE.csv DELAY LOST   packets on stdout, each as tick, length, bytes
//! trace decode                        packets from stdin, each as length, bytes; CSV on stdout
//! trace report TRACE.csv DELAY        where the bits go
//! ```
//!
//! A trace has a header line and rows of `tick,entity,x,y,z,qx,qy,qz,qw,vx,vy,vz`. A tick's packets
//! are acknowledged DELAY ticks later, unless the file LOST lists that tick. Ticks and lengths
//! around the packets are big-endian `u32`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::error::Error;
use std::io::{self, BufWriter, Read, Write};
use std::process::ExitCode;
use std::{env, fs};

use tickwire_delta::{Delta, SizeReport};
use tickwire_game::{Game, NetId, StepContext, Tick, TickRate};
use tickwire_replica::lane::LaneConfig;
use tickwire_replica::{
    PlayerId, Refusal, Reliability, Replica, Replicator, Rules, World, WorldConfig,
};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The bodies on each tick, by number.
type Trace = BTreeMap<u32, BTreeMap<u64, Body>>;

#[derive(Clone, Debug, Delta)]
struct Body {
    /// What the trace calls it. A field that never changes is sent once.
    number: u64,
    #[delta(step = 0.01)]
    velocity: [f32; 3],
    #[delta(step = 0.001, velocity = velocity)]
    position: [f32; 3],
    #[delta(quaternion, step = 0.08_f64.to_radians())]
    rotation: [f32; 4],
}

/// A game in which the server moves everything, and the one player watches.
struct Replay;

impl Game for Replay {
    type Input = ();
    type Entity = Body;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut Body, _: &(), _: &mut StepContext<'_, Self>) {}

    fn position(body: &Body) -> Option<[f32; 3]> {
        Some(body.position)
    }
}

impl Rules<Self> for Replay {
    fn join(&mut self, _: &mut World<Self>, _: PlayerId, _: &()) -> Result<(), Refusal> {
        Ok(())
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["encode", trace, delay, lost] => encode(trace, delay, lost),
        ["decode"] => decode(),
        ["report", trace, delay] => report(trace, delay),
        _ => {
            eprintln!("usage: trace encode TRACE.csv DELAY LOST | decode | report TRACE.csv DELAY");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("trace: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn encode(trace: &str, delay: &str, lost: &str) -> Result<()> {
    let lost = read(lost)?;
    let lost = lost.split_whitespace().map(|tick| Ok(tick.parse()?));
    let lost = lost.collect::<Result<_>>()?;
    let mut out = BufWriter::new(io::stdout().lock());
    replay(trace, delay, &lost, |tick, packet| {
        out.write_all(&tick.to_be_bytes())?;
        out.write_all(&(packet.len() as u32).to_be_bytes())?;
        out.write_all(packet)
    })?;
    Ok(out.flush()?)
}

fn report(trace: &str, delay: &str) -> Result<()> {
    let (mut packets, mut bits) = (0.0, 0);
    let report = replay(trace, delay, &BTreeSet::new(), |_, packet| {
        (packets, bits) = (packets + 1.0, bits + packet.len() as u64 * 8);
        Ok(())
    })?;
    let framing = (bits - report.bits()) as f64 / packets;
    println!("{report}\nframing and padding: {framing:.1} bits a packet");
    Ok(())
}

/// Plays the trace on a server, with a client at the other end to acknowledge what arrives.
fn replay(
    trace: &str,
    delay: &str,
    lost: &BTreeSet<u32>,
    mut sent: impl FnMut(u32, &[u8]) -> io::Result<()>,
) -> Result<SizeReport> {
    let (trace, delay): (_, u32) = (read_trace(trace)?, delay.parse()?);
    let (mut world, mut lane) = (WorldConfig::default(), LaneConfig::default());
    world.start_tick = Tick(trace.keys().next().map_or(0, |first| (*first).into()));
    lane.budget = usize::MAX;
    let mut server = Replicator::new(Replay, Replay, TickRate::default(), world, lane)?;
    let player = server.join("watcher", ())?;
    server.size_report(player);
    let mut ids = BTreeMap::new();
    let mut in_flight = VecDeque::<(u32, Vec<u8>)>::new();
    let mut client = Replica::<Replay>::default();

    for (tick, bodies) in trace {
        let arrived = in_flight.partition_point(|(sent, _)| tick - sent >= delay);
        for (_, packet) in in_flight.drain(..arrived) {
            client.receive(Reliability::Unreliable, &packet)?;
        }
        while let Some(ack) = client.poll_packet() {
            server.receive(player, ack)?;
        }

        while server.world().tick() < Tick(tick.into()) {
            server.tick();
        }
        place(server.world_mut(), &mut ids, bodies);
        let mut packets = Vec::new();
        server.snapshot(|_, _, packet| packets.push(packet.to_vec()));
        for packet in packets {
            sent(tick, &packet)?;
            in_flight.extend((!lost.contains(&tick)).then_some((tick, packet)));
        }
    }
    Ok(server.size_report(player).ok_or("not measured")?.clone())
}

/// Makes the world hold exactly `bodies`.
fn place(world: &mut World<Replay>, ids: &mut BTreeMap<u64, NetId>, bodies: BTreeMap<u64, Body>) {
    ids.retain(|number, id| bodies.contains_key(number) || world.despawn(*id).is_none());
    for (number, body) in bodies {
        match ids.get(&number).and_then(|id| world.entity_mut(*id)) {
            Some(state) => *state = body,
            None => drop(ids.insert(number, world.spawn(body))),
        }
    }
}

fn decode() -> Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let mut input = &input[..];
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "tick,entity,x,y,z,qx,qy,qz,qw,vx,vy,vz")?;

    let mut client = Replica::<Replay>::default();
    let (mut bodies, mut tick) = (BTreeMap::new(), Tick(0));
    while !input.is_empty() {
        const CUT_SHORT: &str = "the input ends inside a packet";
        let (length, rest) = input.split_first_chunk().ok_or(CUT_SHORT)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (packet, rest) = rest.split_at_checked(length).ok_or(CUT_SHORT)?;
        input = rest;
        let update = client.receive(Reliability::Unreliable, packet)?;
        // A tick is complete when a packet of a later one arrives.
        if let Some(next) = update.snapshot.filter(|next| *next > tick) {
            print_rows(tick, &bodies, &mut out)?;
            tick = next;
        }
        for removal in &update.removed {
            bodies.remove(&removal.id);
        }
        bodies.extend(
            update
                .entities
                .drain(..)
                .map(|entity| (entity.id, entity.state)),
        );
    }
    print_rows(tick, &bodies, &mut out)?;
    Ok(out.flush()?)
}

fn print_rows(tick: Tick, bodies: &BTreeMap<NetId, Body>, out: &mut impl Write) -> io::Result<()> {
    for body in bodies.values() {
        write!(out, "{tick},{}", body.number)?;
        for value in body
            .position
            .iter()
            .chain(&body.rotation)
            .chain(&body.velocity)
        {
            write!(out, ",{value}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn read_trace(path: &str) -> Result<Trace> {
    let mut trace = Trace::new();
    for (line, row) in (1..).zip(read(path)?.lines()).skip(1) {
        if !row.trim().is_empty() {
            let (tick, body) = read_row(row).map_err(|error| format!("{path}:{line}: {error}"))?;
            trace.entry(tick).or_default().insert(body.number, body);
        }
    }
    Ok(trace)
}

fn read_row(row: &str) -> Result<(u32, Body)> {
    let mut cells = row.split(',').map(str::trim);
    let mut cell = || cells.next().ok_or("a row needs 12 columns");
    let (tick, number) = (cell()?.parse()?, cell()?.parse()?);
    let mut values = [0.0; 10];
    for value in &mut values {
        *value = cell()?.parse()?;
    }
    let [x, y, z, qx, qy, qz, qw, vx, vy, vz] = values;
    let body = Body {
        number,
        velocity: [vx, vy, vz],
        position: [x, y, z],
        rotation: [qx, qy, qz, qw],
    };
    Ok((tick, body))
}

fn read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?)
}
