use glam::{DVec2, DVec3, IVec2, IVec3, Quat, UVec2, UVec3, Vec2, Vec3, Vec3A, Vec4};

use super::position::Vector;
use super::proxy::{Builtin, Converted, Proxy, Via, builtin_proxies};
use super::rotation::{Quaternions, Rotation};
use crate::{Attributes, Delta};

builtin_proxies! {
    Vec2 as [f32; 2]: <[f32; 2]>::from, Vec2::from;
    Vec3 as [f32; 3]: <[f32; 3]>::from, Vec3::from;
    Vec3A as [f32; 3]: <[f32; 3]>::from, Vec3A::from;
    Vec4 as [f32; 4]: <[f32; 4]>::from, Vec4::from;
    DVec2 as [f64; 2]: <[f64; 2]>::from, DVec2::from;
    DVec3 as [f64; 3]: <[f64; 3]>::from, DVec3::from;
    IVec2 as [i32; 2]: <[i32; 2]>::from, IVec2::from;
    IVec3 as [i32; 3]: <[i32; 3]>::from, IVec3::from;
    UVec2 as [u32; 2]: <[u32; 2]>::from, UVec2::from;
    UVec3 as [u32; 3]: <[u32; 3]>::from, UVec3::from;
}

impl Proxy for Builtin<Quat> {
    type Value = Quat;
    type Wire = [f32; 4];

    #[inline]
    fn to_wire(value: &Quat) -> [f32; 4] {
        value.to_array()
    }

    #[inline]
    fn from_wire(wire: [f32; 4]) -> Quat {
        Quat::from_array(wire)
    }
}

impl Delta for Quat {
    type Codec<A: Attributes> = Converted<Builtin<Self>, Rotation<A>>;
}

impl Quaternions for Quat {
    type Codec<A: Attributes> = <Self as Delta>::Codec<A>;
}

macro_rules! vectors {
    ($($vector:ty),*) => {$(
        impl Vector for $vector {
            type Codec<A: Attributes> =
                Converted<Builtin<Self>, <<Builtin<Self> as Proxy>::Wire as Vector>::Codec<A>>;
        }
    )*};
}
vectors!(Vec2, Vec3, Vec3A, DVec2, DVec3);
