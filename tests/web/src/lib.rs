//! The game that the tests play, natively and in a page.

use tickwire::prelude::*;

/// Players walk along a line, past carts that roll by themselves.
#[derive(Debug)]
pub struct Yard;

/// A player or a cart.
#[derive(Clone, Debug, Default, Delta)]
pub struct Thing {
    /// Where it is along the line.
    #[delta(step = 0.001)]
    pub x: f32,
    /// How far a cart sways, which no client can foresee.
    #[delta(step = 0.001)]
    pub sway: f32,
    /// Who it is. A cart has none.
    #[delta(max_len = 16)]
    pub name: String,
}

/// Units a second, for players and carts alike.
pub const SPEED: f32 = 1.0;

impl Game for Yard {
    type Input = i8;
    type Entity = Thing;
    type Global = ();
    type Event = u32;
    type Command = u32;
    type Reply = u32;
    type Push = ();
    type JoinData = ();

    fn step(&self, thing: &mut Thing, input: &i8, context: &mut StepContext<'_, Self>) {
        thing.x += f32::from(*input) * SPEED * context.dt();
    }

    fn position(_: &Thing) -> Option<[f32; 3]> {
        None
    }
}

/// Answers a command with its double, and tells everyone of it.
#[derive(Debug)]
pub struct Keeper {
    /// How many carts there are.
    pub carts: usize,
}

impl Rules<Yard> for Keeper {
    fn join(&mut self, world: &mut World<Yard>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        let name = world.player(player).map(|it| it.user_id().to_owned());
        let name = name.unwrap_or_default();
        world.spawn_for(
            player,
            Thing {
                name,
                ..Thing::default()
            },
        );
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Yard>) {
        for _ in 0..std::mem::take(&mut self.carts) {
            world.spawn(Thing::default());
        }
        let (tick, dt) = (world.tick().0, world.tick_rate().dt());
        let carts = world.entities_mut().filter(|(_, it)| it.name.is_empty());
        for (nth, (_, cart)) in carts.enumerate() {
            cart.x += SPEED * dt;
            cart.sway = (tick as f32 * 0.2 + nth as f32).sin();
        }
    }

    fn command(&mut self, world: &mut World<Yard>, _: PlayerId, n: u32) -> Result<u32, Refusal> {
        world.emit(n, Audience::All).ok();
        Ok(n.wrapping_mul(2))
    }
}
