//! Loads, late replies and saves, with each task run by hand.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::Duration;

use tickwire_game::TickRate;

use super::arena::{Arena, Role, body};
use crate::internal::{Answer, Finished, Realm, TaskId};
use crate::{
    Applicant, Fence, Outgoing, PlayerId, Reason, Refusal, Rules, Task, TaskError, World,
    WorldConfig,
};

/// Logs each call, and answers with what the test has set.
#[derive(Clone, Default)]
struct Db(Arc<Mutex<(Vec<String>, Option<TaskError>)>>);

impl Db {
    fn log(&self, line: String) {
        self.0.lock().unwrap().0.push(line);
    }

    fn call(&self, line: String) -> Result<(), TaskError> {
        self.log(line);
        self.0.lock().unwrap().1.clone().map_or(Ok(()), Err)
    }

    fn fail(&self, error: Option<TaskError>) {
        self.0.lock().unwrap().1 = error;
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().0)
    }

    fn save(&self, world: &mut World<Arena>, players: &[PlayerId], what: &'static str) {
        let db = self.clone();
        world.save_together(players, move |keys| async move {
            let users: String = keys.iter().map(|key| &*key.user_id).collect();
            db.call(format!("{what} {users}"))
        });
    }
}

struct Shop {
    db: Db,
    sold: u32,
}

const TWICE: u32 = 1;
const FORGETFUL: u32 = 2;
const EXPLOSIVE: u32 = 3;

impl Shop {
    fn buy(&mut self, world: &mut World<Arena>, item: u32) -> Result<u32, Refusal> {
        let db = self.db.clone();
        let charge = async move {
            assert_ne!(item, EXPLOSIVE);
            db.call("charge".into())
        };
        world.reply_later(charge, move |shop: &mut Self, world, charged| {
            shop.db.log(format!("charged {charged:?}"));
            charged?;
            shop.sold += 1;
            match item {
                TWICE => shop.buy(world, 0),
                _ => Ok(shop.sold),
            }
        })
    }
}

impl Rules<Arena> for Shop {
    fn join(&mut self, world: &mut World<Arena>, id: PlayerId, role: &Role) -> Result<(), Refusal> {
        if matches!(role, Role::Watcher) {
            return Ok(());
        }
        let db = self.db.clone();
        let load = move |key: crate::SaveKey| async move { db.call(format!("{:?}", key.fence)) };
        world.load(id, load, move |shop: &mut Self, world, loaded| {
            shop.db.log(format!("loaded {loaded:?}"));
            world.spawn_for(id, body(0.0));
            Ok(loaded?)
        })
    }

    fn leave(&mut self, world: &mut World<Arena>, player: PlayerId) {
        self.db.save(world, &[player], "last");
    }

    fn command(&mut self, world: &mut World<Arena>, _: PlayerId, it: u32) -> Result<u32, Refusal> {
        let answer = self.buy(world, it);
        if it == FORGETFUL { Ok(0) } else { answer }
    }
}

/// Every test goes through a wrapper, which results have to pass.
struct Wrapper(Shop);

impl Rules<Arena> for Wrapper {
    fn join(&mut self, world: &mut World<Arena>, id: PlayerId, role: &Role) -> Result<(), Refusal> {
        self.0.join(world, id, role)
    }

    fn leave(&mut self, world: &mut World<Arena>, player: PlayerId) {
        self.0.leave(world, player);
    }

    fn command(&mut self, world: &mut World<Arena>, id: PlayerId, it: u32) -> Result<u32, Refusal> {
        self.0.command(world, id, it)
    }

    fn inner(&mut self) -> Option<&mut dyn Rules<Arena>> {
        Some(&mut self.0)
    }
}

struct Bench {
    realm: Realm<Arena>,
    db: Db,
    now: Duration,
}

impl Bench {
    fn new() -> Self {
        let config = WorldConfig {
            max_player_tasks: 4,
            ..WorldConfig::default()
        };
        let db = Db::default();
        let rules = Box::new(Wrapper(Shop {
            db: db.clone(),
            sold: 0,
        }));
        let realm = Realm::new(Arc::new(Arena), rules, TickRate::default(), config);
        let now = Duration::ZERO;
        Self { realm, db, now }
    }

    fn watcher(&mut self, user: &str) -> PlayerId {
        self.realm.join(user, "", &Role::Watcher).unwrap()
    }

