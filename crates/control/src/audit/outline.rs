//! A script as the trail keeps it: what it does, without the values that it spells out.

use headrace_api::params::Dialect;

const MAX_BYTES: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Kept,
    /// White space or a comment.
    Gap,
    Number,
    Text,
    /// A string that is never closed. A quote is missing, here or in any string before it.
    Unclosed,
}

/// The start of a script on one line, with `?` for each string, number and setting's value, and
/// without comments.
pub(super) fn outline(script: &str) -> String {
    let (mut rest, mut shown) = (script, String::new());
    let (mut statement, mut first_text, mut is_setting) = (0, None, false);
    while !rest.is_empty() {
        let (length, kind) = first_piece(rest);
        let (piece, after) = rest.split_at(length);
        rest = after;
        if matches!(kind, Piece::Text | Piece::Unclosed) {
            let first = *first_text.get_or_insert(shown.len());
            // After a mistake in the quotes, as in 'O'Brien', values would pass for code.
            if kind == Piece::Unclosed || after.starts_with(is_in_word) {
                shown.truncate(first);
                shown += "?…";
                break;
            }
        }
        is_setting &= piece != ";";
        match kind {
            // The rest is still read, for a mistake that began in what is shown.
            _ if shown.len() > MAX_BYTES => continue,
            Piece::Gap => push_once(&mut shown, ' '),
            Piece::Kept if !is_setting => shown += piece,
            _ => push_once(&mut shown, '?'),
        }
        match piece {
            ";" => statement = shown.len(),
            "=" => is_setting = is_set(&shown[statement..]),
            _ => {}
        }
    }
    if shown.len() > MAX_BYTES {
        shown.truncate(shown.floor_char_boundary(MAX_BYTES));
        shown.push('…');
    }
    shown.trim().into()
}

fn push_once(shown: &mut String, mark: char) {
    if !shown.ends_with(mark) {
        shown.push(mark);
    }
}

/// A setting's value needs no quotes, and scripts from elsewhere set keys that way.
fn is_set(statement: &str) -> bool {
    statement
        .split(|c| !is_in_word(c))
        .find(|word| !word.is_empty())
        .is_some_and(|first| first.eq_ignore_ascii_case("set"))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// With its length.
fn first_piece(sql: &str) -> (usize, Piece) {
    let run = |belongs: &dyn Fn(char) -> bool| sql.find(|c| !belongs(c)).unwrap_or(sql.len());
    if let Some(length) = Dialect::Warehouse.comment_length(sql) {
        return (length, Piece::Gap);
    }
    let unclosed = (sql.len(), Piece::Unclosed);
    let string = |closer| string_length(sql, closer).map_or(unclosed, |it| (it, Piece::Text));
    match sql.chars().next().unwrap_or_default() {
        // Only the first two make SQL that runs, but the others hold values all the same.
        quote @ ('\'' | '"' | '＇' | '＂' | '’' | '”') => string(quote),
        '‘' => string('’'),
        '“' => string('”'),
        '`' => sql[1..].find('`').map_or(unclosed, |end| (end + 2, Piece::Kept)),
        '0'..='9' => (run(&|c| is_in_word(c) || c == '.'), Piece::Number),
        first if first.is_whitespace() => (run(&char::is_whitespace), Piece::Gap),
        first if is_in_word(first) => (run(&is_in_word), Piece::Kept),
        first => (first.len_utf8(), Piece::Kept),
    }
}

fn string_length(sql: &str, closer: char) -> Option<usize> {
    let mut chars = sql.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == closer {
            return Some(at + c.len_utf8());
        }
        if c == '\\' {
            chars.next();
        }
    }
    None
}
