use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Request, StampedInput, Update};
use tickwire_predict::{Drawn, Scene, SceneConfig};
use tickwire_replica::PlayerId;
use web_time::Instant;

use crate::frontend::Frontend;
use crate::health::{Health, Monitor};
use crate::inbox::Delivery;
use crate::session::Session;
use crate::setup::GameData;
use crate::shared::Shared;
use crate::{
    BlobError, BlobId, ClientStats, CommandError, CommandId, Destination, Event, JoinInfo, State,
};

/// A game's end of the network. Nothing here blocks or is async.
///
/// Each frame: [`set_input`](Self::set_input), [`update`](Self::update), drain
/// [`poll_event`](Self::poll_event), draw [`entities`](Self::entities). The connection is kept up
/// elsewhere, so a frame may take as long as it needs.
///
/// Dropping the client says goodbye. One that has its own thread waits for that to be delivered,
/// which takes a round trip, or a few seconds if the server is gone.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Client<G: Game> {
    session: Shared<G>,
    frontend: Frontend<G>,
    /// The time of the latest update, for a client that has no driver and so no clock of its own.
    virtual_now: Option<Instant>,
    deliveries: VecDeque<Delivery<G>>,
    /// Emptied updates, which go back to the inbox so that a warm client allocates none.
    used_updates: Vec<Box<Update<G>>>,
    inputs: Vec<StampedInput<G::Input>>,
    monitor: Option<(Box<Monitor>, Observe<G>)>,
    #[cfg(native)]
    pub(crate) thread: Option<std::thread::JoinHandle<()>>,
    #[cfg(driver)]
    pub(crate) conditioned: Option<crate::conditions::Conditioned>,
    #[cfg(all(native_tls, content))]
    pub(crate) tls: Option<tickwire_transport::TlsClient>,
}

/// Shows the monitor a frame. It is a pointer so that a game that never asks for health links none of it.
type Observe<G> = fn(&Client<G>, &mut Monitor, Instant);

impl<G: Game> Client<G> {
    pub(crate) fn new(
        session: Shared<G>,
        frontend: Frontend<G>,
        virtual_now: Option<Instant>,
    ) -> Self {
        Self {
            session,
            frontend,
            virtual_now,
            deliveries: VecDeque::new(),
            used_updates: Vec::new(),
            inputs: Vec::new(),
            monitor: None,
            #[cfg(native)]
            thread: None,
            #[cfg(driver)]
            conditioned: None,
            #[cfg(all(native_tls, content))]
            tls: None,
        }
    }

    /// Sets what the player is doing, until the next call. One-shot actions happen once.
    ///
    /// In a page that is hidden, the input is the default.
    pub fn set_input(&mut self, input: G::Input) {
        if !self.is_hidden() {
            self.frontend.set_input(input);
        }
    }

    /// Takes in everything that has arrived, predicts up to the present, and sends the input.
    pub fn update(&mut self) {
        self.update_at(self.now());
    }

    /// As [`update`](Self::update), for the frame at `now`.
    pub fn update_at(&mut self, now: Instant) {
        self.update_inspecting(now, |_| {});
    }

    /// The next request for a game with an [external simulation](Game::EXTERNAL_SIMULATION). After
    /// each update, run and [`answer`](Self::answer) them until there is none. Only then are the
    /// frame's events and entities ready.
    pub fn poll_request(&mut self) -> Option<Request<G>> {
        let request = self.frontend.scene_mut()?.poll_request();
        if request.is_none() {
            self.frontend.collect_scene_events();
        }
        request
    }

    /// Hands back a request that has been run, before the next is polled.
    pub fn answer(&mut self, request: Request<G>) {
        if let Some(scene) = self.frontend.scene_mut() {
            scene.answer(request);
        }
    }

    /// The next thing that happened. Call it until it gives `None`, in every frame: nothing that the
    /// server sent is dropped, so a session ends with [`Overrun`](crate::DisconnectCause::Overrun)
    /// once [too much](crate::ClientConfig::max_events) waits.
    pub fn poll_event(&mut self) -> Option<Event<G>> {
        self.frontend.poll_event()
    }

    /// Everything to draw in this frame: the predicted set ahead, the others interpolated.
    pub fn entities(&self) -> impl Iterator<Item = Drawn<G::Entity>> {
        self.scene().into_iter().flat_map(Scene::entities)
    }

    /// One entity as it is drawn in this frame. It is still found in the frame that reports its
    /// removal, so that an event can be shown where it ended.
    pub fn entity(&self, id: NetId) -> Option<G::Entity> {
        self.scene()?.entity(id)
    }

    /// The entities that this client's input moves.
    pub fn controlled(&self) -> impl Iterator<Item = NetId> {
        self.scene().into_iter().flat_map(Scene::controlled)
    }

    /// The id by which the rules know this player, to look for in the state that they send. It is
    /// new in each world. `None` outside a world, and in plain protocol 3, which does not carry it.
    pub fn player(&self) -> Option<PlayerId> {
        self.join_info()?.player
    }

