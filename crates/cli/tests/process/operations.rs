//! What an operator relies on.

use crate::support::*;

#[test]
fn the_settings_file_gives_way_to_a_variable_and_its_faults_are_bad_usage() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tickwire.toml");
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "");
    command.env("TICKWIRE_CONFIG", &path);
    assert_fails(&mut command, 2, "cannot read");
    std::fs::write(&path, "mobs = 2\nmobz = 3").unwrap();
    assert_fails(
        &mut command,
        2,
        r#"tickwire.toml:2:1: unknown setting "mobz""#,
    );

    std::fs::write(&path, "map = 'a\"b'\njwt_secret = 'overridden'").unwrap();
    let served = Served::start(command.env("JWT_SECRET", "dev-secret-change-me"));
    let client = builder(&served, 0).destination("a\"b").connect();
    outcome(&mut client.unwrap()).unwrap();
    wait_until(|| served.count("joins") > 0);
    let metrics = served.get("/metrics").1;
    assert!(metrics.contains("\ntickwire_joins_total 1\n"), "{metrics}");
    assert!(
        metrics.contains(r#"tickwire_info{map="a\"b","#),
        "{metrics}"
    );
}

#[test]
fn help_version_and_completions_go_to_stdout() {
    for (args, expected) in [
        ("--version", env!("CARGO_PKG_VERSION")),
        ("--help", "Examples:"),
        ("game-server --help", "[env: REDIS_URL]"),
        ("completions bash", "--drain-seconds"),
        ("completions zsh", "game-server"),
    ] {
        let output = tickwire(args).env("REDIS_URL", "hunter2").output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{args}");
        assert!(stdout.contains(expected), "{args}");
        assert!(!stdout.contains("hunter2"));
    }
}

#[test]
fn progress_is_plain_lines_when_stderr_is_no_terminal() {
    let output = tickwire("demo --bots 1 --seconds 1.1").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("/1 playing"), "{stderr}");
    assert!(!stderr.contains(['\r', '\x1b']), "{stderr}");
}

#[cfg(unix)]
mod unix {
    use std::io::{Read, Seek, Write};
    use std::net::TcpStream;

    use tickwire::client::{DevAuth, DisconnectCause, Reason, State};
    use tickwire::prelude::*;
    use tickwire::rpg::Rpg;
    use tickwire::seal::{DatagramKey, Secrets};

    use super::*;

    fn ending(client: &mut Client<Rpg>) -> DisconnectCause {
        await_event(client, |event| match event {
            Event::Disconnected(cause) => Some(cause),
            _ => None,
        })
    }

    #[test]
    fn sigterm_tells_every_player_and_exits_with_0() {
        let mut served = Served::on_free_ports("");
        let mut clients = [true, false].map(|lane| {
            let builder = builder(&served, lane).configure(|config| {
                if !lane {
                    config.protocol = tickwire::client::Protocol::ClassicSealed;
                }
            });
            builder.connect().unwrap()
        });
        assert!(clients.iter_mut().all(|client| outcome(client).is_ok()));
        served.process.terminate();
        for client in &mut clients {
            assert_eq!(
                ending(client),
                DisconnectCause::ServerDisconnect(Reason::ServerShutdown)
            );
        }
        assert!(served.process.exit_status().success());
    }

