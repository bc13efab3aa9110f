//! What a player costs the server on each transport. `cargo xtask browsers --cost` prints it.
//!
//! The server is a process of its own, so that the system can say what it has used.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tickwire::client::State;
use tickwire::server::WebConfig;
use tickwire::transport::Transport;

use crate::stand_in;
use crate::support::*;

const PLAYERS: usize = 100;
const SPAN: Duration = Duration::from_secs(10);
/// Set for the copy of this program that is the server.
const IS_SERVER: &str = "TICKWIRE_COST_SERVER";

/// The process's time on a core, over all its threads, and its resident bytes.
fn usage(process: u32) -> (Duration, u64) {
    let number = |text: &str| {
        text.split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let threads = std::fs::read_dir(format!("/proc/{process}/task"))
        .unwrap()
        .flatten();
    let time =
        threads.map(|it| number(&std::fs::read_to_string(it.path().join("schedstat")).unwrap()));
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let resident = number(status.split_once("RssAnon:").unwrap().1) << 10;
    (Duration::from_nanos(time.sum()), resident)
}

fn serve() {
    let server = yard(WebConfig::default()).configure(|config| config.capacity = PLAYERS);
    let server = server.bind("127.0.0.1:0").unwrap();
    eprintln!("{}", server.local_addr());
    std::io::stdin().lines().count();
}

#[test]
#[ignore = "a benchmark"]
fn by_transport() {
    if std::env::var_os(IS_SERVER).is_some() {
        return serve();
    }
    let mut udp = None;
    for transport in [
        Transport::Udp,
        Transport::WebTransport,
        Transport::WebSocket,
    ] {
        let mut server = Command::new(std::env::current_exe().unwrap())
            .args(["cost::by_transport", "--ignored", "--nocapture"])
            .env(IS_SERVER, "")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stderr.take().unwrap()).lines();
        let address = lines.next().unwrap().unwrap().parse().unwrap();
        let (_, empty) = usage(server.id());

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let _context = runtime.enter();
        let join = |nth: usize| {
            let client = stand_in::client(address, &nth.to_string(), transport);
            let (client, driver) = client.connect_with_driver().unwrap();
            tokio::spawn(driver);
            client
        };
        let (mut clients, mut frames) = (Vec::new(), tokio::time::interval(FRAME));
        let mut play = |span: Duration| {
            for frame in 0..span.div_duration_f32(FRAME) as usize {
                runtime.block_on(frames.tick());
                clients.extend((clients.len() < PLAYERS).then(|| join(clients.len())));
                for client in &mut clients {
                    client.set_input(if frame % 60 < 30 { 1 } else { -1 });
                    client.update();
                    while client.poll_event().is_some() {}
                }
            }
        };
        play(SPAN / 2);
        let ((before, _), started) = (usage(server.id()), Instant::now());
        play(SPAN);
        let ((after, resident), took) = (usage(server.id()), started.elapsed());
        let is_playing = |it: &&tickwire::prelude::Client<_>| {
            it.state() == State::InWorld && it.stats().joins == 1
        };
        assert_eq!(clients.iter().filter(is_playing).count(), PLAYERS);
        assert!(took < SPAN + SPAN / 20, "the clients could not keep time");

        let cpu = (after - before).as_secs_f64() / took.as_secs_f64() / PLAYERS as f64;
        println!(
            "{transport}: {:.0} us of CPU a second ({:.1} times UDP's) and {} KB, for each of {PLAYERS} players",
            cpu * 1e6,
            cpu / *udp.get_or_insert(cpu),
            (resident - empty) / 1000 / PLAYERS as u64,
        );
        server.kill().unwrap();
        server.wait().unwrap();
    }
}
