//! Playing for real: a server unless one is joined, its bots, and a window.

mod draw;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use macroquad::prelude::*;
use tickwire::predict::InputDelay;
use tickwire::prelude::*;
use tickwire::server::Admission;

use crate::bot::Bot;
use crate::game::{Controls, Football, Kick, Kind, Ready, own_body};
use crate::physics::Physics;
use crate::rules::{self, CRATES};

const BOT_FRAME: Duration = Duration::from_millis(16);

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Join this server instead of hosting one
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["host", "own_body_only"])]
    join: Option<String>,
    /// Host on this address, open to anyone who can reach it
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    host: SocketAddr,
    /// How many bots to bring [default: 5 when hosting, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..8))]
    bots: Option<u8>,
    /// Add this much to your round trip
    #[arg(long, value_name = "MS", default_value_t = 0)]
    rtt_ms: u16,
    /// Delay your input by this long, for smaller corrections
    #[arg(long, value_name = "MS", default_value_t = 0)]
    input_delay_ms: u16,
    /// Have each player predict only its own body, to feel the difference
    #[arg(long)]
    own_body_only: bool,
}

pub(crate) fn play(options: &Options) -> Result<()> {
    // The window library would panic instead.
    let has_display = !cfg!(target_os = "linux") || std::env::var_os("DISPLAY").is_some();
    ensure!(has_display, "there is no X11 display: DISPLAY is not set");
    let game = Football {
        shares: !options.own_body_only,
    };
    let (server, address) = match &options.join {
        Some(address) => (None, address.clone()),
        None => {
            let server = rules::server(game, CRATES)
                .configure(|config| config.admission = Admission::Open)
                .bind(options.host)
                .with_context(|| format!("cannot host on {}", options.host))?;
            println!("hosting on {}", server.local_addr());
            let address = dialable(server.local_addr()).to_string();
            (Some(server), address)
        }
    };
    let millis = |ms: u16| Duration::from_millis(ms.into());
    let delay = InputDelay::Fixed(millis(options.input_delay_ms));
    let client = ClientBuilder::direct(game, &address)
        .conditions(Conditions::from_round_trip(
            millis(options.rtt_ms),
            Duration::ZERO,
            0.0,
        ))
        .configure(|config| config.scene.input_delay = delay)
        .connect()?;
    let bots = options.bots.unwrap_or(if server.is_some() { 5 } else { 0 });
    let bots = start_bots(game, &address, bots)?;

    let window = Conf {
        window_title: "tickwire football".into(),
        window_width: 1140,
        window_height: 720,
        high_dpi: true,
        sample_count: 4,
        ..Conf::default()
    };
    macroquad::Window::from_config(window, async move {
        prevent_quit();
        let mut app = App {
            client,
            physics: Physics::default(),
            kicks: Vec::new(),
        };
        while !is_quit_requested() && !is_key_pressed(KeyCode::Escape) {
            app.frame();
            next_frame().await;
        }
        // Some platforms end the process with the window, so the goodbyes are said from inside it.
        drop((app, bots, server));
    });
    Ok(())
}

struct App {
    client: Client<Football>,
    physics: Physics,
    /// The recent kicks, and when each was shown.
    kicks: Vec<(Tick, Kick, f64)>,
}

impl App {
    fn frame(&mut self) {
        if is_key_pressed(KeyCode::Enter)
            && let Some(Kind::Player { is_ready, .. }) = own_body(&self.client).map(|it| it.kind)
        {
            // The screen shows whether it worked.
            self.client.command(&Ready(!is_ready)).ok();
        }
        self.client.set_input(controls());
        self.client.update();
        self.physics.serve(&mut self.client);
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Scene(SceneEvent::Effect(kick) | SceneEvent::Event(kick)) => {
                    self.kicks.push((kick.tick, kick.event, get_time()));
                }
                Event::Scene(SceneEvent::EffectCancelled(kick)) => {
                    self.kicks.retain(|(tick, ..)| *tick != kick.tick);
                }
                _ => {}
            }
        }
        self.kicks
            .retain(|(.., shown)| get_time() < shown + draw::KICK_SECONDS);
        draw::frame(
            &self.client,
            self.kicks
                .iter()
                .map(|(_, kick, shown)| (kick, get_time() - shown)),
        );
    }
}

fn controls() -> Controls {
    use KeyCode::{A, D, Down, Left, Right, S, Space, Up, W};
    let held = |keys: [KeyCode; 2]| f32::from(keys.into_iter().any(is_key_down));
    Controls {
        run: [
            held([D, Right]) - held([A, Left]),
            held([S, Down]) - held([W, Up]),
        ],
        kick: is_key_pressed(Space).into(),
    }
}

/// Has bots play on a thread of their own, until the result is dropped.
fn start_bots(game: Football, address: &str, count: u8) -> Result<mpsc::Sender<()>> {
    let mut bots = Vec::new();
    for _ in 0..count {
        let client = ClientBuilder::direct(game, address).connect()?;
        bots.push((Bot::default(), Physics::default(), client));
    }
    let ((stop, stopped), started) = (mpsc::channel(), Instant::now());
    std::thread::Builder::new().spawn(move || {
        while stopped.recv_timeout(BOT_FRAME) == Err(RecvTimeoutError::Timeout) {
            for (bot, physics, client) in &mut bots {
                bot.play(started.elapsed(), client);
                client.update();
                physics.serve(client);
            }
        }
    })?;
    Ok(stop)
}

/// A server bound to every interface is reached from this machine through loopback.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}
