//! One simulated player: what it does, and the checks of what it is told.

use std::time::Duration;

use tickwire_client::{Client, Event, JoinInfo, Mode, State};
use tickwire_game::{Game, TickRate};
use tickwire_replica::{Audience, PlayerId, World};

use super::check::{
    Applied, Blobs, Coherence, Eyes, Mail, Presses, RUMOURS, Record, Route, Sessions, Viewer,
    Witness,
};
use super::outcome::{Journal, Verdict, require};
use super::{Dice, Trial};
use crate::ClientId;

/// One account, whose client may be replaced, and all that is owed to it.
pub(super) struct User<G: Game> {
    pub(super) name: String,
    pub(super) client: ClientId,
    pub(super) classic: bool,
    pub(super) sessions: Sessions,
    pub(super) mail: Mail,
    pub(super) blobs: Blobs,
    pub(super) presses: Presses,
    pub(super) witness: Witness<G>,
    pub(super) eyes: Eyes<G>,
    /// The player does nothing before this time: it has left, or its game is stalled.
    pub(super) away_until: Duration,
    /// The present client's joins that its game loop has heard of.
    pub(super) joins: u64,
    /// The newest level when it was last a newcomer to a paused world.
    pub(super) paused_level: u32,
    coherence: Coherence,
    commands: u32,
    next_try: Duration,
    /// The session's terms were corrupted on their way, so it proves nothing.
    misled: bool,
    /// The session has brought something. A Cuvara client can be let in only to be told of a kick.
    has_played: bool,
}

/// What a user's checks consult.
pub(super) struct Context<'a, G: Game> {
    pub(super) trial: &'a dyn Trial<G>,
    /// Those of the recent servers.
    pub(super) records: &'a [&'a Record<G>],
    /// The tick rates of all servers so far.
    pub(super) rates: &'a [TickRate],
    pub(super) journal: &'a mut Journal,
    pub(super) now: Duration,
}

impl<G: Game> User<G> {
    pub(super) fn new(name: String, client: ClientId, classic: bool) -> Self {
        let mut sessions = Sessions::default();
        sessions.note_attempt();
        Self {
            witness: Witness::new(name.clone()),
            name,
            client,
            classic,
            sessions,
            mail: Mail::default(),
            blobs: Blobs::default(),
            eyes: Eyes::default(),
            presses: Presses::default(),
            away_until: Duration::ZERO,
            joins: 0,
            paused_level: 0,
            coherence: Coherence::default(),
            commands: 0,
            next_try: Duration::ZERO,
            misled: false,
            has_played: false,
        }
    }

    /// Checks everything that the client has told its game since the last call.
    pub(super) fn check(
        &mut self,
        client: &mut Client<G>,
        mut applied: Applied<G>,
        context: &mut Context<'_, G>,
    ) -> Verdict {
        let mut one_session = true;
        while let Some(event) = client.poll_event() {
            one_session &= !matches!(event, Event::Disconnected(_));
            match context.trial.number_in(&event) {
                Some(number) if matches!(event, Event::Scene(_)) && RUMOURS.contains(&number) => {
                    context.journal.report.rumours += 1;
                    applied.add_rumour(number);
                }
                _ => self.check_event(&event, context)?,
            }
            self.eyes.handle_event(&event)?;
        }
        if std::mem::take(&mut self.misled) {
            self.connect(client);
            return Ok(());
        }
        // The network side may be a session ahead of the game.
        let classic = self.witness.adapter.is_some();
        let in_step = !classic || client.stats().joins == self.joins;
        one_session &= in_step;
        let (user, report) = (&*self.name, &mut context.journal.report);
        let viewer = Viewer {
            user,
            classic,
            in_step,
            paused_level: self.paused_level,
        };
        (self.coherence).check(client, viewer, context.records, report)?;
        (self.eyes).check_frames(std::mem::take(&mut applied.film), client, report)?;
        (self.witness).check(applied, client, one_session, context.records, report)
    }

    /// Goes back in after whatever put the client out, as a keen player would.
    pub(super) fn come_back(&mut self, client: &mut Client<G>, now: Duration) {
        if self.sessions.is_idle() && self.next_try <= now {
            self.next_try = now + Duration::from_secs(1);
            self.connect(client);
        }
    }

    pub(super) fn connect(&mut self, client: &mut Client<G>) {
        self.sessions.note_attempt();
        client.reconnect();
    }

    pub(super) fn transfer(&mut self, client: &mut Client<G>, map: &str, now: Duration) {
        client.transfer(map);
        self.eyes.look_away();
        match client.state() {
            State::Transferring => self.sessions.note_transfer(now),
            // The session had just ended, so it is a plain connection.
            state => {
                self.sessions.interrupt(state, now);
                self.sessions.note_attempt();
            }
        }
    }

