//! The types that features add. These are unit tests because CI runs those with every feature on.

#[cfg(any(feature = "glam", feature = "glam032", feature = "mint"))]
mod maths {
    use crate::{Delta, Fingerprint, decode, encode};

    #[derive(Clone, Delta)]
    struct Arrays {
        #[delta(step = 0.001, velocity = velocity)]
        position: [f32; 3],
        #[delta(quaternion, step = 0.001)]
        rotation: [f32; 4],
        #[delta(step = 0.01)]
        velocity: [f32; 3],
    }

    macro_rules! coded_as_arrays {
        ($position:ty, $rotation:ty, $velocity:ty) => {
            #[derive(Clone, Delta)]
            #[delta(name = "Arrays")]
            struct Foreign {
                #[delta(step = 0.001, velocity = velocity)]
                position: $position,
                #[delta(step = 0.001)]
                rotation: $rotation,
                #[delta(step = 0.01)]
                velocity: $velocity,
            }

            let arrays = Arrays {
                position: [1.0, -2.0, 3.5],
                rotation: [0.1, -0.3, 0.3, 0.9],
                velocity: [0.0, 4.0, -0.5],
            };
            let (arrays, bytes) = (arrays.rounded(), encode(&arrays).unwrap());
            let foreign: Foreign = decode(&bytes).unwrap();
            assert_eq!(Fingerprint::of::<Foreign>(), Fingerprint::of::<Arrays>());
            assert_eq!(<[f32; 3]>::from(foreign.position), arrays.position);
            assert_eq!(<[f32; 4]>::from(foreign.rotation), arrays.rotation);
            assert_eq!(encode(&foreign), Ok(bytes));
        };
    }

    #[cfg(feature = "glam")]
    #[test]
    fn glam_types_are_coded_as_arrays_are() {
        coded_as_arrays!(glam::Vec3, glam::Quat, glam::Vec3);
    }

    #[cfg(feature = "glam032")]
    #[test]
    fn the_types_of_glam_032_are_coded_as_arrays_are() {
        coded_as_arrays!(glam032::Vec3, glam032::Quat, glam032::Vec3);
    }

    #[cfg(feature = "mint")]
    #[test]
    fn mint_types_are_coded_as_arrays_are() {
        coded_as_arrays!(mint::Point3<f32>, mint::Quaternion<f32>, mint::Vector3<f32>);
    }
}

/// Sends each value against the one before, and returns the sizes of the messages.
#[cfg(any(feature = "arrayvec", feature = "serde"))]
fn send<T: crate::Delta + PartialEq + core::fmt::Debug>(values: [T; 3]) -> [usize; 3] {
    let mut writer = crate::AckedWriter::new(crate::View::Public);
    let mut reader = crate::AckedReader::<T>::new(crate::View::Public);
    core::array::from_fn(|tick| {
        let message = writer.write(tick as u32, &values[tick]).unwrap();
        assert_eq!(reader.read(tick as u32, message), Ok(&values[tick]));
        let size = message.len();
        writer.acknowledge(tick as u32);
        size
    })
}

#[cfg(feature = "arrayvec")]
#[test]
fn an_array_vec_is_a_bounded_list() {
    use crate::{Delta, Fingerprint};

    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Inline(#[delta(step = 0.5)] arrayvec::ArrayVec<f32, 3>);
    #[derive(Clone, Delta)]
    #[delta(name = "Inline")]
    struct Heap(#[delta(step = 0.5, max_len = 3)] alloc::vec::Vec<f32>);

    assert_eq!(Fingerprint::of::<Inline>(), Fingerprint::of::<Heap>());
    send([1, 3, 0].map(|len| Inline((0..len).map(|item| item as f32).collect())));
    send([0.5, f32::INFINITY, 1.0].map(|item| Inline([item; 3].into())));
}

#[cfg(feature = "serde")]
#[test]
fn a_serde_field_is_sent_only_when_it_changes() {
    #[derive(Clone, Debug, crate::Delta, PartialEq)]
    struct Lobby(#[delta(serde)] Option<Result<u128, alloc::string::String>>);

    let sizes = send([Ok(7), Ok(7), Err("closed".into())].map(|state| Lobby(Some(state))));
    assert_eq!(sizes[1], 1);
    assert!(sizes[2] > 6);
}

#[cfg(feature = "serde")]
#[test]
fn a_serde_field_from_a_client_is_finite_and_bounded() {
    use alloc::vec;
    use alloc::vec::Vec;

    use crate::{Delta, EncodeError};

    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Route(#[delta(serde)] Vec<Option<(u8, f32)>>);
    #[derive(Clone, Delta)]
    struct AnyRoute(#[delta(serde, non_finite, max_len = 2000)] Vec<Option<(u8, f32)>>);

    assert_eq!(Route(vec![Some((1, 2.0))]).check_untrusted(), Ok(()));
    let (nan, long) = (vec![Some((1, f32::NAN))], vec![None; 1500]);
    let refused = [&nan, &long].map(|route| Route(route.clone()).check_untrusted());
    assert!(matches!(refused[0], Err(EncodeError::NotFinite { .. })));
    assert!(matches!(refused[1], Err(EncodeError::TooLong { .. })));
    for route in [nan, long] {
        assert_eq!(AnyRoute(route.clone()).check_untrusted(), Ok(()));
        assert_eq!(crate::internal::clamp(&Route(route)), Route(Vec::new()));
    }
}

#[cfg(feature = "serde")]
#[test]
fn a_message_with_a_serde_field_that_cannot_be_written_is_refused() {
    use core::cell::RefCell;

    #[derive(Clone, crate::Delta)]
    struct Shared(#[delta(serde)] RefCell<u8>);

    let value = Shared(RefCell::new(7));
    let _borrowed = value.0.borrow_mut();
    let refused = crate::encode(&value);
    assert!(matches!(
        refused,
        Err(crate::EncodeError::Unserializable { .. })
    ));
}

#[cfg(feature = "serde")]
#[test]
fn the_fingerprint_covers_the_written_type_of_a_serde_field() {
    use crate::{Delta, Fingerprint};

    #[derive(Clone, Delta)]
    struct Score(#[delta(serde)] u32);
    #[derive(Clone, Delta)]
    #[delta(name = "Score")]
    struct Signed(#[delta(serde)] i32);

    assert_ne!(Fingerprint::of::<Score>(), Fingerprint::of::<Signed>());
}

#[cfg(feature = "serde")]
#[test]
fn a_serde_value_is_refused_by_a_build_that_would_read_it_as_another() {
    use serde::{Deserialize, Serialize};

    use crate::{DecodeError, Delta, decode, encode};

    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Field<T: Clone + Default + Serialize + serde::de::DeserializeOwned>(#[delta(serde)] T);
    #[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
    enum Order {
        Buy(u32),
        Sell { price: u8, count: u8 },
    }
    #[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
    enum Swapped {
        Cancel(u32),
        Sell { count: u8, price: u8 },
    }

    for order in [Order::Buy(5), Order::Sell { price: 1, count: 2 }] {
        let sent = Field(Some(order));
        let bytes = encode(&sent).unwrap();
        let misread = decode::<Field<Option<Swapped>>>(&bytes);
        assert_eq!(misread, Err(DecodeError::Invalid));
        assert_eq!(decode(&bytes), Ok(sent));
    }
    let unsigned = encode(&Field(5_u32)).unwrap();
    assert_eq!(decode::<Field<i32>>(&unsigned), Err(DecodeError::Invalid));
}
