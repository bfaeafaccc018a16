//! Writing names and text into SQL, and telling the parts of users' SQL apart.

/// Marks our statements in the server's process list.
pub const TAG: &str = "/* headrace */";

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A name without the backticks that it may be written in.
pub fn unquote(text: &str) -> String {
    let quoted = text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    quoted.map_or_else(|| text.into(), |name| name.replace("``", "`"))
}

/// Text as a literal that means the same in every `sql_mode`.
pub fn literal(text: &str) -> String {
    let mut sql = String::from("_utf8mb4 ");
    push_bytes(&mut sql, text.as_bytes());
    sql
}

pub fn push_bytes(sql: &mut String, bytes: &[u8]) {
    let digit = |half: u8| char::from(b"0123456789abcdef"[usize::from(half)]);
    sql.push_str("X'");
    sql.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
    sql.push('\'');
}

/// Words, quoted names, strings, comments, and any other character by itself. Joined, they give
/// the text back.
pub fn pieces(mut sql: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let through = |end: &str| sql.get(2..)?.find(end).map(|at| at + 2 + end.len());
        let is_word = |c: char| c.is_alphanumeric() || "_$@".contains(c);
        let length = match sql.chars().next()? {
            _ if sql.starts_with("/*") => through("*/"),
            _ if is_line_comment(sql) => sql.find('\n'),
            quote @ ('\'' | '"' | '`') => quoted_length(sql.as_bytes(), quote as u8),
            first if is_word(first) => sql.find(|c| !is_word(c)),
            other => Some(other.len_utf8()),
        };
        let piece;
        (piece, sql) = sql.split_at(length.unwrap_or(sql.len()));
        Some(piece)
    })
}

/// Whether the server skips this piece. It runs what is in `/*! … */`.
pub fn is_blank(piece: &str) -> bool {
    let is_run = piece.starts_with("/*!") || piece.starts_with("/*M!");
    piece.trim().is_empty() || is_line_comment(piece) || (piece.starts_with("/*") && !is_run)
}

/// The pieces that count, in lower case.
pub fn words(sql: &str) -> impl Iterator<Item = String> {
    pieces(sql).filter(|piece| !is_blank(piece)).map(str::to_lowercase)
}

/// Whether a statement only sets variables of its own session.
pub fn is_plain_set(sql: &str) -> bool {
    const FURTHER: [&str; 6] =
        ["global", "persist", "persist_only", "password", "statement", "default"];
    let reaches_further = |pair: &[String]| {
        let word = pair[1].strip_prefix("@@").unwrap_or(&pair[1]);
        matches!(&*pair[0], "set" | ",") && (FURTHER.contains(&word) || word.starts_with("/*"))
    };
    let words: Vec<_> = words(sql).collect();
    words.first().is_some_and(|first| first == "set") && !words.windows(2).any(reaches_further)
}

/// A statement without the semicolons and comments at its end.
pub fn without_ending(sql: &str) -> &str {
    let (mut at, mut end) = (0, 0);
    for piece in pieces(sql) {
        at += piece.len();
        if piece != ";" && !is_blank(piece) {
            end = at;
        }
    }
    &sql[..end]
}

fn is_line_comment(sql: &str) -> bool {
    let dashes = sql.strip_prefix("--");
    sql.starts_with('#') || dashes.is_some_and(|rest| rest.chars().take(1).all(char::is_whitespace))
}

fn quoted_length(sql: &[u8], quote: u8) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match *sql.get(at)? {
            b'\\' if quote != b'`' => 2,
            byte if byte != quote => 1,
            _ if sql.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_real_ending_is_dropped() {
        for (sql, kept) in [
            ("SELECT 1 ;\n; -- done; really\n", "SELECT 1"),
            ("SELECT ';' /* ; */ # it's", "SELECT ';'"),
            (r"SELECT 'é\';' `a``;`;", r"SELECT 'é\';' `a``;`"),
            ("SELECT 1--1; SELECT 2;", "SELECT 1--1; SELECT 2"),
            ("SELECT 1 /*!50000 + 1 */", "SELECT 1 /*!50000 + 1 */"),
            ("SELECT 'open;", "SELECT 'open;"),
        ] {
            assert_eq!(without_ending(sql), kept);
        }
    }

    #[test]
    fn a_plain_set_stays_within_its_session() {
        for (sql, plain) in [
            ("/* zone */ set time_zone = '+08:00'", true),
            ("SET sql_mode = @@global.sql_mode, @a = 1", true),
            ("SET GLOBAL max_connections = 1", false),
            ("SET @a = 1, @@global.max_connections = 1", false),
            ("SET STATEMENT tx_read_only = 0 FOR DELETE FROM t", false),
            ("SET /*! GLOBAL */ max_connections = 1", false),
            ("DELETE FROM t", false),
        ] {
            assert_eq!(is_plain_set(sql), plain, "{sql}");
        }
    }
}
