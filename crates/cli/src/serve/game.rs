//! A game server's flags.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use tickwire::replay::{Recorder, RecorderConfig};
use tickwire::rpg::{Rpg, RpgRules};
use tickwire::server::{Registry, ServedContent, Server, ServerBuilder, WebConfig, WorldFactory};
use tickwire::transport::{Endpoint, TlsServer};

use super::flags::Common;
use super::limits::GameLimits;
use crate::logging::ALWAYS;
use crate::options::{self, Encryption};
use crate::replay::{MAX_MOBS, RulesNotes};
use crate::saves::SaveFile;
use crate::stack::{self, Worlds};
use crate::{signal, swarm};

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Game server")]
pub(super) struct GameFlags {
    /// Where clients play (UDP); port 0 picks a free one
    #[arg(id = "game", long, default_value = "127.0.0.1:9000", value_parser = options::listen_address, value_name = "ADDR")]
    pub(super) address: SocketAddr,
    /// The game server's address as clients reach it [default: the one it listens on]
    #[arg(long, env = "GAMESERVER_PUBLIC_ADDR", value_name = "ADDR")]
    public_game: Option<Endpoint>,
    /// Its name in join tokens, which no other game server of a fleet may have [default: a random one]
    #[arg(long, env = "GAMESERVER_ID", value_parser = options::name, value_name = "ID")]
    server_id: Option<String>,
    /// The most players at once
    #[arg(long, default_value_t = 100, value_parser = swarm::count(), value_name = "N")]
    pub(super) capacity: usize,
    /// The map to host
    #[arg(long, default_value = "map_01", value_parser = options::name, value_name = "ID")]
    map: String,
    /// A folder of map files, each named ID.json [default: a flat, empty map]
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,
    /// Keep players in this SQLite file, which is made if need be. Game servers on one machine may
    /// share it [default: nothing is kept]
    #[arg(long, env = "TICKWIRE_SAVE_FILE", value_parser = options::path, value_name = "FILE")]
    save_file: Option<PathBuf>,
    /// Record each world to this file, or if that is taken to NAME.2.EXT and so on, for `replay`
    #[arg(long, env = "TICKWIRE_RECORD", value_parser = options::path, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Keep only this much in memory, and write it on SIGUSR1 or when the rules panic
    #[arg(long, requires = "record", value_parser = clap::value_parser!(u64).range(1..=86_400), value_name = "S")]
    record_last: Option<u64>,
    /// Start a world of the map for each party, rather than one for everyone
    #[arg(long)]
    instance: bool,
    /// The slots that are set aside for a party when its first member comes
    #[arg(long, requires = "instance", default_value_t = 4, value_parser = swarm::count(), value_name = "N")]
    party_size: usize,
    /// How many mobs live in the world
    #[arg(long, default_value_t = 6, value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_MOBS as u64), value_name = "N")]
    mobs: usize,
    /// Players appear within this distance of the spawn point
    #[arg(long, default_value = "0", value_parser = options::distance, value_name = "UNITS")]
    spawn_spread: f32,
    /// Let players teleport, as `bots --in-view` does to spread out [default: only with development secrets]
    #[arg(long)]
    allow_warp: bool,
    /// How many threads encode snapshots
    #[arg(long, default_value_t = 1, value_parser = RangedU64ValueParser::<usize>::new().range(1..=64), value_name = "N")]
    snapshot_threads: usize,
    /// The game server's PEM certificate chain, which pages served over https need. A renewal needs
    /// no restart [default: a self-signed one, for WebTransport alone]
    #[arg(long, env = "TICKWIRE_WEB_CERT", requires_all = ["web", "web_key"], value_name = "FILE", help_heading = "Browsers")]
    web_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(
        long,
        env = "TICKWIRE_WEB_KEY",
        requires = "web_cert",
        value_name = "FILE",
        help_heading = "Browsers"
    )]
    web_key: Option<PathBuf>,
    /// WebTransport's UDP port; 0 picks a free one [default: the one after the game's]
    #[arg(long, requires = "web", value_name = "PORT", help_heading = "Browsers")]
    webtransport_port: Option<u16>,
    /// Offer browsers only WebSockets, on a host that passes no UDP
    #[arg(
        long,
        requires = "web",
        conflicts_with = "webtransport_port",
        help_heading = "Browsers"
    )]
    no_webtransport: bool,
    #[command(flatten)]
    encryption: Encryption,
    #[command(flatten)]
    limits: GameLimits,
}

