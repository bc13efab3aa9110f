//! What the system does to a process: it runs out of descriptors, hangs up, stops reading, and
//! gives a name addresses that do not work.

use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use tickwire::client::{DevAuth, DisconnectCause, Reason, State};
use tickwire::prelude::*;
use tickwire::rpg::Rpg;

use crate::support::*;

/// `command`, started by a shell that first runs `setup`.
fn after(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{setup} && exec "$@""#), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    for (variable, _) in command.get_envs() {
        shell.env_remove(variable);
    }
    shell
}

fn with_64_descriptors() -> Served {
    let serve = serve("127.0.0.1:0", "127.0.0.1:0", "");
    Served::start(&mut after("ulimit -n 64", &serve))
}

/// A stream that takes no more bytes, and its other end, which has to stay open.
fn clogged() -> (Stdio, UnixStream) {
    let (mut writer, never_read) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    let full = std::iter::repeat_with(|| writer.write(&[0; 512])).find_map(Result::err);
    assert_eq!(full.unwrap().kind(), ErrorKind::WouldBlock);
    writer.set_nonblocking(false).unwrap();
    (OwnedFd::from(writer).into(), never_read)
}

#[test]
fn out_of_descriptors_play_goes_on_and_idle_connections_give_way_to_a_login() {
    let served = with_64_descriptors();
    let mut player = builder(&served, 0).connect().unwrap();
    outcome(&mut player).unwrap();

    let idle: Vec<_> = (0..40)
        .map(|_| TcpStream::connect(&served.gateway).unwrap())
        .collect();
    outcome(&mut builder(&served, 1).connect().unwrap()).unwrap();
    drop(idle);
    wait_until(|| served.count("players") == 2);
    assert!(served.count("gateway_accept_errors") > 0);
    assert!(served.count("gateway_displaced") > 0);
    assert_eq!(
        [served.count("gateway_auth_timeouts"), served.count("joins")],
        [0, 2]
    );
    player.update();
    assert_eq!(player.state(), State::InWorld);
}

