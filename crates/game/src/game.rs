use std::fmt::Debug;

use tickwire_delta::View;
use tickwire_delta::internal::hides_fields;
use tickwire_delta::{ComponentTable, Delta, Fingerprint};

use crate::{NetId, Prediction, StepContext};

/// What the client and the server of one game agree on: its types and its movement.
///
/// The implementing value holds the game's own unchanging data, such as a map. Both ends need an
/// equal one, or prediction will be corrected wherever they differ. Rules that only the server
/// runs (spawning, damage, commands) are a separate trait, `Rules`.
pub trait Game: Send + Sync + Sized + 'static {
    /// What a player does during one tick. The default value means "nothing". A `bool` is a key
    /// that is held, and a [`Press`](tickwire_delta::Press) one that acts once. Those who
    /// [predict](Self::prediction) the player get it too, less its `owner_only` and `team_only` fields.
    type Input: Data + Default;
    /// The replicated state of one entity. Use an enum for several kinds.
    type Entity: Data;
    /// State that belongs to no entity and that every client sees, such as a score. It has no
    /// owner, so it can have no `owner_only` or `team_only` field.
    type Global: Data + Default;
    /// Something that happened on a tick. It arrives once, in order. It has no owner, so it can
    /// have no `owner_only` or `team_only` field: emit what is private to one player alone.
    type Event: Data;
    /// A request from a client to the server.
    type Command: Data;
    /// The server's answer to a command that succeeded.
    type Reply: Data;
    /// A message from the server to one client.
    type Push: Data;
    /// What a client says about itself when it joins, such as a name or a team.
    type JoinData: Data + Default;

    /// Part of the [`fingerprint`]. Raise it when the rules change and the types do not, so that
    /// an old client is refused instead of mispredicting.
    const VERSION: u32 = 0;

    /// Set it if a physics engine or an ECS moves the entities, in place of [`step`](Self::step).
    /// Both ends then give [`Request`](crate::Request)s for the game to run: `Client::poll_request`
    /// on a client, and `Rules::simulate` or `Server::poll_request` on a server.
    const EXTERNAL_SIMULATION: bool = false;

    /// The longest chain of [parents](Self::parent) that an entity can have. Placing an entity
    /// takes time for each, and about three times as much again for each that is drawn changing
    /// its own parent.
    const MAX_ANCESTORS: usize = 8;

    /// Clear it only if the rules compare each client's [components](Self::components) themselves,
    /// from its join data, so that their refusal can name the one that differs.
    const COMPARE_COMPONENTS: bool = true;

    /// A hash of the data in `self` that both ends must agree on, such as the map. A client whose
    /// hash differs from the server's is refused instead of mispredicting.
    ///
    /// Every platform and build must give the same hash for the same data, which rules out the
    /// standard library's `DefaultHasher`. The default suits a game that holds no data.
    fn data_hash(&self) -> u64 {
        0
    }

    /// The types that an entity can have, if [`Self::Entity`] is or holds a
    /// [`Components`](tickwire_delta::Components). A client with another table is refused.
    fn components(&self) -> Option<&ComponentTable> {
        None
    }

    /// Moves one controlled entity by one tick. By default it stays where it is.
    ///
    /// It must depend only on its arguments and `self`: a client calls it again for the same tick
    /// when it replays after a correction.
    fn step(
        &self,
        entity: &mut Self::Entity,
        input: &Self::Input,
        context: &mut StepContext<'_, Self>,
    ) {
        let _ = (entity, input, context);
    }

    /// Where an entity is, for interest and for measuring corrections. An entity without a
    /// position is visible from everywhere in its room.
    fn position(entity: &Self::Entity) -> Option<[f32; 3]>;

    /// The entity that this one is attached to, such as the hand that holds it or the platform that
    /// it stands on. Its state, and so its [`position`](Self::position), is then relative to that.
    ///
    /// Read it from a field that every client gets, and write [`reparent`](Self::reparent) too.
    fn parent(entity: &Self::Entity) -> Option<NetId> {
        let _ = entity;
        None
    }

    /// Rewrites a state that is relative to `from` so that it is relative to `to`, at the same place
    /// in the world, and makes [`parent`](Self::parent) answer the id in `to`.
    ///
    /// `None` stands for the world itself, and both parents are given in world terms. Drawing calls
    /// it with no `to`, so it must read only fields that every client gets.
    ///
    /// ```
    /// # use tickwire_game::NetId;
    /// # struct Thing { x: f32, parent: Option<NetId> }
    /// fn reparent(thing: &mut Thing, from: Option<&Thing>, to: Option<(NetId, &Thing)>) {
    ///     thing.x += from.map_or(0.0, |old| old.x) - to.map_or(0.0, |(_, new)| new.x);
    ///     thing.parent = to.map(|(id, _)| id);
    /// }
    /// ```
    fn reparent(
        entity: &mut Self::Entity,
        from: Option<&Self::Entity>,
        to: Option<(NetId, &Self::Entity)>,
    ) {
        let _ = (entity, from, to);
    }

    /// Moves the parts of an input that must be used only once, other than its presses, into a
    /// later input. Most games need only [`Press`](tickwire_delta::Press), and leave this out.
    ///
    /// It suits an amount that adds up from frame to frame, such as mouse movement. What it moves
    /// is carried forward until a tick uses it, and left out when a missing input is repeated.
    ///
    /// ```
    /// # struct Input { turn: f32 }
    /// fn take_actions(from: &mut Input, into: &mut Input) {
    ///     into.turn += std::mem::take(&mut from.turn);
    /// }
    /// ```
    fn take_actions(from: &mut Self::Input, into: &mut Self::Input) {
        let _ = (from, into);
    }

    /// When players who do not control an entity predict it together with their own. By default
    /// they never do, and draw it in the past. The server decides, and only on the lane.
    fn prediction(&self, entity: &Self::Entity) -> Prediction {
        let _ = entity;
        Prediction::Never
    }

    /// Turns another player's last known input, less its presses, into a guess at what that player
    /// does `seconds` later. By default it is repeated as it is.
    ///
    /// ```
    /// # struct Input { stick: [f32; 2] }
    /// fn decay_input(input: &mut Input, seconds: f32) {
    ///     input.stick = input.stick.map(|axis| axis * (1.0 - seconds * 2.0).max(0.0));
    /// }
    /// ```
    fn decay_input(input: &mut Self::Input, seconds: f32) {
        let _ = (input, seconds);
    }

    /// Tells apart [effects](StepContext::effect) that are of one enum variant, or of a type that is
    /// no enum. After a rollback, an effect is taken for an earlier one only if this is the same.
    fn effect_kind(event: &Self::Event) -> u64 {
        let _ = event;
        0
    }

    /// Moves an entity that nobody controls by one tick, after all controlled ones have moved. By
    /// default it stays where it is.
    ///
    /// It runs for one made by [`StepContext::spawn`], starting with the tick that made it: on the
    /// server for its whole life, and on the client that fired to predict the flight. It also runs
    /// for any that can be [predicted](Self::prediction), such as a ball, unless an
    /// [external simulation](Self::EXTERNAL_SIMULATION) moves those.
    fn step_spawned(&self, entity: &mut Self::Entity, context: &mut StepContext<'_, Self>) {
        let _ = (entity, context);
    }

    /// Lets the server's rewind history keep a few words of a large entity for each tick, in place
    /// of a copy. Most games leave this out.
    ///
    /// If `past` differs from `present` only in fields that you pack, append those of `past` to
    /// `words` and return `true`. Append nothing if the two are the same. After `false`, or more than
    /// 255 words, the history keeps a copy. A debug build checks each result by
    /// [`unpack_past`](Self::unpack_past).
    ///
    /// ```
    /// # struct Unit { at: [f32; 2], sheet: [u64; 40] }
    /// fn pack_past(present: &Unit, past: &Unit, words: &mut Vec<u32>) -> bool {
    ///     words.extend(past.at.map(f32::to_bits));
    ///     present.sheet == past.sheet
    /// }
    ///
    /// fn unpack_past(unit: &mut Unit, words: &[u32]) {
    ///     unit.at = [words[0], words[1]].map(f32::from_bits);
    /// }
    /// ```
    fn pack_past(present: &Self::Entity, past: &Self::Entity, words: &mut Vec<u32>) -> bool {
        let _ = (present, past, words);
        false
    }

    /// Turns the `present` of a call of [`pack_past`](Self::pack_past) into its `past`, given the
    /// words that it appended. There is at least one.
    fn unpack_past(entity: &mut Self::Entity, words: &[u32]) {
        let _ = (entity, words);
    }
}

