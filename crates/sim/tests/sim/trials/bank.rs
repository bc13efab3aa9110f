//! Rules that load, trade and save their players' items, around those of the yard.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_replica::{Fence, PlayerId, Refusal, Rules, SaveKey, TaskResults, World};
use tickwire_sim::{Store, sleep};

use super::yard::{Groundskeeper, Letter, Yard};

pub(crate) type Items = Vec<u64>;

/// A mistake that a game could make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slip {
    SavesATradeInHalves,
    IgnoresFences,
}

#[derive(Default)]
pub(crate) struct Banker {
    yard: Groundskeeper,
    items: BTreeMap<PlayerId, Items>,
    trades: usize,
    slip: Option<Slip>,
}

impl Banker {
    pub(crate) fn who(slip: Slip) -> Self {
        let slip = Some(slip);
        Self {
            slip,
            ..Self::default()
        }
    }

    fn save(&self, world: &mut World<Yard>, players: &[PlayerId]) {
        let items: Vec<_> = players.iter().map(|id| self.items[id].clone()).collect();
        let slip = self.slip;
        world.save_together(players, move |keys| {
            let keys = keys.into_iter().map(move |key| fenced(key, slip));
            Store.save_together(keys.zip(items))
        });
    }

    fn trade(&mut self, world: &mut World<Yard>) {
        let players: Vec<_> = self.items.keys().copied().collect();
        self.trades += 1;
        let pick = |nth: usize| players.get(nth % players.len().max(1)).copied();
        let pair = pick(self.trades).zip(pick(self.trades / 3));
        if let Some((from, to)) = pair.filter(|(from, to)| from != to)
            && let Some(item) = self.items.get_mut(&from).and_then(Vec::pop)
        {
            self.items.entry(to).or_default().insert(0, item);
            match self.slip {
                Some(Slip::SavesATradeInHalves) => self.save(world, &[to]),
                _ => self.save(world, &[from, to]),
            }
        }
    }
}

fn fenced(mut key: SaveKey, slip: Option<Slip>) -> SaveKey {
    if slip == Some(Slip::IgnoresFences) {
        key.fence = Fence::default();
    }
    key
}

/// Three that nobody else starts with.
fn first_items(user_id: &str) -> Items {
    let number: u64 = user_id.trim_start_matches("player-").parse().unwrap();
    (number * 10..).take(3).collect()
}

impl Rules<Yard> for Banker {
    fn join(&mut self, world: &mut World<Yard>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        let slip = self.slip;
        let load = move |key| Store.load::<Items>(fenced(key, slip));
        world.load(player, load, move |bank: &mut Self, world, items| {
            let user_id = world.player(player).unwrap().user_id();
            let items = items?.unwrap_or_else(|| first_items(user_id));
            bank.items.insert(player, items);
            bank.yard.join(world, player, &())
        })
    }

    fn leave(&mut self, world: &mut World<Yard>, player: PlayerId) {
        self.save(world, &[player]);
        self.items.remove(&player);
    }

    fn tick(&mut self, world: &mut World<Yard>) {
        self.yard.tick(world);
        let (tick, rate) = (world.tick().0, u64::from(world.tick_rate().hz()));
        if tick.is_multiple_of(rate / 5) {
            self.trade(world);
        }
        for &player in self.items.keys() {
            if (tick + player.get()).is_multiple_of(rate) && !world.is_saving(player) {
                self.save(world, &[player]);
            }
            // A late write is soon covered by the next, so joins alone would seldom come upon one.
            if self.slip == Some(Slip::IgnoresFences) {
                let user_id = world.player(player).unwrap().user_id();
                let key = SaveKey::new(user_id, "", Fence::default());
                world.spawn_task(Store.load::<Items>(key), |_: &mut Self, _, _| {});
            }
        }
    }

    fn command(
        &mut self,
        world: &mut World<Yard>,
        player: PlayerId,
        letter: Letter,
    ) -> Result<Letter, Refusal> {
        let number = letter.number;
        let answer = self.yard.command(world, player, letter);
        if !number.is_multiple_of(5) {
            return answer;
        }
        let query = async move {
            sleep(Duration::from_millis((number % 9 * 150).into())).await;
            Ok(answer?)
        };
        world.reply_later(query, move |bank: &mut Self, _, answer| {
            assert!(bank.items.contains_key(&player), "it left before its reply");
            Ok(answer?)
        })
    }

    fn declare_results(&mut self, results: &mut TaskResults) {
        results.add::<Option<Items>>();
        results.add::<Letter>();
    }

    fn unreliable_command(&mut self, world: &mut World<Yard>, player: PlayerId, letter: Letter) {
        self.yard.unreliable_command(world, player, letter);
    }
}
