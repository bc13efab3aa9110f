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
    type Command = Vec<u8>;
    type Reply = Vec<u8>;
    type Push = Vec<u8>;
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
        world.push(player, vec![GREETING]).ok();
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Rail>,
        player: PlayerId,
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>, Refusal> {
        world.push(player, bytes.clone()).ok();
        Ok(bytes)
    }

    fn unreliable_command(&mut self, _: &mut World<Rail>, _: PlayerId, _: Vec<u8>) {}
}

impl ClassicAdapter<Rail> for Rail {
    fn write_entity(&self, x: &f32, _: View, record: &mut EntityRecord) -> bool {
        record.position = [*x, 0.0, 2.0];
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<f32> {
        Some(record.position[0])
    }

    fn write_input(&self, steps: &f32) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction[0] = *steps;
        record
    }

    fn read_input(&self, record: &InputRecord, _: &f32) -> f32 {
        record.direction[0]
    }

    fn read_command(
        &self,
        opcode: u32,
        bytes: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Vec<u8>, PayloadError> {
        match (opcode, bytes) {
            (ECHO, [n]) => Ok(vec![*n]),
            (ECHO, _) => Err(PayloadError::InvalidPayload),
            _ => Err(PayloadError::UnknownOpcode),
        }
    }

    fn write_reply(&self, bytes: &Vec<u8>, _: &dyn EntityNames) -> Vec<u8> {
        bytes.clone()
    }

    fn write_push(&self, bytes: &Vec<u8>, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((100, bytes.clone()))
    }

    fn write_command(&self, bytes: &Vec<u8>, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((ECHO, bytes.clone()))
    }

    fn read_reply(
        &self,
        _: u32,
        bytes: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Vec<u8>, PayloadError> {
        Ok(bytes.to_vec())
    }

    fn read_push(
        &self,
        _: u32,
        bytes: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Vec<u8>, PayloadError> {
        Ok(bytes.to_vec())
    }
}
