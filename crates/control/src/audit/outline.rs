//! A script as the trail keeps it: what it does, without the values that it spells out.

use headrace_api::params::Dialect;

const MAX_BYTES: usize = 4000;

/// The start of a script on one line, with `?` for each string and number, and without comments.
pub(super) fn outline(script: &str) -> String {
    let (mut rest, mut shown) = (script, String::new());
    while !rest.is_empty() && shown.len() <= MAX_BYTES {
        let (length, stand_in) = first_piece(rest);
        let (piece, after) = rest.split_at(length);
        match stand_in {
            Some(mark) if shown.ends_with(mark) => {}
            Some(mark) => shown.push(mark),
            None => shown += piece,
        }
        rest = after;
    }
    if shown.len() > MAX_BYTES {
        shown.truncate(shown.floor_char_boundary(MAX_BYTES));
        shown.push('…');
    }
    shown.trim().into()
}

/// Its length, and what stands for it unless it is kept. What is never closed goes to the end.
fn first_piece(sql: &str) -> (usize, Option<char>) {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let run = |belongs: &dyn Fn(char) -> bool| sql.find(|c| !belongs(c)).unwrap_or(sql.len());
    if let Some(length) = Dialect::Warehouse.comment_length(sql) {
        return (length, Some(' '));
    }
    match sql.chars().next().unwrap_or_default() {
        quote @ ('\'' | '"') => (string_length(sql, quote), Some('?')),
        // No statement with these runs, but they hold values all the same.
        '‘' => (string_length(sql, '’'), Some('?')),
        '“' => (string_length(sql, '”'), Some('?')),
        '`' => (sql[1..].find('`').map_or(sql.len(), |end| end + 2), None),
        '0'..='9' => (run(&|c| is_in_word(c) || c == '.'), Some('?')),
        first if first.is_whitespace() => (run(&char::is_whitespace), Some(' ')),
        first if is_in_word(first) => (run(&is_in_word), None),
        first => (first.len_utf8(), None),
    }
}

fn string_length(sql: &str, closer: char) -> usize {
    let mut chars = sql.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == closer {
            return at + c.len_utf8();
        }
        if c == '\\' {
            chars.next();
        }
    }
    sql.len()
}
