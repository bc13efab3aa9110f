//! Where bots wander, so that each sees about as many others as asked.

use std::f32::consts::PI;

use serde::{Deserialize, Serialize};
use tickwire::rpg::Rpg;

/// Bots within this distance of one point all see each other.
pub(crate) const CROWD_RADIUS: f32 = Rpg::VIEW_RADIUS / 2.0 - 1.0;
/// The widest spread that the default map has room for.
const MAX_SPREAD: f32 = 470.0;
const GOLDEN_ANGLE: f32 = 2.399_963;

#[derive(Debug)]
pub(super) struct Homes {
    count: usize,
    /// Homes fill a disc of this radius around the origin.
    spread: f32,
    /// How far a bot goes from its home.
    pub(super) roaming: f32,
    groups: Option<Groups>,
}

/// Bots keep to groups, each of which sees all of itself and nobody else.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Groups {
    pub(crate) count: usize,
    pub(crate) size: usize,
    /// Each group asks for a world of its own.
    pub(crate) in_matches: bool,
}

impl Groups {
    /// The interest radius that keeps them apart in one world.
    #[cfg(target_os = "linux")]
    pub(crate) fn view_radius(self) -> f32 {
        0.45 * self.spacing()
    }

    fn side(self) -> usize {
        (self.count as f32).sqrt().ceil() as usize
    }

    /// Their homes are the cells of a square grid.
    fn spacing(self) -> f32 {
        2.0 * MAX_SPREAD / self.side().max(16) as f32
    }

    fn home(self, bot: usize) -> [f32; 2] {
        let (group, side) = (bot / self.size, self.side());
        [group % side, group / side].map(|cell| (cell as f32 + 0.5) * self.spacing() - MAX_SPREAD)
    }
}

impl Homes {
    pub(super) fn of_groups(groups: Groups) -> Self {
        Self {
            count: groups.count * groups.size,
            spread: 0.0,
            roaming: groups.spacing() / 6.0,
            groups: Some(groups),
        }
    }

    pub(super) fn new(count: usize, in_view: Option<usize>) -> Self {
        let Some(in_view) = in_view.filter(|in_view| *in_view < count - 1) else {
            return Self {
                count,
                spread: 0.0,
                roaming: CROWD_RADIUS,
                groups: None,
            };
        };
        let wanted = in_view as f32 / (count - 1) as f32;
        let (mut near, mut far) = (CROWD_RADIUS, MAX_SPREAD);
        for _ in 0..24 {
            let middle = (near + far) / 2.0;
            if share_in_view(middle) > wanted {
                near = middle;
            } else {
                far = middle;
            }
        }
        Self {
            count,
            spread: far,
            roaming: 12.0,
            groups: None,
        }
    }

    /// A sunflower spiral, which covers the disc evenly for any count.
    pub(super) fn of(&self, index: usize) -> [f32; 2] {
        if let Some(groups) = self.groups {
            return groups.home(index);
        }
        let radius = self.spread * ((index as f32 + 0.5) / self.count as f32).sqrt();
        let (sin, cos) = (index as f32 * GOLDEN_ANGLE).sin_cos();
        [radius * cos, radius * sin]
    }
}

/// The chance that two random points of a disc of this radius see each other.
fn share_in_view(radius: f32) -> f32 {
    let reach = (Rpg::VIEW_RADIUS / radius).min(2.0);
    let squared = reach * reach;
    1.0 + 2.0 / PI * (squared - 1.0) * (reach / 2.0).acos()
        - reach / PI * (1.0 + squared / 2.0) * (1.0 - squared / 4.0).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn homes_put_about_the_asked_number_in_view() {
        for (count, wanted) in [(200, 50), (1000, 50), (100, 80)] {
            let homes = Homes::new(count, Some(wanted));
            let places: Vec<_> = (0..count).map(|index| homes.of(index)).collect();
            let sees = |a: &[f32; 2], b: &[f32; 2]| (a[0] - b[0]).hypot(a[1] - b[1]) <= 50.0;
            let pairs = places
                .iter()
                .flat_map(|a| places.iter().filter(move |b| sees(a, b)));
            let mean = (pairs.count() - count) as f32 / count as f32;
            assert!((mean / wanted as f32 - 1.0).abs() < 0.1, "{count}: {mean}");
        }
    }
}