/// A type that can cross the network. Deriving `Clone`, `Debug` and [`Delta`] is enough.
pub trait Data: Delta + Debug + Send + Sync + 'static {}

impl<T: Delta + Debug + Send + Sync + 'static> Data for T {}

/// Identifies a game's wire format: the [`Fingerprint`] of its eight types, and [`Game::VERSION`].
///
/// Two peers play together only if their fingerprints are equal.
pub fn fingerprint<G: Game>() -> u64 {
    fingerprint_at::<G>(G::VERSION)
}

/// The [`fingerprint`] that a game with the same types has at another version.
pub fn fingerprint_at<G: Game>(version: u32) -> u64 {
    check_owners::<G>();
    Fingerprint::of::<G::Input>()
        .and::<G::Entity>()
        .and::<G::Global>()
        .and::<G::Event>()
        .and::<G::Command>()
        .and::<G::Reply>()
        .and::<G::Push>()
        .and::<G::JoinData>()
        .with_version(version.into())
        .get()
}

/// What a join and a recording compare of a game's value: its data and its components.
pub fn agreed_hash<G: Game>(game: &G) -> u64 {
    let table = game.components().filter(|_| G::COMPARE_COMPONENTS);
    (game.data_hash()).wrapping_add(table.map_or(0, ComponentTable::fingerprint))
}

