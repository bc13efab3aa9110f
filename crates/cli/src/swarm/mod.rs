//! Many predicting bots, with their frames on one thread and their sockets on another.

mod bot;
mod homes;
mod hunt;
mod journal;
mod latency;
mod report;
mod socket;
mod tally;

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use tickwire::client::{ClientConfig, Destination, Protocol};
use tickwire::replica::classic::ClassicAdapter;
use tickwire::rpg::{Rpg, RpgAdapter};
use tickwire::seal::Secrets;
use tickwire::transport::{Conditions, Endpoint, TlsClient};
use tickwire_transport::internal::Timer;
use tokio::task::JoinSet;

use self::bot::Bot;
use self::homes::Homes;
pub(crate) use self::homes::{CROWD_RADIUS, Groups};
pub(crate) use self::journal::Journal;
use self::latency::Latencies;
pub(crate) use self::report::Report;
use crate::ledger::Ledger;
use crate::options::Security;
use crate::output::Meter;
use crate::{output, signal};

/// How often some of the bots run a frame.
const FRAME_SLICE: Duration = Duration::from_millis(1);

/// The parser for a number of bots.
pub(crate) fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=100_000)
}

pub(crate) struct Swarm {
    game: Arc<Rpg>,
    adapter: Arc<dyn ClassicAdapter<Rpg>>,
    gateway: Endpoint,
    login_secrets: Secrets,
    count: usize,
    /// The bots' user ids are this and a number.
    pub(crate) name: String,
    pub(crate) config: ClientConfig,
    pub(crate) destination: Destination,
    pub(crate) tls: Option<TlsClient>,
    pub(crate) conditions: Conditions,
    pub(crate) in_view: Option<usize>,
    /// Takes the place of `in_view`.
    pub(crate) groups: Option<Groups>,
    /// Bots start this far apart. The default is just within a server's rate of new sessions.
    pub(crate) launch_interval: Duration,
    /// The speed at which the server's world runs. Frames and scripts keep to it.
    pub(crate) speed: f64,
    /// One bot in this many decodes states and predicts. The others only acknowledge them and send
    /// input, which costs a server the same and them far less. They need a server on loopback that
    /// lets them warp to their homes, and take no `conditions`.
    pub(crate) sighted_one_in: usize,
    /// What to check received states against, if the server is in this process.
    pub(crate) ledger: Option<Ledger>,
    /// Bots fight mobs, and wander only while they see none.
    pub(crate) hunt: bool,
    pub(crate) journal: Option<Journal>,
}

impl Swarm {
    pub(crate) fn new(
        game: Arc<Rpg>,
        gateway: Endpoint,
        count: usize,
        security: &Security,
    ) -> Self {
        let mut config = ClientConfig::default();
        if !security.sealed() {
            config.protocol = Protocol::ClassicUnsealed;
        }
        config.transport.datagram_key = security.client_key();
        Self {
            adapter: Arc::new(RpgAdapter::new(Arc::clone(&game))),
            game,
            gateway,
            login_secrets: security.login_secrets(),
            count,
            name: "bot".to_owned(),
            config,
            destination: Destination::default(),
            tls: None,
            conditions: Conditions::default(),
            in_view: None,
            groups: None,
            launch_interval: Duration::from_millis(6),
            speed: 1.0,
            sighted_one_in: 1,
            ledger: None,
            hunt: false,
            journal: None,
        }
    }

    /// The lane needs sealing, so an unsealed swarm is classic either way.
    pub(crate) fn set_lane(&mut self, lane: bool) {
        if !lane && self.config.protocol == Protocol::Lane {
            self.config.protocol = Protocol::ClassicSealed;
        }
    }

