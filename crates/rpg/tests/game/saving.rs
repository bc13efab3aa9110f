use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Waker};

use tickwire_replica::{Applicant, SaveKey, TaskError};
use tickwire_rpg::{AsyncStore, Progress};

use super::*;

/// Has everyone at 40 health, but cannot load `broken`. It lists the health in each save.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Vec<i32>>>);

impl AsyncStore for Database {
    async fn load(&self, key: SaveKey) -> Result<Option<Progress>, TaskError> {
        let mut progress = Progress::default();
        progress.hp = Some(40);
        match &*key.user_id {
            "broken" => Err("no connection".into()),
            _ => Ok(Some(progress)),
        }
    }

    async fn save(&self, _: SaveKey, progress: Progress) -> Result<(), TaskError> {
        self.0.lock().unwrap().extend(progress.hp);
        Ok(())
    }
}

fn finish_tasks(arena: &mut Arena) {
    while let Some(task) = arena.realm.poll_task() {
        assert!(
            pin!(task)
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_ready()
        );
    }
    while arena.realm.poll_finished(Duration::ZERO).is_some() {}
}

/// The health in each save of a player who stays for `seconds`, and is hurt just before it leaves.
fn saves_of(user: &str, seconds: u32, config: RpgConfig) -> Vec<i32> {
    let database = Database::default();
    let rules = RpgRules::new(config).with_async_store(database.clone());
    let mut arena = Arena::with(Map::default(), rules);
    assert!(
        arena
            .realm
            .enter(&Applicant::new(user, "", &()))
            .now()
            .is_none()
    );
    finish_tasks(&mut arena);
    for _ in 0..seconds {
        arena.run(60);
        finish_tasks(&mut arena);
    }
    let players = arena.world().players();
    for (player, id) in Vec::from_iter(players.map(|(id, it)| (id, it.controlled()[0]))) {
        arena.edit(id).hp -= 1;
        arena.realm.leave(player);
        finish_tasks(&mut arena);
    }
    database.0.lock().unwrap().clone()
}

#[test]
fn a_loaded_character_is_saved_every_30_seconds_and_when_it_leaves() {
    assert_eq!(saves_of("ann", 60, config(|_| {})), [40, 40, 39]);
    let never = config(|config| config.save_interval = Duration::ZERO);
    assert_eq!(saves_of("ann", 60, never), [39]);
}

#[test]
fn a_failed_load_makes_no_new_character_to_save_over_the_real_one() {
    assert_eq!(saves_of("broken", 31, config(|_| {})), [0; 0]);
}
