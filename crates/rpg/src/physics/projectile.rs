//! Straight flight. Each step is swept against the map, so no speed tunnels through a wall.

use super::{sweep, usable_dt};
use crate::map::Map;
use crate::vector::{add_scaled, finite, finite_positive, length_squared, positive, sub};

/// A ball flying in a straight line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flight {
    /// Its centre.
    pub position: [f32; 3],
    /// Units per second.
    pub velocity: [f32; 3],
    /// Its radius.
    pub radius: f32,
    /// How much farther it may go.
    pub range: f32,
}

/// How one step of a [`Flight`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlightOutcome {
    /// It goes on.
    Flying,
    /// It stopped against the ground or a block.
    HitWorld,
    /// It used up its range, left the bounds, or cannot move.
    Spent,
}

impl Flight {
    /// A flight from `origin` toward `aim`. `None` if the two coincide, a number is not finite,
    /// the speed or range is not above 0, or the radius is negative.
    pub fn launch(
        origin: [f32; 3],
        aim: [f32; 3],
        speed: f32,
        radius: f32,
        range: f32,
    ) -> Option<Self> {
        let toward = sub(aim, origin);
        let distance_squared = length_squared(toward);
        let valid = finite(origin)
            && finite(aim)
            && finite_positive(speed)
            && finite_positive(range)
            && (radius.is_finite() && radius >= 0.0)
            && (distance_squared.is_finite() && distance_squared > 1e-8);
        valid.then(|| Self {
            position: origin,
            velocity: toward.map(|part| part * (speed / distance_squared.sqrt())),
            radius,
            range,
        })
    }

    /// Flies for `dt` seconds, or until something ends the flight.
    pub fn step(&mut self, map: &Map, dt: f32) -> FlightOutcome {
        let speed = length_squared(self.velocity).sqrt();
        let Some(dt) = usable_dt(dt).filter(|_| positive(self.range) && finite_positive(speed))
        else {
            return FlightOutcome::Spent;
        };
        let full_length = speed * dt;
        let is_last = full_length >= self.range;
        let (share, length) = if is_last {
            (self.range / full_length, self.range)
        } else {
            (1.0, full_length)
        };
        let end = add_scaled(self.position, self.velocity, dt * share);

        if let Some(contact) = sweep(map, self.position, end, self.radius) {
            self.position = contact.point;
            self.range -= length * contact.fraction;
            return FlightOutcome::HitWorld;
        }
        self.position = end;
        self.range = if is_last { 0.0 } else { self.range - length };
        if !is_last && map.bounds().contains(end[0], end[1]) {
            FlightOutcome::Flying
        } else {
            FlightOutcome::Spent
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flight_at_60_hz_ends_at_its_range() {
        let mut flight = Flight::launch([0.0, 0.0, 1.0], [3.0, 4.0, 1.0], 20.0, 0.25, 9.9).unwrap();
        let map = Map::default();
        let steps = (1..100).find(|_| flight.step(&map, 1.0 / 60.0) != FlightOutcome::Flying);
        assert_eq!((steps, flight.range), (Some(30), 0.0));
        assert!((flight.position[1] - 9.9 * 0.8).abs() < 1e-4);
    }

    #[test]
    fn an_aim_whose_distance_overflows_is_refused() {
        assert_eq!(
            Flight::launch([0.0; 3], [f32::MAX; 3], 20.0, 0.25, 10.0),
            None
        );
        assert_eq!(
            Flight::launch([0.0; 3], [f32::NAN; 3], 20.0, 0.25, 10.0),
            None
        );
    }
}
