//! `${name}` parameters.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};

use crate::{Problem, ProblemKind, Result};

pub const MAX_PARAMS: usize = 256;

/// Values by parameter name.
pub type Params = BTreeMap<String, String>;

/// The business date's parameter. Unless given, it is yesterday in the workspace's time zone.
pub const BIZDATE: &str = "bizdate";

/// A date as `${bizdate}` spells it: `20270131`.
pub fn format_bizdate(date: NaiveDate) -> String {
    format!("{:04}{:02}{:02}", date.year(), date.month(), date.day())
}

/// Reads `20270131` or `2027-01-31`.
pub fn parse_bizdate(text: &str) -> Result<NaiveDate> {
    let date = match text.len() {
        8 => NaiveDate::parse_from_str(text, "%Y%m%d").ok(),
        10 => NaiveDate::parse_from_str(text, "%Y-%m-%d").ok(),
        _ => None,
    };
    date.ok_or_else(|| {
        Problem::invalid(format!("`{text}` is not a business date."))
            .fix("Write it as yyyymmdd, such as 20270131.")
            .field(BIZDATE)
    })
}

/// Refuses what would have `text` work on a day that was not meant: a business date that no
/// calendar has, or a parameter that goes unused while the business date is left to its default.
pub fn check_given(params: &Params, text: &str) -> Result<()> {
    if params.len() > MAX_PARAMS {
        return Err(Problem::invalid(format!("At most {MAX_PARAMS} parameters can be given.")));
    }
    let is_used = |name: &str| text.contains(&format!("${{{name}}}"));
    match params.get(BIZDATE) {
        Some(day) if day.len() == 8 && day.bytes().all(|b| b.is_ascii_digit()) => {
            parse_bizdate(day).map(drop)
        }
        None if is_used(BIZDATE) => match params.keys().find(|name| !is_used(name)) {
            Some(unused) => Err(Problem::invalid(format!(
                "Nothing uses the parameter `{unused}`, and `${{bizdate}}` would be yesterday."
            ))
            .fix("Give `bizdate` a value, or leave that parameter out.")),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

/// Fills in the parameters of plain text, such as a file's path or a partition's value.
pub fn expand_text(text: &str, params: &Params) -> Result<String> {
    // Left as text, these would name the same partition or file every day.
    let unsupported = ["$[", "$cyctime", "$gmtdate", "$bizmonth"];
    if let Some(form) = unsupported.iter().find(|form| text.contains(**form)) {
        return Err(Problem::invalid(format!(
            "DataWorks's `{form}` parameters are not supported."
        ))
        .fix("Use ${bizdate}, or a ${name} of your own."));
    }
    let mut expanded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let taken = match parameter_at(rest, params)? {
            Some(found) => {
                expanded += found.value;
                check_growth(text, &expanded)?;
                found.length
            }
            None => {
                expanded.push(next);
                next.len_utf8()
            }
        };
        rest = &rest[taken..];
    }
    Ok(expanded)
}

/// Whose rules for comments apply. Both have `'` and `"` strings with backslash escapes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Warehouse,
    Mysql,
    Postgres,
}

impl Dialect {
    /// The text that ends the comment with which `sql` starts, if it starts with one.
    fn comment_end(self, sql: &str) -> Option<&'static str> {
        let line_comment = match self {
            Self::Warehouse => sql.starts_with("--") || sql.starts_with("//"),
            Self::Postgres => sql.starts_with("--"),
            Self::Mysql => {
                let dashes = sql.strip_prefix("--");
                sql.starts_with('#') || dashes.is_some_and(|r| r.starts_with(char::is_whitespace))
            }
        };
        if line_comment { Some("\n") } else { sql.starts_with("/*").then_some("*/") }
    }
}

/// Fills in the parameters of SQL so that a value never becomes code: inside a string it is
/// escaped, and elsewhere it must be a name or a number. Comments are left as they are.
pub fn expand_sql(sql: &str, params: &Params, dialect: Dialect) -> Result<String> {
    let mut expanded = String::with_capacity(sql.len());
    let mut open_quote = None;
    let mut rest = sql;
    while let Some(next) = rest.chars().next() {
        let in_string = matches!(open_quote, Some('\'' | '"'));
        if let Some(found) = parameter_at(rest, params)? {
            if in_string {
                escape_into(&mut expanded, found.value);
            } else {
                let bare = found.as_bare_word()?;
                // `1-${n}` with a negative value must not start a comment.
                if bare.starts_with('-') && expanded.ends_with('-') {
                    expanded.push(' ');
                }
                expanded += bare;
            }
            check_growth(sql, &expanded)?;
            rest = &rest[found.length..];
            continue;
        }
        let mut taken = next.len_utf8();
        match (open_quote, next) {
            (Some(_), '\\') if in_string => {
                taken += rest[1..].chars().next().map_or(0, char::len_utf8)
            }
            (Some(quote), _) if quote == next => open_quote = None,
            (None, '\'' | '"' | '`') => open_quote = Some(next),
            (None, _) => {
                if let Some(end) = dialect.comment_end(rest) {
                    let opener = if end == "*/" { 2 } else { 1 };
                    taken =
                        rest[opener..].find(end).map_or(rest.len(), |at| opener + at + end.len());
                }
            }
            (Some(_), _) => {}
        }
        expanded += &rest[..taken];
        rest = &rest[taken..];
    }
    Ok(expanded)
}

/// A long value that is named many times could otherwise fill the server's memory.
fn check_growth(text: &str, expanded: &str) -> Result<()> {
    if expanded.len() > 4 * text.len() + (64 << 10) {
        let message = "The parameters make the text over four times as long, and 64 KiB more.";
        return Err(Problem::new(ProblemKind::TooLarge, message).fix("Give them shorter values."));
    }
    Ok(())
}