    /// The global state that belongs to this frame's scene, while in the world.
    pub fn global(&self) -> Option<&G::Global> {
        self.scene().map(Scene::global)
    }

    /// How fast the server's world runs: 1 is normal, and 0 a pause. A client that does not offer
    /// the lane is not told, and always has 1.
    pub fn speed(&self) -> f32 {
        self.scene().map_or(1.0, Scene::speed)
    }

    /// The client's copy of the world, with its clocks and unsmoothed states, while in the world.
    pub fn scene(&self) -> Option<&Scene<G>> {
        self.frontend.scene()
    }

    /// Changes prediction and interpolation, for this session and later ones.
    pub fn configure_scene(&mut self, change: impl FnOnce(&mut SceneConfig)) {
        self.frontend.configure(change);
    }

    /// Sends a command. Exactly one [`Event::CommandDone`] with the returned id follows.
    ///
    /// # Errors
    ///
    /// If it was not sent, in which case no event follows.
    pub fn command(&mut self, command: &G::Command) -> Result<CommandId, CommandError> {
        self.act(|session| session.send_command(command))
    }

    /// Sends a command that may be lost or overtaken, and that gets no answer.
    ///
    /// # Errors
    ///
    /// If it was not sent. It needs the lane, and has to fit one datagram.
    pub fn command_unreliable(&mut self, command: &G::Command) -> Result<(), CommandError> {
        self.act(|session| session.send_message(command))
    }

    /// Starts to send the server a blob: bytes of any length, such as a replay. It takes the capacity
    /// that play leaves, and holds up no command. [`Event::Blob`] tells how it goes.
    ///
    /// A server refuses blobs unless its `transport.max_blob_len` is set.
    ///
    /// # Errors
    ///
    /// If the client is not in the world or is in classic mode, if 64 blobs or 64 MiB are under way,
    /// or if the name is over 255 bytes.
    pub fn send_blob(
        &mut self,
        name: &str,
        bytes: impl Into<Arc<[u8]>>,
    ) -> Result<BlobId, BlobError> {
        let bytes = bytes.into();
        self.act(|session| session.send_blob(name, bytes))
    }

    /// Ends a blob in either direction, and says whether it was under way. It then fails as
    /// [`Cancelled`](BlobError::Cancelled).
    pub fn cancel_blob(&mut self, id: BlobId) -> bool {
        self.act(|session| session.cancel_blob(id))
    }

    /// Goes to `destination`, after leaving the world or cancelling an attempt if need be.
    pub fn connect(&mut self, destination: impl Into<Destination>) {
        self.steer(|session| session.connect(destination.into()));
    }

    /// [Connects](Self::connect) to where the client last went or tried to go: what a "try again"
    /// button does.
    pub fn reconnect(&mut self) {
        self.steer(Session::reconnect);
    }

    /// Goes to another world, once its commands are answered. It stays in this one if the server does
    /// not know the map, which [`Event::TransferRefused`] reports.
    ///
    /// It is the same as [`connect`](Self::connect) for another character, when not in the world, and
    /// in plain protocol 3 to or from the world of a party or a join code.
    pub fn transfer(&mut self, destination: impl Into<Destination>) {
        self.steer(|session| session.transfer(destination.into()));
    }

    /// Says goodbye to both hops, or cancels an attempt to connect or reconnect.
    pub fn disconnect(&mut self) {
        self.steer(Session::disconnect);
    }

    /// Replaces what the client says about itself, from the next join on.
    ///
    /// # Errors
    ///
    /// If it takes over 3072 bytes, or a field is over its own bound. The old data then stays.
    pub fn set_join_data(&mut self, data: &G::JoinData) -> Result<(), crate::SetupError> {
        let data = crate::setup::encode_join_data::<G>(data)?;
        self.session.lock().set_join_data(data);
        Ok(())
    }

    /// Plays the map `map_id` with `game`, from the next join on: for a map that is loaded when it
    /// is needed. See [`ClientBuilder::game_for`](crate::ClientBuilder::game_for).
    pub fn set_game_for(&mut self, map_id: impl Into<String>, game: impl Into<Arc<G>>) {
        let (map_id, game) = (map_id.into(), GameData::new(game.into()));
        self.session.lock().set_game_for(map_id, game);
    }

    /// Where the client is, or last tried to go. The server's rules can change it.
    pub fn destination(&self) -> Destination {
        self.session.lock().destination().clone()
    }

    /// What the client is doing, as of the latest update.
    pub fn state(&self) -> State {
        self.frontend.state
    }

    /// The terms of the session, while in the world.
    pub fn join_info(&self) -> Option<&JoinInfo> {
        self.frontend.session.as_ref().map(|(info, _)| info)
    }

    /// Measurements and counters. Print it for a one-line health report.
    pub fn stats(&self) -> ClientStats {
        let mut stats = self.session.lock().stats();
        self.frontend.fill_in(&mut stats);
        stats
    }

