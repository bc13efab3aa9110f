//! A scene and a small server, joined by a seeded link on virtual time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tickwire_game::{
    EntityUpdate, Game, InputTiming, NetId, SpawnKey, StampedInput, StepContext, StepOutput, Tick,
    TickRate, TickTime, Update,
};
use tickwire_predict::{InputQueue, InputReport, Scene, SceneConfig, SceneEvent, SceneStats};

use crate::game::{Input, SPEED, Thing, World, Yard, distance};

pub(crate) const ME: NetId = NetId::new(0, 0);
pub(crate) const BOTH: [InputTiming; 2] = [InputTiming::Stamped, InputTiming::OnArrival];

/// Times are in seconds, each way.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) timing: InputTiming,
    pub(crate) latency: f64,
    pub(crate) jitter: f64,
    pub(crate) loss: f64,
    pub(crate) frame: f64,
    pub(crate) rate: TickRate,
    pub(crate) advertised: bool,
    /// The client's clock over the server's.
    pub(crate) skew: f64,
    pub(crate) redundancy: usize,
    pub(crate) acks_applied_tick: bool,
    pub(crate) first_tick: u64,
    pub(crate) seed: u8,
}

impl Setup {
    pub(crate) fn near(timing: InputTiming) -> Self {
        Self {
            timing,
            latency: 0.010,
            jitter: 0.004,
            loss: 0.0,
            frame: 1.0 / 144.0,
            rate: TickRate::default(),
            advertised: true,
            skew: 60.0 / 59.6,
            redundancy: 16,
            acks_applied_tick: true,
            first_tick: 100_000,
            seed: 1,
        }
    }

    pub(crate) fn far(timing: InputTiming) -> Self {
        Self {
            latency: 0.050,
            jitter: 0.015,
            ..Self::near(timing)
        }
    }
}

enum Message {
    Up(Vec<StampedInput<Input>>),
    Down(Update<Yard>, Option<InputReport>),
}

pub(crate) struct Pair {
    pub(crate) setup: Setup,
    pub(crate) scene: Scene<Yard>,
    pub(crate) queue: InputQueue<Yard>,
    pub(crate) world: World,
    pub(crate) events: Vec<SceneEvent<u32>>,
    pub(crate) now: f64,
    pub(crate) tick: Tick,
    /// When the server ran `tick`.
    pub(crate) tick_time: f64,
    /// The longest move on screen in one frame, as a multiple of full speed.
    pub(crate) render_ratio: f32,
    keys: BTreeMap<NetId, Option<SpawnKey>>,
    unacknowledged: VecDeque<StampedInput<Input>>,
    in_flight: Vec<(f64, Message)>,
    start: Instant,
    rng: TestRng,
}

impl Pair {
    pub(crate) fn new(setup: Setup) -> Self {
        let rate = setup.advertised.then_some(setup.rate);
        let mut scene = Scene::new(Arc::new(Yard), setup.timing, rate, SceneConfig::default());
        scene.set_round_trip(Duration::from_secs_f64(setup.latency * 2.0));
        Self {
            setup,
            scene,
            queue: InputQueue::new(setup.timing, setup.rate),
            world: World([(ME, Thing::default())].into()),
            events: Vec::new(),
            now: 0.0,
            tick: Tick(setup.first_tick),
            tick_time: 0.0,
            render_ratio: 0.0,
            keys: BTreeMap::new(),
            unacknowledged: VecDeque::new(),
            in_flight: Vec::new(),
            start: Instant::now(),
            rng: TestRng::from_seed(RngAlgorithm::ChaCha, &[setup.seed; 32]),
        }
    }

    /// A pair that has played `script` for three seconds.
    pub(crate) fn warm(setup: Setup, script: fn(f64) -> Input) -> Self {
        let mut pair = Self::new(setup);
        pair.play(3.0, script);
        pair
    }

    /// Plays for a while, and returns the statistics of that while alone.
    pub(crate) fn play(&mut self, seconds: f64, script: fn(f64) -> Input) -> SceneStats {
        let (before, end) = (self.scene.stats().clone(), self.now + seconds);
        let mut longest = 0.0f32;
        self.render_ratio = 0.0;
        while self.now < end {
            let (drawn, sum) = (self.scene.entity(ME), self.scene.stats().correction_sum);
            self.frame(script(self.now));
            longest = longest.max((self.scene.stats().correction_sum - sum) as f32);
            if let Some((a, b)) = drawn.zip(self.scene.entity(ME)) {
                let ratio = distance(&a, &b) / (SPEED * self.setup.frame as f32);
                self.render_ratio = self.render_ratio.max(ratio);
            }
        }
        let mut stats = self.scene.stats().since(&before);
        stats.max_correction = longest;
        stats
    }

