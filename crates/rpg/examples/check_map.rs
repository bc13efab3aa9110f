//! Prints a map file as the game reads it, or what is wrong with it.

use std::process::ExitCode;

use tickwire_rpg::map::Map;

fn main() -> ExitCode {
    let Some(file) = std::env::args_os().nth(1) else {
        eprintln!("usage: check_map FILE");
        return ExitCode::from(2);
    };
    match Map::read(file) {
        Ok(map) => {
            println!("{map:#?}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
