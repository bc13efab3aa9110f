use crate::Delta;

/// A position, rotation and scale, for games that work in metres.
///
/// Translation and scale go in steps of 0.001, and the rotation is right to within 0.04 degrees.
/// For other steps, derive a struct of your own: this one is no more than that.
#[derive(Clone, Copy, Debug, Delta, PartialEq)]
pub struct Transform {
    /// Where it is.
    #[delta(step = 0.001)]
    pub translation: [f32; 3],
    /// A unit quaternion, as x, y, z, w.
    #[delta(quaternion, step = 0.08_f64.to_radians())]
    pub rotation: [f32; 4],
    /// The scale along each axis.
    #[delta(step = 0.001)]
    pub scale: [f32; 3],
}

impl Default for Transform {
    /// The identity.
    fn default() -> Self {
        Self {
            translation: [0.0; 3],
            rotation: [0.0, 0.0, 0.0, 1.0],
            scale: [1.0; 3],
        }
    }
}
