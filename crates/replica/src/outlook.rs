//! Where a player looks from, and into which rooms.

use smallvec::{SmallVec, smallvec};
use tickwire_game::{Game, NetId};

use crate::Room;
use crate::interest::{Eye, Spot};
use crate::world::{Entities, Record};

/// A point from which a player's interest radius is measured.
///
/// When the entity that it follows is gone, the viewpoint stays where that entity was last seen,
/// so that a dead player still sees its surroundings. Unless the radius is infinite, a player that
/// has no position, such as a spectator, sees only what is visible from any distance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Viewpoint {
    /// The first of the player's controlled entities that has a position.
    #[default]
    Controlled,
    /// This entity.
    Entity(NetId),
    /// This point, in the room of the player's first controlled entity.
    Point([f32; 3]),
    /// Distance does not count: a view of the whole world and every room, as for a referee.
    Everywhere,
}

#[derive(Clone, Debug)]
pub(crate) struct Outlook {
    posts: SmallVec<[Post; 1]>,
    /// If there are none, each viewpoint looks into the room that it is in.
    pub(crate) rooms: Vec<Room>,
}

/// A viewpoint, and where it was last found.
#[derive(Clone, Copy, Debug)]
struct Post {
    viewpoint: Viewpoint,
    spot: Spot,
    /// `None` until it has had something to follow.
    room: Option<Room>,
}

impl Default for Outlook {
    fn default() -> Self {
        Self {
            posts: smallvec![Post::new(Viewpoint::Controlled)],
            rooms: Vec::new(),
        }
    }
}

impl Outlook {
    pub(crate) fn viewpoints(&self) -> impl ExactSizeIterator<Item = Viewpoint> {
        self.posts.iter().map(|post| post.viewpoint)
    }

    /// Only a viewpoint that the player had already keeps its place: the old view must not linger if
    /// a new one has nothing to follow yet.
    pub(crate) fn set_viewpoints(&mut self, viewpoints: impl Iterator<Item = Viewpoint>) {
        let old = self.posts.len();
        for viewpoint in viewpoints {
            let kept = self.posts[..old]
                .iter()
                .find(|it| it.viewpoint == viewpoint);
            self.posts
                .push(kept.copied().unwrap_or(Post::new(viewpoint)));
        }
        self.posts.drain(..old);
    }

    /// Follows the viewpoints, and adds an eye for each in each room. `covers` says whether an entity
    /// sees for the player at least as far as a viewpoint does.
    pub(crate) fn look<G: Game>(
        &mut self,
        controlled: &[NetId],
        entities: &Entities<G>,
        covers: impl Fn(&Record<G>) -> bool,
        eyes: &mut Vec<Eye>,
    ) {
        let home = || {
            let first = controlled.first().and_then(|id| entities.get(*id));
            first.map(|record| record.access.room).unwrap_or_default()
        };
        let mut add = |spot, room, covered: bool| {
            let own = self.rooms.is_empty().then_some(room);
            let rooms = self.rooms.iter().copied().map(Some).chain(own);
            eyes.extend(rooms.map(|other| Eye {
                room: other,
                spot,
                covered: covered && other == room,
            }));
        };
        for post in &mut self.posts {
            let covered = post.follow(controlled, entities, &covers);
            let room = (post.spot != Spot::Everywhere).then(|| post.room.unwrap_or_else(home));
            add(post.spot, room, covered);
        }
        if self.posts.is_empty() {
            add(Spot::Nowhere, Some(home()), false);
        }
    }
}

impl Post {
    fn new(viewpoint: Viewpoint) -> Self {
        let spot = match viewpoint {
            Viewpoint::Controlled | Viewpoint::Entity(_) => Spot::Nowhere,
            Viewpoint::Point(point) => Spot::at(Some(point)),
            Viewpoint::Everywhere => Spot::Everywhere,
        };
        Self {
            viewpoint,
            spot,
            room: None,
        }
    }

    /// Moves to the entity that it follows, and says whether that one `covers` it.
    fn follow<G: Game>(
        &mut self,
        controlled: &[NetId],
        entities: &Entities<G>,
        covers: impl Fn(&Record<G>) -> bool,
    ) -> bool {
        let followed = match &self.viewpoint {
            Viewpoint::Controlled => controlled,
            Viewpoint::Entity(id) => std::slice::from_ref(id),
            Viewpoint::Point(_) | Viewpoint::Everywhere => &[],
        };
        for (nth, record) in followed
            .iter()
            .filter_map(|id| entities.get(*id))
            .enumerate()
        {
            self.spot = Spot::at(entities.position(record));
            if nth == 0 || self.spot != Spot::Nowhere {
                self.room = Some(record.access.room);
            }
            if self.spot != Spot::Nowhere {
                return covers(record);
            }
        }
        false
    }
}
