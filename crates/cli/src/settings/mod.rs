//! The settings file. Its keys are the long flags, so the two cannot drift apart.

mod fault;

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::de::{DeTable, DeValue};

use self::fault::{BACKSLASH, Fault};
use crate::options::END_OF_ITEM;

/// The flag that names the file. The commands that have it can share one file.
const CONFIG: &str = "config";

/// `cli` without the variables that are blank, as Compose leaves them for `${NAME:-}`. A secret
/// keeps its variable, so that its parser can refuse it.
pub(crate) fn without_blank_variables(cli: Command) -> Command {
    let is_blank = |name| std::env::var(name).is_ok_and(|value| value.trim().is_empty());
    let cli = cli.mut_args(|arg| {
        // Redis's URL is hidden for the password that it may hold, and is no secret itself.
        let is_secret = arg.is_hide_env_values_set() && arg.get_id() != "redis";
        match !is_secret && arg.get_env().map(OsString::from).is_some_and(is_blank) {
            true => arg.env(None),
            false => arg,
        }
    });
    cli.mut_subcommands(without_blank_variables)
}

/// `args`, followed by a flag for each setting in the file that no flag or variable gives.
pub(crate) fn expand(mut cli: Command, mut args: Vec<OsString>) -> Result<Vec<OsString>, String> {
    // What is missing may be in the file, and what is wrong is reported by the final parse.
    let Ok(matches) = cli.clone().ignore_errors(true).try_get_matches_from(&args) else {
        return Ok(args);
    };
    let Some((name, given)) = matches.subcommand() else {
        return Ok(args);
    };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>(CONFIG) else {
        return Ok(args);
    };
    let bytes =
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    cli.build();
    let file = File {
        cli: &cli,
        command: name,
        given,
        folder: path.parent().unwrap_or(Path::new("")),
    };
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let unreadable =
        |letter| letter == '\0' || (malformed && letter == char::REPLACEMENT_CHARACTER);
    let flags = match text.find(unreadable) {
        Some(at) => Err(Fault {
            at,
            cause: "the text is not UTF-8; save the file as UTF-8".to_owned(),
        }),
        None => file.flags(&text),
    };
    args.extend(flags.map_err(|Fault { at, cause }| {
        let (line, column) = fault::position(&text, at);
        format!("{}:{line}:{column}: {cause}", path.display())
    })?);
    Ok(args)
}

struct File<'a> {
    cli: &'a Command,
    command: &'a str,
    given: &'a ArgMatches,
    folder: &'a Path,
}

