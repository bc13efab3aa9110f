//! Whether what is saved is what is loaded, and nothing in it is doubled.

use std::collections::BTreeMap;

use tickwire_game::Game;

use crate::backend::Backend;
use crate::trial::outcome::{Breach, Verdict, require};
use crate::{FaultReport, Invariant, Trial};

pub(in crate::trial) fn check_store<G: Game>(
    backend: &Backend,
    trial: &dyn Trial<G>,
    report: &mut FaultReport,
) -> Verdict {
    let rows = &backend.rows;
    if let Some(detail) = &rows.stale_load {
        return Err(Breach(Invariant::Saves, detail.clone()));
    }
    (report.loads, report.late_requests) = (rows.loads, rows.refused);
    report.trades = rows.shared_saves;
    if std::mem::replace(&mut report.saves, rows.saves) == rows.saves {
        return Ok(());
    }
    let mut owners = BTreeMap::new();
    for (user, saved) in rows.iter() {
        for item in trial.items(saved) {
            let other = owners.insert(item, user);
            require!(
                other.is_none(),
                Items,
                "item {item} is saved for both {user} and {}",
                other.unwrap_or_default()
            );
        }
    }
    Ok(())
}
