//! Parameters in SQL, where a value must never become code.

use super::{Parameter, Params, check_growth, parameter_at};
use crate::{Problem, Result};

/// Whose rules for strings, names and comments apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Warehouse,
    /// Values stay values under `NO_BACKSLASH_ESCAPES` and `ANSI_QUOTES` too.
    Mysql,
    Postgres,
}

impl Dialect {
    /// The length of the comment with which `sql` starts, if it starts with one.
    pub fn comment_length(self, sql: &str) -> Option<usize> {
        let dashes = sql.strip_prefix("--");
        let (is_line, line_ends): (bool, &[char]) = match self {
            Self::Warehouse => (dashes.is_some() || sql.starts_with("//"), &['\n', '\r']),
            Self::Postgres => (dashes.is_some(), &['\n', '\r']),
            Self::Mysql => {
                let is_gap = |c: char| c == ' ' || c.is_ascii_control();
                (sql.starts_with('#') || dashes.is_some_and(|r| r.starts_with(is_gap)), &['\n'])
            }
        };
        if is_line {
            return Some(sql.find(line_ends).unwrap_or(sql.len()));
        }
        let mut rest = sql.strip_prefix("/*")?.as_bytes();
        let mut depth = 1;
        while depth > 0 {
            (rest, depth) = match rest {
                [b'*', b'/', after @ ..] => (after, depth - 1),
                [b'/', b'*', after @ ..] if self == Self::Postgres => (after, depth + 1),
                [_, after @ ..] => (after, depth),
                [] => break,
            };
        }
        Some(sql.len() - rest.len())
    }
}

/// Fills in the parameters of SQL so that a value never becomes code: inside a string it is
/// escaped, and elsewhere it must be a name or a number. Comments are left as they are.
pub fn expand_sql(sql: &str, params: &Params, dialect: Dialect) -> Result<String> {
    let expanded = String::with_capacity(sql.len());
    let mut walk = Walk { sql, rest: sql, expanded, params, dialect, in_doubt: false };
    // PostgreSQL reads a string that follows another as more of the same.
    let mut follows_escapes = false;
    while let Some(next) = walk.rest.chars().next() {
        if let Some(length) = dialect.comment_length(walk.rest) {
            // MySQL runs what is in such a comment, so a quote there may open a string.
            let comment = &walk.rest[..length];
            let runs = comment.starts_with("/*!") || comment.starts_with("/*M!");
            walk.in_doubt |= runs && dialect == Dialect::Mysql && comment.contains(QUOTES);
            walk.keep(length);
        } else if let Some(tag) = walk.dollar_tag() {
            walk.dollar_quoted(tag)?;
        } else if let Some(quote) = walk.opening_quote(next, follows_escapes) {
            walk.quoted(quote)?;
            follows_escapes = quote.backslashes;
        } else {
            follows_escapes &= next.is_whitespace();
            if !walk.fill_bare(OUTSIDE)? {
                walk.keep(next.len_utf8());
            }
        }
    }
    Ok(walk.expanded)
}

const QUOTES: [char; 3] = ['\'', '"', '`'];

/// Where a parameter can't be escaped, and what to do about it.
type Unescapable = (&'static str, &'static str);
const OUTSIDE: Unescapable = ("outside quotes", "Put it in single quotes to use it as text.");
const IN_NAME: Unescapable = ("in a quoted name", "Put it in single quotes to use it as text.");
const IN_DOLLARS: Unescapable =
    ("between dollar quotes, which may hold code", "Use it outside them, in single quotes.");
const IN_DOUBT: Unescapable = (
    "after a quote whose meaning depends on the server's settings",
    "Write a quote inside a string by doubling it, as in 'it''s'.",
);

#[derive(Clone, Copy)]
struct Quote {
    mark: char,
    is_string: bool,
    /// Whether a backslash escapes the next character.
    backslashes: bool,
}

struct Walk<'a> {
    sql: &'a str,
    rest: &'a str,
    expanded: String,
    params: &'a Params,
    dialect: Dialect,
    /// Whether the server may see strings begin and end elsewhere than we do.
    in_doubt: bool,
}

impl<'a> Walk<'a> {
    fn keep(&mut self, length: usize) {
        let (kept, rest) = self.rest.split_at(length);
        self.expanded += kept;
        self.rest = rest;
    }

