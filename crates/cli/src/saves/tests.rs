use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tickwire::replica::Fence;

use super::*;

fn key(user: &str, slot: u64, save: u64) -> SaveKey {
    SaveKey::new(user, "", Fence { slot, save })
}

fn progress(experience: i32, hp: Option<i32>, position: Option<[f32; 3]>) -> Progress {
    let mut progress = Progress::default();
    (progress.experience, progress.hp, progress.position) = (experience, hp, position);
    progress
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn nowhere_yet() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("players.db");
    (folder, path)
}

fn golden() -> (TempDir, PathBuf) {
    let (folder, path) = nowhere_yet();
    let bytes = fs::read(in_repository("tests/golden/saves-v1.db")).unwrap();
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn open(path: &Path) -> SaveFile {
    SaveFile::open(path, "map_01").unwrap().0
}

fn alter(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

#[tokio::test]
async fn a_file_of_version_1_opens_whole() {
    const LATER: u64 = 1 << 60;
    let (_folder, path) = golden();
    let (file, characters) = SaveFile::open(&path, "map_01").unwrap();
    assert_eq!(characters, 5);
    let stored = Fence {
        slot: 1_790_000_000_000_000,
        save: 7,
    };
    assert_eq!(
        file.load(key("ann", 1, 0)).await,
        Err(TaskError::Superseded(stored))
    );
    for (user, character, expected) in [
        ("ann", "", progress(250, Some(87), Some([12.5, -0.1, 0.25]))),
        ("ann", "mage", progress(50, Some(100), None)),
        (
            "Zoë 🎲'; --",
            "",
            progress(i32::MAX, Some(1), Some([-1e6, 0.0, 3.0])),
        ),
        ("dead", "", progress(100, None, None)),
        ("never saved", "", Progress::default()),
    ] {
        let key = SaveKey::new(
            user,
            character,
            Fence {
                slot: LATER,
                save: 0,
            },
        );
        assert_eq!(file.load(key).await, Ok(Some(expected)), "{user}");
    }
}

#[test]
fn a_new_file_has_the_format_of_the_golden_one_and_of_the_manual() {
    let ((_a, golden), (_b, new)) = (golden(), nowhere_yet());
    let [golden, new] = [golden, new].map(|path| {
        let (db, _) = format::open(&path).unwrap();
        let all = "SELECT group_concat(sql) FROM sqlite_schema";
        db.query_row(all, [], |row| row.get::<_, String>(0))
            .unwrap()
    });
    assert_eq!(new, golden);
    let manual = fs::read_to_string(in_repository("docs/formats.md")).unwrap();
    assert!(manual.contains(format::SCHEMA));
}

#[tokio::test]
async fn a_load_fences_off_the_earlier_slot_in_another_process() {
    let (_folder, path) = nowhere_yet();
    let (a, b) = (open(&path), open(&path));
    let [first, late, second] = [1, 2, 3].map(|xp| progress(xp, Some(9), Some([0.1, 0.2, 0.3])));
    let superseded = |slot, save| TaskError::Superseded(Fence { slot, save });

    assert_eq!(a.load(key("ann", 10, 0)).await, Ok(None));
    a.save(key("ann", 10, 5), first).await.unwrap();
    a.save(key("ann", 10, 5), first).await.expect("a retry");
    assert_eq!(
        a.save(key("ann", 10, 4), late).await,
        Err(superseded(10, 5))
    );

    assert_eq!(b.load(key("ann", 11, 0)).await, Ok(Some(first)));
    assert_eq!(
        a.save(key("ann", 10, 6), late).await,
        Err(superseded(11, 0))
    );
    assert_eq!(a.load(key("ann", 10, 0)).await, Err(superseded(11, 0)));
    b.save(key("ann", 11, 1), second).await.unwrap();
    assert_eq!(open(&path).load(key("ann", 12, 0)).await, Ok(Some(second)));
}

#[test]
fn servers_that_start_together_share_a_new_file_and_lose_nothing() {
    let (_folder, path) = nowhere_yet();
    let save_many = |server: i32| {
        let (file, mut saves) = (open(&path), tokio::task::JoinSet::new());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        for user in 0..300 {
            let (file, key) = (file.clone(), key(&format!("{server}-{user}"), 1, 1));
            let save = async move { file.save(key, progress(1, None, None)).await };
            saves.spawn_on(save, runtime.handle());
        }
        for outcome in runtime.block_on(saves.join_all()) {
            outcome.unwrap();
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|n| _ = scope.spawn(move || save_many(n))));
    assert_eq!(SaveFile::open(&path, "").unwrap().1, 900);
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_and_left_as_it_was() {
    fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
    type Spoil = fn(&Path);
    let cases: [(Spoil, &str); 11] = [
        (
            |it| alter(it, "PRAGMA user_version = 2"),
            "it has version 2",
        ),
        (
            |it| alter(it, "PRAGMA user_version = 0"),
            "there is no version 0",
        ),
        (
            |it| alter(it, "PRAGMA application_id = 7"),
            "some other SQLite",
        ),
        (
            |it| alter(it, "PRAGMA application_id = 0; PRAGMA user_version = 0"),
            "some other SQLite",
        ),
        (|it| alter(it, "DROP TABLE characters"), "damaged"),
        (|it| alter(it, "ALTER TABLE characters DROP map"), "damaged"),
        (
            |it| {
                alter(
                    it,
                    "PRAGMA ignore_check_constraints = 1; UPDATE characters SET hp = -1",
                )
            },
            "damaged",
        ),
        (
            |it| edit(it, |bytes| bytes.truncate(bytes.len() - 100)),
            "damaged",
        ),
        (
            |it| edit(it, |bytes| bytes[4096..4200].fill(0xff)),
            "damaged",
        ),
        (
            |it| fs::write(it, "capacity = 5\n").unwrap(),
            "not a tickwire save file",
        ),
        (|it| fs::write(it, "x").unwrap(), "not a tickwire save file"),
    ];
    for (spoil, expected) in cases {
        let (folder, path) = golden();
        spoil(&path);
        let before = fs::read(&path).unwrap();
        let error = format!("{:#}", SaveFile::open(&path, "").unwrap_err());
        assert!(
            error.contains(expected) && error.contains("players.db"),
            "{error}"
        );
        assert!(fs::read(&path).unwrap() == before, "{expected}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_file_that_is_migrated_or_removed_while_in_use_takes_no_more_saves() {
    let (_folder, path) = nowhere_yet();
    let file = open(&path);
    let save = |number| file.save(key("ann", 1, number), Progress::default());
    alter(&path, "PRAGMA user_version = 2");
    assert!(save(1).await.unwrap_err().to_string().contains("version 2"));
    alter(&path, "PRAGMA user_version = 1");
    save(2).await.unwrap();
    if cfg!(unix) {
        fs::remove_file(&path).unwrap();
        assert!(matches!(save(3).await, Err(TaskError::Failed(_))));
    }
}

#[test]
#[cfg(unix)]
fn only_its_owner_can_read_a_new_file() {
    use std::os::unix::fs::PermissionsExt;
    let (_folder, path) = nowhere_yet();
    let _file = open(&path);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
