//! Whether each state that a client applies is one that the server had, and that it may see.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickwire_client::Client;
use tickwire_delta::internal::{hides_fields, redact};
use tickwire_delta::{Delta, View};
use tickwire_game::{EntityUpdate, Game, NetId, Tick, Update};
use tickwire_replica::classic::{ClassicAdapter, EntityRecord};

use super::record::{Record, Version};
use super::scene::Film;
use super::secrecy::{Clearance, Disclosure, Snapshots};
use crate::trial::outcome::{Breach, Verdict, require};
use crate::{FaultReport, Invariant};

/// Entities whose newest tick is remembered. Beyond it they are all forgotten.
const MAX_REMEMBERED: usize = 256;

/// The states that a client has applied and that have not been checked yet.
pub(crate) struct Applied<G: Game> {
    entities: Vec<EntityUpdate<G::Entity>>,
    /// One that came over the reliable stream has no tick.
    globals: Vec<(Option<Tick>, G::Global)>,
    snapshots: Vec<Tick>,
    disclosures: Vec<Disclosure<G::Entity>>,
    /// Each member of a set, its snapshot, and what it takes to be sent its inputs.
    members: Vec<(NetId, Tick, Clearance)>,
    pub(crate) film: Film<G>,
}

impl<G: Game> Applied<G> {
    pub(crate) fn new() -> Self {
        Self {
            entities: Vec::new(),
            globals: Vec::new(),
            snapshots: Vec::new(),
            disclosures: Vec::new(),
            members: Vec::new(),
            film: Film::default(),
        }
    }

    pub(crate) fn add(&mut self, update: &Update<G>) {
        self.film.add(update);
        self.entities.extend_from_slice(&update.entities);
        self.snapshots.extend(update.snapshot);
        let starts =
            (update.births.iter()).map(|it| Disclosure::Start(it.id, it.tick, it.state.clone()));
        let ends = (update.ends.iter()).map(|it| Disclosure::End(it.id, it.tick, it.state.clone()));
        self.disclosures.extend(starts.chain(ends));
        for (id, inputs) in &update.set.members {
            let inputs = update.set.inputs[inputs.clone().unwrap_or_default()].iter();
            let needed = inputs.map(Clearance::needed_for).max();
            let tick = update.set.tick.unwrap_or_default();
            self.members
                .push((*id, tick, needed.unwrap_or(Clearance::Public)));
        }
        let global = update.global.clone();
        self.globals
            .extend(global.map(|global| (update.snapshot, global)));
    }

    /// Notes the arrival of an event that was for those who see an entity.
    pub(in crate::trial) fn add_rumour(&mut self, number: u32) {
        self.disclosures.push(Disclosure::Rumour(number));
    }
}

/// Holds one user's states against the server's.
pub(in crate::trial) struct Witness<G: Game> {
    user: String,
    /// Set if the user plays in classic mode.
    pub(in crate::trial) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    newest: FxHashMap<NetId, Tick>,
    snapshots: Snapshots,
}

impl<G: Game> Witness<G> {
    pub(in crate::trial) fn new(user: String) -> Self {
        Self {
            user,
            adapter: None,
            newest: FxHashMap::default(),
            snapshots: Snapshots::default(),
        }
    }

    /// The client has been replaced.
    pub(in crate::trial) fn forget(&mut self) {
        self.snapshots = Snapshots::default();
        self.newest.clear();
    }

    /// `records` are those of the recent servers, since a state may be from one that the user has
    /// left. `one_session` says that all states are from the session that is on.
    pub(in crate::trial) fn check(
        &mut self,
        applied: Applied<G>,
        client: &Client<G>,
        one_session: bool,
        records: &[&Record<G>],
        report: &mut FaultReport,
    ) -> Verdict {
        if !one_session || self.newest.len() > MAX_REMEMBERED {
            self.newest.clear();
        }
        self.check_disclosures(&applied, one_session, records, report)?;
        let was_paused_on = |tick| records.iter().any(|record| record.was_paused_on(tick));
        for update in &applied.entities {
            let (id, tick) = (update.id, update.tick);
            let mut name = None;
            if self.adapter.is_some() {
                // A classic client's ids mean something only while their session lasts.
                name = client.classic_name(id).filter(|_| one_session);
                if name.is_none() {
                    continue;
                }
            }
            let before = one_session.then(|| self.newest.insert(id, tick)).flatten();
            require!(
                before <= Some(tick),
                States,
                "entity {id} went back from tick {before:?} to {tick}"
            );
            if !was_paused_on(tick) {
                let judge = |record: &Record<G>| self.clearances(update, name.as_deref(), record);
                let what = format_args!("entity {id} on tick {tick}, {:?}", update.state);
                require_cleared(records, judge, what, report)?;
            }
            let judge = |record: &Record<G>| self.judge(update, name.as_deref(), record);
            if let Some(fault) = fault_in_all(records, judge).filter(|_| !was_paused_on(tick)) {
                let called = name.unwrap_or_else(|| id.to_string());
                let detail = format!("entity {called} on tick {tick}: {fault}");
                return Err(Breach(Invariant::States, detail));
            }
            report.states += 1;
        }
        for &(id, tick, needed) in applied.members.iter().filter(|it| !was_paused_on(it.1)) {
            let judge = |it: &Record<G>| Some((needed, it.secrets.on(&self.user, id, tick)?));
            let what = format_args!("the inputs of member {id} on tick {tick}");
            require_cleared(records, judge, what, report)?;
            report.members += 1;
        }
        for (tick, global) in &applied.globals {
            let was_true = |record: &&Record<G>| {
                let ticks = tick.map_or(Tick(0)..=record.tick(), |tick| tick..=tick);
                (record.global().during(ticks)).any(|real| real.same_as(global, View::Public))
            };
            require!(
                records.iter().any(was_true) || tick.is_some_and(was_paused_on),
                States,
                "the global state was not {global:?} on tick {tick:?}"
            );
            report.states += 1;
        }
        Ok(())
    }

