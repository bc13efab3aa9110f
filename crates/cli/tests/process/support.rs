use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire::client::{ConnectError, DevAuth, Security};
use tickwire::prelude::*;
use tickwire::rpg::{Rpg, RpgAdapter};

/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(90);

/// The binary, with none of the caller's settings.
pub(crate) fn tickwire(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickwire"));
    command.args(args.split_whitespace()).stdin(Stdio::null());
    let prefixes = [
        "CUVARA_",
        "GAMESERVER_",
        "GATEWAY_",
        "JOIN_",
        "JWT_",
        "REDIS_",
        "TICKWIRE_",
        "TRANSPORT_",
    ];
    for (variable, _) in std::env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| variable.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(variable);
        }
    }
    command
}

pub(crate) fn serve(gateway: &str, game: &str, more: &str) -> Command {
    tickwire(&format!(
        "serve --gateway {gateway} --game {game} --metrics 127.0.0.1:0 {more}"
    ))
}

/// A child that is killed when this is dropped.
pub(crate) struct Process(pub(crate) Child);

/// A running `tickwire serve`, `gateway` or `game-server`. A port that it lacks is empty.
pub(crate) struct Served {
    pub(crate) process: Process,
    pub(crate) gateway: String,
    pub(crate) game: String,
    pub(crate) metrics: String,
}

impl Process {
    #[cfg(unix)]
    pub(crate) fn terminate(&self) {
        self.signal("TERM");
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) fn exit_status(&mut self) -> std::process::ExitStatus {
        wait_for(|| self.0.try_wait().unwrap())
    }
}

impl Served {
    pub(crate) fn on_free_ports(more: &str) -> Self {
        Self::at("127.0.0.1:0", "127.0.0.1:0", more)
    }

    pub(crate) fn at(gateway: &str, game: &str, more: &str) -> Self {
        Self::start(&mut serve(gateway, game, more))
    }

    pub(crate) fn start(serve: &mut Command) -> Self {
        Self::logging_to(serve, Stdio::null())
    }

    pub(crate) fn logging_to(serve: &mut Command, log: impl Into<Stdio>) -> Self {
        let mut process = Process(serve.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert!(line.starts_with("ready "), "not ready: {line:?}");
        let [gateway, game, metrics] = ["gateway=", "game=", "metrics="].map(|name| {
            let address = line
                .split_whitespace()
                .find_map(|word| word.strip_prefix(name));
            address.unwrap_or_default().to_owned()
        });
        Self {
            process,
            gateway,
            game,
            metrics,
        }
    }

    /// The status and the body.
    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.metrics).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    /// The lines of `/metrics`, without their values.
    #[cfg(unix)]
    pub(crate) fn series(&self) -> Vec<String> {
        let metrics = self.get("/metrics").1;
        let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
        samples.map(|(series, _)| series.to_owned()).collect()
    }

    /// A figure of `/status`. A game server's may lag what a client has heard, so wait for it.
    pub(crate) fn count(&self, name: &str) -> u64 {
        let status: serde_json::Value = serde_json::from_str(&self.get("/status").1).unwrap();
        status[name].as_u64().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[track_caller]
pub(crate) fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let give_up = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < give_up, "waited in vain");
        std::thread::park_timeout(Duration::from_millis(20));
    }
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    wait_for(|| condition().then_some(()));
}

pub(crate) fn builder(served: &Served, user: impl Display) -> ClientBuilder<Rpg> {
    let game = Arc::new(Rpg::default());
    ClientBuilder::gateway(
        Arc::clone(&game),
        &served.gateway,
        DevAuth::new(format!("user-{user}")),
    )
    .classic(Arc::new(RpgAdapter::new(game)))
}

/// Runs frames until the client reports something that `pick` takes.
#[track_caller]
pub(crate) fn await_event<T>(
    client: &mut Client<Rpg>,
    mut pick: impl FnMut(Event<Rpg>) -> Option<T>,
) -> T {
    let give_up = Instant::now() + PATIENCE;
    loop {
        client.update();
        if let Some(picked) = std::iter::from_fn(|| client.poll_event()).find_map(&mut pick) {
            return picked;
        }
        assert!(Instant::now() < give_up, "{}", client.stats());
        std::thread::park_timeout(Duration::from_millis(5));
    }
}

pub(crate) fn outcome(client: &mut Client<Rpg>) -> Result<Security, ConnectError> {
    await_event(client, |event| match event {
        Event::Joined(info) => Some(Ok(info.security)),
        Event::ConnectFailed(error) => Some(Err(error)),
        _ => None,
    })
}

#[track_caller]
pub(crate) fn json_of(command: &mut Command) -> serde_json::Value {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    serde_json::from_slice(&stdout).unwrap()
}

#[track_caller]
pub(crate) fn assert_fails(command: &mut Command, status: i32, named: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status), "{named}: {stderr}");
    assert!(stderr.contains(named), "{named}: {stderr}");
}
