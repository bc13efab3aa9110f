//! Real minutes of play on loopback, beside junk, against a server that this program starts.
//!
//! It passes if no bot fails or has to reconnect, and the server's memory is flat.

mod junk;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::junk::Junk;

const USAGE: &str = "usage: soak PATH_TO_TICKWIRE [SECONDS=600] [BOTS=200]";
/// How much more memory the last quarter of a run may take than the second. The first warms up.
const MAX_GROWTH: f64 = 0.05;

/// A child process that does not outlive this one's interest in it.
struct Process(Child);

impl Process {
    /// The environment is left out, so that the development secrets and default limits apply.
    fn start(binary: &str, args: &str) -> Result<Self> {
        let mut command = Command::new(binary);
        command
            .args(args.split(' '))
            .env_clear()
            .stdout(Stdio::piped());
        Ok(Self(
            command
                .spawn()
                .with_context(|| format!("cannot run {binary}"))?,
        ))
    }

    fn first_line(&mut self) -> Result<String> {
        let mut lines = BufReader::new(self.0.stdout.as_mut().context("no output")?).lines();
        Ok(lines.next().context("the process printed nothing")??)
    }

    fn resident_mib(&self) -> Result<f64> {
        let args = ["-o", "rss=", "-p", &self.0.id().to_string()];
        let output = Command::new("ps").args(args).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let binary = args.next().context(USAGE)?;
    let mut number = |default| args.next().map_or(Ok(default), |text| text.parse::<u64>());
    let (seconds, count) = (number(600).context(USAGE)?, number(200).context(USAGE)?);
    // Slots are held for 30 s and token ids for 60 s, all within the first quarter.
    ensure!(
        (240..=86_400).contains(&seconds),
        "SECONDS must be from 240 to 86400"
    );

    // Half-finished joins take up slots too.
    let any = "127.0.0.1:0";
    let limits = format!(
        "--capacity {} --seconds {}",
        count.saturating_add(50),
        seconds + 60
    );
    let serve =
        format!("serve --server-id game-1 --gateway {any} --game {any} --metrics {any} {limits}");
    let mut server = Process::start(&binary, &serve)?;
    let ready = server.first_line()?;
    let address = |key: &str| -> Result<SocketAddr> {
        let found = ready.split(' ').find_map(|word| word.strip_prefix(key));
        Ok(found
            .with_context(|| format!("no {key} in {ready:?}"))?
            .parse()?)
    };
    let gateway = address("gateway=")?;
    let play =
        format!("bots --gateway {gateway} --count {count} --seconds {seconds} --in-view 20 --json");
    let mut bots = Process::start(&binary, &play)?;

    let (mut junk, mut memory) = (Junk::new(gateway, address("game=")?), Vec::new());
    let start = Instant::now();
    for round in 1..=seconds * junk::ROUNDS_PER_SECOND {
        junk.send_round()?;
        if round % junk::ROUNDS_PER_SECOND == 0 {
            memory.push(server.resident_mib()?);
        }
        let due = Duration::from_millis(round * 1000 / junk::ROUNDS_PER_SECOND);
        std::thread::sleep(due.saturating_sub(start.elapsed()));
    }

    let report: Value = serde_json::from_str(&bots.first_line()?)?;
    let status = status(address("metrics=")?)?;
    let mean = |quarter: &[f64]| quarter.iter().sum::<f64>() / quarter.len() as f64;
    let quarters: Vec<_> = memory
        .rchunks_exact(memory.len() / 4)
        .take(4)
        .map(mean)
        .rev()
        .collect();
    let growth = quarters[3] / quarters[1] - 1.0;
    println!("bots: {report}\njunk: {junk}\nserver: {status}");
    println!(
        "resident MiB, by quarter: {quarters:.1?}; growth {:+.1}%",
        growth * 100.0
    );

    ensure!(
        report["joined"] == count && report["failed"] == 0,
        "a bot failed"
    );
    ensure!(report["reconnects"] == 0, "a bot had to reconnect");
    ensure!(
        status["dropped"]["oversize"].as_u64() > Some(0),
        "the junk did not arrive"
    );
    ensure!(growth <= MAX_GROWTH, "the server's memory is not flat");
    Ok(())
}

fn status(metrics: SocketAddr) -> Result<Value> {
    let (mut stream, mut response) = (TcpStream::connect(metrics)?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    stream.write_all(b"GET /status HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut response)?;
    let (_, body) = response.split_once("\r\n\r\n").context("no status")?;
    Ok(serde_json::from_str(body)?)
}