    fn check_disclosures(
        &mut self,
        applied: &Applied<G>,
        one_session: bool,
        records: &[&Record<G>],
        report: &mut FaultReport,
    ) -> Verdict {
        match one_session {
            true => (applied.snapshots.iter()).for_each(|tick| self.snapshots.add(*tick)),
            false => self.snapshots = Snapshots::default(),
        }
        applied.disclosures.iter().try_for_each(|disclosure| {
            let judge = |record: &Record<G>| disclosure.judge(&self.user, &self.snapshots, record);
            require_cleared(records, judge, format_args!("{disclosure}"), report)
        })
    }

    /// What it takes to be sent a state, and what this user had. `None` if the record cannot say.
    fn clearances(
        &self,
        update: &EntityUpdate<G::Entity>,
        name: Option<&str>,
        record: &Record<G>,
    ) -> Option<(Clearance, Clearance)> {
        let id = name.map_or(Some(update.id), |name| record.named(name, update.tick))?;
        let had = record.secrets.on(&self.user, id, update.tick)?;
        let mut needed = Clearance::needed_for(&update.state);
        if let Some(adapter) = self.adapter.as_deref().filter(|_| needed > had) {
            // An adapter may fill in a private field from what anyone is sent.
            let real = record.entity(id)?.on(update.tick)?;
            let sent = classic_form(adapter, real.in_world(), self.view(real))?;
            if Clearance::needed_for(&adapter.read_entity(&sent)?) >= needed {
                needed = Clearance::Public;
            }
        }
        Some((needed, had))
    }

    fn judge(
        &self,
        update: &EntityUpdate<G::Entity>,
        name: Option<&str>,
        record: &Record<G>,
    ) -> Option<String> {
        let id = name.map_or(Some(update.id), |name| record.named(name, update.tick));
        let Some(real) = id.and_then(|id| record.entity(id)?.on(update.tick)) else {
            return Some("the server had no such entity".to_owned());
        };
        let controlled = match name {
            Some(name) => name == self.user,
            None => self.view(real) == View::Exact,
        };
        if update.controlled != controlled {
            return Some(format!("`controlled` should be {controlled}"));
        }
        self.difference(real, &update.state, self.view(real))
    }

    /// How much of an entity this user is sent.
    pub(super) fn view(&self, real: &Version<G::Entity>) -> View {
        let standing = &real.standing;
        match (standing.owner.as_ref()).filter(|(_, user)| **user == self.user) {
            Some(_) if standing.controlled && self.adapter.is_none() => View::Exact,
            Some(_) => View::Owner,
            None if standing.allies.iter().any(|user| **user == self.user) => View::Team,
            None => View::Public,
        }
    }

    /// How `held` differs from what the mode can say of `real`, with the server's value first.
    pub(super) fn difference(
        &self,
        real: &Version<G::Entity>,
        held: &G::Entity,
        view: View,
    ) -> Option<String> {
        let Some(adapter) = self.adapter.as_deref() else {
            let difference = real.state.first_difference(held, view);
            return difference.map(|difference| difference.to_string());
        };
        let sent = classic_form(adapter, real.in_world(), view)
            .and_then(|record| adapter.read_entity(&record))
            .and_then(|entity| classic_form(adapter, &entity, view));
        let held = classic_form(adapter, held, view);
        (sent != held).then(|| format!("{sent:?} vs {held:?}"))
    }
}

/// Fails if some record finds that the user was told too much, and none that it was not.
fn require_cleared<G: Game>(
    records: &[&Record<G>],
    judge: impl Fn(&Record<G>) -> Option<(Clearance, Clearance)>,
    what: std::fmt::Arguments<'_>,
    report: &mut FaultReport,
) -> Verdict {
    let findings = records.iter().filter_map(|record| judge(record));
    if let Some((needed, had)) = findings.max_by_key(|(needed, had)| needed <= had) {
        require!(
            needed <= had,
            Secrecy,
            "was cleared for {had:?}, and got {what}"
        );
        report.disclosures += 1;
    }
    Ok(())
}

/// The first record's fault, if every record finds one.
fn fault_in_all<G: Game>(
    records: &[&Record<G>],
    judge: impl Fn(&Record<G>) -> Option<String>,
) -> Option<String> {
    let (first, rest) = records.split_first()?;
    judge(first).filter(|_| rest.iter().all(|record| judge(record).is_some()))
}

/// An entity's record, without what may differ between the ends: ids, and the order of lists.
pub(super) fn classic_form<G: Game>(
    adapter: &dyn ClassicAdapter<G>,
    entity: &G::Entity,
    view: View,
) -> Option<EntityRecord> {
    let mut record = EntityRecord::default();
    let redacts = hides_fields::<G::Entity>(view) && !adapter.reads_owner_only();
    let redacted = redacts.then(|| redact(entity, view));
    adapter
        .write_entity(redacted.as_ref().unwrap_or(entity), view, &mut record)
        .then_some(())?;
    record.owner = None;
    record.stats.sort_unstable_by_key(|stat| stat.id);
    record.statuses.sort_unstable_by_key(|status| status.id);
    for status in &mut record.statuses {
        status.source = None;
    }
    Some(record)
}
