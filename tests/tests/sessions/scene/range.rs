//! A shooting range: bodies that coast and fire along x, and a wall that stops their shots.

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, InputRecord};

/// In metres a second.
pub(super) const SHOT_SPEED: f32 = 30.0;
/// The ticks between two shots of a held trigger.
pub(super) const RELOAD: u8 = 10;

pub(super) struct Range {
    /// Where on the x axis shots end.
    pub(super) wall: f32,
}

#[derive(Clone, Debug, PartialEq, Delta)]
pub(super) enum Piece {
    Body(Body),
    Shot(Body),
    /// It shares no field with a body, by name or by position.
    Glider {
        lift: f32,
        #[delta(step = 0.01)]
        drift: [f32; 2],
        #[delta(step = 0.01)]
        at: [f32; 2],
    },
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Body {
    #[delta(step = 0.01, velocity = velocity)]
    pub(super) position: [f32; 2],
    #[delta(step = 0.01)]
    pub(super) velocity: [f32; 2],
    pub(super) reload: u8,
    /// It cannot fire.
    pub(super) jammed: bool,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Controls {
    pub(super) trigger: bool,
    pub(super) fire: Press,
}

impl Piece {
    pub(super) fn body(position: [f32; 2], velocity: [f32; 2]) -> Self {
        Self::Body(Body {
            position,
            velocity,
            ..Body::default()
        })
    }

    pub(super) fn at(&self) -> [f32; 2] {
        match self {
            Self::Body(body) | Self::Shot(body) => body.position,
            Self::Glider { at, .. } => *at,
        }
    }

    pub(super) fn is_shot(&self) -> bool {
        matches!(self, Self::Shot(_))
    }

    pub(super) fn coast(&mut self, dt: f32) {
        let (position, velocity) = match self {
            Self::Body(body) | Self::Shot(body) => (&mut body.position, body.velocity),
            Self::Glider { at, drift, .. } => (at, *drift),
        };
        *position = [0, 1].map(|axis| position[axis] + velocity[axis] * dt);
    }
}

impl Game for Range {
    type Input = Controls;
    type Entity = Piece;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, piece: &mut Piece, input: &Controls, context: &mut StepContext<'_, Self>) {
        piece.coast(context.dt());
        let Piece::Body(gun) = piece else {
            return;
        };
        gun.reload = gun.reload.saturating_sub(1);
        if !gun.jammed && (input.fire.is_pressed() || (input.trigger && gun.reload == 0)) {
            gun.reload = RELOAD;
            context.spawn(Piece::Shot(Body {
                position: gun.position,
                velocity: [SHOT_SPEED, 0.0],
                ..Body::default()
            }));
        }
    }

    fn step_spawned(&self, piece: &mut Piece, context: &mut StepContext<'_, Self>) {
        piece.coast(context.dt());
        if let Piece::Shot(shot) = piece
            && shot.position[0] >= self.wall
        {
            shot.position[0] = self.wall;
            context.despawn();
        }
    }

    fn position(piece: &Piece) -> Option<[f32; 3]> {
        let [x, y] = piece.at();
        Some([x, y, 0.0])
    }
}

impl ClassicAdapter<Range> for Range {
    fn write_entity(&self, piece: &Piece, _: View, record: &mut EntityRecord) -> bool {
        let (Piece::Body(body) | Piece::Shot(body)) = piece else {
            return false;
        };
        record.position[..2].copy_from_slice(&body.position);
        record.velocity[..2].copy_from_slice(&body.velocity);
        record.hp = body.reload.into();
        record.max_hp = i32::from(piece.is_shot()) + 2 * i32::from(body.jammed);
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Piece> {
        let body = Body {
            position: [record.position[0], record.position[1]],
            velocity: [record.velocity[0], record.velocity[1]],
            reload: record.hp as u8,
            jammed: record.max_hp & 2 != 0,
        };
        Some(match record.max_hp & 1 {
            0 => Piece::Body(body),
            _ => Piece::Shot(body),
        })
    }

    fn is_teleport(&self, before: &EntityRecord, after: &EntityRecord) -> bool {
        (before.position[0] - after.position[0]).abs() > 50.0
    }

    fn write_input(&self, input: &Controls) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction[0] = f32::from(input.trigger);
        record.jump = input.fire.is_pressed();
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Controls) -> Controls {
        Controls {
            trigger: record.direction[0] > 0.0,
            fire: record.jump.into(),
        }
    }
}