    fn opening_quote(&self, mark: char, follows_escapes: bool) -> Option<Quote> {
        let (is_string, backslashes) = match (self.dialect, mark) {
            (Dialect::Postgres, '\'') => {
                // The prefix may itself have come from a parameter.
                let mut prefixes = ["E", "e", "U&", "u&"].iter();
                let before = prefixes.find_map(|prefix| self.expanded.strip_suffix(prefix));
                (true, follows_escapes || before.is_some_and(|sql| !sql.ends_with(is_in_name)))
            }
            (Dialect::Postgres, '"') | (Dialect::Warehouse | Dialect::Mysql, '`') => (false, false),
            (Dialect::Warehouse | Dialect::Mysql, '\'' | '"') => (true, true),
            _ => return None,
        };
        Some(Quote { mark, is_string, backslashes })
    }

    fn quoted(&mut self, quote: Quote) -> Result<()> {
        self.keep(1);
        while let Some(next) = self.rest.chars().next() {
            let filled = match quote.is_string {
                true if self.in_doubt => self.fill_bare(IN_DOUBT)?,
                true => self.fill_escaped(quote)?,
                false => self.fill_bare(IN_NAME)?,
            };
            if filled {
                continue;
            }
            self.keep(next.len_utf8());
            match self.rest.chars().next() {
                _ if next == quote.mark => break,
                Some(escaped) if next == '\\' && quote.backslashes => {
                    self.in_doubt |= escaped == quote.mark && self.dialect == Dialect::Mysql;
                    self.keep(escaped.len_utf8());
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The `$$` or `$tag$` that opens a string of PostgreSQL's here.
    fn dollar_tag(&self) -> Option<&'a str> {
        let name = self.rest.strip_prefix('$').filter(|_| self.dialect == Dialect::Postgres)?;
        let end = name.find(|c| c == '$' || !is_in_name(c))?;
        let opens = name[end..].starts_with('$')
            && !name.starts_with(|first: char| first.is_ascii_digit())
            && !self.expanded.ends_with(is_in_name);
        opens.then(|| &self.rest[..end + 2])
    }

    fn dollar_quoted(&mut self, tag: &str) -> Result<()> {
        self.keep(tag.len());
        let body = self.expanded.len();
        while let Some(next) = self.rest.chars().next().filter(|_| !self.rest.starts_with(tag)) {
            if !self.fill_bare(IN_DOLLARS)? {
                self.keep(next.len_utf8());
            }
        }
        let body_length = self.expanded.len() - body;
        self.keep(tag.len().min(self.rest.len()));
        match self.expanded[body..].find(tag) {
            Some(end) if end < body_length => {
                Err(Problem::invalid(format!("A parameter's value ends the `{tag}` string early."))
                    .fix("Choose another tag."))
            }
            _ => Ok(()),
        }
    }

    /// Fills in the parameter that stands here, if one does.
    fn fill_bare(&mut self, (place, fix): Unescapable) -> Result<bool> {
        let Some(found) = parameter_at(self.rest, self.params)? else { return Ok(false) };
        let Parameter { name, value, .. } = found;
        if !is_name_or_number(value) {
            return Err(Problem::invalid(format!(
                "The value of `${{{name}}}` is not a name or a number, and it stands {place}."
            ))
            .fix(fix));
        }
        // `1-${n}` with a negative value must not start a comment.
        if value.starts_with('-') && self.expanded.ends_with('-') {
            self.expanded.push(' ');
        }
        self.expanded += value;
        self.pass(&found)
    }

    fn fill_escaped(&mut self, quote: Quote) -> Result<bool> {
        let Some(found) = parameter_at(self.rest, self.params)? else { return Ok(false) };
        if self.dialect == Dialect::Warehouse {
            escape_into(&mut self.expanded, found.value);
        } else {
            // Unlike `\'`, a doubled quote stays inside the string in every mode.
            for c in found.value.chars() {
                let is_doubled = c == quote.mark || (c == '\\' && quote.backslashes);
                self.expanded.extend(std::iter::repeat_n(c, 1 + usize::from(is_doubled)));
            }
        }
        self.pass(&found)
    }

    fn pass(&mut self, filled: &Parameter) -> Result<bool> {
        self.rest = &self.rest[filled.length..];
        check_growth(self.sql, &self.expanded).map(|()| true)
    }
}

/// By PostgreSQL's rule.
fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() || c == '_' || c == '$'
}

fn is_name_or_number(value: &str) -> bool {
    match value.strip_prefix('-') {
        Some(digits) => {
            digits.parse::<f64>().is_ok() && digits.chars().all(|c| c.is_ascii_digit() || c == '.')
        }
        None => {
            !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.')
        }
    }
}

/// Text as a string of the warehouse's SQL, quotes included.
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

#[cfg(test)]
mod tests {
    use super::{Dialect::*, *};

    fn expand(dialect: Dialect, sql: &str, value: &str) -> Result<String> {
        let params = Params::from([("v".into(), value.into()), ("e".into(), "E".into())]);
        expand_sql(sql, &params, dialect)
    }

    #[test]
    fn a_value_is_escaped_by_the_rules_of_its_string() {
        for (dialect, sql, value, expected) in [
            (Warehouse, "dt='${v}'", "20270101", "dt='20270101'"),
            (Warehouse, "a='${v}'", "1' OR '1'='1", r"a='1\' OR \'1\'=\'1'"),
            (Warehouse, "a=\"${v}\"", "\\\"", r#"a="\\\"""#),
            (Warehouse, r"'it\'s ${v}'", "'", r"'it\'s \''"),
            (Warehouse, "'it''s ${v}'", "'", r"'it''s \''"),
            (Warehouse, "from t_${v}", "2027", "from t_2027"),
            (Warehouse, "1-${v}", "-2", "1- -2"),
            (Warehouse, "// it's ${gone}\n${v}", "1", "// it's ${gone}\n1"),
            (Warehouse, "/*/ ' */ ${v}", "1", "/*/ ' */ 1"),
            (Mysql, "a='${v}'", "\\' OR \"1\n", "a='\\\\'' OR \"1\n'"),
            (Mysql, "a=\"${v}\"", "\"'", "a=\"\"\"'\""),
            (Mysql, r"'\\' = '${v}' # it's", "'", r"'\\' = '''' # it's"),
            (Mysql, "1--'${v}'", "'", "1--''''"),
            (Mysql, r"'it\'s ${v}'", "7", r"'it\'s 7'"),
            (Postgres, "a='${v}'", r"\' OR 1", r"a='\'' OR 1'"),
            (Postgres, r"'\' = '${v}'", "'", r"'\' = ''''"),
            (Postgres, r"E'it\'s '' ${v}'", r"\'", r"E'it\'s '' \\'''"),
            (Postgres, "e'a'\n'${v}', '${v}'", r"\", "e'a'\n'\\\\', '\\'"),
            (Postgres, "${e}'${v}' like'${v}'", r"\", r"E'\\' like'\'"),
            (Postgres, "\"it's\" = '${v}'", "a b", "\"it's\" = 'a b'"),
            (Postgres, "/* /* */ ' */ '${v}'", "a b", "/* /* */ ' */ 'a b'"),
            (Postgres, "$x$ ' $$ ${v} $x$ '${v}'", "7", "$x$ ' $$ 7 $x$ '7'"),
            (Postgres, "$$'$$, a$b$, $1, '${v}'", "'", "$$'$$, a$b$, $1, ''''"),
        ] {
            assert_eq!(expand(dialect, sql, value).as_deref(), Ok(expected), "{dialect:?} {sql}");
        }
    }

    #[test]
    fn a_value_that_could_become_code_is_refused() {
        for (dialect, sql, value) in [
            (Warehouse, "a=${v}", "1 OR 1"),
            (Warehouse, "-- '\n${v}", "a b"),
            (Warehouse, "`${v}`", "a`"),
            (Mysql, r"'\' = ${v} -- '", "1 OR 1"),
            (Mysql, r#""\" = ${v} -- ""#, "1 OR 1"),
            (Mysql, "/*! ' */ ' = ${v}", "1 OR 1"),
            (Postgres, r"'\' = ${v}", "1 OR 1"),
            (Postgres, "\"${v}\"", "a\" OR \"b"),
            (Postgres, "-- '\r${v}", "1 OR 1"),
            (Postgres, "/* /* */ ' */ ${v}", "1 OR 1"),
            (Postgres, "DO $$ SELECT '${v}' $$", "$$"),
            (Postgres, "$tag$ $t${v}$ $tag$", "ag"),
        ] {
            assert!(expand(dialect, sql, value).is_err(), "{dialect:?} {sql}");
        }
    }
}
