//! Running tickwire's requests with Bevy's fixed schedules.

use std::mem;

use bevy::app::FixedMain;
use bevy::ecs::message::MessageRegistry;
use bevy::prelude::*;
use tickwire::client::Client;
use tickwire::game::{NetId, Request, Step, Tick};

use super::journal::Undo;
use super::ledger::{self, Ledger};
use super::mirror::Mirror;
use crate::game::EntityState;
use crate::message::{Letter, refuse_stray_effects, report, take_letters};
use crate::registry::Registry;
use crate::{BevyGame, CurrentTick, NetworkId, PlayerInput, Replicated, Teleport, tick};

/// The most ticks that one frame of a client that predicts nothing catches up on.
const MAX_IDLE_TICKS: u64 = 16;

pub(super) struct Simulation {
    journals: Vec<Box<dyn Undo>>,
    /// What a system that both ends run has spawned here. The server's copy is on its way.
    strays: QueryState<Entity, (With<Replicated>, Without<NetworkId>)>,
    teleports: QueryState<Entity, With<Teleport>>,
    /// The newest tick that has been run.
    newest: Option<Tick>,
    ledger: Ledger,
    /// What this frame has for the server.
    letters: Vec<Letter>,
    /// No tick has run since the last restore.
    is_restored: bool,
}

impl Simulation {
    pub(super) fn new(world: &mut World) -> Self {
        let journals = world.resource::<Registry>().journals.clone();
        Self {
            journals: journals.iter().map(|(_, start)| start(world)).collect(),
            strays: world.query_filtered(),
            teleports: world.query_filtered(),
            newest: None,
            ledger: Ledger::default(),
            letters: Vec::new(),
            is_restored: false,
        }
    }

    pub(super) fn has_run(&self) -> bool {
        self.newest.is_some()
    }

    /// Gives the messages to send.
    pub(super) fn run_frame<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut Client<BevyGame<I>>,
        mirror: &mut Mirror,
    ) -> Vec<Letter> {
        while let Some(mut request) = client.poll_request() {
            match &mut request {
                Request::Reset => {
                    mirror.reset();
                    self.forget_through(Tick(u64::MAX));
                }
                Request::Restore(restore) => {
                    let members = restore.members.iter().map(|it| (it.id, &it.state));
                    self.restore(world, client, mirror, (restore.tick, members));
                    self.ledger.restore(restore.tick);
                    self.is_restored = true;
                }
                Request::Step(step) => self.step(world, client, mirror, step),
            }
            client.answer(request);
        }
        let scene = client.scene();
        if let Some((now, rate)) = scene.and_then(|it| Some((it.tick()?, it.tick_rate()))) {
            // A spectator gets no requests, but its fixed schedules have to run all the same.
            if !mirror.predicts_anything() {
                let last = self.newest.unwrap_or(now - 1).max(now - MAX_IDLE_TICKS);
                for tick in last.0..now.0 {
                    let mut step = Step::default();
                    (step.tick, step.rate) = (Tick(tick + 1), rate);
                    self.step(world, client, mirror, &mut step);
                }
                self.newest = Some(now);
                self.forget_through(Tick(u64::MAX));
            }
            let mut reach = 0;
            client.configure_scene(|it| reach = rate.ticks_covering(it.max_prediction));
            self.forget_through(now - (reach + 1));
            self.ledger.forget_through(now - (reach + 1));
        }
        world.resource_mut::<CurrentTick>().is_replay = false;
        *world.resource_mut::<Time>() = world.resource::<Time<Virtual>>().as_generic();
        mem::take(&mut self.letters)
    }

    fn restore<'a, I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
        mirror: &mut Mirror,
        (tick, members): (Tick, impl Iterator<Item = (NetId, &'a EntityState)>),
    ) {
        (self.journals.iter_mut()).for_each(|it| it.restore(world, tick));
        self.forget_through(tick);
        mirror.restore(world, client, members);
        self.newest = Some(tick);
    }

    fn step<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
        mirror: &mut Mirror,
        step: &mut Step<BevyGame<I>>,
    ) {
        let is_first = mem::take(&mut self.is_restored) && step.is_replay;
        let before =
            is_first.then(|| Vec::from_iter(step.members.iter().map(|it| it.state.clone())));
        let mut written = self.run(world, client, mirror, step);
        // A replay's first tick also reads what has happened since the last frame, and an answer
        // to that can look just like a repeat. A second run has no such news, and so tells them apart.
        if let Some(before) = before.filter(|_| self.ledger.may_repeat(&written)) {
            for (member, state) in step.members.iter_mut().zip(before) {
                member.state = state;
            }
            for (nth, (_, kind)) in mirror.schema.server_messages.iter().enumerate() {
                (kind.drain_effects)(world, nth, &mirror.ids);
            }
            let members = step.members.iter().map(|it| (it.id, &it.state));
            self.restore(world, client, mirror, (step.tick - 1, members));
            let first = mem::replace(&mut written, self.run(world, client, mirror, step));
            let mut second = Vec::from_iter(written.iter().map(|it| (step.tick, it.clone())));
            (self.letters).extend(ledger::without(first, step.tick, &mut second));
        }
        (self.letters).extend(self.ledger.enter(step.tick, step.is_replay, written));

        for (nth, (label, kind)) in mirror.schema.server_messages.iter().enumerate() {
            for (entity, sealed) in (kind.drain_effects)(world, nth, &mirror.ids) {
                // The server sends the effects of the entities that are not predicted.
                let is_member = |id: &_| step.members.iter().any(|it| it.id == *id);
                match (mirror.ids.id(entity).filter(is_member), sealed) {
                    (Some(id), Ok(envelope)) => step.effect(id, envelope),
                    (Some(_), Err(error)) if !step.is_replay => report(world, &label.name, error),
                    _ => {}
                }
            }
        }
    }

    /// Runs the fixed schedules once, and gives what they have written for the server.
    fn run<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &Client<BevyGame<I>>,
        mirror: &mut Mirror,
        step: &mut Step<BevyGame<I>>,
    ) -> Vec<Letter> {
        mirror.simulate(world, client);
        mirror.begin_step(world, step);
        refuse_stray_effects(world, &mirror.schema, &mirror.ids);
        (self.letters).extend(take_letters(world, &mirror.schema, &mirror.ids));
        self.journals
            .iter_mut()
            .for_each(|it| it.follow(world, None));
        tick::enter(world, step.tick, step.rate, step.is_replay);

        // Bevy keeps each message until a tick has run. A replay does not count, as systems skip it.
        let messages = world.resource::<MessageRegistry>().should_update;
        let since = world.increment_change_tick();
        world.run_schedule(FixedMain);
        if step.is_replay {
            world.resource_mut::<MessageRegistry>().should_update = messages;
        }
        self.newest = Some(step.tick);

        for entity in Vec::from_iter(self.strays.iter(world)) {
            world.try_despawn(entity).ok();
        }
        for entity in Vec::from_iter(self.teleports.iter(world)) {
            crate::markers::mark(world, entity, Teleport, false);
        }
        let now = world.increment_change_tick();
        mirror.end_step(world, step, (since, now));
        (self.journals.iter_mut()).for_each(|it| it.follow(world, Some((step.tick, since))));
        take_letters(world, &mirror.schema, &mirror.ids)
    }

    fn forget_through(&mut self, tick: Tick) {
        self.journals
            .iter_mut()
            .for_each(|it| it.forget_through(tick));
    }
}
