//! What commands read: files, standard input and parameters.

use std::{
    fs::File,
    io::{self, BufRead, IsTerminal, Read},
    path::Path,
};

use clap::Args;
use console::Term;
use headrace_api::{
    Problem, ProblemKind, Result, Secret, endpoint::MAX_BODY_BYTES, params::Params,
    script::PARAMS_VARIABLE, words::size,
};

const MAX_LINE_BYTES: u64 = 64 << 10;

/// The next line of standard input.
pub fn password_from_stdin() -> Result<Secret> {
    secret_from_stdin("password")
}

/// The next line of standard input. A terminal is asked for `what`, and doesn't show the answer.
pub fn secret_from_stdin(what: &str) -> Result<Secret> {
    let read = || {
        let terminal = Term::stderr();
        if io::stdin().is_terminal() && terminal.is_term() {
            terminal.write_str(&format!("Enter the {what}: "))?;
            return terminal.read_secure_line();
        }
        let mut lines = io::stdin().lock().take(MAX_LINE_BYTES + 1).lines();
        lines.next().unwrap_or(Ok(String::new()))
    };
    let refuse = |cause: &str| Problem::invalid(format!("The {what} on standard input {cause}."));
    match read().map_err(|cause| refuse(&format!("can't be read: {cause}")))? {
        line if line.is_empty() => Err(refuse("is empty").fix("Pipe it in as one line.")),
        line if line.len() as u64 > MAX_LINE_BYTES => Err(refuse("is too long")),
        line => Ok(line.into()),
    }
}

/// A UTF-8 file's text, without a byte order mark. `-` is standard input.
pub fn text_file(path: &Path) -> Result<String> {
    let name = path.display();
    let read = || -> io::Result<Vec<u8>> {
        let file: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        file.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes =
        read().map_err(|cause| Problem::invalid(format!("`{name}` can't be read: {cause}.")))?;
    if bytes.len() > MAX_BODY_BYTES {
        let message = format!("`{name}` is larger than {}.", size(MAX_BODY_BYTES as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message));
    }
    let text = String::from_utf8(bytes).map_err(|_| {
        Problem::invalid(format!("`{name}` is not UTF-8 text.")).fix("Save it as UTF-8.")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Reads an argument such as `bizdate=20270131`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let found = text.split_once('=').filter(|(name, _)| !name.is_empty());
    found.map(|(name, value)| (name.into(), value.into())).ok_or("join the two parts with =")
}

#[derive(Args)]
pub struct Parameters {
    /// A value for ${NAME}. Unless given, bizdate is yesterday in the workspace's time zone.
    /// DataX's "-Dname=value -Dother=value" works too
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE", value_parser = pairs)]
    #[arg(allow_hyphen_values = true)]
    pairs: Vec<Params>,
    /// Inside a script, its node's parameters
    #[arg(long, hide = true, env = PARAMS_VARIABLE, value_parser = from_json)]
    node_params: Option<Params>,
}

fn from_json(text: &str) -> serde_json::Result<Params> {
    serde_json::from_str(text)
}

fn pairs(text: &str) -> Result<Params, &'static str> {
    let Some(list) = text.trim().strip_prefix("-D") else { return Ok([pair(text)?].into()) };
    let unquoted = |(name, value): (String, String)| {
        let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        (name, inside('\'').or(inside('"')).unwrap_or(&value).to_owned())
    };
    list.split(" -D").map(|one| pair(one.trim()).map(unquoted)).collect()
}

impl From<Parameters> for Params {
    fn from(parameters: Parameters) -> Self {
        parameters.node_params.into_iter().chain(parameters.pairs).flatten().collect()
    }
}
