//! Players' gold in SQLite: a load at each join, a save at each leave, a gift in one transaction,
//! and the fence that keeps a server from writing over a newer save.

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tickwire::prelude::*;
use tickwire::replica::{Fence, SaveKey};

/// The database. Several servers may open the same file.
#[derive(Clone)]
struct Bank(Arc<Mutex<Connection>>);

impl Bank {
    fn open(path: &Path) -> rusqlite::Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(
            "CREATE TABLE IF NOT EXISTS miners (
                user_id TEXT PRIMARY KEY,
                fence_slot INTEGER NOT NULL,
                fence_save INTEGER NOT NULL,
                gold INTEGER NOT NULL DEFAULT 0
            )",
        )?;
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    async fn load(self, key: SaveKey) -> Result<u32, TaskError> {
        self.transaction(move |db| {
            raise_fence(db, &key)?;
            let select = "SELECT gold FROM miners WHERE user_id = ?1";
            Ok(db.query_row(select, [key.user_id], |row| row.get(0))?)
        })
        .await
    }

    /// Writes totals and not changes, so that a retry does no harm.
    async fn save(self, keys: Vec<SaveKey>, gold: Vec<u32>) -> Result<(), TaskError> {
        self.transaction(move |db| {
            for (key, gold) in keys.iter().zip(gold) {
                raise_fence(db, key)?;
                let update = "UPDATE miners SET gold = ?2 WHERE user_id = ?1";
                db.execute(update, params![key.user_id, gold])?;
            }
            Ok(())
        })
        .await
    }

    /// Does all of `work` or none of it. SQLite blocks, so it runs where that is allowed.
    async fn transaction<T: Send + 'static>(
        self,
        work: impl FnOnce(&Connection) -> Result<T, TaskError> + Send + 'static,
    ) -> Result<T, TaskError> {
        tokio::task::spawn_blocking(move || {
            let mut db = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await?
    }
}

/// Refuses a key below the highest fence that the row has seen, and otherwise keeps the key's.
fn raise_fence(db: &Connection, key: &SaveKey) -> Result<(), TaskError> {
    let select = "SELECT fence_slot, fence_save FROM miners WHERE user_id = ?1";
    let stored = db.query_row(select, [&key.user_id], |row| {
        let (slot, save) = <(i64, i64)>::try_from(row)?;
        Ok(Fence {
            slot: slot as u64,
            save: save as u64,
        })
    });
    if let Some(stored) = stored.optional()?.filter(|stored| *stored > key.fence) {
        return Err(TaskError::Superseded(stored));
    }
    db.execute(
        "INSERT INTO miners (user_id, fence_slot, fence_save) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET fence_slot = ?2, fence_save = ?3",
        params![key.user_id, key.fence.slot as i64, key.fence.save as i64],
    )?;
    Ok(())
}

#[derive(Clone, Debug, Delta)]
struct Miner {
    gold: u32,
}

#[derive(Clone, Debug, Delta)]
enum Order {
    Dig,
    /// Gives this miner one piece.
    Give(NetId),
}

struct Mine;

impl Game for Mine {
    type Input = ();
    type Entity = Miner;
    type Global = ();
    type Event = ();
    type Command = Order;
    /// The gold that the sender now has.
    type Reply = u32;
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut Miner, _: &(), _: &mut StepContext<'_, Self>) {}

    fn position(_: &Miner) -> Option<[f32; 3]> {
        None
    }
}

struct Foreman {
    bank: Bank,
}

impl Foreman {
    fn save(&self, world: &mut World<Mine>, players: &[PlayerId]) {
        let gold = players.iter().map(|player| Some(*gold_of(world, *player)?));
        if let Some(gold) = gold.collect() {
            let bank = self.bank.clone();
            world.save_together(players, move |keys| bank.save(keys, gold));
        }
    }
}

impl Rules<Mine> for Foreman {
    fn join(&mut self, world: &mut World<Mine>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        let bank = self.bank.clone();
        world.load(
            player,
            |key| bank.load(key),
            move |_: &mut Self, world, gold| {
                world.spawn_for(player, Miner { gold: gold? });
                Ok(())
            },
        )
    }

    fn command(
        &mut self,
        world: &mut World<Mine>,
        player: PlayerId,
        order: Order,
    ) -> Result<u32, Refusal> {
        match order {
            Order::Dig => *gold_of(world, player).ok_or("no_miner")? += 1,
            Order::Give(miner) => {
                let friend = world.controller(miner).ok_or("no_such_miner")?;
                let own = gold_of(world, player).ok_or("no_miner")?;
                *own = own.checked_sub(1).ok_or("no_gold")?;
                *gold_of(world, friend).ok_or("no_such_miner")? += 1;
                // Saved apart, a crash between the two could double the piece or lose it.
                self.save(world, &[player, friend]);
            }
        }
        Ok(*gold_of(world, player).ok_or("no_miner")?)
    }

    fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
        self.save(world, &[player]);
    }
}