    /// Plays for `duration` after the last bot has started, or if that is zero, until interrupted.
    pub(crate) fn run(&self, duration: Duration) -> anyhow::Result<Report> {
        let length = self.launch_time() + duration;
        self.run_steered(duration, |progress| {
            // A bot still on its first try is given the time to find out what is wrong.
            let over = !duration.is_zero() && progress.elapsed >= length;
            Ok(
                match over && progress.bots.iter().all(Bot::has_an_outcome) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                },
            )
        })
    }

    /// Plays until `steer`, which is called ten times a second, says to stop. That is announced to
    /// be `duration` after the last bot has started.
    pub(crate) fn run_steered(
        &self,
        duration: Duration,
        steer: impl FnMut(&mut Progress<'_>) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<Report> {
        let length = (!duration.is_zero()).then(|| self.launch_time() + duration);
        self.announce(length);
        let mut runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
            1 => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = runtime.worker_threads(1).enable_all().build()?;
        let outcome = runtime.block_on(async {
            let mut drivers = JoinSet::new();
            let report = self.play(steer, Meter::new(length), &mut drivers).await;
            // The bots are dropped by now, and their drivers end once the goodbyes are delivered.
            while drivers.join_next().await.is_some() {}
            report
        });
        runtime.shutdown_background();
        outcome
    }

    async fn play(
        &self,
        mut steer: impl FnMut(&mut Progress<'_>) -> anyhow::Result<ControlFlow<()>>,
        meter: Meter,
        drivers: &mut JoinSet<()>,
    ) -> anyhow::Result<Report> {
        let mut stop = pin!(signal::stop_requested()?);
        let homes =
            (self.groups).map_or_else(|| Homes::new(self.count, self.in_view), Homes::of_groups);
        let mut progress = Progress {
            swarm: self,
            bots: Vec::with_capacity(self.count),
            latencies: Latencies::default(),
            elapsed: Duration::ZERO,
        };
        let (started, mut turns) = (Instant::now(), 0);
        let mut slice = Timer::at(started);
        loop {
            tokio::select! {
                () = poll_fn(|context| slice.poll(context)) => {}
                () = &mut stop => break,
            }
            slice.reset((slice.deadline() + FRAME_SLICE).max(Instant::now()));
            let before = std::mem::replace(&mut progress.elapsed, started.elapsed());
            let (elapsed, bots) = (progress.elapsed, &mut progress.bots);
            while bots.len() < self.count && self.launch_interval * bots.len() as u32 <= elapsed {
                bots.push(Bot::launch(self, bots.len(), &homes, drivers)?);
            }
            // Bots take turns through the frame, as independent players would.
            let due = (elapsed.as_secs_f64() * self.frame_rate() * self.count as f64) as usize;
            for turn in turns.max(due.saturating_sub(self.count))..due {
                if let Some(bot) = bots.get_mut(turn % self.count) {
                    bot.frame(self, &mut progress.latencies);
                    if let Some(journal) = &self.journal {
                        bot.note_progress(journal)?;
                    }
                }
            }
            turns = due;

            if elapsed.as_secs() > before.as_secs() {
                meter.show(elapsed, progress.report().brief());
            }
            if elapsed.as_millis() / 100 > before.as_millis() / 100
                && (progress.is_hopeless() || steer(&mut progress)?.is_break())
            {
                break;
            }
        }
        progress.bots.iter_mut().for_each(Bot::sample);
        Ok(progress.report())
    }

    fn destination_of(&self, bot: usize) -> Destination {
        let destination = self.destination.clone();
        match self.groups.filter(|groups| groups.in_matches) {
            Some(groups) => destination.with_code((bot / groups.size).to_string()),
            None => destination,
        }
    }

    fn launch_time(&self) -> Duration {
        self.launch_interval * self.count as u32
    }

    /// A large swarm has just one frame for each input packet, which halves its cost.
    fn frame_rate(&self) -> f64 {
        self.speed * if self.count <= 256 { 60.0 } else { 30.0 }
    }

    fn announce(&self, length: Option<Duration>) {
        let end = match length {
            Some(length) => format!("ends in {:.1} s", length.as_secs_f64()),
            None => "goes on until Ctrl-C".to_owned(),
        };
        let (count, gateway) = (self.count, &self.gateway);
        output::progress(format_args!(
            "{count} bots log in at {gateway}. The run {end}."
        ));
    }
}

/// A run as it stands.
pub(crate) struct Progress<'a> {
    swarm: &'a Swarm,
    bots: Vec<Bot>,
    latencies: Latencies,
    pub(crate) elapsed: Duration,
}

impl Progress<'_> {
    pub(crate) fn report(&self) -> Report {
        Report::of(&self.bots, &self.latencies, self.swarm)
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn all_playing(&self) -> bool {
        self.bots.len() == self.swarm.count && self.bots.iter().all(Bot::is_playing)
    }

    /// Leaves everything so far out of the report, except for joins and failures.
    #[cfg(target_os = "linux")]
    pub(crate) fn restart_measurement(&mut self) {
        self.latencies = Latencies::default();
        for bot in &mut self.bots {
            bot.sample();
            let joins = std::mem::take(&mut bot.tally).joins;
            bot.tally.joins = joins;
        }
    }

    fn is_hopeless(&self) -> bool {
        self.bots.len() == self.swarm.count && self.bots.iter().all(Bot::has_given_up)
    }
}
