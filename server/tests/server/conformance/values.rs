//! Seeded random values, as text. About every third is an extreme of its kind.

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

pub struct Values(StdRng);

impl Values {
    pub fn seeded(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn or_extreme<T: Copy>(&mut self, ordinary: T, extremes: &[T]) -> T {
        if self.one_in(3) { self.pick(extremes) } else { ordinary }
    }

    pub fn integer(&mut self, least: impl Into<i128>, greatest: impl Into<i128>) -> i128 {
        let (least, greatest) = (least.into(), greatest.into());
        let ordinary = self.0.random_range(least..=greatest);
        self.or_extreme(ordinary, &[least, greatest, 0.clamp(least, greatest)])
    }

    /// With all its decimals, and no needless zero or sign in front.
    pub fn decimal(&mut self, precision: usize, scale: usize) -> String {
        let (length, fill) =
            (self.0.random_range(1..=precision), self.pick(&[None, None, Some(9)]));
        let length = self.or_extreme(length, &[1, precision]);
        let digit = |_| char::from(b'0' + fill.unwrap_or_else(|| self.0.random_range(0..10)));
        let digits: String = (0..length).map(digit).collect();
        let significant = digits.trim_start_matches('0');
        let digits = format!("{significant:0>0$}", scale + 1);
        let (whole, decimals) = digits.split_at(digits.len() - scale);
        let sign = if !significant.is_empty() && self.one_in(2) { "-" } else { "" };
        format!("{sign}{whole}.{decimals}").trim_end_matches('.').into()
    }

    /// Any bit pattern, so perhaps NaN or infinite.
    pub fn double(&mut self) -> f64 {
        let any = f64::from_bits(self.0.random());
        let extremes = [f64::MAX, f64::MIN, 5e-324, 0.0, -0.0, 0.1, f64::INFINITY, f64::NAN];
        let value = self.or_extreme(any, &extremes);
        if self.one_in(2) { -value } else { value }
    }

    pub fn float(&mut self) -> f32 {
        let any = f32::from_bits(self.0.random());
        let extremes = [f32::MAX, f32::MIN, 1e-45, -0.0, 1234567.0, f32::NEG_INFINITY, f32::NAN];
        self.or_extreme(any, &extremes)
    }

    /// Of at most `longest` characters.
    pub fn text(&mut self, longest: usize) -> String {
        const PIECES: &[&str] = &[
            "a", "Z", "007", " ", ",", "\"", "'", "\\", "\\N", "NULL", "null", "\n", "\r\n", "\t",
            "\u{1}", "\u{1a}", "\u{feff}", "é", "中", "🌊", "%", "{", "=", "\\x", "\\.",
        ];
        let count = self.or_extreme(8, &[0, 1, 1, 60]);
        let text: String = (0..count).map(|_| self.pick(PIECES)).collect();
        text.chars().take(longest).collect()
    }

    /// At most `longest` bytes, in hexadecimal.
    pub fn bytes(&mut self, longest: u8) -> String {
        let length = self.integer(0, longest);
        let byte = |values: &mut Self| {
            let any = values.0.random();
            values.or_extreme(any, &[0, 0xff, b'\\', b'\'', b'\n'])
        };
        (0..length).map(|_| format!("{:02X}", byte(self))).collect()
    }

    /// From the start of one year to the end of another, to the microsecond.
    pub fn moment(&mut self, first_year: i32, last_year: i32) -> NaiveDateTime {
        let start = |year| {
            let day = NaiveDate::from_yo_opt(year, 1).unwrap();
            NaiveDateTime::from(day).and_utc().timestamp_micros()
        };
        let micros = self.integer(start(first_year), start(last_year + 1) - 1);
        DateTime::from_timestamp_micros(micros as i64).unwrap().naive_utc()
    }
}
