use tickwire_delta::Delta;

#[derive(Clone, Delta)]
struct Mismatched {
    #[delta(step = 0.1)]
    count: u32,
    #[delta(max_len = 4)]
    flag: bool,
    #[delta(range = 0.0..=1.0)]
    share: f32,
    #[delta(step = 0)]
    height: f32,
    #[delta(interpolate = linear)]
    name: String,
    #[delta(non_finite)]
    level: u8,
}

fn main() {}
