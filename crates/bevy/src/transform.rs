//! The wire forms of Bevy's own components.

use bevy::prelude::*;
use tickwire::delta::Delta;

use crate::registry::registry;
use crate::{Mapped, TickwireAppExt, WireForm};

/// The step to which a `Transform`'s translation is rounded for other players, in the game's units.
/// Its rotation is right to 0.04 degrees, and its scale goes in steps of 0.001.
///
/// For other steps, write a [`WireForm`] of your own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// 0.001, as for millimetres in a world of metres.
    Thousandth,
    /// 0.01.
    Hundredth,
    /// 0.1, which suits a world of pixels.
    Tenth,
    /// 1.
    Whole,
}

macro_rules! forms {
    ($($name:ident: $step:literal,)*) => {
        $(
            #[derive(Clone, Debug, Delta)]
            struct $name {
                #[delta(step = $step)]
                translation: Vec3,
                #[delta(step = 0.08_f64.to_radians())]
                rotation: Quat,
                #[delta(step = 0.001)]
                scale: Vec3,
            }

            impl WireForm<Transform> for $name {
                fn from_component(&Transform { translation, rotation, scale }: &Transform) -> Self {
                    Self { translation, rotation, scale }
                }

                fn to_component(&self) -> Transform {
                    let &Self { translation, rotation, scale } = self;
                    Transform { translation, rotation, scale }
                }
            }
        )*

        pub(crate) fn register(app: &mut App, precision: Precision) -> &mut App {
            match precision {
                $(Precision::$name if registry(app).has_position::<Transform, $name>() => app,)*
                $(Precision::$name => {
                    app.replicate_position_as::<Transform, $name>(|it| it.translation.into())
                })*
            }
        }
    };
}

forms! {
    Thousandth: 0.001,
    Hundredth: 0.01,
    Tenth: 0.1,
    Whole: 1.0,
}

#[derive(Clone, Debug, Delta)]
pub(crate) struct Parent(#[delta(via = Mapped)] Entity);

impl WireForm<ChildOf> for Parent {
    fn from_component(child: &ChildOf) -> Self {
        Self(child.parent())
    }

    fn to_component(&self) -> ChildOf {
        ChildOf(self.0)
    }
}
