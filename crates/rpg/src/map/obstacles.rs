use super::{Block, Bounds, Map, SpawnPoint, Terrain};

impl Map {
    /// A walled yard, 24 units wide and centred on the origin, in which any walk soon meets
    /// something: stairs to a ledge, a crate to jump on, a pillar, a low roof, a gentle hill and a
    /// face too steep to climb. Its `default` spawn point is the origin, on clear, level ground.
    pub fn obstacles() -> Self {
        let blocks = [
            // The walls.
            ([-12.0, -12.0, 0.0], [12.0, -11.0, 6.0]),
            ([-12.0, 11.0, 0.0], [12.0, 12.0, 6.0]),
            ([-12.0, -11.0, 0.0], [-11.0, 11.0, 6.0]),
            ([11.0, -11.0, 0.0], [12.0, 11.0, 6.0]),
            // Stairs to the east, ending in a drop.
            ([3.0, -2.0, 0.0], [8.0, 2.0, 0.3]),
            ([4.0, -2.0, 0.0], [8.0, 2.0, 0.6]),
            ([5.0, -2.0, 0.0], [8.0, 2.0, 0.9]),
            ([6.0, -2.0, 0.0], [8.0, 2.0, 1.2]),
            // To the south a crate, a pillar and a short wall; to the west a roof.
            ([-1.5, -6.0, 0.0], [1.5, -3.0, 1.0]),
            ([4.0, -6.0, 0.0], [5.0, -5.0, 4.0]),
            ([-8.0, -6.0, 0.0], [-4.0, -5.5, 3.0]),
            ([-8.0, -2.0, 2.2], [-3.0, 2.0, 2.6]),
        ];
        // To the north, a hill on the west side and a peak on the east.
        #[rustfmt::skip]
        let heights = vec![
            0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
            0.0, 1.0, 1.5, 1.0, 0.5, 4.0, 0.0,
            0.0, 1.5, 2.0, 1.5, 0.5, 4.0, 0.0,
            0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
        ];
        Self {
            bounds: Bounds::new([-12.0; 2], [12.0; 2]),
            terrain: Terrain::new([-7.5, 3.0], 2.5, 7, 4, heights).ok(),
            blocks: blocks.map(|(min, max)| Block::new(min, max)).into(),
            spawns: vec![SpawnPoint {
                name: "default".into(),
                position: [0.0; 3],
            }],
            portals: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::physics::{Body, Motor};

    /// The end of a straight walk from the origin, and the highest point on the way.
    fn walk(direction: [f32; 2]) -> ([f32; 3], f32) {
        let (map, mut body) = (Map::obstacles(), Body::standing_at([0.0; 3]));
        let heights = (0..300).map(|_| {
            Motor::default().step(&map, &mut body, direction, false, 5.0, 1.0 / 60.0);
            body.position[2]
        });
        let highest = heights.fold(0.0, f32::max);
        (body.position, highest)
    }

    #[test]
    fn straight_walks_meet_stairs_a_hill_a_crate_and_walls() {
        let ([x, _, z], highest) = walk([1.0, 0.0]);
        assert!((10.5..=10.6).contains(&x));
        assert_eq!(z, 0.0);
        assert_eq!(highest, 1.2);
        let ([_, y, _], highest) = walk([0.0, 1.0]);
        assert!((10.5..=10.6).contains(&y));
        assert!(highest > 1.4);
        assert!(walk([0.0, -1.0]).0[1] > -3.0);
    }
}
