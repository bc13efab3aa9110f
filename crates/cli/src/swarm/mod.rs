//! Many predicting bots, with their frames on one thread and their sockets on another.

mod bot;
mod homes;
mod report;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use tickwire::client::{ClientConfig, Destination};
use tickwire::replica::classic::ClassicAdapter;
use tickwire::rpg::{Rpg, RpgAdapter};
use tickwire::seal::Secrets;
use tickwire::transport::{Conditions, Endpoint, TlsClient};
use tokio::task::JoinSet;
use tokio::time::MissedTickBehavior;

use self::bot::Bot;
pub(crate) use self::homes::CROWD_RADIUS;
use self::homes::Homes;
use self::report::Report;
use crate::ledger::Ledger;
use crate::options::Security;
use crate::{output, signal};

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// Bots start this far apart, which is just within a server's default rate of new sessions.
const LAUNCH_INTERVAL: Duration = Duration::from_millis(6);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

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
    /// What to check received states against, if the server is in this process.
    pub(crate) ledger: Option<Ledger>,
}

impl Swarm {
    pub(crate) fn new(
        game: Arc<Rpg>,
        gateway: Endpoint,
        count: usize,
        security: &Security,
    ) -> Self {
        let mut config = ClientConfig::default();
        // Bots decode everyone but draw nobody, so they keep no history to interpolate others from.
        config.scene.max_entities = 0;
        config.sealed = security.sealed();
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
            ledger: None,
        }
    }

    /// Plays for `duration` after the last bot has started, or if that is zero, until interrupted.
    pub(crate) fn run(&self, duration: Duration) -> anyhow::Result<Report> {
        self.run_until(duration, |_| false)
    }

    /// As [`run`](Self::run), but also stops once a progress report meets `enough`.
    pub(crate) fn run_until(
        &self,
        duration: Duration,
        enough: impl Fn(&Report) -> bool,
    ) -> anyhow::Result<Report> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build()?;
        let outcome = runtime.block_on(async {
            let mut drivers = JoinSet::new();
            let report = self.play(duration, enough, &mut drivers).await;
            // The bots are dropped by now, and their drivers end once the goodbyes are delivered.
            while drivers.join_next().await.is_some() {}
            report
        });
        runtime.shutdown_background();
        outcome
    }

    async fn play(
        &self,
        duration: Duration,
        enough: impl Fn(&Report) -> bool,
        drivers: &mut JoinSet<()>,
    ) -> anyhow::Result<Report> {
        let mut stop = pin!(signal::stop_requested()?);
        let length = (!duration.is_zero()).then(|| LAUNCH_INTERVAL * self.count as u32 + duration);
        self.announce(length);
        let homes = Homes::new(self.count, self.in_view);
        let mut bots = Vec::with_capacity(self.count);
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let started = Instant::now();
        let mut next_progress = PROGRESS_INTERVAL;
        loop {
            tokio::select! {
                _ = frames.tick() => {}
                () = &mut stop => break,
            }
            let elapsed = started.elapsed();
            while bots.len() < self.count && LAUNCH_INTERVAL * bots.len() as u32 <= elapsed {
                bots.push(Bot::launch(self, bots.len(), &homes, drivers)?);
            }
            for bot in &mut bots {
                bot.frame(self);
            }
            if elapsed >= next_progress {
                next_progress = Duration::from_secs(elapsed.as_secs()) + PROGRESS_INTERVAL;
                let report = Report::of(&bots, self);
                output::progress(format_args!(
                    "{:>4} s  {}",
                    elapsed.as_secs(),
                    report.brief()
                ));
                if enough(&report) {
                    break;
                }
            }
            // A bot still on its first try is given the time to find out what is wrong.
            let over = length.is_some_and(|length| elapsed >= length);
            let hopeless = bots.len() == self.count && bots.iter().all(Bot::has_given_up);
            if hopeless || (over && bots.iter().all(Bot::has_an_outcome)) {
                break;
            }
        }
        bots.iter_mut().for_each(Bot::sample);
        Ok(Report::of(&bots, self))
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
