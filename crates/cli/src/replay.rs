//! `tickwire replay`: what is in a recording of the built-in game, whether it runs the same again, and
//! what one player saw.

use std::fmt::{self, Display};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire::game::Tick;
use tickwire::replay::{RecordedPlayer, Recording, ReplayError, Verdict};
use tickwire::replica::{SaveKey, TaskError};
use tickwire::rpg::{AsyncStore, Progress, Rpg, RpgConfig, RpgRules};
use tickwire_replay::internal::private_file;

use crate::{options, output};

/// As `--mobs` has it.
pub(crate) const MAX_MOBS: usize = 50_000;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// A file that `--record` has written. With no flag, what is in it is listed
    file: PathBuf,
    /// Run the rules again and compare every frame; fails unless all are the same
    #[arg(long)]
    verify: bool,
    /// The folder of map files that the server had
    #[arg(long, requires = "verify", value_name = "DIR")]
    maps: Option<PathBuf>,
    /// The user to report on
    #[arg(long, requires = "report", value_name = "NAME")]
    player: Option<String>,
    /// Write a page about that player's link, and what it was shown
    #[arg(long, requires = "player", value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// The tick that the page looks into [default: that of the player's last press]
    #[arg(long, requires = "report", value_name = "N")]
    tick: Option<u64>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

/// What a server's rules were made with. It is kept in a recording's notes, so its keys are stored data.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct RulesNotes {
    pub(crate) mobs: usize,
    pub(crate) spawn_spread: f32,
    pub(crate) allow_warp: bool,
    /// Whether they had a store.
    pub(crate) saves: bool,
}

impl RulesNotes {
    pub(crate) fn config(&self) -> RpgConfig {
        let mut config = RpgConfig::default();
        config.mobs = self.mobs;
        config.spawn_spread = self.spawn_spread;
        config.allow_warp = self.allow_warp;
        config
    }
}

/// The rules have to ask for the same loads and saves. None is run, as the recording has the results.
struct NoStore;

impl AsyncStore for NoStore {
    async fn load(&self, _: SaveKey) -> Result<Option<Progress>, TaskError> {
        Err(TaskError::Dropped)
    }

