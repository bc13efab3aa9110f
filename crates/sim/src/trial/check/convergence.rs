//! Whether a client holds and draws the server's world, once faults have stopped.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tickwire_client::Client;
use tickwire_delta::{Delta, View};
use tickwire_game::internal::attachment::in_world;
use tickwire_game::{Game, NetId};
use tickwire_replica::{PlayerId, World};

use super::ancestry::{ancestors, carriers};
use super::states::classic_form;
use super::{Record, Witness};
use crate::Trial;

/// A world may never come to rest, so a client has converged if it is at most this far behind.
pub(in crate::trial) const WINDOW: Duration = Duration::from_millis(500);

/// One way in which a client does not have the server's world, if there is any.
pub(in crate::trial) fn discrepancy<G: Game>(
    trial: &dyn Trial<G>,
    witness: &Witness<G>,
    client: &Client<G>,
    (world, player): (&World<G>, PlayerId),
    record: &Record<G>,
) -> Option<String> {
    let Some(scene) = client.scene() else {
        return Some(format!("is out of the world: {}", client.stats()));
    };
    let now = record.tick();
    let start = now - world.tick_rate().ticks_covering(WINDOW);
    let server_id = |id: NetId| match witness.adapter {
        Some(_) => record.named(&client.classic_name(id)?, now),
        None => Some(id),
    };
    let versions = |id: Option<NetId>| {
        let trail = id.and_then(|id| record.entity(id));
        trail.into_iter().flat_map(|one| one.during(start..=now))
    };

    let mut held = FxHashSet::default();
    for (own_id, state) in scene.latest_world().entities() {
        let id = server_id(own_id);
        let agrees = |real| (witness.difference(real, state, witness.view(real))).is_none();
        let Some(id) = id.filter(|_| versions(id).any(agrees)) else {
            let real = id.and_then(|id| world.entity(id));
            return Some(format!("holds {own_id} as {state:?}, not {real:?}"));
        };
        if world.entity(id).is_some() && sees(trial, (world, player), id) == Some(false) {
            return Some(format!("holds {id}, which it should not see"));
        }
        held.insert(id);
    }

    let mut drawn = FxHashSet::default();
    for entity in scene.entities() {
        let Some(own_id) = entity.id.net_id() else {
            continue;
        };
        let id = server_id(own_id);
        let mut versions = versions(id);
        let Some(real) = versions.next() else {
            return Some(format!("draws {own_id}, which is gone"));
        };
        // A correction on screen fades without ever quite ending.
        let predicted = scene.predicted(own_id);
        let parent = G::parent(&real.state).filter(|_| witness.adapter.is_none());
        let difference = if parent.is_some() && predicted.is_none() {
            // Its parent may be moving, and each of the two has been rounded.
            let is_resting = versions.all(|it| it.state.same_as(&real.state, View::Exact));
            let carrier = parent.and_then(|id| scene.entity(id));
            let place =
                (scene.latest(own_id)).and_then(|it| in_world::<G>(it, |_| carrier.as_ref()));
            let found = match place.filter(|_| entity.parent == parent) {
                Some(place) => {
                    (place.first_difference(&entity.state, View::Public)).map(|it| it.to_string())
                }
                None => Some(format!("it is on {:?}, not {parent:?}", entity.parent)),
            };
            found.filter(|_| is_resting)
        } else {
            let (shown, is_resting) = (
                predicted.unwrap_or(&entity.state),
                versions.next().is_none(),
            );
            is_resting
                .then(|| witness.difference(real, shown, View::Public))
                .flatten()
        };
        if let Some(difference) = difference {
            return Some(format!("draws {own_id} wrong at rest: {difference}"));
        }
        drawn.extend(id);
    }

    for (id, state) in world.entities() {
        let is_old = record.entity(id).and_then(|one| one.on(start)).is_some();
        let has_form = |adapter| classic_form(adapter, state, View::Public).is_some();
        if is_old
            && !(held.contains(&id) && drawn.contains(&id))
            && witness.adapter.as_deref().is_none_or(has_form)
            && sees(trial, (world, player), id) == Some(true)
        {
            return Some(format!("lacks {id}, which `Trial::sees` says it sees"));
        }
    }

    // Protocol 3 gives a client one entity to control, and has no global state.
    let mut given = world.player(player)?.controlled().to_vec();
    given.truncate(witness.adapter.as_ref().map_or(usize::MAX, |_| 1));
    given.sort_unstable();
    if !(scene.controlled().map(server_id)).eq(given.iter().copied().map(Some)) {
        return Some(format!("does not control exactly {given:?}"));
    }
    let mut globals = record.global().during(start..=now);
    if witness.adapter.is_none() && !globals.any(|real| real.same_as(scene.global(), View::Public))
    {
        return Some(format!("has the global state {:?}", scene.global()));
    }
    None
}

/// [`Trial::sees`], with what follows from attachment.
fn sees<G: Game>(
    trial: &dyn Trial<G>,
    (world, player): (&World<G>, PlayerId),
    id: NetId,
) -> Option<bool> {
    let carriers = carriers(world);
    let chain = [id].into_iter().chain(ancestors(world, id));
    let answers: Vec<_> = chain
        .take_while(|id| !carriers.contains(&(*id, player)))
        .map(|id| trial.sees(world, player, id))
        .collect();
    match answers.contains(&Some(false)) {
        true => Some(false),
        false => Some(true).filter(|_| !answers.contains(&None)),
    }
}