    #[test]
    fn a_drain_fails_readiness_and_ends_when_the_last_player_leaves() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "--drain-seconds 600");
        let mut served = Served::logging_to(&mut command, log.reopen().unwrap());
        let mut client = builder(&served, 0).connect().unwrap();
        outcome(&mut client).unwrap();
        assert_eq!(served.get("/readyz"), (200, "ok".into()));

        served.process.terminate();
        // Readiness fails a moment before the gateway stops sending players here.
        wait_until(|| std::fs::read_to_string(&log).unwrap().contains("Draining"));
        assert_eq!(served.get("/readyz").0, 503);
        let refusal = outcome(&mut builder(&served, 1).connect().unwrap()).unwrap_err();
        assert!(
            refusal.to_string().contains("no server available"),
            "{refusal}"
        );
        client.update();
        assert_eq!(
            (client.state(), served.get("/healthz").0),
            (State::InWorld, 200)
        );
        drop(client);
        assert!(served.process.exit_status().success());
    }

    /// All that a server logs while someone with an awkward name plays, and an unauthenticated peer sends junk.
    fn log_in_format(format: &str) -> String {
        let mut log = tempfile::tempfile().unwrap();
        let flags = "--jwt-secret secret1 --join-token-secret secret2 --transport-key secret3";
        let mut command = serve("127.0.0.1:0", "127.0.0.1:0", flags);
        command.args(["--log", "trace", "--log-format", format]);
        let mut served = Served::logging_to(&mut command, log.try_clone().unwrap());

        let auth = DevAuth::with_secrets("a\nforged \x1b[2J", Secrets::parse("secret1").unwrap());
        let builder = ClientBuilder::<Rpg>::gateway(Rpg::default(), &served.gateway, auth);
        let keyed = builder
            .configure(|config| config.transport.datagram_key = DatagramKey::parse("secret3").ok());
        outcome(&mut keyed.connect().unwrap()).unwrap();
        let mut peer = TcpStream::connect(&served.gateway).unwrap();
        let junk = br#"{"type":"\nforged \u001b[2J"}"#;
        peer.write_all(&[&(junk.len() as u32).to_be_bytes()[..], junk].concat())
            .unwrap();
        peer.read_to_end(&mut Vec::new()).unwrap();
        drop(peer);
        assert!(!served.get("/metrics").1.contains("forged"));

        served.process.terminate();
        served.process.exit_status();
        let mut text = String::new();
        log.rewind()
            .and_then(|()| log.read_to_string(&mut text))
            .unwrap();
        text
    }

    #[test]
    fn logs_hold_no_secret_and_a_peers_text_stays_text() {
        let [text, json] = ["text", "json"].map(log_in_format);
        for log in [&text, &json] {
            assert!(log.contains("forged"), "{log}");
            assert!(log.contains("malformed frame"), "{log}");
            // Every token starts with `eyJ`.
            for forbidden in ["\nforged", "\x1b", "secret1", "secret2", "secret3", "eyJ"] {
                assert!(!log.contains(forbidden), "{forbidden:?} in {log}");
            }
        }
        let events = json
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let joins: Vec<_> = events
            .filter(|event| event["message"] == "a player joined")
            .collect();
        assert_eq!(joins[0]["user_id"], "a\nforged \x1b[2J");
    }
}

#[test]
fn one_flag_lets_listed_pages_in_at_the_usual_addresses() {
    use std::io::{Read, Write};
    let status = |address: &str, origin: &str| {
        let (mut stream, mut head) = (std::net::TcpStream::connect(address).unwrap(), [0; 12]);
        let request = format!(
            "GET / HTTP/1.1\r\nHost: x\r\nOrigin: {origin}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_exact(&mut head).unwrap();
        String::from_utf8_lossy(&head[9..]).into_owned()
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tickwire.toml");
    std::fs::write(
        &path,
        "web-origins = ['https://a.example', 'https://b.example']",
    )
    .unwrap();
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "");
    let served = Served::start(
        command
            .env("TICKWIRE_CONFIG", &path)
            .env("TICKWIRE_WEB", "1"),
    );
    for address in [&served.gateway, &served.game] {
        assert_eq!(status(address, "https://b.example"), "101");
        assert_eq!(status(address, "http://localhost"), "403");
    }
    let mut pathless = serve(
        "127.0.0.1:0",
        "127.0.0.1:0",
        "--web --web-origins a.example",
    );
    assert_fails(&mut pathless, 1, r#"not "a.example""#);
}
