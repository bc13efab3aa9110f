//! The vectors and quaternions of maths crates, each coded as the array that it converts to.

use super::attributes::Attributes;
use super::position::Vector;
use super::proxy::{Builtin, Converted, Proxy, Via, builtin_proxies};
use super::rotation::{Quaternions, Rotation};
use crate::Delta;

macro_rules! arrays {
    ($($value:ty as $array:ty),*) => {
        builtin_proxies! { $($value as $array: <$array>::from, <$value>::from;)* }
    };
}

/// Arrays that can also be a position with a `velocity`.
macro_rules! vectors {
    ($($vector:ty as $array:ty),*) => {$(
        arrays!($vector as $array);

        impl Vector for $vector {
            type Codec<A: Attributes> = Converted<Builtin<Self>, <$array as Vector>::Codec<A>>;
        }
    )*};
}

macro_rules! quaternion {
    ($quaternion:ty, $from:expr) => {
        impl Proxy for Builtin<$quaternion> {
            type Value = $quaternion;
            type Wire = [f32; 4];

            #[inline]
            fn to_wire(value: &$quaternion) -> [f32; 4] {
                (*value).into()
            }

            #[inline]
            fn from_wire(wire: [f32; 4]) -> $quaternion {
                $from(wire)
            }
        }

        impl Delta for $quaternion {
            type Codec<A: Attributes> = Converted<Builtin<Self>, Rotation<A>>;
        }

        impl Quaternions for $quaternion {
            type Codec<A: Attributes> = <Self as Delta>::Codec<A>;
        }
    };
}

#[cfg(any(feature = "glam", feature = "glam032"))]
macro_rules! glam_types {
    ($glam:ident) => {
        const _: () = {
            use $glam::{DVec2, DVec3, IVec2, IVec3, Quat, UVec2, UVec3, Vec2, Vec3, Vec3A, Vec4};

            vectors!(Vec2 as [f32; 2], Vec3 as [f32; 3], Vec3A as [f32; 3]);
            vectors!(DVec2 as [f64; 2], DVec3 as [f64; 3]);
            arrays!(IVec2 as [i32; 2], IVec3 as [i32; 3]);
            arrays!(UVec2 as [u32; 2], UVec3 as [u32; 3]);
            arrays!(Vec4 as [f32; 4]);
            quaternion!(Quat, Quat::from_array);
        };
    };
}

#[cfg(feature = "glam")]
glam_types!(glam);

#[cfg(feature = "glam032")]
glam_types!(glam032);

#[cfg(feature = "mint")]
const _: () = {
    use mint::{Point2, Point3, Quaternion, Vector2, Vector3, Vector4};

    vectors!(Point2<f32> as [f32; 2], Point3<f32> as [f32; 3]);
    vectors!(Vector2<f32> as [f32; 2], Vector3<f32> as [f32; 3]);
    arrays!(Vector4<f32> as [f32; 4]);
    quaternion!(Quaternion<f32>, Quaternion::from);
};