    pub(crate) fn frame(&mut self, input: Input) {
        self.stall(self.setup.frame);
        let now = self.now;
        for (at, message) in self.arrivals(now, |message| matches!(message, Message::Down(..))) {
            if let Message::Down(mut update, report) = message {
                self.scene
                    .handle_update(self.instant(at), &mut update)
                    .unwrap();
                report.inspect(|report| self.scene.handle_report(*report));
            }
        }
        self.scene.set_input(input);
        self.scene.advance(self.instant(now));
        self.events
            .extend(std::iter::from_fn(|| self.scene.poll_event()));
        let mut packet: Vec<_> = std::iter::from_fn(|| self.scene.poll_input()).collect();
        if packet.is_empty() {
            return;
        }
        if self.setup.timing == InputTiming::Stamped {
            let excess = self
                .unacknowledged
                .len()
                .saturating_sub(self.setup.redundancy);
            self.unacknowledged.drain(..excess);
            self.unacknowledged.extend(packet);
            packet = self.unacknowledged.iter().cloned().collect();
        }
        self.send(now, Message::Up(packet));
    }

    /// Runs the server while the client does nothing.
    pub(crate) fn stall(&mut self, seconds: f64) {
        self.now += seconds;
        let period = self.setup.skew / f64::from(self.setup.rate.hz());
        while self.tick_time + period <= self.now {
            let is_up = |message: &Message| matches!(message, Message::Up(_));
            for (at, message) in self.arrivals(self.tick_time + period, is_up) {
                let arrival = TickTime::new(self.tick, ((at - self.tick_time) / period) as f32);
                if let Message::Up(inputs) = message {
                    inputs
                        .into_iter()
                        .for_each(|input| self.queue.handle_input(arrival, input));
                }
            }
            self.tick_time += period;
            self.tick = self.tick.next();
            self.run_tick();
        }
    }

    fn run_tick(&mut self) {
        let input = self.queue.take(self.tick);
        let (others, mut output) = (World::default(), StepOutput::default());
        let (tick, rate) = (self.tick, self.setup.rate);
        let mut context = StepContext::new(Some(ME), tick, rate, &others, &mut output);
        Yard.step(
            self.world.0.get_mut(&ME).unwrap(),
            &input.input,
            &mut context,
        );
        for (ordinal, bullet) in output.spawned.drain(..).enumerate() {
            let id = NetId::new(self.world.0.len() as u32, 0);
            self.world.0.insert(id, bullet);
            let first = input.spawn_key.or(SpawnKey::for_step(tick, 0));
            self.keys
                .insert(id, first.and_then(|key| key.later(ordinal)));
        }
        for bullet in self.world.0.values_mut().skip(1) {
            Yard.step_spawned(
                bullet,
                &mut StepContext::new(None, tick, rate, &others, &mut output),
            );
        }
        if tick.0.is_multiple_of((rate.hz() / 15).into()) {
            self.send_snapshot();
        }
    }

    fn send_snapshot(&mut self) {
        let mut update = Update::default();
        update.snapshot = Some(self.tick);
        update.input_ack = self.queue.ack().map(|mut ack| {
            ack.applied = ack.applied.filter(|_| self.setup.acks_applied_tick);
            ack
        });
        for (&id, thing) in &self.world.0 {
            let mut entity = EntityUpdate::new(id, self.tick, thing.clone());
            entity.controlled = id == ME;
            entity.spawn_key = self.keys.get(&id).copied().flatten();
            update.entities.push(entity);
        }
        let report = self.queue.report();
        self.send(self.tick_time, Message::Down(update, report));
    }

    fn send(&mut self, now: f64, message: Message) {
        let mut uniform = || f64::from(self.rng.next_u32()) / f64::from(u32::MAX);
        let at = now + self.setup.latency + (2.0 * uniform() - 1.0) * self.setup.jitter;
        if uniform() >= self.setup.loss {
            let place = self.in_flight.partition_point(|(other, _)| *other <= at);
            self.in_flight.insert(place, (at, message));
        }
    }

    fn arrivals(&mut self, until: f64, wanted: fn(&Message) -> bool) -> Vec<(f64, Message)> {
        let due = |(at, message): &mut (f64, Message)| *at <= until && wanted(message);
        self.in_flight.extract_if(.., due).collect()
    }

    fn instant(&self, time: f64) -> Instant {
        self.start + Duration::from_secs_f64(time)
    }
}
