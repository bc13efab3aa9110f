//! A predicting client and a server in one loop, with 50 ms of delay each way and no network.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_delta::Delta;
use tickwire_game::{
    EntityUpdate, Game, InputTiming, NetId, StepContext, StepOutput, Tick, TickRate, Update,
    WorldView,
};
use tickwire_predict::{InputQueue, Scene, SceneConfig};

const DELAY_TICKS: u64 = 3;
const CART: NetId = NetId::new(0, 0);

struct Railway;

#[derive(Clone, Debug, Default, Delta)]
struct Cart {
    x: f32,
}

impl Game for Railway {
    type Input = f32;
    type Entity = Cart;
    type Global = ();
    type Event = ();
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, cart: &mut Cart, speed: &f32, context: &mut StepContext<'_, Self>) {
        cart.x += speed * context.dt();
    }

    fn position(cart: &Cart) -> Option<[f32; 3]> {
        Some([cart.x, 0.0, 0.0])
    }
}

/// The cart is alone, so its step has nothing else to look at.
struct Alone;

impl WorldView<Railway> for Alone {
    fn global(&self) -> &() {
        &()
    }

    fn entity(&self, _: NetId) -> Option<&Cart> {
        None
    }

    fn slot_count(&self) -> usize {
        0
    }

    fn slot(&self, _: usize) -> Option<(NetId, &Cart)> {
        None
    }
}

fn main() {
    let (timing, rate, start) = (InputTiming::Stamped, TickRate::default(), Instant::now());
    let mut scene = Scene::new(
        Arc::new(Railway),
        timing,
        Some(rate),
        SceneConfig::default(),
    );
    scene.set_round_trip(Duration::from_millis(100));
    let mut inputs = InputQueue::<Railway>::new(timing, rate);
    let mut cart = Cart::default();
    let (mut uplink, mut downlink) = (VecDeque::new(), VecDeque::new());

    for tick in (1..=300).map(Tick) {
        // The server.
        while let Some((_, input)) = pop_due(&mut uplink, tick) {
            inputs.handle_input(tick.into(), input);
        }
        let mut output = StepOutput::default();
        let mut context = StepContext::new(Some(CART), tick, rate, &Alone, &mut output);
        Railway.step(&mut cart, &inputs.take(tick).input, &mut context);
        if tick == Tick(200) {
            cart.x += 1.0; // A shove that the client cannot foresee.
        }
        if tick.0 % 4 == 0 {
            let mut entity = EntityUpdate::new(CART, tick, cart.clone());
            entity.controlled = true;
            let mut update = Update::default();
            update.snapshot = Some(tick);
            update.entities.push(entity);
            downlink.push_back((tick + DELAY_TICKS, (update, inputs.report())));
        }

        // The client.
        let now = start + rate.duration_of(tick.0);
        while let Some((_, (mut update, report))) = pop_due(&mut downlink, tick) {
            scene.handle_update(now, &mut update).unwrap();
            if let Some(report) = report {
                scene.handle_report(report);
            }
        }
        scene.set_input(if tick.0 % 120 < 60 { 5.0 } else { -5.0 });
        scene.advance(now);
        while let Some(input) = scene.poll_input() {
            uplink.push_back((tick + DELAY_TICKS, input));
        }
        if let Some(drawn) = scene.entity(CART).filter(|_| tick.0 % 30 == 0) {
            println!(
                "tick {tick:>3}: server {:>5.2}, drawn {:>5.2}",
                cart.x, drawn.x
            );
        }
    }
    let stats = scene.stats();
    println!(
        "{} of {} reconciles corrected",
        stats.corrections, stats.reconciles
    );
    if let Some(divergence) = &stats.last_divergence {
        println!(
            "`{}` differed at tick {}",
            divergence.field, divergence.tick
        );
    }
    let last_surprise = stats.last_divergence.as_ref().map(|it| it.tick);
    assert_eq!(last_surprise, Some(Tick(200)));
}

fn pop_due<T>(line: &mut VecDeque<(Tick, T)>, now: Tick) -> Option<(Tick, T)> {
    (line.front()?.0 <= now).then(|| line.pop_front())?
}

#[test]
fn nothing_after_the_shove_is_mispredicted() {
    main();
}