    pub(super) fn play(
        &mut self,
        client: &mut Client<G>,
        trial: &dyn Trial<G>,
        dice: &mut Dice,
    ) -> Verdict {
        if dice.chance(0.2) {
            let mut input = trial.input(client, dice);
            if client.scene().is_some() && trial.press(self.presses.next_number(), &mut input) {
                self.presses.note_made();
            }
            client.set_input(input);
        }
        for _ in 0..burst(dice) {
            self.commands += 1;
            let Some(command) = trial.command(self.commands, dice) else {
                break;
            };
            // An error means that it was not sent, and so is owed nothing.
            if dice.chance(0.3) {
                client.command_unreliable(&command).ok();
            } else if let Ok(id) = client.command(&command) {
                self.sessions.note_command(id, self.commands)?;
            }
        }
        Ok(())
    }

    /// Has the server send this user some numbered messages, and `at_least` this many on each route.
    pub(super) fn send_mail(
        &mut self,
        (world, player): (&mut World<G>, PlayerId),
        at_least: usize,
        trial: &dyn Trial<G>,
        dice: &mut Dice,
    ) {
        for route in Route::ALL {
            for _ in 0..burst(dice).max(at_least) {
                let number = self.mail.next_number(route);
                let sent = match route {
                    Route::Push => (trial.push(number, dice)).map(|push| world.push(player, push)),
                    Route::Unreliable => {
                        (trial.push(number, dice)).map(|push| world.push_unreliable(player, push))
                    }
                    Route::Event => (trial.event(number, dice))
                        .map(|event| world.emit(event, Audience::Player(player))),
                };
                if sent == Some(Ok(())) {
                    self.mail.note_sent(route);
                }
            }
        }
    }

    fn check_event(&mut self, event: &Event<G>, context: &mut Context<'_, G>) -> Verdict {
        let (number, now) = (context.trial.number_in(event), context.now);
        if self.coherence.note(event, number) {
            return Ok(());
        }
        let (name, journal) = (&self.name, &mut *context.journal);
        if matches!(event, Event::Joined(_) | Event::Disconnected(_)) {
            self.presses.handle_session_change();
        }
        if matches!(event, Event::Disconnected(cause) if self.sessions.is_farewell(cause, now))
            && self.has_played
        {
            journal.report.farewells += 1;
            let verdict = self.mail.handle_farewell();
            verdict.inspect_err(|_| journal.note(now, format_args!("{name} got {event:?}")))?;
        }
        if matches!(event, Event::Disconnected(_)) {
            self.blobs.handle_session_end()?;
        }
        match event {
            Event::Blob(event) => return self.blobs.handle_event(event, &mut journal.report),
            Event::PressDropped(press) => {
                let number = context.trial.press_in(&press.input);
                journal.report.presses_dropped += u64::from(number.is_some());
                return number.map_or(Ok(()), |number| self.presses.handle_dropped(number));
            }
            Event::Scene(_) | Event::Push(_) => {
                self.has_played = true;
                journal.report.messages += u64::from(number.is_some());
                return number.map_or(Ok(()), |number| self.mail.handle_arrival(number));
            }
            Event::CommandDone(..) => journal.report.commands += 1,
            Event::StateChanged(_) => {}
            Event::Joined(info) => {
                journal.note(now, format_args!("{name} joined, {}", info.mode));
                self.enter(info, context)?;
            }
            _ => journal.note(now, format_args!("{name} got {event:?}")),
        }
        self.sessions.handle_client_event(event, number, now)
    }

    fn enter(&mut self, info: &JoinInfo, context: &mut Context<'_, G>) -> Verdict {
        let (report, on_lane) = (&mut context.journal.report, info.mode == Mode::Lane);
        report.lane_sessions += u64::from(on_lane);
        report.classic_sessions += u64::from(!on_lane);
        (self.joins, self.has_played) = (self.joins + 1, false);
        self.mail.handle_client_session();
        self.witness.adapter = context.trial.adapter().filter(|_| !on_lane);
        let rate_is_true = (context.rates.iter()).any(|rate| Some(*rate) == info.tick_rate);
        let is_true = info.user_id == self.name && rate_is_true;
        // Plain protocol 3 does not authenticate the reply to a join.
        let may_be_altered = self.sessions.is_garbled(context.now);
        self.misled = may_be_altered && !(is_true && info.protocol_version == 3);
        require!(
            is_true || may_be_altered,
            States,
            "joined on terms that the server did not set: {info:?}"
        );
        Ok(())
    }
}

/// How many messages to send at once: mostly none.
fn burst(dice: &mut Dice) -> usize {
    match dice.below(100) {
        0 => dice.below(12),
        1..12 => 1,
        _ => 0,
    }
}
