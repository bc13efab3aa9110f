//! The built-in game's players, in a SQLite file that several processes may share.
//!
//! One thread owns the connection. It runs everything that is waiting as one transaction, so that
//! the saves of a whole shutdown share a few writes to the disk.

mod format;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, TransactionBehavior};
use tickwire::replica::{SaveKey, TaskError};
use tickwire::rpg::{AsyncStore, Progress};
use tokio::sync::{mpsc, oneshot};

/// Keeps a transaction short, since other processes wait for it. More requests wait their turn.
const MAX_BATCH: usize = 256;

/// The file, as the server of one map uses it.
#[derive(Clone, Debug)]
pub(crate) struct SaveFile {
    requests: mpsc::Sender<Request>,
    map: String,
}

type Answer = Result<Option<Progress>, TaskError>;

#[derive(Debug)]
struct Request {
    key: SaveKey,
    map: String,
    /// What to save. Without it, this is a load.
    progress: Option<Progress>,
    answer: oneshot::Sender<Answer>,
}

impl SaveFile {
    /// Opens the file or makes it, and also gives the number of characters in it.
    pub(crate) fn open(path: &Path, map: &str) -> Result<(Self, i64)> {
        let (db, characters) = format::open(path)
            .with_context(|| format!("cannot keep players in {}", path.display()))?;
        let (requests, queue) = mpsc::channel(MAX_BATCH);
        let thread = std::thread::Builder::new().name("tickwire-saves".to_owned());
        thread.spawn(move || serve(db, queue))?;
        let map = map.to_owned();
        Ok((Self { requests, map }, characters))
    }

    async fn ask(&self, key: SaveKey, progress: Option<Progress>) -> Answer {
        let (answer, answered) = oneshot::channel();
        let request = Request {
            key,
            map: self.map.clone(),
            progress,
            answer,
        };
        self.requests.send(request).await?;
        answered.await?
    }
}

impl AsyncStore for SaveFile {
    async fn load(&self, key: SaveKey) -> Answer {
        self.ask(key, None).await
    }

    async fn save(&self, key: SaveKey, progress: Progress) -> Result<(), TaskError> {
        self.ask(key, Some(progress)).await.map(drop)
    }
}

fn serve(mut db: Connection, mut queue: mpsc::Receiver<Request>) {
    let mut batch = Vec::new();
    while queue.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        // Nobody is answered before the commit.
        let answers = run(&mut db, &batch).unwrap_or_else(|error| vec![Err(error); batch.len()]);
        for (request, answer) in batch.drain(..).zip(answers) {
            request.answer.send(answer).ok();
        }
    }
}

fn run(db: &mut Connection, batch: &[Request]) -> Result<Vec<Answer>, TaskError> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    format::check_version(&db)?;
    let mut answers = Vec::new();
    for request in batch {
        let Request { key, map, .. } = request;
        let answer = match request.progress {
            Some(progress) => format::save(&db, key, map, progress).map(|()| None),
            // A load that was given up must not fence off a slot that goes on.
            None if request.answer.is_closed() => Err(TaskError::Abandoned),
            None => format::load(&db, key, map),
        };
        match answer {
            // Some errors, such as a full disk, undo the whole transaction.
            Err(error) if db.is_autocommit() => return Err(error),
            answer => answers.push(answer),
        }
    }
    db.commit()?;
    Ok(answers)
}
