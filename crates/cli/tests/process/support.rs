use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};

/// The binary, with none of the caller's settings.
pub(crate) fn tickwire(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tickwire"));
    command.args(args.split_whitespace()).stdin(Stdio::null());
    for variable in [
        "JWT_SECRET",
        "JOIN_TOKEN_SECRET",
        "TRANSPORT_KEY",
        "CUVARA_TRANSPORT_KEY",
        "GAMESERVER_SEALED",
        "GATEWAY_TLS_CERT",
        "GATEWAY_TLS_KEY",
    ] {
        command.env_remove(variable);
    }
    command
}

pub(crate) fn serve(gateway: &str, game: &str, more: &str) -> Command {
    tickwire(&format!(
        "serve --gateway {gateway} --game {game} --metrics 127.0.0.1:0 {more}"
    ))
}

/// A running `tickwire serve`, which is killed when this is dropped.
pub(crate) struct Served {
    process: Child,
    pub(crate) gateway: String,
    pub(crate) game: String,
}

impl Served {
    pub(crate) fn on_free_ports(more: &str) -> Self {
        Self::at("127.0.0.1:0", "127.0.0.1:0", more)
    }

    pub(crate) fn at(gateway: &str, game: &str, more: &str) -> Self {
        Self::start(&mut serve(gateway, game, more))
    }

    pub(crate) fn start(serve: &mut Command) -> Self {
        let mut process = serve
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let words: Vec<_> = line.split(['=', ' ']).collect();
        let ["ready", "gateway", gateway, "game", game, "metrics", _] = words[..] else {
            process.wait().unwrap();
            panic!("not ready: {line:?}");
        };
        Self {
            process,
            gateway: gateway.into(),
            game: game.into(),
        }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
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
    assert!(
        output.status.code() == Some(status) && stderr.contains(named),
        "{named}: {stderr}"
    );
}
