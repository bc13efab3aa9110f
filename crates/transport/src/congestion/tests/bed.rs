//! Links that play a bare game through one shared path, on virtual time.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use tickwire_seal::Entropy;
use web_time::Instant;

use crate::lane::MAX_UNRELIABLE;
use crate::lane::tests::keys;
use crate::{
    Address, BlobEvent, Carrier, Channel, Conditioner, Conditions, Dialer, Link, LinkId, Listener,
    ListenerConfig, ListenerEvent,
};

const STATE: Channel = Channel::new(0).unwrap();
const FRAME: Duration = Duration::from_micros(33_333);
const COMMAND_LEN: usize = 8;

pub(super) struct Bed {
    start: Instant,
    pub(super) now: Instant,
    pub(super) listener: Listener,
    pub(super) players: Vec<Player>,
    pub(super) down: Conditioner<SocketAddr>,
    pub(super) up: Conditioner<SocketAddr>,
    pub(super) carrier: Carrier,
    /// As in a page, the players' thread does nothing else during a frame that takes this long.
    pub(super) frame_work: Duration,
    /// When that frame starts and ends.
    busy: Range<Instant>,
    entropy: Entropy,
    frames: u32,
    repeats: u32,
}

pub(super) struct Player {
    pub(super) dialer: Dialer,
    id: Option<LinkId>,
    /// The bytes that a snapshot would take with no budget.
    pub(super) scene: usize,
    pub(super) seen: Seen,
}

/// What has happened since it was last taken.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) state: usize,
    pub(super) snapshots: usize,
    /// The bytes of frames and blobs that arrived, either way.
    pub(super) reliable: usize,
    pub(super) round_trips: Vec<Duration>,
    pub(super) blobs: Vec<Vec<u8>>,
    progress: usize,
}

pub(super) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A path with this round trip in ms, this many bytes a second, and a queue of this many ms.
pub(super) fn path(round_trip: u64, bandwidth: u64, queue: u64) -> Conditions {
    let mut path = Conditions::from_round_trip(ms(round_trip), Duration::ZERO, 0.0);
    (path.bandwidth, path.max_queue_delay) = (Some(bandwidth), ms(queue));
    path
}

impl Bed {
    pub(super) fn new(path: Conditions, seed: u64) -> Self {
        let now = Instant::now();
        let config = ListenerConfig {
            max_blob_len: 64 << 20,
            ..ListenerConfig::default()
        };
        Self {
            start: now,
            now,
            listener: Listener::new(config, Entropy::from_seed(seed)).unwrap(),
            players: Vec::new(),
            down: Conditioner::new(path, 2 * seed).unwrap(),
            up: Conditioner::new(path, 2 * seed + 1).unwrap(),
            carrier: Carrier::UDP,
            frame_work: Duration::ZERO,
            busy: now..now,
            entropy: Entropy::from_seed(seed),
            frames: 0,
            repeats: 0,
        }
    }

    /// One player who has played for two seconds, on the lane or on bare KCP.
    pub(super) fn playing(path: Conditions, seed: u64, on_lane: bool) -> Self {
        let mut bed = Self::new(path, seed);
        bed.join(on_lane);
        bed.run(ms(2000));
        bed
    }

    pub(super) fn join(&mut self, on_lane: bool) {
        let (index, entropy) = (self.players.len(), Entropy::from_seed(9));
        let dialer = Dialer::new(self.now, Default::default(), entropy).unwrap();
        let mut dialer = dialer.over(self.carrier);
        dialer.link_mut().send_frame(b"!").unwrap();
        self.players.push(Player {
            dialer,
            id: None,
            scene: 100,
            seen: Seen::default(),
        });
        while self.players[index].id.is_none() || self.client(index).stats().rtt.is_none() {
            self.step(self.now + FRAME);
        }
        if on_lane {
            let id = self.players[index].id.unwrap();
            let id = self.listener.connection_id(id).unwrap();
            let [client, server] = keys();
            self.client(index).start_lane(client.0, client.1, id);
            self.server(index).start_lane(server.0, server.1, id);
            while !self.client(index).lane_is_up() {
                self.step(self.now + FRAME);
            }
        }
    }

    pub(super) fn client(&mut self, index: usize) -> &mut Link {
        self.players[index].dialer.link_mut()
    }

    pub(super) fn server(&mut self, index: usize) -> &mut Link {
        (self.listener.link_mut(self.players[index].id.unwrap())).unwrap()
    }

    pub(super) fn set_path(&mut self, path: Conditions) {
        self.down.set_conditions(path).unwrap();
        self.up.set_conditions(path).unwrap();
    }

    /// Gives what the first player saw meanwhile.
    pub(super) fn run(&mut self, span: Duration) -> Seen {
        self.run_all(span).swap_remove(0)
    }

    pub(super) fn run_all(&mut self, span: Duration) -> Vec<Seen> {
        let end = self.now + span;
        while self.now < end {
            self.step(end);
        }
        let take = |player: &mut Player| {
            let progress = player.seen.progress;
            std::mem::replace(
                &mut player.seen,
                Seen {
                    progress,
                    ..Seen::default()
                },
            )
        };
        self.players.iter_mut().map(take).collect()
    }

