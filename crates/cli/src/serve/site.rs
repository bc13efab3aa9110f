//! What one process hosts: its HTTP port, and its life from the ready line to the shutdown.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tickwire::server::{Gateway, HttpServer, HttpSource, Registry, Report, ServedContent};
use tokio::runtime;

use super::flags::Common;
use super::game::HostedGame;
use crate::logging::ALWAYS;
use crate::{output, signal, stderr};

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Site {
    pub(super) gateway: Option<Gateway>,
    pub(super) game: Option<HostedGame>,
    registry: Arc<dyn Registry>,
    started: Instant,
    draining: AtomicBool,
    closing: AtomicBool,
}

impl Site {
    pub(super) fn new(registry: Arc<dyn Registry>) -> Self {
        Self {
            gateway: None,
            game: None,
            registry,
            started: Instant::now(),
            draining: AtomicBool::new(false),
            closing: AtomicBool::new(false),
        }
    }

    pub(super) fn registry(&self) -> Arc<dyn Registry> {
        Arc::clone(&self.registry)
    }

    /// Serves until told to stop. It then shuts its parts down, and fails if a save did not finish.
    pub(super) fn run(self, flags: &Common) -> Result<()> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let site = Arc::new(self);
        let http = HttpServer::bind(flags.metrics, site.clone()).context("--metrics")?;
        let served = runtime.block_on(async {
            let stop = pin!(signal::stop_requested()?);
            output::result(format_args!(
                "ready{} metrics={}",
                site.addresses(),
                http.local_addr()
            ))?;
            let length = Some(flags.seconds).filter(|length| !length.is_zero());
            match length {
                Some(length) => tracing::info!(target: ALWAYS, "Serving for {length:?}."),
                None => tracing::info!(target: ALWAYS, "Serving until Ctrl-C."),
            }
            site.wait(stop, length, || false).await?;
            site.drain(flags.drain_seconds).await
        });
        tracing::info!(target: ALWAYS, "Shutting down.");
        site.draining.store(true, Ordering::Relaxed);
        site.closing.store(true, Ordering::Relaxed);
        site.gateway.iter().for_each(Gateway::shut_down);
        let closed = site
            .game
            .as_ref()
            .map_or(Ok(()), |game| game.server.close());
        match (served, closed) {
            (Err(error), Err(unsaved)) => Err(error.context(unsaved)),
            (Ok(()), Err(unsaved)) => bail!("{unsaved}; the log names each"),
            (served, Ok(())) => served,
        }
    }

    async fn drain(&self, length: Duration) -> Result<()> {
        let stop = pin!(signal::stop_requested()?);
        self.draining.store(true, Ordering::Relaxed);
        // With only seconds left, they all go to the saves.
        if length.is_zero() || signal::is_urgent() {
            return Ok(());
        }
        let server = self.game.as_ref().map(|game| &game.server);
        server.inspect(|server| server.set_assignable(false));
        tracing::info!(target: ALWAYS, "Draining for up to {length:?}.");
        let is_empty = || server.is_some_and(|server| server.stats().slots == 0);
        self.wait(stop, Some(length), is_empty).await
    }

    /// Waits for a signal, for `length` to pass, or for `is_done`.
    async fn wait(
        &self,
        mut stop: Pin<&mut impl Future<Output = ()>>,
        length: Option<Duration>,
        is_done: impl Fn() -> bool,
    ) -> Result<()> {
        let started = Instant::now();
        while length.is_none_or(|length| started.elapsed() < length) && !is_done() {
            ensure!(
                self.is_healthy(),
                "a server has stopped by itself; the log says why"
            );
            if tokio::time::timeout(CHECK_INTERVAL, &mut stop)
                .await
                .is_ok()
            {
                break;
            }
        }
        Ok(())
    }

    fn addresses(&self) -> String {
        let gateway = self
            .gateway
            .iter()
            .map(|gateway| ("gateway", gateway.local_addr()));
        let game = self
            .game
            .iter()
            .map(|game| ("game", game.server.local_addr()));
        gateway
            .chain(game)
            .map(|(name, address)| format!(" {name}={address}"))
            .collect()
    }
}

impl HttpSource for Site {
    fn report(&self, report: &mut Report) {
        report.text("version", env!("CARGO_PKG_VERSION"));
        let uptime = self.started.elapsed().as_secs() as f64;
        report.gauge("uptime_seconds", "Time since the process started.", uptime);
        let help = "Log lines dropped because stderr was not being read.";
        report.counter("log_lines_dropped", help, stderr::dropped_lines());
        for (name, help, holds) in [
            ("ready", "1 while /readyz answers ok.", self.is_ready()),
            (
                "registry_available",
                "1 while the registry is in reach.",
                self.registry.is_available(),
            ),
        ] {
            report.gauge(name, help, u8::from(holds).into());
        }
        if let Some(gateway) = &self.gateway {
            gateway.stats().report(report);
        }
        if let Some(game) = &self.game {
            report.text("server_id", &game.server.server_id());
            report.text("map", &game.map_id);
            report.game_server(&game.server.stats());
        }
    }

    fn content(&self) -> Option<ServedContent> {
        Some(self.game.as_ref()?.content.clone())
    }

    fn is_healthy(&self) -> bool {
        // A shutdown has its own time limit, and a kill would cut its saves short.
        self.closing.load(Ordering::Relaxed)
            || (self.gateway.iter().all(Gateway::is_running)
                && self.game.iter().all(|game| game.server.is_running()))
    }

    fn is_ready(&self) -> bool {
        self.is_healthy() && self.registry.is_available() && !self.draining.load(Ordering::Relaxed)
    }
}
