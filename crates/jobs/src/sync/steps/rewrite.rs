//! The steps that change one column's text. Positions count characters.

use std::{fmt::Write, sync::LazyLock};

use arrow::array::{Array, StringArray, StringBuilder};
use headrace_api::{
    Problem, ProblemKind, Result,
    sync::{Digest, Side, Step},
    words::grouped,
};
use md5::{Digest as _, Md5};
use regex::{Captures, Regex};
use sha1::{Digest as _, Sha1};

/// How much a step may add to a batch's text.
const MAX_GROWTH: usize = 64 << 20;
const MAX_PADDED_CHARS: u32 = 4000;

pub enum Rewrite {
    /// `with` is in the syntax of [`Captures::expand`].
    Replace {
        find: Regex,
        with: String,
    },
    Substring {
        start: usize,
        length: usize,
    },
    Splice {
        start: usize,
        length: usize,
        with: String,
    },
    Pad {
        side: Side,
        length: usize,
        filler: String,
    },
    Digest {
        digest: Digest,
        upper_case: bool,
    },
}

impl Rewrite {
    pub fn new(step: &Step) -> Result<Self> {
        Ok(match step.clone() {
            Step::Replace { find, with, regex: false, .. } => Self::Replace {
                find: pattern(&regex::escape(&find), "find")?,
                with: with.replace('$', "$$"),
            },
            Step::Replace { find, with, .. } => {
                let find = pattern(&find, "find")?;
                Self::Replace { with: template(&with, &find)?, find }
            }
            Step::DxSubstr { start, length, .. } => {
                Self::Substring { start: start as usize, length: length as usize }
            }
            Step::DxReplace { start, length, with, .. } => {
                Self::Splice { start: start as usize, length: length as usize, with }
            }
            Step::DxPad { length, .. } if length > MAX_PADDED_CHARS => {
                let most = grouped(MAX_PADDED_CHARS.into());
                let message = format!("Text is padded to at most {most} characters.");
                return Err(Problem::invalid(message).field("length"));
            }
            Step::DxPad { side, length, filler, .. } => {
                Self::Pad { side, length: length as usize, filler }
            }
            Step::DxDigest { digest, upper_case, .. } => Self::Digest { digest, upper_case },
            Step::Filter { .. }
            | Step::Compute { .. }
            | Step::DxFilter { .. }
            | Step::Mask { .. } => {
                return Err(Problem::internal("this step rewrites no text"));
            }
        })
    }

    /// The new texts, and the rows that are too short for the step, which are null among them.
    pub fn apply(&self, texts: &StringArray) -> Result<(StringArray, Vec<usize>)> {
        let mut values = StringBuilder::with_capacity(texts.len(), texts.len() * 16);
        let (mut new, mut too_short, mut room) = (String::new(), Vec::new(), MAX_GROWTH);
        let null_is_empty = matches!(self, Self::Pad { .. } | Self::Digest { .. });
        for (row, text) in texts.iter().enumerate() {
            let Some(text) = text.or(null_is_empty.then_some("")) else {
                values.append_null();
                continue;
            };
            new.clear();
            room += text.len();
            let done = self.write(text, &mut new, room);
            room = room.checked_sub(new.len()).ok_or_else(too_much)?;
            values.append_option(done.map(|()| &new));
            too_short.extend(done.is_none().then_some(row));
        }
        Ok((values.finish(), too_short))
    }

    /// May give up once `new` is longer than `room`.
    fn write(&self, text: &str, new: &mut String, room: usize) -> Option<()> {
        match self {
            Self::Replace { find, with } => {
                let mut done = 0;
                for found in find.captures_iter(text) {
                    let whole = found.get_match();
                    new.push_str(&text[done..whole.start()]);
                    found.expand(with, new);
                    done = whole.end();
                    if new.len() > room {
                        break;
                    }
                }
                new.push_str(&text[done..]);
            }
            Self::Substring { start, length } => new.push_str(cut(text, *start, *length)?[1]),
            Self::Splice { start, length, with } => {
                let [before, _, after] = cut(text, *start, *length)?;
                new.extend([before, with, after]);
            }
            Self::Pad { side, length, filler } => {
                let kept = cut(text, 0, *length)?[1];
                let padding = filler.chars().cycle().take(length - kept.chars().count());
                match side {
                    Side::Left => new.extend(padding.chain(kept.chars())),
                    Side::Right => new.extend(kept.chars().chain(padding)),
                }
            }
            Self::Digest { digest, upper_case } => {
                let bytes = match digest {
                    Digest::Md5 => Md5::digest(text).to_vec(),
                    Digest::Sha1 => Sha1::digest(text).to_vec(),
                };
                bytes.iter().try_for_each(|byte| write!(new, "{byte:02x}")).ok()?;
                if *upper_case {
                    new.make_ascii_uppercase();
                }
            }
        }
        Some(())
    }
}

/// The text before `start`, up to `length` characters from there, and the rest.
fn cut(text: &str, start: usize, length: usize) -> Option<[&str; 3]> {
    let offset =
        |text: &str, chars| text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(chars);
    let (before, rest) = text.split_at(offset(text, start)?);
    let (middle, after) = rest.split_at(offset(rest, length).unwrap_or(rest.len()));
    Some([before, middle, after])
}

pub fn pattern(text: &str, field: &str) -> Result<Regex> {
    Regex::new(text).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let cause = cause.trim_end_matches('.');
        Problem::invalid(format!("The regular expression can't be used: {cause}."))
            .fix("Put a backslash before a sign that stands for itself.")
            .field(field)
    })
}

/// The library would take `$1st` for a group of that name, and an unknown group for empty text.
fn template(with: &str, find: &Regex) -> Result<String> {
    static DOLLAR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\$|([0-9]+)|\{(\w+)\})?").expect("it is a constant"));
    let mut unknown = None;
    let template = DOLLAR.replace_all(with, |found: &Captures| {
        let Some(group) = found.get(1).or(found.get(2)).map(|it| it.as_str()) else {
            return "$$".into();
        };
        let is_numbered = group.parse().is_ok_and(|number: usize| number < find.captures_len());
        if !is_numbered && !find.capture_names().any(|name| name == Some(group)) {
            unknown = Some(group.to_owned());
        }
        format!("${{{group}}}")
    });
    match unknown {
        None => Ok(template.into_owned()),
        Some(group) => {
            Err(Problem::invalid(format!("The regular expression has no group {group}."))
                .fix("Put the part to keep in brackets, or write $$ for a dollar sign.")
                .field("with"))
        }
    }
}

fn too_much() -> Problem {
    let message = format!("It adds more than {} MiB to a batch's text.", MAX_GROWTH >> 20);
    Problem::new(ProblemKind::TooLarge, message).fix("Use a shorter replacement.")
}
