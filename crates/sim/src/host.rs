//! A game server's program.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickwire_game::Game;
use tickwire_replica::Task;
use tickwire_server::ServerCore;
use web_time::Instant;

use crate::ServerId;
use crate::backend::{Backend, RegistryLink, run_tasks};
use crate::measure::Truth;
use crate::network::Socket;

pub(crate) type Hosts<G> = BTreeMap<ServerId, Host<G>>;

pub(crate) struct Host<G: Game> {
    pub(crate) core: ServerCore<G>,
    pub(crate) truth: Truth,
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
        let deadline = self.core.turn(socket, buffer);
        let running = self.tasks.len();
        (self.tasks).extend(std::iter::from_fn(|| self.core.poll_task()));
        if self.tasks.len() > running {
            run_tasks(&mut self.tasks, backend);
        }
        deadline
    }
}
