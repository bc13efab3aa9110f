use tickwire_delta::Delta;

#[derive(Clone, Delta)]
struct Unknown(#[delta(precision = 0.1)] f32);

#[derive(Clone, Delta)]
struct Twice(#[delta(step = 0.1, step = 0.2)] f32);

#[derive(Clone, Delta)]
struct Conflict(#[delta(skip, owner_only)] f32);

#[derive(Clone, Delta)]
struct OpenRange(#[delta(range = 0..10)] u8);

#[derive(Clone, Delta)]
struct BadChoice(#[delta(predict = cubic)] u8);

#[derive(Clone, Delta)]
struct NoVelocity(#[delta(step = 0.1, velocity = speed)] [f32; 2]);

#[derive(Clone, Delta)]
#[delta(step = 0.1)]
struct OnTheType(f32);

#[derive(Clone, Delta)]
enum OnAVariant {
    #[delta(skip)]
    Hidden,
}

#[derive(Clone, Delta)]
struct NanOnAGrid(#[delta(step = 0.1, non_finite)] f32);

fn main() {}
