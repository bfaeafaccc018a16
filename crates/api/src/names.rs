//! The rules for names and passwords. Each check names the field `name` unless it says otherwise.

use crate::{Problem, Result, Secret};

pub const MAX_NAME_CHARS: usize = 128;
pub const MIN_PASSWORD_CHARS: usize = 8;
pub const MAX_PASSWORD_CHARS: usize = 1024;

fn check(what: &str, name: &str, follows_rule: bool, rule: &str) -> Result<()> {
    let problem = if name.is_empty() {
        Problem::invalid(format!("The {what} needs a name."))
    } else if name.chars().count() > MAX_NAME_CHARS {
        Problem::invalid(format!("The {what}'s name is longer than {MAX_NAME_CHARS} characters."))
    } else if !follows_rule {
        Problem::invalid(format!("`{name}` can't be a {what}'s name."))
    } else {
        return Ok(());
    };
    Err(problem.fix(rule).field("name"))
}

fn is_word(name: &str, also: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(c))
}

const WORD_RULE: &str = "Use letters, digits and _, and start with a letter.";

pub fn check_workspace(name: &str) -> Result<()> {
    check("workspace", name, is_word(name, ""), WORD_RULE)?;
    let rule = "Choose a name that doesn't end in _dev: SQL uses that ending for development.";
    check("workspace", name, !name.to_lowercase().ends_with("_dev"), rule)
}

pub fn check_table(name: &str) -> Result<()> {
    check("table", name, is_word(name, ""), WORD_RULE)
}

pub fn check_column(name: &str) -> Result<()> {
    let fits = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    check("column", name, fits, "Use letters of any script, digits and _.")
}

pub fn check_source(name: &str) -> Result<()> {
    let rule = "Use letters, digits, _ and -, and start with a letter.";
    check("data source", name, is_word(name, "-"), rule)
}

pub fn check_stream(name: &str) -> Result<()> {
    let rule = "Use letters, digits, _ and -, and start with a letter.";
    check("stream", name, is_word(name, "-"), rule)
}

pub fn check_group(name: &str) -> Result<()> {
    let rule = "Use letters, digits, _ and -, and start with a letter.";
    check("resource group", name, is_word(name, "-"), rule)
}

pub fn check_node(name: &str) -> Result<()> {
    let fits = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    check("node", name, fits, "Use letters, digits, _, - and ., and start with a letter.")
}

pub fn check_user(name: &str) -> Result<()> {
    let fits = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c));
    check("user", name, fits, "Use letters, digits, _, -, . and @, and start with a letter.")
}

/// For names that people choose freely, such as a workflow's or a token's.
pub fn check_title(what: &str, name: &str) -> Result<()> {
    let fits = name.trim() == name
        && !name.chars().all(|c| c == '.')
        && !name.chars().any(|c| c.is_control() || "/\\%".contains(c));
    check(what, name, fits, "Leave out /, \\, %, and spaces at either end.")
}

/// Names the field `password`.
pub fn check_password(password: &Secret) -> Result<()> {
    let message = match password.expose().chars().count() {
        ..MIN_PASSWORD_CHARS => {
            format!("A password needs at least {MIN_PASSWORD_CHARS} characters.")
        }
        MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS => return Ok(()),
        _ => format!("A password has at most {MAX_PASSWORD_CHARS} characters."),
    };
    Err(Problem::invalid(message).field("password"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_dataworks_are_accepted() {
        assert_eq!(check_title("workflow", "User profile analysis_MaxCompute"), Ok(()));
        assert_eq!(check_source("user_behavior_analysis_HttpFile"), Ok(()));
        assert_eq!(check_workspace("workshop2024_01"), Ok(()));
        assert_eq!(check_table("user"), Ok(()));
        assert_eq!(check_column("金额"), Ok(()));
    }

    #[test]
    fn names_that_would_be_misread_are_refused() {
        for workspace in ["shop_dev", "shop_DEV", "", "a.b", "1st"] {
            assert!(check_workspace(workspace).is_err(), "{workspace}");
        }
        for title in ["..", "a/b", " a", "a\nb"] {
            assert!(check_title("workflow", title).is_err(), "{title}");
        }
        assert!(check_table("../x").is_err());
        assert!(check_table(&"t".repeat(129)).is_err());
    }
}
