//! Who sees whom, for the libraries that leave this to the game.

use std::mem;

use crate::{Arena, HYSTERESIS, RADIUS};

const REACH: f32 = RADIUS * (1.0 + HYSTERESIS);

/// Each player's view, kept with a grid.
#[derive(Debug)]
pub struct Interest {
    half_side: f32,
    columns: usize,
    cells: Vec<Vec<(u32, [f32; 2])>>,
    /// Whom each player sees, itself included, in no order.
    views: Vec<Vec<u32>>,
    /// Set for the old view of the player at hand.
    marks: Vec<bool>,
    found: Vec<(u32, f32)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub viewer: usize,
    pub other: usize,
    pub visible: bool,
}

impl Interest {
    pub fn new(arena: Arena) -> Self {
        let columns = (2.0 * arena.half_side / REACH) as usize + 1;
        Self {
            half_side: arena.half_side,
            columns,
            cells: vec![Vec::new(); columns * columns],
            views: Vec::new(),
            marks: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Takes every player's position, and reports who came into or left whose view.
    pub fn update(&mut self, positions: &[[f32; 3]], mut changed: impl FnMut(Change)) {
        self.views.resize_with(positions.len(), Vec::new);
        self.marks.resize(positions.len(), false);
        self.cells.iter_mut().for_each(Vec::clear);
        for (nth, &[x, y, _]) in (0..).zip(positions) {
            let cell = self.line(y) * self.columns + self.line(x);
            self.cells[cell].push((nth, [x, y]));
        }
        for (viewer, &[x, y, _]) in positions.iter().enumerate() {
            let near = self.gather(x, y);
            let view = &mut self.views[viewer];
            let mut report = |other: u32, visible| {
                let other = other as usize;
                changed(Change {
                    viewer,
                    other,
                    visible,
                });
            };
            view.iter().for_each(|old| self.marks[*old as usize] = true);
            let old_len = view.len();
            for &(other, squared) in &self.found[..near] {
                if !mem::take(&mut self.marks[other as usize]) && squared <= RADIUS * RADIUS {
                    view.push(other);
                    report(other, true);
                }
            }
            for nth in (0..old_len).rev() {
                if mem::take(&mut self.marks[view[nth] as usize]) {
                    report(view.swap_remove(nth), false);
                }
            }
        }
    }

    /// Puts those within reach at the start of `found`, and says how many they are.
    fn gather(&mut self, x: f32, y: f32) -> usize {
        self.found.resize(self.marks.len() + 1, (0, 0.0));
        let mut near = 0;
        for row in self.line(y - REACH)..=self.line(y + REACH) {
            for column in self.line(x - REACH)..=self.line(x + REACH) {
                for &(other, [ox, oy]) in &self.cells[row * self.columns + column] {
                    let squared = (ox - x).powi(2) + (oy - y).powi(2);
                    self.found[near] = (other, squared);
                    near += usize::from(squared <= REACH * REACH);
                }
            }
        }
        near
    }

    fn line(&self, coordinate: f32) -> usize {
        (((coordinate + self.half_side) / REACH) as usize).min(self.columns - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_agrees_with_measuring_every_distance() {
        const PLAYERS: usize = 120;
        let arena = Arena::for_players(PLAYERS);
        let mut interest = Interest::new(arena);
        let mut bodies = Vec::from_iter((0..PLAYERS).map(|nth| arena.spawn(nth)));
        let mut reported = vec![[false; PLAYERS]; PLAYERS];
        let mut expected = reported.clone();
        for _ in 0..20 {
            for body in &mut bodies {
                (0..30).for_each(|_| arena.step(body, [20, 127]));
            }
            let positions = Vec::from_iter(bodies.iter().map(|body| body.position));
            interest.update(&positions, |change| {
                let seen = &mut reported[change.viewer][change.other];
                assert_ne!(mem::replace(seen, change.visible), change.visible);
            });
            for (view, [x, y, _]) in expected.iter_mut().zip(&positions) {
                for (seen, [ox, oy, _]) in view.iter_mut().zip(&positions) {
                    let limit = if *seen { REACH } else { RADIUS };
                    *seen = (ox - x).powi(2) + (oy - y).powi(2) <= limit * limit;
                }
            }
            assert_eq!(reported, expected);
        }
    }
}
