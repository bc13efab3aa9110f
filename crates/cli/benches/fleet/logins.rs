//! What a login costs a gateway and Redis.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Instant, SystemTime};

use tickwire::seal::{Claims, Secrets};
use tickwire_wire::proto::{AuthRequest, EnterWorldRequest};
use tickwire_wire::{Encoding, Message};

use crate::failover::{self, ask, redis_cli};
use crate::redis_server::RedisServer;
use crate::support::{Served, wait_until};

const GAME_SERVERS: u64 = 10;
/// Within the gateway's backlog.
const AT_ONCE: usize = 1000;

/// CPU seconds and resident bytes.
fn usage(pid: &str) -> [f64; 2] {
    let read = |file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let (stat, status) = (read("stat"), read("status"));
    let times = stat.rsplit(')').next().unwrap().split(' ').skip(12).take(2);
    let hundredths: f64 = times.map(|time| time.parse::<f64>().unwrap()).sum();
    let resident = status
        .split("VmRSS:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next();
    [
        hundredths / 100.0,
        resident.unwrap().parse::<f64>().unwrap() * 1024.0,
    ]
}

fn ask_for_a_ticket(gateway: &Served, user: usize) -> TcpStream {
    let claims = Claims::login(format!("user-{user:031}"), SystemTime::now());
    let token = Secrets::development_login().sign(&claims);
    let entry = EnterWorldRequest {
        map_id: "map_01".into(),
        ..Default::default()
    };
    let mut frames = Vec::new();
    for message in [
        AuthRequest {
            token,
            protocol_version: 3,
        }
        .into(),
        Message::from(entry),
    ] {
        message
            .encode_frame(Encoding::Protobuf, &mut frames)
            .unwrap();
    }
    let mut stream = TcpStream::connect(&gateway.gateway).unwrap();
    stream.write_all(&frames).unwrap();
    stream
}

fn await_the_ticket(stream: &mut TcpStream) {
    loop {
        let mut prefix = [0; 4];
        stream.read_exact(&mut prefix).unwrap();
        let mut body = vec![0; u32::from_be_bytes(prefix) as usize];
        stream.read_exact(&mut body).unwrap();
        if let Message::EnterWorldResp(reply) = Message::decode(&body).unwrap() {
            return assert_eq!(reply.error, "");
        }
    }
}

/// Logs `count` users in at one gateway, gets each a join token, and keeps them connected.
pub(crate) fn measure(count: usize) {
    rlimit::increase_nofile_limit(2 * count as u64).unwrap();
    let redis = RedisServer::on_a_free_port();
    let flags = format!("--capacity {count} --mobs 0");
    let _servers: Vec<_> = (0..GAME_SERVERS)
        .map(|_| failover::game_server(&redis, &flags))
        .collect();
    wait_until(|| ask(&redis, "ZCARD tickwire:v1:nodes") == GAME_SERVERS);
    let gateway = failover::gateway(&redis, "");
    let info = redis_cli(&redis, "INFO server");
    let redis_pid = info
        .lines()
        .find_map(|line| line.strip_prefix("process_id:"))
        .unwrap();
    let pids = [gateway.process.0.id().to_string(), redis_pid.to_owned()];

    let (before, started) = (pids.each_ref().map(|pid| usage(pid)), Instant::now());
    let mut streams = Vec::new();
    for first in (0..count).step_by(AT_ONCE) {
        streams.extend(
            (first..count.min(first + AT_ONCE)).map(|user| ask_for_a_ticket(&gateway, user)),
        );
        streams[first..].iter_mut().for_each(await_the_ticket);
    }
    println!(
        "{count} logins with join tokens take {:.1?}",
        started.elapsed()
    );
    for ((name, pid), before) in ["the gateway", "Redis"].iter().zip(&pids).zip(before) {
        let after = usage(pid);
        let [cpu, memory] = [0, 1].map(|which| (after[which] - before[which]) / count as f64);
        println!(
            "each costs {name} {:.0} µs of CPU and {memory:.0} bytes",
            cpu * 1e6
        );
    }
}