    /// Logs a [`Health`] line and a [`Smoothness`](crate::Smoothness) line at this interval, which is
    /// kept between 1 s and a minute. They go to `tracing`, at the info level. `None`, the default,
    /// turns this off, which saves working out every entity's place once more in each frame.
    pub fn set_health_interval(&mut self, interval: Option<Duration>) {
        let observe: Observe<G> = |client, monitor, now| {
            monitor.begin_frame(now, client.frontend.joins, client.scene(), || {
                client.stats()
            });
        };
        match (&mut self.monitor, interval) {
            (Some((monitor, _)), Some(interval)) => monitor.interval = interval,
            (monitor, interval) => {
                *monitor = interval.map(|it| (Box::new(Monitor::new(it)), observe))
            }
        }
    }

    /// What was last [logged](Self::set_health_interval), for an overlay or for telemetry.
    pub fn health(&self) -> Option<&Health> {
        self.monitor.as_ref()?.0.latest.as_ref()
    }
}

/// For tools.
impl<G: Game> Client<G> {
    /// As [`update_at`](Self::update_at), and shows `inspect` each update as it was decoded: for
    /// recording, or for checking against the server. Those that are still waiting when
    /// [`connect`](Self::connect), [`transfer`](Self::transfer) or the like is called are not shown.
    pub fn update_inspecting(&mut self, now: Instant, inspect: impl FnMut(&Update<G>)) {
        self.virtual_now = self.virtual_now.map(|then| then.max(now));
        if let Some((mut monitor, observe)) = self.monitor.take() {
            observe(self, &mut monitor, now);
            self.monitor = Some((monitor, observe));
        }
        if self.is_hidden() {
            self.frontend.set_input(G::Input::default());
        }
        self.frontend.thin_notices();
        self.receive(inspect);
        let join = self.frontend.joins;
        let Some(scene) = self.frontend.scene_mut() else {
            return;
        };
        scene.advance(now);
        self.inputs
            .extend(std::iter::from_fn(|| scene.poll_input()));
        self.frontend.collect_scene_events();
        if !self.inputs.is_empty() {
            let now = self.now();
            let inputs = &mut self.inputs;
            self.session
                .act(now, |session| session.send_inputs(join, inputs));
        }
    }

    /// The string id by which a classic server knows an entity.
    pub fn classic_name(&self, id: NetId) -> Option<String> {
        self.session.lock().classic_name(id).map(str::to_owned)
    }

    fn receive(&mut self, mut inspect: impl FnMut(&Update<G>)) {
        let has_blobs;
        let round_trip = {
            let mut session = self.session.lock();
            session.note_frame(self.now());
            has_blobs = self.frontend.unpolled_blobs == 0 && session.collect_blobs();
            session.inbox.exchange(&mut self.deliveries);
            for update in self.used_updates.drain(..) {
                session.inbox.recycle(update);
            }
            session.link().and_then(|link| link.stats().rtt)
        };
        if has_blobs {
            // Taking a blob makes room for the next, which the server has to be told.
            self.act(|_| {});
        }
        for delivery in self.deliveries.drain(..) {
            match delivery {
                Delivery::Update(arrived, mut update) => {
                    inspect(&update);
                    self.frontend.handle_update(arrived, &mut update);
                    self.used_updates.push(update);
                }
                Delivery::Join(info, scene) => self.frontend.handle_join(info, *scene),
                Delivery::Report(report) => {
                    if let Some(scene) = self.frontend.scene_mut() {
                        scene.handle_report(report);
                    }
                }
                Delivery::Dropped(run) => {
                    if let Some(scene) = self.frontend.scene_mut() {
                        tickwire_predict::internal::handle_dropped_presses(scene, run);
                    }
                }
                Delivery::Speed(arrived, speed) => {
                    if let Some(scene) = self.frontend.scene_mut() {
                        tickwire_predict::internal::handle_speed(scene, arrived, speed);
                    }
                }
                Delivery::Event(event, len) => self.frontend.handle_event(event, len),
            }
        }
        if let Some((scene, round_trip)) = self.frontend.scene_mut().zip(round_trip) {
            scene.set_round_trip(round_trip);
        }
        self.frontend.publish_backlog();
    }

    /// For the calls after which [`state`](Self::state) should not wait for the next update.
    fn steer(&mut self, change: impl FnOnce(&mut Session<G>)) {
        self.act(change);
        self.receive(|_| {});
    }

    fn act<R>(&self, action: impl FnOnce(&mut Session<G>) -> R) -> R {
        self.session.act(self.now(), action)
    }

    /// A hidden page may still run a frame now and then, and never hears that a key was let go.
    fn is_hidden(&self) -> bool {
        #[cfg(browser)]
        if self.virtual_now.is_none() {
            return crate::browser::is_hidden();
        }
        false
    }

    fn now(&self) -> Instant {
        self.virtual_now.unwrap_or_else(Instant::now)
    }
}

impl<G: Game> Drop for Client<G> {
    fn drop(&mut self) {
        self.act(|session| {
            session.disconnect();
            session.abandoned = true;
        });
        #[cfg(native)]
        if self
            .thread
            .take()
            .is_some_and(|thread| thread.join().is_err())
        {
            tracing::error!("the client's network thread panicked");
        }
    }
}
