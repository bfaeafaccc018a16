//! Date patterns as Java writes them, such as `dd/MM/yyyy HH:mm`.

use std::{fmt::Write, str::FromStr};

use chrono::{DateTime, Datelike, FixedOffset, Month, NaiveDate, NaiveDateTime, Timelike, Weekday};

use crate::{Problem, Result};

const MAX_CHARS: usize = 100;
/// A two-digit year below this is in the 2000s.
const CENTURY_PIVOT: u32 = 70;

/// A checked pattern, which reads and writes times.
#[derive(Debug, Clone, PartialEq)]
pub struct DatePattern {
    pieces: Vec<Piece>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Piece {
    Literal(char),
    /// A pattern letter, and how often it is repeated.
    Field(char, usize),
}

/// What a text says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// The wall clock, as written.
    pub time: NaiveDateTime,
    pub offset: Option<FixedOffset>,
}

impl DatePattern {
    /// The problem has no field.
    pub fn new(pattern: &str) -> Result<Self> {
        if pattern.chars().count() > MAX_CHARS {
            let message = format!("A date format has at most {MAX_CHARS} characters.");
            return Err(Problem::invalid(message));
        }
        let checked = pieces(pattern).map(|pieces| Self { pieces });
        checked.and_then(|checked| checked.check().map(|()| checked)).map_err(|cause| {
            Problem::invalid(format!("The date format `{pattern}` {cause}."))
                .fix("Write it as in Java, such as `yyyy-MM-dd HH:mm:ss`, with other letters in single quotes.")
        })
    }

    /// `None` for a setting that is left empty.
    pub fn optional(pattern: &str) -> Result<Option<Self>> {
        (!pattern.is_empty()).then(|| Self::new(pattern)).transpose()
    }

    pub(super) fn check_setting(pattern: &str, field: &str) -> Result<()> {
        Self::optional(pattern).map(drop).map_err(|problem| problem.field(field))
    }

