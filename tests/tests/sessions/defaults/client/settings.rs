//! A client's settings agree with each other, and with the server's.

use std::time::Duration;

use tickwire::client::{ClientConfig, SetupError};
use tickwire::prelude::*;
use tickwire::seal::Entropy;
use tickwire::server::ServerConfig;

use super::field::Field;
use crate::support::SECOND;

fn refused(change: fn(&mut ClientConfig)) -> String {
    let (now, wall) = (std::time::Instant::now(), std::time::UNIX_EPOCH);
    let client = ClientBuilder::direct(Field, "127.0.0.1:1").configure(change);
    match client.build(now, wall, Entropy::from_seed(1)) {
        Err(SetupError::Config(error)) => error.setting().to_owned(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_setting_that_would_lose_input_or_be_ignored_is_refused_by_name() {
    let too_large = refused(|config| config.input.max_packet = 1200);
    assert_eq!(too_large, "input.max_packet");
    let too_rare = refused(|config| config.scene.classic_input_interval = SECOND);
    assert_eq!(too_rare, "scene.classic_input_interval");
    let over_the_most = refused(|config| config.scene.min_interpolation_delay = SECOND);
    assert_eq!(over_the_most, "scene.min_interpolation_delay");
    let endless = refused(|config| config.connect.timeout = Duration::MAX);
    assert_eq!(endless, "connect.timeout");
    let hasty = refused(|config| config.heartbeat.timeout = Duration::ZERO);
    assert_eq!(hasty, "heartbeat.timeout");
}

#[test]
fn the_server_rewinds_past_the_longest_interpolation_delay_and_a_slow_round_trip() {
    let delay = ClientConfig::default().scene.max_interpolation_delay;
    assert!(ServerConfig::default().max_rewind >= delay + SECOND / 2);
}