impl File<'_> {
    fn flags(&self, text: &str) -> Result<Vec<OsString>, Fault> {
        if text.trim().is_empty() {
            let cause = "the file is empty; if that is meant, put a comment in it".to_owned();
            return Err(Fault { at: 0, cause });
        }
        let table = DeTable::parse(text).map_err(|error| Fault::of_syntax(text, &error))?;
        let mut entries: Vec<_> = table.get_ref().iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let (mut flags, mut seen) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            let at = |at| move |cause| Fault { at, cause };
            let (at_key, at_value) = (at(key.span().start), at(value.span().start));
            let key = key.get_ref();
            if value.get_ref().is_table() {
                return Err(at_key(format!(
                    "{key:?} is a table, and every setting belongs at the top level"
                )));
            }
            let (name, arg) = self.setting(key).map_err(at_key)?;
            if seen.contains(&name) {
                return Err(at_key(format!("{key:?} is given twice")));
            }
            seen.push(name);
            let flag = self.flag(name, arg, value.get_ref());
            let flag = flag.map_err(|cause| at_value(format!("{key}: {cause}")))?;
            flags.extend(flag.filter(|_| self.is_open(arg)));
        }
        Ok(flags)
    }

    /// Those of every command that takes a file, since another of them may read this one too.
    fn settings(&self) -> impl Iterator<Item = (&str, &Arg)> {
        let takes_a_file =
            |command: &&Command| command.get_arguments().any(|arg| arg.get_id() == CONFIG);
        let args = self
            .cli
            .get_subcommands()
            .filter(takes_a_file)
            .flat_map(Command::get_arguments);
        let named = args.filter_map(|arg| Some((arg.get_long()?, arg)));
        named.filter(|(name, _)| ![CONFIG, "help", "version"].contains(name))
    }

    fn setting(&self, key: &str) -> Result<(&str, &Arg), String> {
        let wanted = key.trim().to_lowercase().replace('_', "-");
        // It is another name for a different flag in each command, and they may share the file.
        if wanted == "listen" {
            return Err(r#"in a file, "listen" is called "gateway" or "game""#.to_owned());
        }
        self.settings()
            .find(|(name, _)| *name == wanted)
            .ok_or_else(|| {
                let likeness = |(name, arg): &(&str, &Arg)| match arg.get_env() {
                    Some(variable) if variable.eq_ignore_ascii_case(key) => 1.0,
                    _ => strsim::jaro(name, &wanted),
                };
                let closest = self
                    .settings()
                    .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
                match closest.filter(|closest| likeness(closest) > 0.8) {
                    Some((name, _)) => format!(
                        "unknown setting {key:?}; did you mean {:?}?",
                        name.replace('-', "_")
                    ),
                    None => format!(
                        "unknown setting {key:?}; `tickwire {} --help` lists them",
                        self.command
                    ),
                }
            })
    }

    /// Whether this command has the flag, and nothing has set it yet.
    fn is_open(&self, arg: &Arg) -> bool {
        let mut own = self
            .cli
            .find_subcommand(self.command)
            .into_iter()
            .flat_map(Command::get_arguments);
        own.any(|own| own.get_id() == arg.get_id())
            && matches!(
                self.given.value_source(arg.get_id().as_str()),
                None | Some(ValueSource::DefaultValue)
            )
    }

    /// The flag that says the same. A switch that is off has none.
    fn flag(&self, name: &str, arg: &Arg, value: &DeValue<'_>) -> Result<Option<OsString>, String> {
        if !arg.get_action().takes_values() {
            let on = value
                .as_bool()
                .ok_or("expected true or false, without quotes")?;
            return Ok(on.then(|| format!("--{name}").into()));
        }
        let (parser, text) = (arg.get_value_parser(), words(arg, value)?);
        let mut flag = OsString::from(format!("--{name}="));
        if parser.type_id() == TypeId::of::<PathBuf>() {
            if text.trim_end().contains(char::is_control) {
                return Err(format!("the path has a control character: {BACKSLASH}"));
            }
            flag.push(self.folder.join(text.trim()));
            return Ok(Some(flag));
        }
        let alone =
            Command::new("").arg(Arg::new("value").long("value").value_parser(parser.clone()));
        alone
            .try_get_matches_from(["", &format!("--value={}", text.trim())])
            .map_err(|error| match (error.source(), error.kind()) {
                (Some(cause), _) => cause.to_string(),
                (None, ErrorKind::InvalidValue) => "expected a value".to_owned(),
                (None, kind) => kind.to_string(),
            })?;
        flag.push(text.trim());
        Ok(Some(flag))
    }
}

/// A value as it would be typed after its flag.
fn words(arg: &Arg, value: &DeValue<'_>) -> Result<String, String> {
    // As a number, a secret such as 0x10 or 1_0 would not be what was written.
    let is_secret = arg.is_hide_env_values_set();
    let is_secrets = arg.get_value_parser().type_id() == TypeId::of::<tickwire::seal::Secrets>();
    let separator = (arg.get_value_delimiter()).or(is_secrets.then_some(END_OF_ITEM));
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) if !is_secret => {
            i64::from_str_radix(number.as_str(), number.radix())
                .map(|number| number.to_string())
                .map_err(|error| error.to_string())
        }
        DeValue::Float(number) if !is_secret => Ok(number.as_str().to_owned()),
        DeValue::Boolean(on) if !is_secret => Ok(on.to_string()),
        DeValue::Array(items) if separator.is_some() => {
            let texts: Option<Vec<_>> = items.iter().map(|item| item.get_ref().as_str()).collect();
            let texts = texts.ok_or("expected a list of text in quotes")?;
            let items = texts.iter().flat_map(|text| text.chars().chain(separator));
            Ok(items.collect())
        }
        _ if is_secret => Err("expected text in quotes".to_owned()),
        other => Err(format!(
            "expected text or a number, not this {}",
            other.type_str()
        )),
    }
}

#[cfg(test)]
mod tests;
