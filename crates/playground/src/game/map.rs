//! The arena's walls, and what bumps into them.

use macroquad::math::{Vec2, vec2};

pub(crate) const SIZE: Vec2 = vec2(36.0, 28.0);

/// Everything within `radius` of the line from `from` to `to`.
pub(crate) struct Wall {
    pub(crate) from: Vec2,
    pub(crate) to: Vec2,
    pub(crate) radius: f32,
}

pub(crate) const WALLS: [Wall; 7] = [
    wall([18.0, 14.0], [18.0, 14.0], 1.8),
    wall([7.0, 7.0], [12.0, 7.0], 0.6),
    wall([24.0, 21.0], [29.0, 21.0], 0.6),
    wall([27.0, 6.0], [27.0, 11.0], 0.6),
    wall([9.0, 17.0], [9.0, 22.0], 0.6),
    wall([19.5, 5.0], [19.5, 5.0], 1.0),
    wall([16.5, 23.0], [16.5, 23.0], 1.0),
];

pub(crate) const STARTS: [Vec2; 8] = [
    vec2(4.0, 12.0),
    vec2(32.0, 16.0),
    vec2(15.0, 2.5),
    vec2(21.0, 25.5),
    vec2(3.0, 3.0),
    vec2(33.0, 25.0),
    vec2(24.0, 3.0),
    vec2(3.0, 25.0),
];

pub(crate) const REPAIR_PADS: [Vec2; 4] = [
    vec2(9.5, 4.0),
    vec2(26.5, 24.0),
    vec2(31.0, 8.5),
    vec2(5.0, 19.5),
];

const fn wall(from: [f32; 2], to: [f32; 2], radius: f32) -> Wall {
    Wall {
        from: Vec2::from_array(from),
        to: Vec2::from_array(to),
        radius,
    }
}

/// The point between `from` and `to` that is nearest to `point`.
pub(crate) fn nearest_on_line(from: Vec2, to: Vec2, point: Vec2) -> Vec2 {
    let along = to - from;
    let share = (point - from).dot(along) / along.length_squared().max(f32::MIN_POSITIVE);
    from + along * share.clamp(0.0, 1.0)
}

/// How far `point` is from the nearest wall or edge; negative inside one.
pub(crate) fn clearance(point: Vec2) -> f32 {
    let to_wall =
        |wall: &Wall| nearest_on_line(wall.from, wall.to, point).distance(point) - wall.radius;
    let to_edge = point.min(SIZE - point).min_element();
    WALLS.iter().map(to_wall).fold(to_edge, f32::min)
}

/// How far a ray gets from `from` along the unit vector `direction`.
///
/// This is sphere tracing (Hart, 1996): the ray can safely advance by its distance from any wall.
pub(crate) fn reach(from: Vec2, direction: Vec2) -> f32 {
    const SHORTEST_STRIDE: f32 = 0.05;
    let mut distance = 0.0;
    loop {
        let room = clearance(from + direction * distance);
        // The arena is closed, so only a ray without a direction needs the second test.
        if room < -SHORTEST_STRIDE / 2.0 || distance > SIZE.length() {
            return distance;
        }
        distance += room.max(SHORTEST_STRIDE);
    }
}

/// Pushes a circle out of the walls, and takes away the part of its velocity that led into them.
pub(crate) fn slide(mut position: Vec2, mut velocity: Vec2, radius: f32) -> (Vec2, Vec2) {
    for wall in &WALLS {
        let nearest = nearest_on_line(wall.from, wall.to, position);
        if position.distance(nearest) < wall.radius + radius {
            let outward = (position - nearest).normalize_or(Vec2::Y);
            position = nearest + outward * (wall.radius + radius);
            velocity -= outward * velocity.dot(outward).min(0.0);
        }
    }
    let inside = position.clamp(Vec2::splat(radius), SIZE - radius);
    let velocity = Vec2::select(inside.cmpeq(position), velocity, Vec2::ZERO);
    (inside, velocity)
}
