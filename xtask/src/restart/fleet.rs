//! The processes: Redis, gateways, game servers and bots.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::redis_server::RedisServer;
use super::{GAME_SERVERS, PATIENCE, wait_until};
use crate::process;

pub(super) struct Fleet<'a> {
    binary: &'a Path,
    folder: &'a Path,
    bots: usize,
    redis: RedisServer,
    started: Cell<usize>,
}

/// A `tickwire` process. It is killed if this is dropped.
pub(super) struct Member {
    name: String,
    process: Child,
    stdout: BufReader<ChildStdout>,
    /// Where clients reach it, if it is a server.
    pub(super) address: String,
}

impl<'a> Fleet<'a> {
    pub(super) fn new(binary: &'a Path, folder: &'a Path, bots: usize) -> Self {
        Self {
            binary,
            folder,
            bots,
            redis: RedisServer::on_a_free_port(),
            started: Cell::new(0),
        }
    }

    pub(super) fn save_file(&self) -> PathBuf {
        self.folder.join("players.db")
    }

    pub(super) fn journal(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
    }

    pub(super) fn gateway(&self) -> Result<Member> {
        self.server("gateway", "")
    }

    pub(super) fn game_server(&self) -> Result<Member> {
        let (capacity, mobs) = (self.bots, 10 + self.bots / GAME_SERVERS);
        let flags = format!("--capacity {capacity} --mobs {mobs} --spawn-spread 25");
        self.server("game-server", &flags)
    }

    pub(super) fn bots(&self, gateway: SocketAddr) -> Result<Member> {
        File::create(self.journal())?;
        let flags = format!(
            "--gateway {gateway} --count {} --seconds 0 --hunt --json",
            self.bots
        );
        self.start("bots", &flags, "--journal", Some(self.journal()))
    }

    /// Starts it, and waits until it is ready.
    fn server(&self, command: &str, flags: &str) -> Result<Member> {
        let flags = format!("--listen 127.0.0.1:0 --metrics 127.0.0.1:0 --drain-seconds 1 {flags}");
        let file = (command == "game-server").then(|| self.save_file());
        let mut member = self.start(command, &flags, "--save-file", file)?;
        let mut ready = String::new();
        member.stdout.read_line(&mut ready)?;
        let ports = ready
            .split_whitespace()
            .filter_map(|word| Some(word.split_once('=')?.1));
        let [address, metrics] = <[&str; 2]>::try_from(Vec::from_iter(ports))
            .ok()
            .with_context(|| format!("{} did not start", member.name))?;
        address.clone_into(&mut member.address);
        wait_until(|| is_ready(metrics))
            .with_context(|| format!("{} is not ready", member.name))?;
        Ok(member)
    }

    fn start(
        &self,
        command: &str,
        flags: &str,
        file_flag: &str,
        file: Option<PathBuf>,
    ) -> Result<Member> {
        let name = format!("{}-{command}", self.started.replace(self.started.get() + 1));
        let mut process = Command::new(self.binary)
            .arg(command)
            .args(flags.split_whitespace())
            .args(
                file.iter()
                    .flat_map(|file| [file_flag.as_ref(), file.as_os_str()]),
            )
            .args(["--log", "info"])
            // The caller's own settings stay out of it.
            .env_clear()
            .env("REDIS_URL", self.redis.url())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(File::create(self.folder.join(format!("{name}.log")))?)
            .spawn()
            .with_context(|| format!("cannot start {}", self.binary.display()))?;
        Ok(Member {
            stdout: BufReader::new(process.stdout.take().context("no pipe")?),
            name,
            process,
            address: String::new(),
        })
    }
}

impl Member {
    /// Sends SIGTERM, expects status 0, and gives the rest of its stdout.
    pub(super) fn stop(mut self) -> Result<String> {
        let kill = format!("kill -TERM {}", self.process.id());
        process::run(Command::new("sh").args(["-c", &kill]))?;
        wait_until(|| Ok(self.process.try_wait()?.is_some()))
            .with_context(|| format!("{} does not exit", self.name))?;
        let status = self.process.wait()?;
        ensure!(status.success(), "{} ended with {status}", self.name);
        Ok(io::read_to_string(&mut self.stdout)?)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn is_ready(metrics: &str) -> Result<bool> {
    let mut stream = TcpStream::connect(metrics)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    Ok(io::read_to_string(stream)?.split(' ').nth(1) == Some("200"))
}
