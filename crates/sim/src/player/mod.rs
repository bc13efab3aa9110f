//! A game client's program: a game loop, and a network thread that goes on when the loop stalls.

mod io;

use std::time::Duration;

use tickwire_client::{Client, ClientCore};
use tickwire_game::Game;
use tickwire_seal::Entropy;
use web_time::Instant;

use self::io::{Io, Open};
use crate::host::{Host, Hosts};
use crate::measure::{BothEnds, Capacity, Meter, Traffic};
use crate::network::Network;
use crate::trial::Applied;
use crate::{ClientId, Frames, ServerId};

pub(crate) type Script<G> = Box<dyn FnMut(Duration, &mut Client<G>)>;

pub(crate) struct Player<G: Game> {
    pub(crate) client: Client<G>,
    pub(crate) core: ClientCore<G>,
    pub(crate) open: Open,
    pub(crate) meter: Meter<G>,
    /// Kept in place of measurements while a fault run is looking on.
    pub(crate) applied: Option<Applied<G>>,
    pub(crate) script: Option<Script<G>>,
    /// Runs after the update.
    pub(crate) late_script: Option<Script<G>>,
    pub(crate) frames: Frames,
    pub(crate) next_frame: Duration,
    id: ClientId,
    deadline: Option<Instant>,
    frames_run: usize,
    entropy: Entropy,
}

impl<G: Game> Player<G> {
    pub(crate) fn new(
        id: ClientId,
        (client, core): (Client<G>, ClientCore<G>),
        mut entropy: Entropy,
        now: Duration,
    ) -> Self {
        Self {
            client,
            core,
            open: Open::default(),
            meter: Meter::new(now),
            applied: None,
            script: None,
            late_script: None,
            frames: Frames::default(),
            // Frames start at a random phase, so that no seed lines them up with ticks for ever.
            next_frame: now + Duration::from_millis(10).mul_f64(entropy.next_f64()),
            id,
            deadline: None,
            frames_run: 0,
            entropy,
        }
    }

    /// Replaces the client's process, whose sockets close without a word.
    pub(crate) fn restart(&mut self, ends: (Client<G>, ClientCore<G>), now: Duration) {
        (self.client, self.core) = ends;
        (self.open, self.next_frame) = (Open::default(), now);
        self.applied = self.applied.take().map(|_| Applied::new());
    }

    pub(crate) fn server(&self) -> Option<ServerId> {
        ServerId::at(self.open.game?)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.open.is_empty() && self.deadline.is_none()
    }

    pub(crate) fn run(&mut self, hosts: &Hosts<G>, network: &mut Network, buffer: &mut Vec<u8>) {
        self.run_core(network, buffer);
        if self.next_frame <= network.now {
            self.run_frame(hosts, network);
            self.run_core(network, buffer);
        }
    }

    pub(crate) fn traffic(&self, hosts: &Hosts<G>, network: &Network) -> Traffic {
        let stats = self.host(hosts).and_then(|host| {
            let player = host.core.player_of(&self.client.join_info()?.user_id)?;
            host.core.player_stats(player)
        });
        let link = network.link(self.id);
        let own = self.client.join_info().map(|_| self.client.stats().link);
        let ends = [
            (own, &link.up),
            (stats.as_ref().map(|it| it.link), &link.down),
        ];
        Traffic {
            capacity: ends.map(|(sender, path)| Capacity {
                estimate: sender.map(|it| it.send_rate),
                truth: path.conditions().bandwidth,
            }),
            up_bytes: link.up.bytes(),
            down_bytes: link.down.bytes(),
            inputs: stats.map(|it| it.input).unwrap_or_default(),
        }
    }

    fn run_core(&mut self, network: &mut Network, buffer: &mut Vec<u8>) {
        let (core, open) = (&mut self.core, &mut self.open);
        network.turn(self.id, |socket| {
            self.deadline = core.turn(&mut Io { open, socket }, buffer);
            self.deadline
        });
    }

    fn run_frame(&mut self, hosts: &Hosts<G>, network: &mut Network) {
        let now = network.now;
        let machine = network.machine(self.id);
        if machine.stopped {
            self.next_frame = Duration::MAX;
            return;
        }
        machine.rouse();
        let instant = machine.clock.instant(now);
        if let Some(script) = &mut self.script {
            script(now, &mut self.client);
        }
        self.client.update_inspecting(instant, |update| {
            (self.applied.iter_mut()).for_each(|applied| applied.add(update));
        });
        if let Some(script) = &mut self.late_script {
            script(now, &mut self.client);
        }
        match &mut self.applied {
            Some(applied) => applied.film.shoot(&self.client),
            None => self.measure(hosts, network),
        }
        self.next_frame = now + self.frames.length(self.frames_run, &mut self.entropy);
        self.frames_run += 1;
    }

    fn measure(&mut self, hosts: &Hosts<G>, network: &Network) {
        let world = (self.host(hosts)).and_then(|host| host.world_of(&self.client));
        let ends = (self.client.scene().zip(world)).map(|(scene, (world, truth))| BothEnds {
            client: &self.client,
            scene,
            world,
            truth,
        });
        self.meter.handle_frame(network.now, ends);
        if self.meter.is_sample_due(network.now) {
            let traffic = self.traffic(hosts, network);
            self.meter.take_sample(network.now, traffic);
        }
    }

    fn host<'h>(&self, hosts: &'h Hosts<G>) -> Option<&'h Host<G>> {
        hosts.get(&self.server()?)
    }
}
