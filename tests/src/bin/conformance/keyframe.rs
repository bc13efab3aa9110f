//! The keyframe stream on the walker trace: its size, and what is usable under loss.

use anyhow::{Context, Result, bail, ensure};
use tickwire_delta::{Delta, KeyframeReader, KeyframeWriter, StreamError, View};

use crate::suite::Suite;

const TICK_RATE: u32 = 30;
const MAX_BYTES: f64 = 14.0;
const READERS: u64 = 50;

#[derive(Clone, Delta)]
struct Body {
    #[delta(step = 0.001, velocity = velocity)]
    position: [f32; 3],
    #[delta(quaternion, step = 0.08_f64.to_radians())]
    rotation: [f32; 4],
    #[delta(step = 0.01)]
    velocity: [f32; 3],
}

struct Sent {
    tick: u32,
    body: Body,
    message: Vec<u8>,
}

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let path = suite.dir().join("traces/walker.csv");
    let text = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let mut writer = KeyframeWriter::new(View::Public, TICK_RATE);
    let mut sent = Vec::new();
    for row in text.lines().skip(1) {
        let cells = row
            .split(',')
            .map(str::parse)
            .collect::<Result<Vec<f32>, _>>()?;
        let [tick, _, x, y, z, qx, qy, qz, qw, vx, vy, vz] = cells[..] else {
            bail!("expected 12 columns in {row}");
        };
        let (tick, body) = (
            tick as u32,
            Body {
                position: [x, y, z],
                rotation: [qx, qy, qz, qw],
                velocity: [vx, vy, vz],
            },
        );
        let message = writer.write(tick, &body)?.to_vec();
        sent.push(Sent {
            tick,
            body,
            message,
        });
    }

    suite.case("walker", "size", || {
        let bytes =
            sent.iter().map(|sent| sent.message.len()).sum::<usize>() as f64 / sent.len() as f64;
        println!("  {bytes:.2} B per message (limit {MAX_BYTES})");
        ensure!(bytes <= MAX_BYTES, "{bytes:.2} B per message");
        Ok(())
    });
    for percent in [0, 1, 5, 10] {
        suite.case("walker", &format!("loss {percent}%"), || {
            let share = usable_share(&sent, percent)?;
            println!(
                "  loss {percent}%: {:.1}% of delivered messages usable, none wrong",
                share * 100.0
            );
            ensure!(
                percent > 0 || share == 1.0,
                "a message was discarded without loss"
            );
            Ok(())
        });
    }
    Ok(())
}

/// Plays the stream to several readers, each with its own losses.
fn usable_share(sent: &[Sent], loss_percent: u64) -> Result<f64> {
    let (mut delivered, mut usable, mut seed) = (0_u32, 0_u32, 1_u64);
    for _ in 0..READERS {
        let mut reader = KeyframeReader::new(View::Public);
        for Sent {
            tick,
            body,
            message,
        } in sent
        {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            if (seed >> 33) % 100 < loss_percent {
                continue;
            }
            delivered += 1;
            match reader.read(*tick, message) {
                Err(StreamError::MissingBaseline) => {}
                result => match body.first_difference(result?, View::Public) {
                    Some(difference) => bail!("tick {tick}: {difference}"),
                    None => usable += 1,
                },
            }
        }
    }
    Ok(f64::from(usable) / f64::from(delivered))
}
