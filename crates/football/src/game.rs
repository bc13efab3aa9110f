//! What both ends agree on: the types that cross the network, and what is predicted.

use tickwire::game::Prediction;
use tickwire::prelude::*;

/// Half the pitch's length and width, in metres. Its centre is the origin.
pub(crate) const PITCH: [f32; 2] = [16.0, 10.0];
/// Half the goal's width, and its depth.
pub(crate) const GOAL: [f32; 2] = [4.0, 2.0];
pub(crate) const PLAYER_RADIUS: f32 = 0.5;
pub(crate) const BALL_RADIUS: f32 = 0.35;
/// Half a crate's side.
pub(crate) const CRATE: f32 = 0.5;
/// Half the platform's length and width.
pub(crate) const PLATFORM: [f32; 2] = [2.5, 1.5];
/// The furthest from a player's centre that the ball's can be kicked.
pub(crate) const KICK_REACH: f32 = 1.2;
pub(crate) const TEAM_SIZE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Football {
    /// Off, a client predicts only its own player, which is what the measurements compare with.
    pub(crate) shares: bool,
}

#[derive(Clone, Debug, Delta)]
pub(crate) struct Body {
    pub(crate) kind: Kind,
    #[delta(step = 0.001, velocity = velocity)]
    pub(crate) position: [f32; 2],
    #[delta(step = 0.01)]
    pub(crate) velocity: [f32; 2],
    #[delta(step = 0.001, angle)]
    pub(crate) angle: f32,
    #[delta(step = 0.01)]
    pub(crate) spin: f32,
}

#[derive(Clone, Copy, Debug, Delta, PartialEq)]
pub(crate) enum Kind {
    Player { side: Side, is_ready: bool },
    Ball,
    Crate,
    Platform,
}

/// A team, by the goal that it defends.
#[derive(Clone, Copy, Debug, Delta, PartialEq)]
pub(crate) enum Side {
    West,
    East,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Controls {
    #[delta(step = 0.05, range = -1.0..=1.0)]
    pub(crate) run: [f32; 2],
    pub(crate) kick: Press,
}

#[derive(Clone, Debug, Default, Delta)]
pub(crate) struct Match {
    pub(crate) phase: Phase,
    /// By side. In the lobby it is the last match's result.
    pub(crate) score: [u8; 2],
}

#[derive(Clone, Copy, Debug, Default, Delta, PartialEq)]
pub(crate) enum Phase {
    /// Players can warm up, and the match starts when all are ready.
    #[default]
    Lobby,
    Playing,
    /// This side has scored, and a kick-off follows.
    Scored(Side),
}

/// An effect: the ball was kicked here.
#[derive(Clone, Debug, Delta)]
pub(crate) struct Kick(#[delta(step = 0.01)] pub(crate) [f32; 2]);

/// The one command: whether the player is ready for a match.
#[derive(Clone, Debug, Delta)]
pub(crate) struct Ready(pub(crate) bool);

impl Game for Football {
    type Input = Controls;
    type Entity = Body;
    type Global = Match;
    type Event = Kick;
    type Command = Ready;
    type Reply = ();
    type Push = ();
    type JoinData = ();

    const EXTERNAL_SIMULATION: bool = true;

    fn position(body: &Body) -> Option<[f32; 3]> {
        Some([body.position[0], body.position[1], 0.0])
    }

    fn prediction(&self, body: &Body) -> Prediction {
        match body.kind {
            _ if !self.shares => Prediction::Never,
            Kind::Player { .. } | Kind::Ball | Kind::Platform => Prediction::Always,
            Kind::Crate => Prediction::Touching(4.0),
        }
    }

    fn decay_input(controls: &mut Controls, seconds: f32) {
        controls.run = controls.run.map(|axis| axis * (1.0 - seconds).max(0.0));
    }
}

impl Body {
    pub(crate) fn new(kind: Kind, position: [f32; 2]) -> Self {
        Self {
            kind,
            position,
            velocity: [0.0; 2],
            angle: 0.0,
            spin: 0.0,
        }
    }

    pub(crate) fn side(&self) -> Option<Side> {
        match self.kind {
            Kind::Player { side, .. } => Some(side),
            _ => None,
        }
    }
}

impl Side {
    /// The sign of x at the goal that it attacks.
    pub(crate) fn forward(self) -> f32 {
        match self {
            Self::West => 1.0,
            Self::East => -1.0,
        }
    }
}

/// The player's own body, as it is drawn.
pub(crate) fn own_body(client: &Client<Football>) -> Option<Body> {
    client.entity(client.controlled().next()?)
}

pub(crate) fn ball(client: &Client<Football>) -> Option<Body> {
    let mut bodies = client.entities().map(|drawn| drawn.state);
    bodies.find(|body| body.kind == Kind::Ball)
}
