//! A real `redis-server` for one test. The command line's tests use this file too.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

/// It keeps nothing on disk, and is killed when this is dropped.
pub(crate) struct RedisServer {
    process: Child,
    port: u16,
}

const PASSWORD: &str = "redis-password";

impl RedisServer {
    pub(crate) fn on_a_free_port() -> Self {
        let free = || TcpListener::bind("127.0.0.1:0")?.local_addr();
        // Another test may take the port before Redis does.
        (0..10)
            .find_map(|_| Self::on(free().unwrap().port()))
            .expect("redis-server does not start")
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://:{PASSWORD}@{}", self.address())
    }

    pub(crate) fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub(crate) fn restart_empty(&mut self) {
        self.kill();
        *self = Self::on(self.port).expect("redis-server does not get its port back");
    }

    fn on(port: u16) -> Option<Self> {
        let process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
            .args([
                "--save",
                "",
                "--dbfilename",
                "none.rdb",
                "--requirepass",
                PASSWORD,
            ])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run redis-server; on Debian, `apt-get install redis-server`");
        let mut server = Self { process, port };
        let mut log = BufReader::new(server.process.stdout.take()?).lines();
        let ready = log.any(|line| line.is_ok_and(|line| line.contains("Ready to accept")));
        ready.then_some(server)
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
