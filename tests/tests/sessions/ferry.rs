//! A second game that shares nothing with `rpg`, and uses every part of the contract.
//!
//! Sailors walk a quay in the wind, fire flares, and can take the helm of one ferry.

use tickwire::prelude::*;
use tickwire::replica::Viewpoint;

pub(crate) struct Ferry {
    /// The game's own data: where the quay ends.
    pub(crate) quay: f32,
}

pub(crate) const FERRY: Ferry = Ferry { quay: 40.0 };

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Input {
    #[delta(range = -1.0..=1.0, step = 0.01)]
    pub(crate) push: f32,
    pub(crate) fire: bool,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(crate) enum Thing {
    Sailor {
        #[delta(step = 0.01)]
        x: f32,
        name: String,
        #[delta(owner_only)]
        flares: u8,
    },
    Boat {
        #[delta(step = 0.01)]
        x: f32,
        helm: Option<NetId>,
    },
    Flare {
        #[delta(step = 0.01)]
        x: f32,
        ticks_left: u8,
    },
    Wall {
        x: f32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(crate) struct Weather {
    pub(crate) wind: f32,
    pub(crate) crossings: u32,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(crate) enum News {
    Bang,
    Boarded(NetId),
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(crate) enum Order {
    Board,
    /// Steer the boat and walk at once.
    Tow,
    Count(u32),
    Watch(f32),
    Wave,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(crate) enum Answer {
    Aboard(NetId),
    Counted(u32),
    Done,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(crate) enum Notice {
    Welcome(String),
    Count(u32),
    Wave,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) enum Role {
    Sailor(String),
    #[default]
    Spectator,
}

impl Thing {
    pub(crate) fn x(&self) -> f32 {
        let (Self::Sailor { x, .. }
        | Self::Boat { x, .. }
        | Self::Flare { x, .. }
        | Self::Wall { x }) = self;
        *x
    }
}

impl Game for Ferry {
    type Input = Input;
    type Entity = Thing;
    type Global = Weather;
    type Event = News;
    type Command = Order;
    type Reply = Answer;
    type Push = Notice;
    type JoinData = Role;

    fn step(&self, thing: &mut Thing, input: &Input, context: &mut StepContext<'_, Self>) {
        match thing {
            Thing::Sailor { x, flares, .. } => {
                let walls = context
                    .others()
                    .filter(|(_, other)| matches!(other, Thing::Wall { .. }));
                let limit = walls.map(|(_, wall)| wall.x()).fold(self.quay, f32::min);
                *x = (*x + (input.push * 4.0 + context.global().wind) * context.dt()).min(limit);
                if input.fire && *flares > 0 {
                    *flares -= 1;
                    context.spawn(Thing::Flare {
                        x: *x,
                        ticks_left: 90,
                    });
                    context.effect(News::Bang);
                }
            }
            Thing::Boat { x, .. } => *x += input.push * 10.0 * context.dt(),
            Thing::Flare { .. } | Thing::Wall { .. } => {}
        }
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some([thing.x(), 0.0, 0.0])
    }

    fn take_actions(from: &mut Input, into: &mut Input) {
        into.fire |= std::mem::take(&mut from.fire);
    }

    fn step_spawned(&self, thing: &mut Thing, context: &mut StepContext<'_, Self>) {
        if let Thing::Flare { x, ticks_left } = thing {
            *x += 3.0 * context.dt();
            *ticks_left = ticks_left.saturating_sub(1);
            if *ticks_left == 0 {
                context.despawn();
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Harbour {
    boat: Option<NetId>,
}

impl Harbour {
    fn boat(&mut self, world: &mut World<Ferry>) -> NetId {
        *self.boat.get_or_insert_with(|| {
            world.spawn(Thing::Boat {
                x: -3.0,
                helm: None,
            })
        })
    }
}

impl Rules<Ferry> for Harbour {
    fn join(
        &mut self,
        world: &mut World<Ferry>,
        player: PlayerId,
        role: &Role,
    ) -> Result<(), Refusal> {
        match role {
            Role::Sailor(name) if name.is_empty() => return Err("nameless".into()),
            Role::Sailor(name) => {
                world.spawn_for(
                    player,
                    Thing::Sailor {
                        x: 0.0,
                        name: name.clone(),
                        flares: 3,
                    },
                );
                world.push(player, Notice::Welcome(name.clone())).ok();
            }
            Role::Spectator => {}
        }
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Ferry>) {
        self.boat(world);
    }

    fn leave(&mut self, world: &mut World<Ferry>, player: PlayerId) {
        let boat = self.boat(world);
        if world.controller(boat) == Some(player) {
            world.release_control(boat).unwrap();
        }
    }

    fn command(
        &mut self,
        world: &mut World<Ferry>,
        player: PlayerId,
        order: Order,
    ) -> Result<Answer, Refusal> {
        let boat = self.boat(world);
        match order {
            Order::Board | Order::Tow if world.controller(boat).is_some() => Err("taken".into()),
            Order::Board | Order::Tow => {
                let sailor = world
                    .player(player)
                    .and_then(|one| one.controlled().first().copied());
                let sailor = sailor.ok_or("no_sailor")?;
                if order == Order::Board {
                    world.release_control(sailor).unwrap();
                }
                world.give_control(player, boat).unwrap();
                if let Some(Thing::Boat { helm, .. }) = world.entity_mut(boat) {
                    *helm = Some(sailor);
                }
                world.global_mut().crossings += 1;
                world.emit(News::Boarded(sailor), Audience::All).ok();
                Ok(Answer::Aboard(boat))
            }
            Order::Count(n) => {
                world.push(player, Notice::Count(n)).ok();
                Ok(Answer::Counted(n))
            }
            Order::Watch(x) => {
                world
                    .set_viewpoint(player, Viewpoint::Point([x, 0.0, 0.0]))
                    .unwrap();
                Ok(Answer::Done)
            }
            Order::Wave => Err("wave_unreliably".into()),
        }
    }

    fn unreliable_command(&mut self, world: &mut World<Ferry>, player: PlayerId, order: Order) {
        if order == Order::Wave {
            world.push_unreliable(player, Notice::Wave).ok();
        }
    }
}