    fn step(&mut self, end: Instant) {
        let next_frame = self.start + FRAME * self.frames;
        let timers = self.players.iter().map(|it| it.dialer.poll_timeout());
        let players = (timers.chain([self.down.poll_timeout()]).flatten())
            .map(|at| self.when_free(at.max(self.now)));
        let next = [self.listener.poll_timeout(), self.up.poll_timeout()]
            .into_iter()
            .flatten()
            .chain(players)
            .fold(next_frame.min(end), Instant::min);
        self.repeats = if next > self.now { 0 } else { self.repeats + 1 };
        self.now = self.now.max(next);
        assert!(self.repeats < 100, "a timer spins");
        assert!(
            self.now < self.start + Duration::from_secs(300),
            "it never ends"
        );
        let (now, mut buffer) = (self.now, Vec::new());
        while now >= self.busy.end && !self.frame_work.is_zero() {
            // The next frame waits for the screen.
            let start = self.busy.end + ms(1 + self.entropy.next_u64() % 12);
            self.busy = start..start + self.frame_work;
        }
        let is_free = !self.busy.contains(&now);

        while let Some(from) = self.up.poll(now, &mut buffer) {
            let from = Address::connection(self.carrier, 0, Some(from));
            self.listener.handle_arrival(now, from.into(), &mut buffer);
        }
        while is_free && let Some(to) = self.down.poll(now, &mut buffer) {
            (self.players[usize::from(to.port())].dialer).handle_datagram(now, &mut buffer);
        }
        self.listener.handle_timeout(now);
        while let Some(event) = self.listener.poll_event() {
            self.serve(event);
        }
        for player in self.players.iter_mut().filter(|_| is_free) {
            player.dialer.handle_timeout(now);
            player.read(now - self.start);
        }
        if now >= next_frame {
            self.frames += 1;
            (0..self.players.len()).for_each(|index| self.play(index));
        }

        while let Some(to) = self.listener.poll_transmit(now, &mut buffer) {
            self.down.push(now, to, &buffer);
        }
        for (index, player) in self.players.iter_mut().enumerate() {
            while is_free && player.dialer.poll_transmit(now, &mut buffer) {
                (self.up).push(now, ([127, 0, 0, 1], index as u16).into(), &buffer);
            }
        }
    }

    fn when_free(&self, at: Instant) -> Instant {
        match at < self.busy.start {
            true => at,
            false => at.max(self.busy.end),
        }
    }

    fn serve(&mut self, event: ListenerEvent) {
        assert!(!matches!(event, ListenerEvent::Closed(..)), "{event:?}");
        let index = self.listener.address(event.link()).unwrap().socket.port();
        let player = &mut self.players[usize::from(index)];
        player.id = Some(event.link());
        let (link, mut frame) = (self.listener.link_mut(event.link()).unwrap(), Vec::new());
        link.mark_authenticated();
        while link.poll_unreliable(&mut frame).is_some() {}
        while link.poll_frame(&mut frame) {
            match frame.len() {
                COMMAND_LEN => link.send_frame(&frame).unwrap(),
                len => player.seen.reliable += len,
            }
        }
        player.seen.read_blobs(link);
    }

    /// Inputs 30 times a second, snapshots 15 times, and commands 5 times.
    fn play(&mut self, index: usize) {
        if self.players[index].id.is_none() {
            return;
        }
        let (now, frames, scene) = (self.now, self.frames, self.players[index].scene);
        let stamp = ((now - self.start).as_micros() as u64).to_le_bytes();
        self.client(index).send_state(STATE, &[0; 25]).ok();
        if frames.is_multiple_of(6) {
            self.client(index).send_frame(&stamp).unwrap();
        }
        let link = self.server(index);
        if frames.is_multiple_of(2) && link.lane_is_up() && !link.has_unsent_state() {
            let snapshot = vec![0; link.state_budget(now, FRAME * 2).max(100).min(scene)];
            for packet in snapshot.chunks(MAX_UNRELIABLE) {
                link.send_state(STATE, packet).unwrap();
            }
        }
    }
}

impl Player {
    fn read(&mut self, time: Duration) {
        let (link, seen, mut frame) = (self.dialer.link_mut(), &mut self.seen, Vec::new());
        assert_eq!(link.close_cause(), None);
        while link.poll_unreliable(&mut frame).is_some() {
            seen.state += frame.len();
            seen.snapshots += usize::from(frame.len() < MAX_UNRELIABLE);
        }
        while link.poll_frame(&mut frame) {
            match frame[..].try_into().map(u64::from_le_bytes) {
                Ok(sent) => seen.round_trips.push(time - Duration::from_micros(sent)),
                Err(_) => seen.reliable += frame.len(),
            }
        }
        seen.read_blobs(link);
    }
}

impl Seen {
    fn read_blobs(&mut self, link: &mut Link) {
        while let Some(event) = link.poll_blob() {
            match event {
                BlobEvent::Progress { id, done, .. } if id.is_incoming() => {
                    self.reliable += done - std::mem::replace(&mut self.progress, done);
                }
                BlobEvent::Received { bytes, .. } => {
                    self.reliable += bytes.len() - std::mem::take(&mut self.progress);
                    self.blobs.push(bytes);
                }
                _ => {}
            }
        }
    }

    pub(super) fn slowest(&self) -> Duration {
        self.round_trips
            .iter()
            .copied()
            .max()
            .unwrap_or(Duration::MAX)
    }
}