    pub(super) fn check_columns<'a>(patterns: impl Iterator<Item = &'a String>) -> Result<()> {
        patterns.enumerate().try_for_each(|(index, pattern)| {
            Self::check_setting(pattern, &format!("columns.{index}.date_format"))
        })
    }

    /// Whether it tells a time of day.
    pub fn has_time(&self) -> bool {
        self.has('H') || self.has('h')
    }

    pub fn starts_with_year(&self) -> bool {
        self.letters().next() == Some('y')
    }

    fn has(&self, letter: char) -> bool {
        self.letters().any(|found| found == letter)
    }

    fn letters(&self) -> impl Iterator<Item = char> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field(letter, _) => Some(*letter),
            Piece::Literal(_) => None,
        })
    }

    /// Java accepts these slips, and gives wrong dates for them.
    fn check(&self) -> Result<(), String> {
        let times = |letter| self.letters().filter(|found| *found == letter).count();
        let cause = if let Some(letter) = self.letters().find(|l| !"yMdEHhamsSXZ".contains(*l)) {
            return Err(match letter {
                'Y' => "has `Y`, the year of the week; the year is `yyyy`".into(),
                'D' => "has `D`, the day of the year; the day of the month is `dd`".into(),
                'i' => "has `i`; minutes are `mm`, and the month is `MM`".into(),
                _ => format!("has the unknown letter `{letter}`"),
            });
        } else if times('m') > usize::from(self.has_time()) {
            "has `mm`, the minutes, where the month `MM` seems meant"
        } else if times('M') > 1 {
            "has `MM`, the month, where the minutes `mm` seem meant"
        } else if self.has('S') && !self.has('s') {
            "has `S`, a fraction of a second, without the seconds `ss`"
        } else if self.has('h') && !self.has('a') {
            "has `hh`, which runs to 12, without AM or PM (`a`); hours up to 23 are `HH`"
        } else if self.has('a') && !self.has('h') {
            "has AM or PM (`a`) without the hours up to 12 (`hh`)"
        } else if !self.has('y') && (self.has('M') || !self.has_time()) {
            "has no year `yyyy`"
        } else if self.has('d') && !self.has('M') {
            "has a day but no month `MM`"
        } else if let Some(letter) = self.letters().find(|letter| times(*letter) > 1) {
            return Err(format!("has `{letter}` in two places"));
        } else {
            return Ok(());
        };
        Err(cause.into())
    }

    /// `None` unless all of the text fits. What the pattern lacks is as in 1970-01-01 00:00:00.
    pub fn parse(&self, text: &str) -> Option<Moment> {
        let mut rest = text.trim();
        let (mut year, mut month, mut day) = (1970, 1, 1);
        let (mut hour, mut minute, mut second, mut nanos) = (0, 0, 0, 0);
        let (mut offset, mut weekday) = (None, None);
        for (index, piece) in self.pieces.iter().enumerate() {
            let (letter, width) = match *piece {
                Piece::Field(letter, width) => (letter, width),
                Piece::Literal(' ') => {
                    rest = rest.strip_prefix(char::is_whitespace)?.trim_start();
                    continue;
                }
                Piece::Literal(literal) => {
                    rest = rest.strip_prefix(literal)?;
                    continue;
                }
            };
            // Leading zeros may be left out only where something else ends the number.
            let is_number = |piece: Option<&Piece>| piece.is_some_and(Piece::is_number);
            let is_packed = is_number(self.pieces.get(index + 1))
                || is_number(self.pieces.get(index.wrapping_sub(1)));
            let small = |rest: &mut &str| number(rest, if is_packed { 2 } else { 1 }, 2);
            match (letter, width) {
                ('y', 2) => {
                    year = number(&mut rest, 2, 2)?;
                    year += if year < CENTURY_PIVOT { 2000 } else { 1900 };
                }
                ('y', _) => year = number(&mut rest, 4, 4)?,
                ('M', 3..) => month = word::<Month>(&mut rest)?.number_from_month(),
                ('M', _) => month = small(&mut rest)?,
                ('d', _) => day = small(&mut rest)?,
                ('E', _) => weekday = Some(word::<Weekday>(&mut rest)?),
                ('H', _) => hour = small(&mut rest)?,
                ('h', _) => hour += small(&mut rest).filter(|hour| (1..=12).contains(hour))? % 12,
                ('a', _) => hour += half_day(&mut rest)?,
                ('m', _) => minute = small(&mut rest)?,
                ('s', _) => second = small(&mut rest)?,
                ('S', _) => {
                    let before = rest.len();
                    nanos = number(&mut rest, 1, 9)? * 10_u32.pow(9 - (before - rest.len()) as u32);
                }
                _ => offset = Some(utc_offset(&mut rest)?),
            }
        }
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        let time = date.and_hms_nano_opt(hour, minute, second, nanos)?;
        (rest.is_empty() && weekday.is_none_or(|named| named == date.weekday()))
            .then_some(Moment { time, offset })
    }

    /// Writes the time's wall clock, and its offset where the pattern has one.
    pub fn format(&self, time: &DateTime<FixedOffset>) -> String {
        let mut text = String::new();
        for piece in &self.pieces {
            let mut padded = |value: u32, width: usize| write!(text, "{value:0width$}");
            // Writing to a string can't fail.
            let _ = match *piece {
                Piece::Literal(literal) => text.write_char(literal),
                Piece::Field('y', 2) => padded(time.year().rem_euclid(100) as u32, 2),
                Piece::Field('M', width @ ..=2) => padded(time.month(), width),
                Piece::Field('d', width) => padded(time.day(), width),
                Piece::Field('H', width) => padded(time.hour(), width),
                Piece::Field('h', width) => padded(time.hour12().1, width),
                Piece::Field('m', width) => padded(time.minute(), width),
                Piece::Field('s', width) => padded(time.second(), width),
                Piece::Field('S', width) => {
                    write!(text, "{:0<width$.width$}", format!("{:09}", time.nanosecond()))
                }
                Piece::Field('X', _) if time.offset().local_minus_utc() == 0 => {
                    text.write_char('Z')
                }
                Piece::Field(letter, width) => {
                    let specifier = match (letter, width) {
                        ('y', _) => "%Y",
                        ('M', 3) => "%b",
                        ('M', _) => "%B",
                        ('E', ..=3) => "%a",
                        ('E', _) => "%A",
                        ('a', _) => "%p",
                        ('X', 1) if time.offset().local_minus_utc() % 3600 == 0 => "%:::z",
                        ('X', 3..) => "%:z",
                        _ => "%z",
                    };
                    write!(text, "{}", time.format(specifier))
                }
            };
        }
        text
    }
}

impl Piece {
    fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Field('y' | 'd' | 'H' | 'h' | 'm' | 's' | 'S', _) | Self::Field('M', ..=2)
        )
    }
}

fn pieces(pattern: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut is_quoted) = (Vec::new(), false);
    let mut chars = pattern.trim().chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\'' if chars.next_if_eq(&'\'').is_some() => pieces.push(Piece::Literal('\'')),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !next.is_ascii_alphabetic() => pieces.push(Piece::Literal(next)),
            _ => {
                let repeats = std::iter::from_fn(|| chars.next_if_eq(&next)).count();
                pieces.push(Piece::Field(next, 1 + repeats));
            }
        }
    }
    if is_quoted { Err("opens a quote that is never closed".into()) } else { Ok(pieces) }
}