    fn apply(&mut self) -> TaskId {
        let mut applicant = Applicant::new("a", "", &Role::Fighter);
        applicant.fence = 7;
        later(self.realm.enter(&applicant))
    }

    fn save(&mut self, players: &[PlayerId], what: &'static str) {
        self.db.save(self.realm.world_mut(), players, what);
    }

    /// What has finished once `seconds` have passed, in which no task ran.
    fn wait(&mut self, seconds: f64) -> Vec<String> {
        let mut all = Vec::new();
        for span in [0.0, seconds] {
            self.now += Duration::from_secs_f64(span);
            while let Some(finished) = self.realm.poll_finished(self.now) {
                all.push(match finished {
                    Finished::Join(_, result) => format!("join {:?}", result.map_err(code)),
                    Finished::Command(_, result) => format!("reply {:?}", result.map_err(code)),
                    Finished::Left(player) => format!("left {player}"),
                    Finished::SaveLost { user_id, error, .. } => {
                        format!("lost {user_id} {error:?}")
                    }
                    Finished::Panicked(panic) => format!("{panic:?}"),
                });
            }
        }
        all
    }

    /// Runs the tasks that are ready, and no others.
    fn step(&mut self) -> Vec<String> {
        while let Some(task) = self.realm.poll_task() {
            run(task);
        }
        self.wait(0.1)
    }

    fn settle(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        while self.realm.has_tasks() {
            assert!(self.now < Duration::from_secs(100));
            all.extend(self.step());
        }
        all
    }
}

fn code(refusal: Refusal) -> String {
    refusal.to_string()
}

fn run(task: Task) {
    let ready = pin!(task).poll(&mut Context::from_waker(Waker::noop()));
    assert!(ready.is_ready());
}

fn later<T: std::fmt::Debug>(answer: Answer<T>) -> TaskId {
    match answer {
        Answer::Later(id) => id,
        Answer::Now(result) => panic!("it was answered at once: {result:?}"),
    }
}

#[test]
fn a_player_is_out_of_the_world_until_it_has_loaded() {
    let mut bench = Bench::new();
    bench.apply();
    assert_eq!(bench.realm.stats().players, 0);
    assert_eq!(bench.step(), ["join Ok(PlayerId(1))"]);
    let log = ["Fence { slot: 7, save: 0 }", "loaded Ok(())"];
    assert_eq!(bench.db.take(), log);
    let stats = bench.realm.stats();
    assert_eq!((stats.players, stats.entities, stats.tasks), (1, 1, 0));
}

#[test]
fn a_load_that_does_not_finish_has_one_typed_outcome_and_admits_nobody() {
    let mut bench = Bench::new();
    let refused = [r#"join Err("unavailable")"#];

    bench.apply();
    drop(bench.realm.poll_task());
    assert_eq!(bench.settle(), refused);

    bench.apply();
    assert!(bench.wait(4.9).is_empty());
    assert_eq!(bench.wait(0.2), refused);

    let join = bench.apply();
    bench.realm.abandon(join);
    // Neither of the two that are left does its work any more.
    assert!(bench.step().is_empty());

    let outcomes = ["Dropped", "TimedOut", "Abandoned"].map(|it| format!("loaded Err({it})"));
    assert_eq!(bench.db.take(), outcomes);
    let stats = bench.realm.stats();
    assert_eq!((stats.players, stats.entities, stats.tasks), (0, 0, 0));
}

#[test]
fn a_store_that_is_ahead_says_how_far() {
    let mut bench = Bench::new();
    let stored = Fence { slot: 90, save: 2 };
    bench.db.fail(Some(TaskError::Superseded(stored)));
    bench.apply();
    assert_eq!(bench.settle(), [r#"join Err("unavailable")"#]);
    assert_eq!(bench.realm.stored_fence(), 90);
}

#[test]
fn only_a_refusal_from_the_work_reaches_the_client() {
    let refusal = |error: TaskError| code(error.into());
    assert_eq!(refusal(Refusal::new("no_gold").into()), "no_gold");
    assert_eq!(
        refusal(std::io::Error::other("secret").into()),
        "unavailable"
    );
}

#[test]
fn a_reply_can_be_put_off_twice_and_keeps_its_id() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    let asked = later(bench.realm.run_command(player, TWICE));
    assert!(bench.step().is_empty());
    run(bench.realm.poll_task().unwrap());
    let finished = bench.realm.poll_finished(bench.now);
    assert!(matches!(finished, Some(Finished::Command(id, Ok(2))) if id == asked));
    assert!(!bench.realm.has_tasks());
}

#[test]
fn work_that_is_not_returned_is_not_started() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    let refusal = Refusal::from(Reason::InternalError);
    let answer = bench.realm.run_command(player, FORGETFUL);
    assert_eq!(answer, Answer::Now(Err(refusal.clone())));
    let outside =
        (bench.realm.world_mut()).reply_later(async { Ok(()) }, |_: &mut Shop, _, _| Ok(0));
    assert_eq!(outside, Err(refusal));
    assert!(!bench.realm.has_tasks());
}

#[test]
fn commands_over_the_cap_and_work_that_panics_still_get_an_outcome() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    for item in [0, 0, 0, EXPLOSIVE, 0] {
        later(bench.realm.run_command(player, item));
    }
    assert_eq!(bench.settle().len(), 5);
    let last = ["charged Err(Panicked)", "charged Err(Full)"];
    assert_eq!(bench.db.take()[6..], last);
}

