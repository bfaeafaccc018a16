//! Dates in any order, month names, and clocks with AM and PM.

use std::{borrow::Cow, fmt::Write};

use chrono::{FixedOffset, Month, NaiveDate, NaiveTime, Weekday};
use headrace_api::sync::{DatePattern, Moment};

use super::{Doubt, Unread};

#[derive(Debug, Clone)]
pub(super) enum Times {
    Stated(DatePattern),
    Learned { is_day_first: Option<bool> },
}

/// A date as it is written.
enum Day {
    Clear(NaiveDate),
    /// What it is if the day comes first, and if the month does.
    Either(Option<NaiveDate>, Option<NaiveDate>),
    ShortYear,
}

impl Times {
    pub fn learn<'a>(
        head: impl Iterator<Item = Cow<'a, str>>,
        pattern: Option<DatePattern>,
    ) -> Self {
        if let Some(pattern) = pattern {
            return Self::Stated(pattern);
        }
        let (mut day_first, mut month_first) = (false, false);
        for text in head {
            match Scanner(&text).day() {
                Some(Day::Either(Some(_), None)) => day_first = true,
                Some(Day::Either(None, Some(_))) => month_first = true,
                _ => {}
            }
        }
        Self::Learned { is_day_first: (day_first != month_first).then_some(day_first) }
    }

    pub fn trusts_plain(&self) -> bool {
        matches!(self, Self::Learned { .. })
    }

    /// `text` is `written` narrowed. A pattern may hold full-width characters, so it tries both.
    pub fn read(&self, text: &str, written: &str) -> Result<Moment, Unread> {
        match self {
            Self::Learned { is_day_first } => read_freely(text, *is_day_first),
            Self::Stated(pattern) => (pattern.parse(text).or_else(|| pattern.parse(written)))
                // One format serves a whole file, whose other columns may be in ISO's order.
                .or_else(|| {
                    let is_iso = text.as_bytes().get(4) == Some(&b'-');
                    (is_iso && !pattern.starts_with_year()).then(|| read_freely(text, None).ok())?
                })
                .ok_or(Unread::Wrong("is no date in the reader's date format")),
        }
    }

    pub fn respell(&self, text: &str, written: &str, plain: &mut String) -> Result<(), Unread> {
        let Moment { time, offset } = self.read(text, written)?;
        write!(plain, "{time}")
            .and_then(|()| offset.map_or(Ok(()), |offset| write!(plain, "{offset}")))
            .map_err(|_| Unread::Unknown)
    }
}

fn read_freely(text: &str, is_day_first: Option<bool>) -> Result<Moment, Unread> {
    let mut scanner = Scanner(text);
    let read = scanner.day().and_then(|day| Some((day, scanner.clock()?)));
    let Some((day, (time, offset))) = read else {
        let is_serial = text.parse::<f64>().is_ok_and(|days| (1e4..1e5).contains(&days));
        let cause = "is a spreadsheet's count of days, which has to be formatted as a date there";
        return Err(if is_serial { Unread::Wrong(cause) } else { Unread::Unknown });
    };
    let date = match (day, is_day_first) {
        (Day::Clear(date), _) => date,
        (Day::ShortYear, _) => return Err(Unread::Ambiguous(Doubt::Century)),
        (Day::Either(None, None), _) => return Err(Unread::Unknown),
        (Day::Either(date, _), Some(true)) | (Day::Either(_, date), Some(false)) => {
            date.ok_or(Unread::Wrong("has day and month in another order than the column"))?
        }
        (Day::Either(Some(one), Some(other)), None) if one != other => {
            return Err(Unread::Ambiguous(Doubt::DayOrMonth));
        }
        (Day::Either(Some(date), _) | Day::Either(_, Some(date)), None) => date,
    };
    Ok(Moment { time: date.and_time(time), offset })
}