#[test]
fn health_checks_are_answered_when_players_hold_every_descriptor_that_they_may() {
    let served = with_64_descriptors();
    // Unlike idle connections, these cannot be closed to make room.
    let mut players = Vec::new();
    while served.count("gateway_accept_errors") == 0 {
        players.push(builder(&served, players.len()).connect().unwrap());
        wait_until(|| {
            served.count("gateway_sessions") == players.len() as u64
                || served.count("gateway_accept_errors") > 0
        });
    }
    assert_eq!(served.get("/healthz"), (200, "ok".into()));

    let idle = [(); 40].map(|()| TcpStream::connect(&served.metrics).unwrap());
    assert_eq!(served.get("/healthz"), (200, "ok".into()));
    drop(idle);

    // The one that was kept waiting gets in when another leaves.
    let mut last = players.pop().unwrap();
    players.clear();
    outcome(&mut last).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn sighup_is_an_orderly_shutdown() {
    // The test itself may be running under nohup.
    let serve = serve("127.0.0.1:0", "127.0.0.1:0", "");
    let reset = r#"set -- env --default-signal=HUP "$@""#;
    let mut served = Served::start(&mut after(reset, &serve));
    let mut client = builder(&served, 0).connect().unwrap();
    outcome(&mut client).unwrap();
    served.process.signal("HUP");
    assert_eq!(served.process.exit_status().code(), Some(0));
    let cause = await_event(&mut client, |event| match event {
        Event::Disconnected(cause) => Some(cause),
        _ => None,
    });
    assert_eq!(
        cause,
        DisconnectCause::ServerDisconnect(Reason::ServerShutdown)
    );
}

#[test]
fn under_nohup_sighup_does_nothing() {
    let serve = serve("127.0.0.1:0", "127.0.0.1:0", "");
    let served = Served::start(&mut after("trap '' HUP", &serve));
    served.process.signal("HUP");
    outcome(&mut builder(&served, 0).connect().unwrap()).unwrap();
    assert_eq!(served.get("/readyz").0, 200);
}

#[test]
fn a_fatal_error_exits_though_nobody_reads_stderr() {
    let failures = [
        ("serve --maps /no/such/folder", 1),
        ("serve --maps /no/such/folder --log-format json", 1),
        ("serve --config /no/such/file", 2),
        ("serve --no-such-flag", 2),
    ];
    let running = failures.map(|(args, status)| {
        let (stderr, reader) = clogged();
        let process = Process(tickwire(args).stderr(stderr).spawn().unwrap());
        (process, reader, status)
    });
    for (mut process, _reader, status) in running {
        assert_eq!(process.exit_status().code(), Some(status));
    }
}

#[test]
fn bots_play_and_obey_sigterm_though_nobody_reads_their_output() {
    let served = Served::on_free_ports("");
    let args = format!(
        "bots --gateway {} --count 1 --seconds 0 --json",
        served.gateway
    );
    let [(stderr, _a), (both_stderr, _b), (both_stdout, _c)] = [(); 3].map(|()| clogged());
    let [mut one, mut both] = [(stderr, Stdio::piped()), (both_stderr, both_stdout)]
        .map(|(stderr, stdout)| tickwire(&args).stderr(stderr).stdout(stdout).spawn())
        .map(|child| Process(child.unwrap()));
    wait_until(|| served.count("players") == 2);
    one.terminate();
    both.terminate();
    let report: serde_json::Value = serde_json::from_reader(one.0.stdout.take().unwrap()).unwrap();
    assert_eq!(report["bots"], 1);
    one.exit_status();
    assert_eq!(both.exit_status().code(), Some(1));
}

#[test]
fn every_series_is_there_before_its_first_event() {
    let served = Served::on_free_ports("--capacity 1");
    let before = served.series();
    let mut player = builder(&served, 0).connect().unwrap();
    outcome(&mut player).unwrap();
    let tokenless = ClientBuilder::<Rpg>::direct(Rpg::default(), &served.game);
    let tokenless = tokenless.configure(|config| config.connect.join_attempts = 1);
    outcome(&mut tokenless.connect().unwrap()).unwrap_err();
    let stray = UdpSocket::bind("127.0.0.1:0").unwrap();
    stray.send_to(b"junk", &served.game).unwrap();
    drop(player);
    wait_until(|| served.count("players") == 0);
    assert_eq!(served.series(), before);
}

/// `localhost` is 127.0.0.1 and then ::1. This serves on the second, and gives the same ports of the
/// first, on which nothing answers.
fn on_the_second_address() -> (Served, TcpListener, UdpSocket) {
    wait_for(|| {
        let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
        let game = UdpSocket::bind("127.0.0.1:0").unwrap();
        let [tcp, udp] = [gateway.local_addr(), game.local_addr()].map(|at| at.unwrap().port());
        let second = |port| SocketAddr::from((std::net::Ipv6Addr::LOCALHOST, port));
        TcpListener::bind(second(tcp)).ok()?;
        UdpSocket::bind(second(udp)).ok()?;
        let public = format!("--public-game localhost:{udp}");
        let served = Served::at(&second(tcp).to_string(), &second(udp).to_string(), &public);
        Some((served, gateway, game))
    })
}

fn by_name(served: &Served) -> (String, ClientBuilder<Rpg>) {
    let name = served.gateway.replace("[::1]", "localhost");
    let builder = ClientBuilder::gateway(Rpg::default(), &name, DevAuth::new("ann"));
    (name, builder)
}

#[test]
#[ignore = "needs IPv6"]
fn both_hops_get_past_a_dead_address_to_ipv6() {
    let (served, listener, _silent) = on_the_second_address();
    // A connection keeps the port, which now refuses others.
    let _caller = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let _holder = listener.accept().unwrap();
    drop(listener);

    let (name, builder) = by_name(&served);
    outcome(&mut builder.connect().unwrap()).unwrap();
    json_of(&mut tickwire(&format!("probe --gateway {name} --json")));
}

#[test]
#[ignore = "needs IPv6"]
fn the_try_after_a_gateway_that_hangs_goes_to_ipv6() {
    let (served, _hanging, _silent) = on_the_second_address();
    let timeout = std::time::Duration::from_secs(3);
    let builder = by_name(&served)
        .1
        .configure(|config| config.connect.timeout = timeout);
    let mut client = builder.connect().unwrap();
    outcome(&mut client).unwrap_err();
    client.reconnect();
    outcome(&mut client).unwrap();
}
