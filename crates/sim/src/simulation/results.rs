//! What a run has shown.

use sha2::Digest;
use tickwire_client::Mode;
use tickwire_game::Game;

use super::Simulation;
use crate::network::Link;
use crate::player::Player;
use crate::report::{Report, Section};
use crate::{ClientId, Measurements};

impl<G: Game> Simulation<G> {
    /// How a client's play has gone.
    pub fn measurements(&self, client: ClientId) -> Measurements {
        self.player(client).meter.measurements(self.now())
    }

    /// Starts every client's measurements and plots afresh, to leave out a warm-up.
    pub fn reset_measurements(&mut self) {
        for player in self.players.values_mut() {
            let traffic = player.traffic(&self.hosts, &self.network);
            player.meter.reset(self.network.now, traffic);
        }
    }

    /// The kind of machine, if any, whose timer has stayed due however often it was served. Virtual
    /// time moves on regardless, but on a real machine that is a busy loop.
    pub fn spinner(&self) -> Option<&'static str> {
        self.network.spinner()
    }

    /// A hash of every datagram sent so far and of when it was sent. Two runs that differ
    /// anywhere on the wire have different digests, and the same run has the same on every platform.
    pub fn digest(&self) -> u64 {
        let hash = self.network.tap.digest.clone().finalize();
        u64::from_le_bytes(std::array::from_fn(|nth| hash[nth]))
    }

    /// A self-contained HTML page with each client's measurements, and plots of up to the last
    /// ten minutes of them.
    pub fn html_report(&self, title: &str) -> String {
        let section = |(id, player): (&ClientId, &Player<G>)| Section {
            name: format!("Client {}", id.index() + 1),
            setting: describe(player, self.network.link(*id)),
            measurements: player.meter.measurements(self.now()),
            samples: player.meter.samples().iter().copied().collect(),
        };
        let report = Report {
            title,
            seed: self.seed,
            clients: self.players.iter().map(section).collect(),
        };
        report.to_string()
    }
}

fn describe<G: Game>(player: &Player<G>, link: &Link) -> String {
    let mode = match player.client.join_info().map(|info| info.mode) {
        Some(Mode::Lane) => "On the lane",
        Some(_) => "In classic mode",
        None => "Not in the world",
    };
    let (up, down) = (link.up.conditions(), link.down.conditions());
    format!(
        "{mode}. Round trip {:?}; on the way down, jitter {:?} and {:.1}% random loss.",
        up.latency + down.latency,
        down.jitter,
        down.loss * 100.0,
    )
}