#[derive(Clone, Copy)]
enum Part {
    /// Its value and its digits.
    Number(u32, usize),
    Month(u32),
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn day(&mut self) -> Option<Day> {
        use Part::{Month, Number};
        let start = self.0;
        if self.word().parse::<Weekday>().is_err() {
            self.0 = start;
        }
        self.skip(&[',', ' ']);
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        let first = self.part()?;
        if let Number(packed, 8) = first {
            return date(packed / 10_000, packed / 100 % 100, packed % 100).map(Day::Clear);
        }
        let mut next = || {
            self.skip(&['-', '/', '.', ',', ' ', '年', '月', '년', '월']);
            self.part()
        };
        let parts = (first, next()?, next()?);
        self.skip(&['日', '号', '일']);
        match parts {
            (Number(year, 4), Number(month, ..=2) | Month(month), Number(day, ..=2))
            | (Number(day, ..=2), Month(month), Number(year, 4))
            | (Month(month), Number(day, ..=2), Number(year, 4)) => {
                date(year, month, day).map(Day::Clear)
            }
            (Number(one, ..=2), Number(other, ..=2), Number(year, 4)) => {
                Some(Day::Either(date(year, other, one), date(year, one, other)))
            }
            (Number(_, ..=2) | Month(_), Number(1..=31, ..=2) | Month(_), Number(_, 2)) => {
                Some(Day::ShortYear)
            }
            _ => None,
        }
    }

    fn part(&mut self) -> Option<Part> {
        if let Some((value, digits)) = self.number(8) {
            let _ = ["st", "nd", "rd", "th"].iter().any(|ordinal| self.eat(ordinal));
            return Some(Part::Number(value, digits));
        }
        let name = self.word();
        let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
        name.parse::<Month>().ok().map(|month| Part::Month(month.number_from_month()))
    }

    /// All that is left: nothing, or a time of day and perhaps an offset.
    fn clock(&mut self) -> Option<(NaiveTime, Option<FixedOffset>)> {
        if self.0.is_empty() {
            return Some((NaiveTime::MIN, None));
        }
        self.skip(&[' ', ',', 'T', 't', '_', ':']);
        let before = self.half_day();
        let (hour, _) = self.number(2)?;
        self.skip(&[':', '时', '時', '点']);
        let (minute, 2) = self.number(2)? else { return None };
        self.skip(&[':', '分']);
        let second = self.number(2).map_or(0, |(second, _)| second);
        let mut nanos = 0;
        if self.eat(".") || self.eat(",") {
            let (fraction, digits) = self.number(9)?;
            nanos = fraction * 10_u32.pow(9 - digits as u32);
        }
        self.skip(&['秒', ' ']);
        let hour = match before.or_else(|| self.half_day()) {
            Some(added) => (hour <= 12).then_some(hour % 12 + added)?,
            None => hour,
        };
        let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?;
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        self.0.is_empty().then_some((time, offset))
    }

    /// The hours that AM or PM adds.
    fn half_day(&mut self) -> Option<u32> {
        let mut eats = |words: [&str; 4]| words.iter().any(|word| self.eat(word));
        let added = if eats(["am", "a.m.", "上午", "午前"]) {
            0
        } else {
            eats(["pm", "p.m.", "下午", "午後"]).then_some(12)?
        };
        self.skip(&[' ']);
        Some(added)
    }

    fn offset(&mut self) -> Option<FixedOffset> {
        if ["z", "utc", "gmt"].iter().any(|name| self.eat(name)) && self.0.is_empty() {
            return FixedOffset::east_opt(0);
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let (hours, _) = self.number(2)?;
        let mut minutes = 0;
        if self.eat(":") || !self.0.is_empty() {
            (minutes, _) =
                self.number(2).filter(|(minutes, digits)| *minutes < 60 && *digits == 2)?;
        }
        FixedOffset::east_opt(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// Its value and its digits.
    fn number(&mut self, most_digits: usize) -> Option<(u32, usize)> {
        let length = self.0.bytes().take(most_digits).take_while(u8::is_ascii_digit).count();
        Some((self.take(length).parse().ok()?, length))
    }

    fn word(&mut self) -> &'a str {
        self.take(self.0.bytes().take_while(u8::is_ascii_alphabetic).count())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    fn skip(&mut self, chars: &[char]) {
        self.0 = self.0.trim_start_matches(chars);
    }

    fn eat(&mut self, word: &str) -> bool {
        let is_next = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        if is_next {
            self.take(word.len());
        }
        is_next
    }
}