fn gold_of(world: &mut World<Mine>, player: PlayerId) -> Option<&mut u32> {
    let miner = *world.player(player)?.controlled().first()?;
    Some(&mut world.entity_mut(miner)?.gold)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let start = || -> Result<_, Box<dyn Error>> {
        let bank = Bank::open(&folder.path().join("mine.db"))?;
        Ok(ServerBuilder::new(Mine, Foreman { bank }).bind("127.0.0.1:0")?)
    };

    let first = start()?;
    let (mut ann, bob) = (Player::join(&first, "ann")?, Player::join(&first, "bob")?);
    for order in [Order::Dig, Order::Dig, Order::Dig, Order::Give(bob.miner)] {
        println!("{order:?}: ann has {}", ann.order(&order)?);
    }
    first.close()?;

    // These two share no registry, so each is to the other as a server that has been cut off.
    let (stale, fresh) = (start()?, start()?);
    let old_ann = Player::join(&stale, "ann")?;
    println!("After a restart, ann has {}.", old_ann.gold);
    let mut new_ann = Player::join(&fresh, "ann")?;
    println!(
        "On another server she digs, and has {}.",
        new_ann.order(&Order::Dig)?
    );
    fresh.close()?;
    let refused = stale.close().err().ok_or("the late save was taken")?;
    println!("The fence refuses the late save of {:?}.", refused.user_ids);

    let last = start()?;
    let gold = [
        Player::join(&last, "ann")?.gold,
        Player::join(&last, "bob")?.gold,
    ];
    println!("Ann and bob end with {gold:?}.");
    assert_eq!((old_ann.gold, gold), (2, [3, 1]));
    Ok(())
}

/// A client, driven one step at a time.
struct Player {
    client: Client<Mine>,
    miner: NetId,
    /// What it had when it joined.
    gold: u32,
}

impl Player {
    fn join(server: &Server<Mine>, user: &str) -> Result<Self, Box<dyn Error>> {
        let mut client = ClientBuilder::direct_as(Mine, server.local_addr(), user).connect()?;
        loop {
            next_frame(&mut client)?;
            let own = client.controlled().next();
            if let Some((miner, Miner { gold })) = own.and_then(|id| Some((id, client.entity(id)?)))
            {
                return Ok(Self {
                    client,
                    miner,
                    gold,
                });
            }
        }
    }

    fn order(&mut self, order: &Order) -> Result<u32, Box<dyn Error>> {
        self.client.command(order)?;
        loop {
            if let Some(gold) = next_frame(&mut self.client)? {
                return Ok(gold);
            }
        }
    }
}

/// Gives the reply to a command, if one has come.
fn next_frame(client: &mut Client<Mine>) -> Result<Option<u32>, Box<dyn Error>> {
    std::thread::sleep(Duration::from_millis(16));
    client.update();
    while let Some(event) = client.poll_event() {
        match event {
            Event::CommandDone(_, result) => return Ok(Some(result?)),
            Event::ConnectFailed(error) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(None)
}

#[test]
fn gold_survives_restarts_and_a_late_save_is_refused() {
    main().unwrap();
}
