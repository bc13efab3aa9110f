use tickwire_server::*;

use crate::rail::Rail;

#[test]
fn a_port_in_use_is_named() {
    let first = ServerBuilder::new(Rail, Rail).bind("127.0.0.1:0").unwrap();
    let error = ServerBuilder::new(Rail, Rail)
        .bind(first.local_addr())
        .unwrap_err();
    assert!(
        error.to_string().contains(&first.local_addr().to_string()),
        "{error}"
    );
    assert!(first.is_running());
}

#[test]
fn development_settings_are_refused_on_a_public_address() {
    let refused = ServerBuilder::new(Rail, Rail).bind("0.0.0.0:0");
    assert!(matches!(refused, Err(SetupError::Unprotected(_))));
}

#[test]
fn a_bad_setting_is_named() {
    let builder = ServerBuilder::new(Rail, Rail).configure(|config| config.snapshot_rate = 0);
    let Err(SetupError::Config(error)) = builder.bind("127.0.0.1:0") else {
        panic!("it started");
    };
    assert_eq!(error.setting(), "snapshot_rate");
}
