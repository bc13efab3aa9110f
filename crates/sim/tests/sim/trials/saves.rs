//! Games that save wrongly, which a fault run has to notice.

use std::any::Any;

use tickwire_client::Client;
use tickwire_server::ServerBuilder;
use tickwire_sim::{Dice, Fault, FaultConfig, FaultRun, Invariant, Trial};

use super::bank::{Banker, Slip};
use super::setup::YardTrial;
use super::yard::{Steering, Yard};
use crate::seconds;

impl Trial<Yard> for Slip {
    fn server(&self, dice: &mut Dice) -> ServerBuilder<Yard> {
        let server = YardTrial::default().varied_server(Banker::who(*self), dice);
        // An attempt that is given up this soon often lands after a later save.
        server.configure(|config| config.world.task_timeout = seconds(0.5))
    }

    fn input(&self, _: &Client<Yard>, _: &mut Dice) -> Steering {
        Steering::default()
    }

    fn items(&self, saved: &dyn Any) -> Vec<u64> {
        // Without fences items are doubled too, and sooner.
        let items = YardTrial::default().items(saved).into_iter();
        items.filter(|_| *self != Self::IgnoresFences).collect()
    }
}

#[test]
fn a_stale_load_and_a_doubled_item_are_noticed() {
    for (slip, invariant, words) in [
        (Slip::IgnoresFences, Invariant::Saves, "was saved after it"),
        (Slip::SavesATradeInHalves, Invariant::Items, "for both"),
    ] {
        let mut config = FaultConfig::default();
        config.faults = vec![Fault::SlowStore, Fault::FailingStore, Fault::Leave];
        (config.share, config.frequency, config.clients) = (1.0, 2.0, 3);
        let run = |seed| FaultRun::new(&slip, seed, config.clone()).run_for(seconds(20.0));
        let violation = (0..20).find_map(|seed| run(seed).err()).unwrap();
        assert_eq!(violation.invariant, invariant, "{violation}");
        assert!(violation.detail.contains(words), "{violation}");
        println!("{slip:?}: seed {}", violation.seed);
    }
}
