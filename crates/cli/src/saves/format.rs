//! The save file's format, which `docs/formats.md` specifies.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rusqlite::{Connection, ErrorCode, MAIN_DB, Row, TransactionBehavior, params};
use tickwire::replica::{Fence, SaveKey, TaskError};
use tickwire::rpg::Progress;
use tickwire_replay::internal::private_file;

const APPLICATION_ID: i64 = 0x7477_7376;
/// A new version needs a migration from this one, and a golden file of its own.
const VERSION: i64 = 1;
pub(super) const SCHEMA: &str = include_str!("schema.sql");

/// How long another process may hold the file. It is less than a load's timeout.
const LOCK_WAIT: Duration = Duration::from_secs(3);
/// At the start, another server may be checking a large file.
const FIRST_LOCK_WAIT: Duration = Duration::from_secs(30);

const FOREIGN: &str = "it is not a tickwire save file";
const DAMAGED: &str = "it is damaged, so restore it from a backup";

const SELECT: &str = "
    SELECT fence_slot, fence_save, experience, hp, map, x, y, z
    FROM characters WHERE user_id = ?1 AND character_id = ?2";
const RAISE_FENCE: &str = "
    INSERT INTO characters (user_id, character_id, fence_slot, fence_save) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET fence_slot = ?3, fence_save = ?4";
const WRITE: &str = "
    INSERT INTO characters (user_id, character_id, fence_slot, fence_save, experience, hp, map, x, y, z)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
    ON CONFLICT DO UPDATE SET (fence_slot, fence_save, experience, hp, map, x, y, z)
        = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";

/// Opens the file, or makes it, and counts its characters. One that is refused is not written to.
pub(super) fn open(path: &Path) -> Result<(Connection, i64)> {
    try_open(path).map_err(|error| {
        let code = error
            .downcast_ref()
            .and_then(rusqlite::Error::sqlite_error_code);
        match code {
            Some(ErrorCode::NotADatabase) => anyhow!("{FOREIGN}, or its start is damaged"),
            Some(ErrorCode::DatabaseCorrupt) => anyhow!(DAMAGED),
            Some(ErrorCode::CannotOpen) => {
                anyhow!("it cannot be opened or made; check its folder and permissions")
            }
            _ => anyhow!("{error}"),
        }
    })
}

fn try_open(path: &Path) -> Result<(Connection, i64)> {
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    ensure!(!path.metadata().is_ok_and(|file| file.len() == 1), FOREIGN);
    // SQLite would let everyone read it. If this fails, the file is there or SQLite says why not.
    private_file().create_new(true).open(path).ok();
    // As an absolute path, `:memory:` and `file:` are names like any other.
    let mut db = Connection::open(std::path::absolute(path)?)?;
    ensure!(!db.is_readonly(MAIN_DB)?, "it is read-only");
    db.busy_timeout(FIRST_LOCK_WAIT)?;
    db.pragma_update(None, "synchronous", "EXTRA")?;

    // Of several processes that start together, one makes the table and the others find it.
    let start = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let tables = number(&start, "SELECT count(*) FROM sqlite_schema")?;
    if (tables, identity(&start)?) == (0, (0, 0)) {
        start.execute_batch(SCHEMA)?;
    }
    check_version(&start)?;
    let verdict: String = start.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "{DAMAGED}: {verdict:?}");
    for statement in [SELECT, RAISE_FENCE, WRITE] {
        (start.prepare(statement)).map_err(|error| anyhow!("{DAMAGED}: {error}"))?;
    }
    let characters = number(&start, "SELECT count(*) FROM characters")?;
    start.commit()?;
    db.busy_timeout(LOCK_WAIT)?;
    Ok((db, characters))
}

/// Every transaction starts with this, since a newer release may have migrated the file meanwhile.
pub(super) fn check_version(db: &Connection) -> Result<()> {
    match identity(db)? {
        (APPLICATION_ID, VERSION) => Ok(()),
        (APPLICATION_ID, newer) if newer > VERSION => bail!(
            "it has version {newer}, and this release reads up to {VERSION}, so upgrade tickwire"
        ),
        (APPLICATION_ID, version) => bail!("{DAMAGED}: there is no version {version}"),
        _ => bail!("{FOREIGN}, but some other SQLite database"),
    }
}

/// Reads a character and raises its fence, so that no earlier slot can write to it any more.
pub(super) fn load(
    db: &Connection,
    key: &SaveKey,
    map: &str,
) -> Result<Option<Progress>, TaskError> {
    let progress = read_fenced(db, key, map)?;
    let (slot, save) = columns(key.fence)?;
    db.execute(
        RAISE_FENCE,
        params![key.user_id, key.character_id, slot, save],
    )?;
    Ok(progress)
}

pub(super) fn save(
    db: &Connection,
    key: &SaveKey,
    map: &str,
    progress: Progress,
) -> Result<(), TaskError> {
    read_fenced(db, key, map)?;
    let (slot, save) = columns(key.fence)?;
    let [x, y, z] = [0, 1, 2].map(|axis| progress.position.map(|feet| feet[axis]));
    let (user, character) = (&key.user_id, &key.character_id);
    let (experience, hp) = (progress.experience, progress.hp);
    db.execute(
        WRITE,
        params![user, character, slot, save, experience, hp, map, x, y, z],
    )?;
    Ok(())
}

/// The character as `map` sees it, unless the file has seen a higher fence than the key's.
fn read_fenced(db: &Connection, key: &SaveKey, map: &str) -> Result<Option<Progress>, TaskError> {
    let mut select = db.prepare(SELECT)?;
    let mut rows = select.query([&key.user_id, &key.character_id])?;
    let Some(row) = rows.next()? else {
        return Ok(None);
    };
    let stored = Fence {
        slot: row.get::<_, i64>("fence_slot")?.try_into()?,
        save: row.get::<_, i64>("fence_save")?.try_into()?,
    };
    match stored > key.fence {
        true => Err(TaskError::Superseded(stored)),
        false => Ok(Some(progress(row, map)?)),
    }
}

fn progress(row: &Row<'_>, map: &str) -> rusqlite::Result<Progress> {
    let mut progress = Progress::default();
    progress.experience = row.get("experience")?;
    progress.hp = row.get("hp")?;
    // A position means nothing on another map.
    if row.get::<_, Option<String>>("map")?.as_deref() == Some(map)
        && let (Some(x), Some(y), Some(z)) = (row.get("x")?, row.get("y")?, row.get("z")?)
    {
        progress.position = Some([x, y, z]);
    }
    Ok(progress)
}

fn columns(fence: Fence) -> Result<(i64, i64)> {
    let column = |number: u64| i64::try_from(number).context("the fence is out of range");
    Ok((column(fence.slot)?, column(fence.save)?))
}

fn identity(db: &Connection) -> rusqlite::Result<(i64, i64)> {
    Ok((
        number(db, "PRAGMA application_id")?,
        number(db, "PRAGMA user_version")?,
    ))
}

fn number(db: &Connection, query: &str) -> rusqlite::Result<i64> {
    db.query_row(query, [], |row| row.get(0))
}
