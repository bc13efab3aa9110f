//! Builds the playground as a page, and serves it beside a game server with bots.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tiny_http::{Header, Response, Server};

use crate::process::{self, root, target_dir};
use crate::wasm;

const PACKAGE: &str = "--locked --package tickwire-playground";

#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    /// The page's address. The game has the next port.
    address: SocketAddr,
    bots: u8,
}

/// Each file's type and bytes, by its path.
type Site = BTreeMap<&'static str, (&'static str, Vec<u8>)>;

impl Plan {
    pub(crate) fn parse(args: &[&str]) -> Result<Self, String> {
        let (mut host, mut port, mut bots) = (IpAddr::from(Ipv4Addr::LOCALHOST), 8080, 4);
        for option in args.chunks(2) {
            let bad = || format!("unknown option or bad value: {}", option.join(" "));
            match *option {
                ["--host", value] => host = value.parse().map_err(|_| bad())?,
                ["--port", value] => port = value.parse().map_err(|_| bad())?,
                ["--bots", value] => bots = value.parse().map_err(|_| bad())?,
                _ => return Err(bad()),
            }
        }
        if host.is_unspecified() {
            return Err("--host takes the address that players open, such as 192.168.1.20".into());
        }
        if !(1..u16::MAX - 1).contains(&port) {
            return Err("--port takes 1 to 65533, since the game has the next two".into());
        }
        let address = SocketAddr::new(host, port);
        Ok(Self { address, bots })
    }

    pub(crate) fn run(&self) -> Result<()> {
        let page = self.address;
        // Before the build, so that a port that is taken shows at once.
        let server = Server::http(page).map_err(|it| anyhow!("cannot listen on {page}: {it}"))?;
        let site = build()?;
        std::thread::spawn(move || serve(&server, &site));

        let game = SocketAddr::new(page.ip(), page.port() + 1);
        let mut host = process::cargo(&format!(
            "run {PACKAGE} --features web -- --headless --host {game} --origin http://{page} --bots {}",
            self.bots
        ));
        process::for_each_line(&mut host, |line| match line.starts_with("hosting on") {
            true => println!("\nPlay at http://{page}/ or with `--join {game}`. Ctrl-C stops it."),
            false => println!("{line}"),
        })
    }
}

/// Lints the page's side, which no native build compiles.
pub(crate) fn check() -> Result<()> {
    let lint = format!("clippy --quiet {PACKAGE} -- -D warnings");
    process::run(&mut wasm::cargo(".", &lint)?)
}

fn build() -> Result<Site> {
    const SCRIPT: &str = "text/javascript";
    let folder = target_dir().join("playground");
    let module = wasm::bundle(".", &format!("{PACKAGE} --profile page"), &folder)?;
    let files = [
        (
            "/",
            "text/html",
            root().join("crates/playground/index.html"),
        ),
        ("/gl.js", SCRIPT, loader()?),
        ("/playground.js", SCRIPT, folder.join("playground.js")),
        ("/playground_bg.wasm", "application/wasm", module),
    ];
    let read = |(path, kind, file): (_, _, PathBuf)| {
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok((path, (kind, bytes)))
    };
    files.into_iter().map(read).collect()
}

/// The script that gives macroquad its canvas, from the very version of miniquad that is linked.
fn loader() -> Result<PathBuf> {
    let list = "metadata --locked --format-version 1 --filter-platform wasm32-unknown-unknown";
    let metadata: Value = serde_json::from_str(&process::output(&mut process::cargo(list))?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let miniquad = packages.find(|package| package["name"] == "miniquad");
    let manifest = miniquad.and_then(|package| package["manifest_path"].as_str());
    Ok(PathBuf::from(manifest.context("cargo did not list miniquad")?).with_file_name("js/gl.js"))
}

fn serve(server: &Server, site: &Site) {
    std::thread::scope(|threads| {
        // Several, so that one slow phone does not hold up the next.
        for _ in 0..4 {
            threads.spawn(|| {
                for request in server.incoming_requests() {
                    let path = request.url().split('?').next().unwrap_or_default();
                    let response = match site.get(path) {
                        Some((kind, bytes)) => Response::from_data(bytes.as_slice()).with_header(
                            Header::from_bytes("Content-Type", *kind).expect("it is ASCII"),
                        ),
                        None => Response::from_data("not found").with_status_code(404),
                    };
                    // A visitor who has left needs no answer.
                    request.respond(response).ok();
                }
            });
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_on_loopback_unless_told_otherwise() {
        assert!(Plan::parse(&[]).unwrap().address.ip().is_loopback());
        let lan = Plan::parse(&["--host", "192.168.1.20", "--port", "7000"]).unwrap();
        assert_eq!(lan.address.to_string(), "192.168.1.20:7000");
    }

    #[test]
    fn an_address_that_no_player_could_open_is_refused() {
        for options in [
            "--host 0.0.0.0",
            "--port 0",
            "--port 65535",
            "--host",
            "-x 1",
        ] {
            let options: Vec<_> = options.split(' ').collect();
            assert!(Plan::parse(&options).is_err(), "{options:?}");
        }
    }
}
