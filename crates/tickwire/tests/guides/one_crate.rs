use tickwire_delta::{AckedReader, AckedWriter, Delta, StreamError, View};

#[derive(Clone, Debug, Delta)]
struct Ship {
    #[delta(step = 0.001, velocity = velocity)]
    position: [f32; 2],
    #[delta(step = 0.01)]
    velocity: [f32; 2],
}

#[test]
fn a_steady_ship_takes_two_bytes_a_tick() -> Result<(), StreamError> {
    let mut writer = AckedWriter::new(View::Public);
    let mut reader = AckedReader::<Ship>::new(View::Public);
    let (position, velocity) = ([0.0; 2], [6.0, 0.0]);
    let mut ship = Ship { position, velocity };

    for tick in 0..100 {
        ship.position[0] += ship.velocity[0] / 30.0;
        let message = writer.write(tick, &ship)?; // Send it, with the tick.
        assert!(tick < 10 || message.len() <= 2);
        if tick % 5 == 4 {
            continue; // This one is lost.
        }
        let seen = reader.read(tick, message)?; // Send the tick back.
        assert!(seen.same_as(&ship, View::Public));
        writer.acknowledge(tick);
    }
    Ok(())
}