    async fn save(&self, _: SaveKey, _: Progress) -> Result<(), TaskError> {
        Err(TaskError::Dropped)
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let about = || format!("cannot replay {}", args.file.display());
    let mut recording = Recording::open(&args.file).with_context(about)?;
    let mut result = json!({});
    if let Some((player, path)) = args.player.as_ref().zip(args.report.as_ref()) {
        let page = tickwire::sim::player_report::<Rpg>(&mut recording, player, args.tick.map(Tick));
        let page = page.map_err(explain).with_context(about)?;
        write_page(path, &page).with_context(|| format!("cannot write {}", path.display()))?;
        result["report"] = json!(path.to_string_lossy());
        output::progress(format_args!("Wrote {}.", path.display()));
    }
    if args.verify {
        let verdict = verify(&mut recording, args.maps.as_deref()).with_context(about)?;
        add_verdict(&mut result, &verdict);
        match args.json {
            true => output::result(result)?,
            false => output::result(&verdict)?,
        }
        ensure!(verdict.is_identical(), "the recording did not verify");
    } else if args.report.is_none() {
        let players = (recording.players::<Rpg>().map_err(explain)).with_context(about)?;
        let summary = Summary { recording, players };
        match args.json {
            true => output::result(summary.to_json())?,
            false => output::result(summary)?,
        }
    } else if args.json {
        output::result(result)?;
    }
    Ok(())
}

fn verify(recording: &mut Recording, maps: Option<&Path>) -> Result<Verdict> {
    let is_ours = recording.fingerprint() == tickwire::game::fingerprint::<Rpg>();
    let notes = serde_json::from_str::<RulesNotes>(recording.notes()).ok();
    let rules = match notes.filter(|it| it.mobs <= MAX_MOBS) {
        Some(notes) if notes.saves => RpgRules::new(notes.config()).with_async_store(NoStore),
        Some(notes) => RpgRules::new(notes.config()),
        None => {
            if is_ours {
                output::progress(
                    "It does not say what its rules were made with, so the defaults are used.",
                );
            }
            RpgRules::default()
        }
    };
    let game = Rpg::new(options::load_map(maps, recording.world().map_id())?);
    recording.verify(game, rules).map_err(explain)
}

fn explain(error: ReplayError) -> anyhow::Error {
    let advice = match error {
        ReplayError::OtherGame { .. } => {
            "this command knows only the built-in game, so use the library"
        }
        ReplayError::OtherData => "give --maps the folder that the server had",
        ReplayError::NoSuchUser(_) | ReplayError::NoSuchMoment(_) => {
            "`tickwire replay FILE` lists the players and their ticks"
        }
        _ => return error.into(),
    };
    anyhow!("{error}; {advice}")
}

/// The page says as much about the player as the recording does, so it is as private.
fn write_page(path: &Path, page: &str) -> Result<()> {
    let is_taken = fs::metadata(path).is_ok_and(|it| it.len() > 0);
    let is_recording =
        is_taken && !matches!(Recording::open(path), Err(ReplayError::NotARecording));
    ensure!(!is_recording, "it is a recording, or cannot be read");
    let mut file = private_file().create(true).truncate(true).open(path)?;
    // One that was there keeps its mode when it is opened.
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(file.write_all(page.as_bytes())?)
}

fn add_verdict(result: &mut Value, verdict: &Verdict) {
    result["identical"] = json!(verdict.is_identical());
    result["ticks"] = json!(verdict.ticks);
    result["truncated"] = json!(verdict.truncated);
    result["obstacle"] = json!(verdict.obstacle.as_ref().map(ToString::to_string));
    result["difference"] = json!(verdict.mismatch.as_ref().map(|mismatch| json!({
        "tick": mismatch.tick.0,
        "entity": mismatch.entity.map(|id| id.to_string()),
        "field": mismatch.field,
        "recorded": mismatch.recorded,
        "replayed": mismatch.replayed,
    })));
}

struct Summary {
    recording: Recording,
    players: Vec<RecordedPlayer>,
}

impl Summary {
    fn to_json(&self) -> Value {
        let Self { recording, players } = self;
        let players = players.iter().map(|player| {
            json!({
                "user": player.user_id,
                "character": player.character_id,
                "first_tick": player.ticks.start().0,
                "last_tick": player.ticks.end().0,
            })
        });
        json!({
            "map": recording.world().map_id(),
            "party": recording.world().party_id(),
            "started": self.started(),
            "tick_rate": recording.tick_rate().hz(),
            "first_tick": recording.ticks().start().0,
            "last_tick": recording.ticks().end().0,
            "truncated": recording.is_truncated(),
            "gaps": recording.gaps(),
            "players": players.collect::<Value>(),
        })
    }

    fn started(&self) -> u64 {
        let since = self.recording.started().duration_since(UNIX_EPOCH);
        since.unwrap_or_default().as_secs()
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { recording, players } = self;
        let ((first, last), rate) = (recording.ticks().into_inner(), recording.tick_rate());
        let seconds = rate.duration_of(last.0 - first.0).as_secs_f64();
        write!(f, "A recording of {:?}", recording.world())?;
        output::row(f, "Started", &format!("{} in Unix time", self.started()))?;
        output::row(f, "Ticks", &format!("{first} to {last}: {seconds:.1} s"))?;
        let end = if recording.is_truncated() {
            "cut short"
        } else {
            "complete"
        };
        output::row(f, "End", end)?;
        output::row(f, "Gaps", &recording.gaps().to_string())?;
        output::row(f, "Players", &players.len().to_string())?;
        for RecordedPlayer { user_id, ticks, .. } in players {
            write!(
                f,
                "\n    {user_id:?}, ticks {} to {}",
                ticks.start(),
                ticks.end()
            )?;
        }
        Ok(())
    }
}