fn number(rest: &mut &str, fewest_digits: usize, most_digits: usize) -> Option<u32> {
    let length = rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count();
    let digits;
    (digits, *rest) = rest.split_at(length);
    digits.parse().ok().filter(|_| length >= fewest_digits)
}

fn word<T: FromStr>(rest: &mut &str) -> Option<T> {
    let letters;
    (letters, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
    letters.parse().ok()
}

/// The hours that AM or PM adds.
fn half_day(rest: &mut &str) -> Option<u32> {
    let words = [("AM", 0), ("PM", 12), ("上午", 0), ("下午", 12), ("午前", 0), ("午後", 12)];
    words.into_iter().find_map(|(word, hours)| {
        let (start, after) = rest.split_at_checked(word.len())?;
        *rest = start.eq_ignore_ascii_case(word).then_some(after)?;
        Some(hours)
    })
}

/// Reads `Z`, `+08`, `+0800` or `+08:00`.
fn utc_offset(rest: &mut &str) -> Option<FixedOffset> {
    let sign = rest.chars().next()?;
    *rest = rest.strip_prefix(['Z', '+', '-'])?;
    if sign == 'Z' {
        return FixedOffset::east_opt(0);
    }
    let mut minutes = number(rest, 2, 2)? * 60;
    if rest.starts_with(|next: char| next == ':' || next.is_ascii_digit()) {
        *rest = rest.strip_prefix(':').unwrap_or(rest);
        minutes += number(rest, 2, 2).filter(|minutes| *minutes < 60)?;
    }
    let seconds = minutes as i32 * 60;
    FixedOffset::east_opt(if sign == '-' { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_reads_back_what_it_writes() {
        let time = DateTime::parse_from_rfc3339("2027-01-31T15:04:05.120+08:00").unwrap();
        for (pattern, text, read) in [
            ("yyyyMMdd", "20270131", "2027-01-31 00:00:00"),
            ("d/M/yy h:mm a", "31/1/27 3:04 PM", "2027-01-31 15:04:00"),
            ("yyyy年MM月dd日 HH时mm分", "2027年01月31日 15时04分", "2027-01-31 15:04:00"),
            ("EEE, dd MMM yyyy 'o''clock'", "Sun, 31 Jan 2027 o'clock", "2027-01-31 00:00:00"),
            ("MMMM yyyy", "January 2027", "2027-01-01 00:00:00"),
            ("yyyyMMddHHmmssSSS", "20270131150405120", "2027-01-31 15:04:05.120"),
            ("yyyy-MM-dd'T'HH:mmXXX", "2027-01-31T15:04+08:00", "2027-01-31 15:04:00 +08:00"),
            ("dd/MMM/yyyy:HH:mm Z", "31/Jan/2027:15:04 +0800", "2027-01-31 15:04:00 +08:00"),
        ] {
            let pattern = DatePattern::new(pattern).unwrap();
            assert_eq!(pattern.format(&time), text);
            let Moment { time, offset } = pattern.parse(text).unwrap();
            let offset = offset.map(|offset| format!(" {offset}")).unwrap_or_default();
            assert_eq!(format!("{time}{offset}"), read);
        }
    }

    #[test]
    fn text_has_to_fit_wholly() {
        for (pattern, text) in [
            ("dd/MM/yyyy", "30/02/2027"),
            ("dd/MM/yyyy", "01/02/27"),
            ("dd/MM/yy", "01/02/2027"),
            ("yyyy-MM-dd", "2027-01-31 08:00"),
            ("yyyyMMdd", "2027111"),
            ("EEE yyyy-MM-dd", "Mon 2027-01-31"),
            ("hh:mm a", "13:00 PM"),
        ] {
            assert_eq!(DatePattern::new(pattern).unwrap().parse(text), None, "{text}");
        }
    }

    #[test]
    fn slips_are_refused_by_name() {
        for (pattern, words) in [
            ("YYYY-MM-dd", "`Y`, the year of the week"),
            ("yyyy-MM-DD", "`D`, the day of the year"),
            ("yyyy-mm-dd", "the month `MM` seems meant"),
            ("yyyy-mm-dd HH:mm", "the month `MM` seems meant"),
            ("yyyy-MM-dd HH:MM", "the minutes `mm` seem meant"),
            ("yyyy-MM-dd hh:mm:ss", "hours up to 23 are `HH`"),
            ("yyyy-MM-dd HH:mm:SS", "without the seconds"),
            ("yyyy-MM-ddTHH", "unknown letter `T`"),
            ("yyyy 'at", "never closed"),
            ("dd/MM", "no year"),
        ] {
            let message = DatePattern::new(pattern).unwrap_err().message;
            assert!(message.contains(words), "{message}");
        }
    }
}
