//! `tickwire token`.

use std::time::{Duration, SystemTime};

use clap::builder::NonEmptyStringValueParser;
use tickwire::seal::Claims;

use crate::options::{GameId, Login};
use crate::output;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The user to log in as
    #[arg(long, default_value = "dev-player", value_parser = NonEmptyStringValueParser::new(), value_name = "ID")]
    user: String,
    /// The character to play [default: the user's default one]
    #[arg(long, value_name = "ID")]
    character: Option<String>,
    /// How long the token lasts
    #[arg(long, default_value_t = Claims::LOGIN_LIFETIME.as_secs(), value_parser = clap::value_parser!(u64).range(1..=1 << 32), value_name = "S")]
    seconds: u64,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    game: GameId,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let secrets = args.game.apply(args.login.secrets());
    if secrets.is_development() {
        output::progress("signed with a development secret; set JWT_SECRET for a real gateway");
    }
    let mut claims = Claims::login(&args.user, SystemTime::now())
        .with_lifetime(Duration::from_secs(args.seconds));
    claims.character_id.clone_from(&args.character);
    Ok(output::result(secrets.sign(&claims))?)
}
