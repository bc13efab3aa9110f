//! The smallest game that has a classic form.

use tickwire_delta::View;
use tickwire_game::{Game, StepContext};
use tickwire_replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, InputRecord, PayloadError,
};
use tickwire_replica::{PlayerId, Refusal, Rules, World};

pub(crate) struct Rail;

pub(crate) const ECHO: u32 = 7;
pub(crate) const GREETING: u8 = 200;

impl Game for Rail {
    type Input = f32;
    type Entity = f32;
    type Global = ();
    type Event = ();
    type Command = u8;
    type Reply = u8;
    type Push = u8;
    type JoinData = ();

    fn step(&self, x: &mut f32, steps: &f32, _: &mut StepContext<'_, Self>) {
        *x += steps;
    }

    fn position(x: &f32) -> Option<[f32; 3]> {
        Some([*x, 0.0, 0.0])
    }
}

impl Rules<Rail> for Rail {
    fn join(&mut self, world: &mut World<Rail>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        if world.player(player).unwrap().user_id() == "banned" {
            return Err("banned".into());
        }
        world.spawn_for(player, 0.0);
        world.push(player, GREETING).ok();
        Ok(())
    }

    fn command(&mut self, world: &mut World<Rail>, player: PlayerId, n: u8) -> Result<u8, Refusal> {
        world.push(player, n).ok();
        Ok(n)
    }

    fn unreliable_command(&mut self, _: &mut World<Rail>, _: PlayerId, _: u8) {}
}

impl ClassicAdapter<Rail> for Rail {
    fn write_entity(&self, x: &f32, _: View, record: &mut EntityRecord) -> bool {
        record.position = [*x, 0.0, 2.0];
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<f32> {
        Some(record.position[0])
    }

    fn write_input(&self, _: &f32) -> InputRecord {
        unreachable!("a server only reads input")
    }

    fn read_input(&self, record: &InputRecord, _: &f32) -> f32 {
        record.direction[0]
    }

    fn read_command(
        &self,
        opcode: u32,
        bytes: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<u8, PayloadError> {
        match (opcode, bytes) {
            (ECHO, [n]) => Ok(*n),
            (ECHO, _) => Err(PayloadError::InvalidPayload),
            _ => Err(PayloadError::UnknownOpcode),
        }
    }

    fn write_reply(&self, n: &u8, _: &dyn EntityNames) -> Vec<u8> {
        vec![*n]
    }

    fn write_push(&self, n: &u8, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((100, vec![*n]))
    }
}
