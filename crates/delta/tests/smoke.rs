//! Smoke.
use tickwire_delta::*;
#[derive(Clone, Debug, Delta, PartialEq, Default)]
struct G<T, const N: usize = 2>(Vec<T>, #[delta(step = 0.5)] Option<T>, #[delta(skip)] u8);
#[derive(Clone, Debug, Delta, PartialEq)]
enum E {
    A,
    B(u8),
    C {
        #[delta(step = 0.01, velocity = v)]
        p: [f32; 3],
        #[delta(step = 0.01)]
        v: [f32; 3],
        #[delta(owner_only, max_len = 4)]
        s: String,
        g: G<f32>,
        #[delta(angle, step = 0.01)]
        a: f32,
        #[delta(range = 0..=10)]
        n: u32,
    },
}
#[test]
fn chain() {
    for view in [View::Public, View::Owner, View::Exact] {
        let (mut s, mut r) = (Baseline::<E>::default(), Baseline::<E>::default());
        for i in 0..200 {
            let f = i as f32;
            let v = match i % 50 {
                7 => E::A,
                8 | 9 => E::B(i as u8),
                _ => E::C {
                    p: [f, -f * f * 0.01, 0.0],
                    v: [1.0, f, 0.0],
                    s: "ab".into(),
                    g: G(vec![f; i % 13], (i % 3 > 0).then_some(f), 0),
                    a: f * 0.3,
                    n: i as u32 / 30,
                },
            };
            let mut w = BitWriter::new();
            let (a, b) = (s.clone(), r.clone());
            s.write(
                &Quantized::new(&v, view),
                (i > 0).then_some((&a, 2)),
                &mut w,
            );
            let mut rd = BitReader::new(w.as_bytes());
            r.read(view, (i > 0).then_some((&b, 2)), &mut rd).unwrap();
            rd.finish().unwrap();
            assert_eq!(v.first_difference(&r.value(), view), None);
        }
    }
}