/// Fails to compile if a type that has no owner has an owner-only field.
///
/// ```
/// # use tickwire_delta::Delta;
/// # use tickwire_game::{Game, StepContext, fingerprint};
/// #[derive(Clone, Debug, Default, Delta)]
/// struct Deal(#[delta(owner_only)] u8);
/// # struct Cards;
/// # impl Game for Cards {
/// #     type Input = (); type Command = (); type Reply = (); type JoinData = ();
/// type Entity = Deal; type Push = Deal; type Event = (); type Global = ();
/// #     fn step(&self, _: &mut Deal, _: &(), _: &mut StepContext<'_, Self>) {}
/// #     fn position(_: &Deal) -> Option<[f32; 3]> { None }
/// # }
/// fingerprint::<Cards>();
/// ```
///
/// ```compile_fail,E0080
/// # use tickwire_delta::Delta;
/// # use tickwire_game::{Game, StepContext, fingerprint};
/// #[derive(Clone, Debug, Default, Delta)]
/// struct Deal(#[delta(owner_only)] u8);
/// # struct Cards;
/// # impl Game for Cards {
/// #     type Input = (); type Command = (); type Reply = (); type JoinData = ();
/// type Entity = Deal; type Push = Deal; type Event = Vec<Option<Deal>>; type Global = ();
/// #     fn step(&self, _: &mut Deal, _: &(), _: &mut StepContext<'_, Self>) {}
/// #     fn position(_: &Deal) -> Option<[f32; 3]> { None }
/// # }
/// fingerprint::<Cards>();
/// ```
///
/// ```compile_fail,E0080
/// # use tickwire_delta::Delta;
/// # use tickwire_game::{Game, StepContext, fingerprint};
/// #[derive(Clone, Debug, Default, Delta)]
/// struct Deal(#[delta(owner_only)] u8);
/// # struct Cards;
/// # impl Game for Cards {
/// #     type Input = (); type Command = (); type Reply = (); type JoinData = ();
/// type Entity = Deal; type Push = Deal; type Event = (); type Global = (u8, Deal);
/// #     fn step(&self, _: &mut Deal, _: &(), _: &mut StepContext<'_, Self>) {}
/// #     fn position(_: &Deal) -> Option<[f32; 3]> { None }
/// # }
/// fingerprint::<Cards>();
/// ```
pub fn check_owners<G: Game>() {
    const {
        assert!(
            !hides_fields::<G::Event>(View::Public),
            "`Game::Event` has an `owner_only` or `team_only` field, but an event has no owner: \
             move the field to an event or a push that is sent to those who may see it, and drop \
             the attribute"
        );
        assert!(
            !hides_fields::<G::Global>(View::Public),
            "`Game::Global` has an `owner_only` or `team_only` field, but the global state has no \
             owner: move the field to an entity, or mark it `skip` to keep it on the server"
        );
    }
}