/// A running game server, and what the HTTP port says of it.
#[derive(Debug)]
pub(super) struct HostedGame {
    pub(super) server: Server<Rpg>,
    pub(super) map_id: String,
    pub(super) content: ServedContent,
}

impl GameFlags {
    /// Whether other machines can reach the server, directly or through a proxy.
    pub(super) fn is_public(&self) -> bool {
        let mut addresses = self
            .public_game
            .iter()
            .cloned()
            .chain([self.address.into()]);
        addresses.any(|address| !address.is_loopback())
    }

    /// Clients take an unspecified host for their gateway's, which in a fleet is another machine.
    pub(super) fn check_findable(&self) -> Result<()> {
        ensure!(
            self.public_game.is_some() || !self.address.ip().is_unspecified(),
            "clients cannot be sent to {}: set --public-game to this server's HOST:PORT",
            self.address
        );
        Ok(())
    }

    pub(super) fn start(
        &self,
        common: &Common,
        in_development: bool,
        registry: Arc<dyn Registry>,
    ) -> Result<HostedGame> {
        let game = Rpg::new(options::load_map(self.maps.as_deref(), &self.map)?);
        let content = ServedContent::new(game.content().to_json());

        let mut config =
            stack::server_config(&self.encryption, common.join_secrets(), self.capacity);
        config.server_id = self.server_id.clone().unwrap_or_default();
        config.map_id.clone_from(&self.map);
        config.public_address = self.public_game.as_ref().map(Endpoint::to_string);
        config.min_protocol_version = common.min_protocol;
        config.snapshot_threads = self.snapshot_threads;
        self.limits.apply(&mut config);

        let file = self.open_save_file()?;
        let notes = RulesNotes {
            mobs: self.mobs,
            spawn_spread: self.spawn_spread,
            // A proxy can make a loopback port public, and then the secrets are real ones.
            allow_warp: self.allow_warp || in_development,
            saves: file.is_some(),
        };
        let (rules, recorder) = (notes.config(), self.start_recorder(&notes)?);
        let rules = move || match &file {
            Some(file) => RpgRules::new(rules.clone()).with_async_store(file.clone()),
            None => RpgRules::new(rules.clone()),
        };
        let worlds = if self.instance {
            let size = self.party_size.min(self.capacity);
            let factory = WorldFactory::for_parties(&self.map, size, move |_| Ok(rules()));
            // What a party has gained is in its characters, so a new dungeon does as well.
            Worlds::OnDemand(Box::new(
                factory.capacity(self.capacity).restart_on_reconnect(),
            ))
        } else {
            Worlds::One(Box::new(rules()))
        };
        let builder = stack::server_builder(Arc::new(game), worlds, config).registry(registry);
        let builder = recorder.into_iter().fold(builder, ServerBuilder::record);
        let builder = self
            .web(common)?
            .into_iter()
            .fold(builder, ServerBuilder::web);
        Ok(HostedGame {
            server: builder
                .bind(self.address)
                .context("the game server cannot start")?,
            map_id: self.map.clone(),
            content,
        })
    }

    fn web(&self, common: &Common) -> Result<Option<WebConfig>> {
        let Some(mut config) = common.web.config() else {
            return Ok(None);
        };
        (config.webtransport, config.webtransport_port) =
            (!self.no_webtransport, self.webtransport_port);
        if let (Some(chain), Some(key)) = (&self.web_cert, &self.web_key) {
            config.tls =
                Some(TlsServer::from_files(chain, key).context("--web-cert and --web-key")?);
        }
        Ok(Some(config))
    }

    fn start_recorder(&self, notes: &RulesNotes) -> Result<Option<Recorder>> {
        let Some(path) = &self.record else {
            return Ok(None);
        };
        let mut config = RecorderConfig::default();
        config.rolling = self.record_last.map(Duration::from_secs);
        config.notes = serde_json::to_string(notes)?;
        let recorder = Recorder::to_file_with(path, config)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        let saver = recorder.clone();
        signal::on_user_signal(move || saver.save())?;
        Ok(Some(recorder))
    }

    fn open_save_file(&self) -> Result<Option<SaveFile>> {
        let Some(path) = &self.save_file else {
            tracing::warn!(target: ALWAYS, "Players are not saved. Give --save-file to keep them.");
            return Ok(None);
        };
        let (file, characters) = SaveFile::open(path, &self.map)?;
        tracing::info!(target: ALWAYS, characters, "Saving players in {}.", path.display());
        Ok(Some(file))
    }
}