/// Text as a SQL string, quotes included.
pub fn sql_string(text: &str) -> String {
    let mut literal = String::from('\'');
    escape_into(&mut literal, text);
    literal.push('\'');
    literal
}

fn escape_into(literal: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => literal.extend(['\\', c]),
            '\n' => literal.push_str("\\n"),
            _ => literal.push(c),
        }
    }
}

struct Parameter<'a> {
    name: &'a str,
    value: &'a str,
    /// The length of `${name}` in bytes.
    length: usize,
}

impl<'a> Parameter<'a> {
    fn as_bare_word(&self) -> Result<&'a str> {
        let is_name = self.value.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
        let is_negative_number = self.value.strip_prefix('-').is_some_and(|digits| {
            digits.parse::<f64>().is_ok() && digits.chars().all(|c| c.is_ascii_digit() || c == '.')
        });
        if (is_name && !self.value.is_empty()) || is_negative_number {
            return Ok(self.value);
        }
        let name = self.name;
        Err(Problem::invalid(format!(
            "The value of `${{{name}}}` is not a name or a number, and it stands outside quotes."
        ))
        .fix(format!("Write '${{{name}}}' to use it as text.")))
    }
}

fn parameter_at<'a>(text: &'a str, params: &'a Params) -> Result<Option<Parameter<'a>>> {
    let Some(after_dollar) = text.strip_prefix('$') else { return Ok(None) };
    let Some(inside) = after_dollar.strip_prefix('{') else {
        let name = after_dollar.split(|c: char| !c.is_alphanumeric() && c != '_').next();
        return match name.filter(|name| params.contains_key(*name)) {
            Some(name) => Err(Problem::invalid(format!("`${name}` lacks its braces."))
                .fix(format!("Write ${{{name}}}."))),
            None => Ok(None),
        };
    };
    let end = inside.find(|c: char| !(c.is_alphanumeric() || "_-+.*".contains(c)));
    let Some(end) = end.filter(|&end| end > 0 && inside[end..].starts_with('}')) else {
        return Ok(None);
    };
    let name = &inside[..end];
    let value = params.get(name).ok_or_else(|| {
        Problem::invalid(format!("The parameter `${{{name}}}` has no value."))
            .fix(format!("Give it one, as with `-p {name}=…`."))
            .suggest(name, params.keys().map(String::as_str))
    })?;
    Ok(Some(Parameter { name, value, length: end + 3 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(sql: &str, value: &str) -> Result<String> {
        expand_sql(sql, &Params::from([("v".into(), value.into())]), Dialect::Warehouse)
    }

    #[test]
    fn a_value_never_becomes_code() {
        for (sql, value, expected) in [
            ("dt='${v}'", "20270101", "dt='20270101'"),
            ("a='${v}'", "1' OR '1'='1", r"a='1\' OR \'1\'=\'1'"),
            ("a=\"${v}\"", "\\\"", r#"a="\\\"""#),
            (r"'it\'s ${v}'", "'", r"'it\'s \''"),
            ("'it''s ${v}'", "'", r"'it''s \''"),
            ("from t_${v}", "2027", "from t_2027"),
            ("1-${v}", "-2", "1- -2"),
            ("// it's ${gone}\n${v}", "1", "// it's ${gone}\n1"),
            ("/*/ ' */ ${v}", "1", "/*/ ' */ 1"),
        ] {
            assert_eq!(expand(sql, value).as_deref(), Ok(expected), "{sql}");
        }
        for (sql, value) in [("a=${v}", "1 OR 1"), ("-- '\n${v}", "a b"), ("`${v}`", "a`")] {
            assert!(expand(sql, value).is_err(), "{sql}");
        }
    }

    #[test]
    fn a_parameter_without_a_value_is_an_error() {
        let params = Params::from([(BIZDATE.into(), "20270101".into())]);
        assert_eq!(expand_text("/${bizdate}/$a${", &params).as_deref(), Ok("/20270101/$a${"));
        let problem = expand_text("${bizdat}", &params).unwrap_err();
        assert_eq!(problem.fix.as_deref(), Some("Did you mean `bizdate`?"));
    }

    #[test]
    fn a_slip_does_not_write_to_the_wrong_day() {
        let given = |name: &str, value: &str| Params::from([(name.into(), value.into())]);
        for text in ["$bizdate", "$[yyyymmdd-1]", "$cyctime"] {
            assert!(expand_text(text, &given(BIZDATE, "20270105")).is_err(), "{text}");
        }
        assert!(expand("dt='$v'", "1").is_err());
        assert!(check_given(&given("bizdat", "20270105"), "dt=${bizdate}").is_err());
        assert!(check_given(&given(BIZDATE, "20271345"), "dt=${bizdate}").is_err());
        assert_eq!(check_given(&given("site", "eu"), "${bizdate}/${site}"), Ok(()));
        assert_eq!(check_given(&given(BIZDATE, "2027-01-05"), "dt=${bizdate}"), Ok(()));
    }

    #[test]
    fn values_cannot_multiply_without_bound() {
        let long = "x".repeat(60_000);
        assert!(expand("'${v}'", &long).is_ok());
        assert_eq!(expand("'${v}${v}'", &long).unwrap_err().kind, ProblemKind::TooLarge);
    }

    #[test]
    fn a_business_date_is_a_real_day() {
        assert_eq!(parse_bizdate("2028-02-29").map(format_bizdate).as_deref(), Ok("20280229"));
        assert!(parse_bizdate("20270229").is_err());
        assert!(parse_bizdate("2027011").is_err());
    }
}
