//! A server that takes browsers.

use dots::{Dots, OneDotEach};
use tickwire::prelude::*;
use tickwire::server::WebConfig;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = ServerBuilder::new(Dots, OneDotEach).web(WebConfig::default());
    let _server = server.bind("127.0.0.1:9000")?;
    loop {
        std::thread::park();
    }
}
