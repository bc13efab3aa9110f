use tickwire_game::{StampedInput, Tick, TickRate};

use super::arena::{Arena, Event, Referee, Role, shooting};
use crate::lane::{LaneConfig, PacketError};
use crate::{Reliability, Replica, Replicator, WorldConfig};

#[test]
fn each_input_acts_once_and_is_seen_although_packets_are_lost_and_doubled() {
    let (rate, world, lane) = (
        TickRate::default(),
        WorldConfig::default(),
        LaneConfig::default(),
    );
    let mut server = Replicator::new(Arena, Referee, rate, world, lane).unwrap();
    let [shooter, watcher] =
        [Role::Fighter, Role::Watcher].map(|role| server.join("", role).unwrap());
    let (mut replicas, mut bangs) = ([(); 2].map(|()| Replica::<Arena>::default()), 0);
    // Long enough for the stamp of the last shot to come round again.
    for tick in 1..35_000 {
        if tick <= 20 {
            let input = StampedInput::new(Tick(tick), shooting(1));
            replicas[0].push_input(input).unwrap();
        }
        while let Some(packet) = replicas[0].poll_packet() {
            for _ in 0..[2, 1, 0][tick as usize % 3] {
                for input in server.receive(shooter, packet).unwrap() {
                    server.set_input(shooter, input);
                }
            }
        }
        server.tick();
        if tick < 50 || tick % 1000 == 0 {
            server.snapshot(|player, how, bytes| {
                if how == Reliability::Reliable || tick % 4 != 1 {
                    let update = replicas[usize::from(player == watcher)]
                        .receive(how, bytes)
                        .unwrap();
                    bangs += update
                        .events
                        .iter()
                        .filter(|one| one.event == Event::Bang)
                        .count();
                }
            });
        }
    }
    assert_eq!(bangs, 20);
    for cut_short in [&[][..], &[5, 0]] {
        assert!(matches!(
            server.receive(shooter, cut_short),
            Err(PacketError::Malformed(_))
        ));
    }
}
