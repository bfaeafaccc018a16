//! `--config FILE`: a command's options as TOML. Flags and variables win over the file.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, Parser, parser::ValueSource};
use headrace_api::{Problem, Result};
use toml::{Table, Value};

const VARIABLE: &str = "HEADRACE_CONFIG";
const OPTION: &str = "config";
/// These work on a server's installation, so they take its file, and pass over what they don't need.
const BESIDE_SERVER: [&str; 4] = ["backup", "restore", "move", "recover"];

#[derive(Args)]
pub struct ConfigFile {
    /// A TOML file of options, such as `slots = 8`. Flags and variables win over it
    #[arg(long, env = VARIABLE, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    /// Without links. Jobs are kept from it, since it may hold passwords and says what they may do.
    pub fn real_path(&self) -> Option<PathBuf> {
        self.config.as_ref()?.canonicalize().ok()
    }
}

/// Reads the command line, and the file that it names. Exits on wrong arguments, as clap does.
pub fn parse<P: Parser>() -> Result<P> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let may_have_file = std::env::var_os(VARIABLE).is_some()
        || words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--config"));
    if !may_have_file {
        return Ok(P::parse_from(words));
    }
    let program = P::command();
    // Leniently, since the file may have options that are required.
    let given = program.clone().ignore_errors(true).get_matches_from(&words);
    let (mut command, mut given) = (&program, &given);
    while let Some((name, matches)) = given.subcommand()
        && let Some(inner) = command.find_subcommand(name)
    {
        (command, given) = (inner, matches);
    }
    let Ok(Some(file)) = given.try_get_one::<PathBuf>(OPTION) else {
        return Ok(P::parse_from(words));
    };
    let server = program.find_subcommand("serve");
    let server = server.filter(|_| BESIDE_SERVER.contains(&command.get_name()));
    let mut flags = Vec::new();
    for (key, value) in &read(file)? {
        match option(command, key) {
            Some(option) if is_given(given, option) => {}
            Some(option) => flags.extend(as_flags(option, value).map_err(|needed| {
                Problem::invalid(format!("`{key}` in {} is not {needed}.", file.display()))
            })?),
            None if server.is_some_and(|server| option(server, key).is_some()) => {}
            None => return Err(unknown(file, server.unwrap_or(command), key)),
        }
    }
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let words = [&words[..end], &flags, &words[end..]].concat();
    Ok(P::try_parse_from(words).unwrap_or_else(|error| {
        eprintln!("With the options in {}:", file.display());
        error.exit()
    }))
}

fn read(file: &Path) -> Result<Table> {
    let text = std::fs::read_to_string(file).map_err(|cause| {
        Problem::invalid(format!("{} can't be read: {cause}.", file.display()))
            .fix("Name a TOML file with --config.")
    })?;
    // The parser's own report quotes the line, which may hold a password.
    text.parse().map_err(|cause: toml::de::Error| {
        let before = text.bytes().take(cause.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        let (file, cause) = (file.display(), cause.message().trim_end());
        Problem::invalid(format!("Line {line} of {file} is not TOML: {cause}."))
            .fix("Write each option as in `listen = \"127.0.0.1:3000\"`.")
    })
}

fn keys(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let named = command.get_arguments().filter_map(|option| Some((option.get_long()?, option)));
    named.filter(|(name, _)| *name != OPTION)
}

fn option<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    keys(command).find(|(name, _)| *name == key.replace('_', "-")).map(|(_, option)| option)
}

fn is_given(given: &ArgMatches, option: &Arg) -> bool {
    let source = given.value_source(option.get_id().as_str());
    source.is_some_and(|source| source != ValueSource::DefaultValue)
}

/// An error says what the value would have to be.
fn as_flags(option: &Arg, value: &Value) -> Result<Vec<OsString>, &'static str> {
    let name = option.get_long().unwrap_or_default();
    let flag = |value: &Value| match value {
        Value::String(text) => Ok(format!("--{name}={text}").into()),
        Value::Array(_) | Value::Table(_) => Err("a text or a number"),
        value => Ok(format!("--{name}={value}").into()),
    };
    match (option.get_action(), value) {
        (ArgAction::SetTrue, Value::Boolean(is_set)) => {
            Ok(is_set.then(|| format!("--{name}").into()).into_iter().collect())
        }
        (ArgAction::SetTrue, _) => Err("true or false"),
        (ArgAction::Append, Value::Array(values)) => values.iter().map(flag).collect(),
        (_, value) => flag(value).map(|flag| vec![flag]),
    }
}

fn unknown(file: &Path, command: &Command, key: &str) -> Problem {
    let (file, name) = (file.display(), command.get_name());
    Problem::invalid(format!("`{key}` in {file} is not an option of `{name}`."))
        .fix("A key is the name of an option, as --help lists it, without the leading dashes.")
        .suggest(key, keys(command).map(|(name, _)| name))
}
