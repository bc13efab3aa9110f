//! The ground and the obstacles that the game is played on, and the files that describe them.

mod document;
mod error;
mod file;
mod obstacles;
mod reader;
mod schema;
mod shapes;
mod terrain;

use crate::hash::DataHash;

pub use error::MapError;
use shapes::SpawnPoint;
pub use shapes::{Block, Bounds, Portal};
pub use terrain::Terrain;

/// Bounds, ground, blocks, spawn points and portals. Every `Map` is valid; the default is flat and
/// empty.
///
/// The server and its clients need the same one. It does not cross the network, and a client with
/// another is refused.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map {
    bounds: Bounds,
    terrain: Option<Terrain>,
    blocks: Vec<Block>,
    spawns: Vec<SpawnPoint>,
    portals: Vec<Portal>,
}

impl Map {
    /// The most blocks that a map may have.
    pub const MAX_BLOCKS: usize = 4096;

    /// A flat, empty map.
    ///
    /// # Errors
    ///
    /// If the bounds are not finite or enclose no area.
    pub fn flat(bounds: Bounds) -> Result<Self, MapError> {
        check_extent("bounds", &bounds.min, &bounds.max)?;
        Ok(Self {
            bounds,
            ..Self::default()
        })
    }

    /// This map on the given ground.
    #[must_use]
    pub fn with_terrain(mut self, terrain: Terrain) -> Self {
        self.terrain = Some(terrain);
        self
    }

    /// This map with more blocks. Their order is part of the map, since it breaks ties.
    ///
    /// # Errors
    ///
    /// If a block is not finite or has no volume, or there are more than [`Self::MAX_BLOCKS`].
    pub fn with_blocks(
        mut self,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Result<Self, MapError> {
        for block in blocks {
            if self.blocks.len() == Self::MAX_BLOCKS {
                let cause = format!("has more than {} entries", Self::MAX_BLOCKS);
                return Err(MapError::invalid("boxes", cause));
            }
            check_extent(
                &format!("boxes[{}]", self.blocks.len()),
                &block.min,
                &block.max,
            )?;
            self.blocks.push(block);
        }
        Ok(self)
    }

    /// The edges of the world.
    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    /// The height of the ground, without the blocks on it.
    pub fn ground(&self, x: f32, y: f32) -> f32 {
        self.terrain
            .as_ref()
            .map_or(0.0, |terrain| terrain.height(x, y))
    }

    /// The blocks, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Where the feet go at the spawn point with this name.
    pub fn spawn_point(&self, name: &str) -> Option<[f32; 3]> {
        let spawn = self.spawns.iter().find(|spawn| spawn.name == name)?;
        Some(spawn.position)
    }

    /// Where players begin: the spawn point named `default` in any letter case, or else the first one, or else the
    /// middle of the bounds.
    pub fn start(&self) -> [f32; 3] {
        let middle = |axis: usize| self.bounds.min[axis].midpoint(self.bounds.max[axis]);
        let is_default = |spawn: &&SpawnPoint| spawn.name.eq_ignore_ascii_case("default");
        let other = self.spawns.iter().find(is_default).or(self.spawns.first());
        let other = other.map_or([middle(0), middle(1), 0.0], |spawn| spawn.position);
        self.spawn_point("default").unwrap_or(other)
    }

    /// The first portal that contains `feet`.
    pub fn portal_at(&self, feet: [f32; 3]) -> Option<&Portal> {
        self.portals.iter().find(|portal| portal.contains(feet))
    }

    /// Names are left out: they move nothing, and editors differ in how they compose accents.
    pub(crate) fn hash(&self, hash: &mut DataHash) {
        hash.numbers(&self.bounds.min).numbers(&self.bounds.max);
        hash.each(&self.terrain, |hash, terrain| terrain.hash(hash));
        hash.each(&self.blocks, |hash, block| {
            hash.numbers(&block.min).numbers(&block.max);
        });
        hash.each(&self.spawns, |hash, spawn| {
            hash.numbers(&spawn.position);
        });
        hash.each(&self.portals, |hash, portal| {
            hash.numbers(&portal.position);
            hash.numbers(&[portal.radius, portal.height]);
        });
    }

    pub(crate) fn has_terrain(&self) -> bool {
        self.terrain.is_some()
    }
}

fn check_extent(path: &str, min: &[f32], max: &[f32]) -> Result<(), MapError> {
    for ((low, high), axis) in min.iter().zip(max).zip(["X", "Y", "Z"]) {
        if !(low.is_finite() && high.is_finite() && low < high) {
            let cause =
                format!("has min{axis} {low} and max{axis} {high}; they must be finite and differ");
            return Err(MapError::invalid(path, cause));
        }
    }
    Ok(())
}