#[test]
fn a_leave_waits_for_the_players_commands_and_then_for_its_save() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    later(bench.realm.run_command(player, 0));
    assert!(!bench.realm.leave(player) && !bench.realm.leave(player));
    assert_eq!(bench.step(), ["reply Ok(1)"]);
    assert_eq!(bench.step(), ["left 1"]);
    assert_eq!(bench.db.take(), ["charge", "charged Ok(())", "last a"]);
    assert!(bench.realm.leave(player) && !bench.realm.has_tasks());
}

#[test]
fn saves_keep_their_order_through_retries_and_trades() {
    let mut bench = Bench::new();
    let [a, b, c] = ["a", "b", "c"].map(|user| bench.watcher(user));
    bench.save(&[a], "first");
    bench.save(&[b, a], "trade");
    bench.save(&[b], "after");
    bench.save(&[c], "apart");
    bench.db.fail(Some("down".into()));
    bench.step();
    assert_eq!(bench.db.take(), ["first a", "apart c"]);
    bench.db.fail(None);
    assert!(bench.settle().is_empty());
    let order = ["first a", "apart c", "trade ba", "after b"];
    assert_eq!(bench.db.take(), order);
    assert_eq!(bench.realm.stats().saves_retried, 2);
}

#[test]
fn a_save_that_keeps_failing_is_reported_before_its_player_has_left() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    bench.db.fail(Some("down".into()));
    assert!(!bench.realm.leave(player));
    assert_eq!(bench.settle(), [r#"lost a Failed("down")"#, "left 1"]);
    assert_eq!(bench.now.as_secs(), 30);
    assert!((15..25).contains(&bench.db.take().len()));
}

#[test]
fn a_lost_trade_takes_every_save_that_builds_on_it() {
    let mut bench = Bench::new();
    let [a, b, c] = ["a", "b", "c"].map(|user| bench.watcher(user));
    bench.save(&[a, b], "trade");
    bench.db.fail(Some(Refusal::new("no").into()));
    run(bench.realm.poll_task().unwrap());
    bench.db.fail(None);
    bench.save(&[c], "earlier");
    bench.save(&[b, c], "resale");
    bench.save(&[c], "later");
    assert_eq!(bench.settle().len(), 5);
    for player in [a, b, c] {
        let kick = Outgoing::Kick(player, "save_failed".into());
        assert_eq!(bench.realm.poll_outgoing(), Some(kick));
        bench.realm.leave(player);
    }
    assert_eq!(bench.settle().len(), 3);
    assert_eq!(bench.db.take(), ["trade ab", "earlier c"]);
}

#[test]
fn a_full_queue_loses_a_save_aloud_but_has_room_for_the_last() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    (0..5).for_each(|_| bench.save(&[player], "periodic"));
    bench.realm.leave(player);
    assert_eq!(bench.settle(), ["lost a Full", "left 1"]);
    assert_eq!(bench.db.take().last().unwrap(), "last a");
}

#[test]
fn giving_up_reports_the_rest_at_once_and_lets_a_running_save_go_on() {
    let mut bench = Bench::new();
    let player = bench.watcher("a");
    bench.realm.leave(player);
    bench.realm.give_up();
    assert_eq!(bench.wait(0.0), ["lost a TimedOut", "left 1"]);
    assert!(!bench.realm.has_tasks());
    bench.step();
    assert_eq!(bench.db.take(), ["last a"]);
}
