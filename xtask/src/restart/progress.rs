//! What the bots saw of their own experience, against what was loaded and saved.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use serde_json::Value;

/// A bot may make a last kill that it does not hear of. It has no time for two.
const UNSEEN: i64 = 50;

/// Each user's sessions, in order.
pub(super) struct Progress(BTreeMap<String, Vec<Session>>);

struct Session {
    number: u64,
    server: String,
    first: i64,
    last: i64,
}

impl Progress {
    pub(super) fn read(journal: &Path) -> Result<Self> {
        Self::parse(&fs::read_to_string(journal)?)
    }

    fn parse(journal: &str) -> Result<Self> {
        let mut users = BTreeMap::<_, Vec<Session>>::new();
        // The last line may still be on its way.
        for line in journal
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
        {
            let entry: Value = serde_json::from_str(line)?;
            let fields = || {
                let [user, server] =
                    ["user", "server"].map(|key| entry[key].as_str().map(str::to_owned));
                Some((
                    user?,
                    server?,
                    entry["session"].as_u64()?,
                    entry["experience"].as_i64()?,
                ))
            };
            let (user, server, number, experience) =
                fields().context("a journal line lacks a key")?;
            let sessions = users.entry(user).or_default();
            match sessions.last_mut().filter(|last| last.number == number) {
                Some(session) => session.last = session.last.max(experience),
                None => sessions.push(Session {
                    number,
                    server,
                    first: experience,
                    last: experience,
                }),
            }
        }
        Ok(Self(users))
    }

    /// How many bots are on one of `servers`, and have earned something since they joined it.
    pub(super) fn earning_on(&self, servers: &[String]) -> usize {
        let present = self.0.values().filter_map(|sessions| sessions.last());
        let earning = present.filter(|it| it.last > it.first && servers.contains(&it.server));
        earning.count()
    }

    /// Checks that each session began with what the one before it had, and counts those.
    pub(super) fn check_rejoins(&self) -> Result<usize> {
        let mut rejoins = 0;
        for (user, sessions) in &self.0 {
            for (before, after) in sessions.iter().zip(&sessions[1..]) {
                before.check(user, after.first, &format!("it got on {}", after.server))?;
                rejoins += 1;
            }
        }
        Ok(rejoins)
    }

    /// Checks that the file has what each bot ended with and nobody else, and gives its total.
    pub(super) fn check_file(&self, path: &Path) -> Result<i64> {
        self.check_rows(&Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?)
    }

    fn check_rows(&self, db: &Connection) -> Result<i64> {
        let mut total = 0;
        for (user, sessions) in &self.0 {
            let select = "SELECT experience FROM characters WHERE user_id = ?1";
            let saved = db.query_row(select, [user], |row| row.get(0)).optional()?;
            let saved = saved.with_context(|| format!("{user} is not in the file"))?;
            sessions[sessions.len() - 1].check(user, saved, "the file has")?;
            total += saved;
        }
        let rows: i64 = db.query_row("SELECT count(*) FROM characters", [], |row| row.get(0))?;
        ensure!(
            rows == self.0.len() as i64,
            "the file has {rows} characters"
        );
        Ok(total)
    }
}

impl Session {
    fn check(&self, user: &str, kept: i64, place: &str) -> Result<()> {
        let Self { server, last, .. } = self;
        ensure!(
            (*last..=last + UNSEEN).contains(&kept),
            "a save was lost or is wrong: {user} had {last} experience on {server}, and {place} {kept}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn journal(lines: &[(u64, &str, i64)]) -> Progress {
        let lines = lines.iter().map(|(session, server, experience)| {
            let entry = serde_json::json!({"user": "ann", "session": session, "server": server, "experience": experience});
            format!("{entry}\n")
        });
        Progress::parse(&(lines.collect::<String>() + r#"{"user":"#)).unwrap()
    }

    #[test]
    fn a_rejoin_with_less_or_with_too_much_fails() {
        let rejoin = |loaded| {
            journal(&[(1, "a", 0), (1, "a", 100), (2, "b", loaded)])
                .check_rejoins()
                .ok()
        };
        assert_eq!(
            [50, 100, 150, 200].map(rejoin),
            [None, Some(1), Some(1), None]
        );
    }

    #[test]
    fn a_file_that_is_behind_or_lacks_a_bot_fails() {
        let progress = journal(&[(1, "a", 50), (1, "a", 100)]);
        let check = |rows| {
            let db = Connection::open_in_memory().unwrap();
            let sql = format!(
                "CREATE TABLE characters (user_id, experience); INSERT INTO characters VALUES {rows}"
            );
            db.execute_batch(&sql).unwrap();
            progress.check_rows(&db).ok()
        };
        let files = [
            "('ann', 100)",
            "('ann', 50)",
            "('bob', 100)",
            "('ann', 100), ('bob', 0)",
        ];
        assert_eq!(files.map(check), [Some(100), None, None, None]);
    }

    #[test]
    fn only_what_is_earned_in_the_present_session_counts() {
        let on_b = |lines| journal(lines).earning_on(&["b".to_owned()]);
        assert_eq!(on_b(&[(1, "a", 0), (1, "a", 50)]), 0);
        assert_eq!(on_b(&[(1, "b", 0), (1, "b", 50), (2, "b", 50)]), 0);
        assert_eq!(on_b(&[(2, "b", 50), (2, "b", 100)]), 1);
    }
}
