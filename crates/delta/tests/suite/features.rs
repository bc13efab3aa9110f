//! Types from other crates.

#[cfg(feature = "arrayvec")]
#[test]
fn an_array_vec_is_a_bounded_list() {
    use arrayvec::ArrayVec;
    use tickwire_delta::{Delta, Fingerprint, View};

    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Inline(#[delta(step = 0.5)] ArrayVec<f32, 3>);
    #[derive(Clone, Delta)]
    struct Heap(#[delta(step = 0.5, max_len = 3)] Vec<f32>);

    assert_eq!(Fingerprint::of::<Inline>(), Fingerprint::of::<Heap>());
    let mut chain = crate::fixtures::Chain::new(View::Public);
    for len in [1, 3, 0] {
        let value = Inline((0..len).map(|item| item as f32).collect());
        assert_eq!(chain.send(&value), value);
    }
}

#[cfg(feature = "glam")]
#[test]
fn glam_types_are_coded_as_arrays_are() {
    use glam::{Quat, Vec3};
    use tickwire_delta::{Delta, Fingerprint, decode, encode};

    use crate::fixtures::Body;

    #[derive(Clone, Delta)]
    struct Glam {
        #[delta(step = 0.001, velocity = velocity)]
        position: Vec3,
        #[delta(step = 0.08_f64.to_radians())]
        rotation: Quat,
        #[delta(step = 0.01)]
        velocity: Vec3,
    }

    assert_eq!(Fingerprint::of::<Glam>(), Fingerprint::of::<Body>());
    let body = Body::circling(2.0).rounded();
    let glam: Glam = decode(&encode(&body).unwrap()).unwrap();
    assert_eq!(
        (glam.position.to_array(), glam.rotation.to_array()),
        (body.position, body.rotation)
    );
}

#[cfg(feature = "serde")]
#[test]
fn a_serde_field_is_sent_only_when_it_changes() {
    use tickwire_delta::{Delta, View};

    #[derive(Clone, Debug, Delta, PartialEq)]
    struct Lobby(#[delta(serde)] Option<Result<u128, String>>);

    let mut chain = crate::fixtures::Chain::new(View::Public);
    let sizes = [Ok(7), Ok(7), Err("closed".into())].map(|state| {
        let lobby = Lobby(Some(state));
        assert_eq!(chain.send(&lobby), lobby);
        chain.bits
    });
    assert!(sizes[1] == 1 && sizes[2] > 6 * 8);
}
