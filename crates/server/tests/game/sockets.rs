use tickwire_seal::Secrets;
use tickwire_server::*;

use crate::game::Rail;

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
    for admission in [
        Admission::LoopbackOnly,
        Admission::Tokens(Secrets::development_join()),
    ] {
        let builder =
            ServerBuilder::new(Rail, Rail).configure(|config| config.admission = admission);
        assert!(matches!(
            builder.bind("0.0.0.0:0"),
            Err(SetupError::Unprotected(_))
        ));
    }
}

#[test]
fn a_bad_setting_is_named() {
    let builder = ServerBuilder::new(Rail, Rail).configure(|config| config.snapshot_rate = 0);
    assert!(
        builder
            .bind("127.0.0.1:0")
            .unwrap_err()
            .to_string()
            .contains("snapshot_rate")
    );
}
