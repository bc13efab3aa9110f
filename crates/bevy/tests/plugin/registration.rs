//! Registering a type twice.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bevy::prelude::*;
use tickwire_bevy::prelude::*;

use crate::stage::*;

#[derive(Resource, Message, Clone, Debug, Default, Delta)]
struct Score(u32);

/// It has the layout of a `Score`.
#[derive(Clone, Debug, Delta)]
struct Doubled(u32);

impl WireForm<Score> for Doubled {
    fn from_component(score: &Score) -> Self {
        Self(score.0 * 2)
    }

    fn to_component(&self) -> Score {
        Score(self.0 / 2)
    }
}

type Call = fn(&mut App) -> &mut App;

const PLAIN: Call = |app| app.replicate::<Score>();
const POSITION: Call = |app| app.replicate_position::<Score>(|it| [it.0 as f32; 3]);
const RESOURCE: Call = |app| app.replicate_resource::<Score>();
const MESSAGE: Call = |app| app.add_client_message::<Score>();
const REQUEST: Call = |app| app.add_request(|_: In<FromClient<Score>>| Ok::<_, Refusal>(()));

#[test]
fn two_calls_that_disagree_panic_in_either_order_and_name_the_type() {
    let pairs: [[Call; 2]; 6] = [
        [PLAIN, |app| app.replicate_as::<Score, Doubled>()],
        [PLAIN, RESOURCE],
        [POSITION, |app| {
            app.replicate_position::<Score>(|_| [0.0; 3])
        }],
        [MESSAGE, REQUEST],
        [REQUEST, |app| {
            app.add_request(|_: In<FromClient<Score>>| Err::<(), _>("no".into()))
        }],
        [REQUEST, |app| {
            app.add_request(|_: In<FromClient<Score>>| Ok::<_, Refusal>(1u8))
        }],
    ];
    for (nth, [one, other]) in pairs.into_iter().enumerate() {
        for (first, second) in [(one, other), (other, one)] {
            let mut app = App::new();
            first(&mut app);
            let panic = catch_unwind(AssertUnwindSafe(|| _ = second(&mut app))).err();
            let text = panic.and_then(|it| it.downcast::<String>().ok());
            assert!(text.is_some_and(|it| it.contains("`Score`")), "pair {nth}");
        }
    }
}

#[test]
fn a_call_that_says_nothing_new_changes_nothing() {
    fn game(app: &mut App) {
        app.replicate_transform(Precision::Hundredth)
            .replicate::<Depth>()
            .replicate_resource::<Score>()
            .rollback::<Score>()
            .add_client_message::<Score>()
            .add_server_message::<Score>()
            .add_join_data::<Health>();
    }
    #[derive(Component, Clone, Debug, Delta)]
    struct Depth(f32);
    let near_sighted = serve().configure(|config| config.world.interest_radius = 10.0);
    let mut stage = Stage::new(near_sighted, |app| {
        game(app);
        app.replicate_position::<Depth>(|it| [0.0, 0.0, it.0]);
        game(app);
    });
    let wells = [1.0, 50.0].map(|it| stage.spawn(Depth(it)));
    let client = stage.join_as(app(game), stage.connect());
    assert_eq!(
        wells.map(|it| stage.copy(client, it).is_some()),
        [true, false]
    );
}

#[test]
fn each_change_to_a_servers_builder_counts() {
    let serve = serve()
        .builder::<Pad>(|it| it.configure(|config| config.capacity = 1))
        .builder::<Pad>(|it| it);
    let mut stage = Stage::new(serve, |_| {});
    let states = [(); 2].map(|()| stage.join()).map(|it| stage.state(it));
    assert_eq!(states.map(|it| it == ClientState::Connected), [true, false]);
}
