//! A game server's program.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::Client;
use tickwire_game::Game;
use tickwire_replica::{Task, World, WorldKey};
use tickwire_server::ServerCore;
use web_time::Instant;

use crate::ServerId;
use crate::backend::{Backend, RegistryLink, run_tasks};
use crate::measure::Truth;
use crate::network::Socket;

pub(crate) type Hosts<G> = BTreeMap<ServerId, Host<G>>;

pub(crate) struct Host<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) truths: BTreeMap<WorldKey, Truth>,
    pub(crate) registry: Arc<RegistryLink>,
    pub(crate) tasks: Vec<Task>,
}

impl<G: Game> Host<G> {
    pub(crate) fn turn(
        &mut self,
        socket: &mut Socket<'_>,
        backend: &mut Option<Backend>,
        buffer: &mut Vec<u8>,
    ) -> Instant {
        run_tasks(&mut self.tasks, backend);
        let next = self.core.turn(socket, buffer);
        socket.keep_quiet_until(next.quiet_until);
        let running = self.tasks.len();
        (self.tasks).extend(std::iter::from_fn(|| self.core.poll_task()));
        if self.tasks.len() > running {
            run_tasks(&mut self.tasks, backend);
        }
        next.due
    }

    /// Notes the ticks that have run, and shows `on_tick` each world that had one.
    pub(crate) fn record(
        &mut self,
        now: Duration,
        mut on_tick: impl FnMut(&ServerCore<G>, &WorldKey, &World<G>, &Truth),
    ) {
        // A world whose tick has gone back is a new one under the old key.
        self.truths.retain(|key, truth| {
            (self.core.find_world(key)).is_some_and(|world| world.tick() >= truth.tick())
        });
        for (key, world) in self.core.worlds() {
            if (self.truths.get(key)).is_none_or(|truth| truth.tick() != world.tick()) {
                let truth = self.truths.entry(key.clone()).or_default();
                truth.record(world, now);
                on_tick(&self.core, key, world, truth);
            }
        }
    }

    /// The world that a client is playing in.
    pub(crate) fn world_of(&self, client: &Client<G>) -> Option<(&World<G>, &Truth)> {
        let key = key_of(&self.core, client)?;
        self.core.find_world(key).zip(self.truths.get(key))
    }
}

pub(crate) fn key_of<'c, G: Game>(
    core: &'c ServerCore<G>,
    client: &Client<G>,
) -> Option<&'c WorldKey> {
    core.world_of(&client.join_info()?.user_id)
}
