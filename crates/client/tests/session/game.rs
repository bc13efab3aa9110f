//! The smallest game that has a classic form.

use tickwire_delta::View;
use tickwire_game::{Game, StepContext};
use tickwire_replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, InputRecord, PayloadError,
};

pub(crate) struct Rail;

impl Game for Rail {
    type Input = f32;
    type Entity = f32;
    type Global = ();
    type Event = ();
    type Command = Vec<u8>;
    type Reply = Vec<u8>;
    type Push = Vec<u8>;
    type JoinData = ();

    fn step(&self, x: &mut f32, speed: &f32, context: &mut StepContext<'_, Self>) {
        *x += speed * context.dt();
    }

    fn position(x: &f32) -> Option<[f32; 3]> {
        Some([*x, 0.0, 0.0])
    }
}

impl ClassicAdapter<Rail> for Rail {
    fn write_entity(&self, x: &f32, _: View, record: &mut EntityRecord) -> bool {
        record.position[0] = *x;
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<f32> {
        Some(record.position[0])
    }

    fn write_input(&self, speed: &f32) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction[0] = *speed;
        record
    }

    fn read_input(&self, record: &InputRecord, _: &f32) -> f32 {
        record.direction[0]
    }

    fn write_command(&self, bytes: &Vec<u8>, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((7, bytes.clone()))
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
