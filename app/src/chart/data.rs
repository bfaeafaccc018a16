//! Rows, gathered into the points and series of a chart.

use std::collections::HashMap;

use headrace_api::{
    query::{ResultColumn, ValueKind},
    words::{count, grouped},
};

use super::{
    scale::{rounded, time_of},
    spec::{Kind, Spec},
};
use crate::grid::Row;

/// As many as `style/chart.css` has colours.
pub const MAX_SERIES: usize = 8;
const MAX_BARS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct Value {
    pub number: f64,
    /// Every digit of it, unless it is a sum.
    pub text: String,
}

impl Value {
    fn sum(number: f64) -> Self {
        Self { number, text: rounded(number).to_string() }
    }
}

/// One place on the horizontal axis, or one slice.
#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub label: String,
    /// Its number, its time or its rank.
    pub at: f64,
    /// By series. NULL is a gap.
    pub values: Vec<Option<Value>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Data {
    pub kind: Kind,
    pub series: Vec<String>,
    pub points: Vec<Point>,
    /// Whether the points lie on an axis of numbers.
    pub is_numeric: bool,
    /// What was left out or added up.
    pub notes: Vec<String>,
}

fn label_of(value: Option<&str>) -> String {
    match value {
        None => "NULL".into(),
        Some("") => "(empty)".into(),
        Some(text) => text.into(),
    }
}

fn number_of(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.abs() < 1e300)
}

/// The place of `key` among those seen so far.
fn rank<'a>(seen: &mut HashMap<Option<&'a str>, usize>, key: Option<&'a str>) -> usize {
    let next = seen.len();
    *seen.entry(key).or_insert(next)
}

impl Data {
    pub fn new(spec: &Spec, columns: &[ResultColumn], rows: &[&Row]) -> Self {
        let mut data = Self::gathered(spec, columns, rows);
        match (spec.kind, spec.x) {
            (Kind::Bar, _) => data.keep_first_bars(),
            (Kind::Line, Some(x)) => data.place_on_axis(&columns[x]),
            (Kind::Line, None) => {}
            (Kind::Pie, _) => data.slice(),
        }
        data
    }

    fn gathered(spec: &Spec, columns: &[ResultColumn], rows: &[&Row]) -> Self {
        let (drawn, split) = (spec.drawn_values(), spec.split.filter(|_| spec.kind != Kind::Pie));
        let names = drawn.iter().filter(|_| split.is_none()).map(|&at| columns[at].name.clone());
        let (mut series, mut points) = (names.collect::<Vec<_>>(), Vec::<Point>::new());
        let (mut xs, mut splits) = (HashMap::new(), HashMap::new());
        let (mut has_sums, mut undrawable) = (false, 0);
        for (index, row) in rows.iter().enumerate() {
            let first_series = split.map_or(0, |at| rank(&mut splits, row[at].as_deref()));
            if first_series >= MAX_SERIES {
                continue;
            }
            if let Some(at) = split.filter(|_| first_series == series.len()) {
                series.push(label_of(row[at].as_deref()));
            }
            let point = spec.labels().map_or(points.len(), |at| rank(&mut xs, row[at].as_deref()));
            if point == points.len() {
                let label = spec.labels().map(|at| label_of(row[at].as_deref()));
                let label = label.unwrap_or_else(|| grouped(index as u64 + 1));
                points.push(Point { label, at: point as f64, values: vec![None; MAX_SERIES] });
            }
            for (slot, &at) in points[point].values[first_series..].iter_mut().zip(drawn) {
                let Some(text) = &row[at] else { continue };
                match (number_of(text), &slot) {
                    (None, _) => undrawable += 1,
                    (Some(number), None) => *slot = Some(Value { number, text: text.clone() }),
                    (Some(number), Some(earlier)) => {
                        has_sums = true;
                        *slot = Some(Value::sum(earlier.number + number));
                    }
                }
            }
        }
        let mut notes = Vec::new();
        if let Some(x) = spec.labels().filter(|_| has_sums) {
            notes.push(format!("Rows with the same {} are added up.", columns[x].name));
        }
        if splits.len() > MAX_SERIES {
            let all = grouped(splits.len() as u64);
            notes.push(format!("Only the first {MAX_SERIES} of {all} series are drawn."));
        }
        if undrawable > 0 {
            notes.push(format!("Left out as infinite or NaN: {}.", count(undrawable, "value")));
        }
        Self { kind: spec.kind, series, points, is_numeric: false, notes }
    }

    fn keep_first_bars(&mut self) {
        if self.points.len() > MAX_BARS {
            let all = grouped(self.points.len() as u64);
            self.notes.push(format!("Only the first {MAX_BARS} of {all} categories are drawn."));
            self.points.truncate(MAX_BARS);
        }
    }

    /// Times and numbers are drawn in order and to scale, and other labels as they came.
    fn place_on_axis(&mut self, x: &ResultColumn) {
        let are_times =
            self.points.iter().all(|it| it.label == "NULL" || time_of(&it.label).is_some());
        self.is_numeric = !are_times && x.kind == ValueKind::Number;
        if !are_times && !self.is_numeric {
            return;
        }
        let (place, all) = (if are_times { time_of } else { number_of }, self.points.len());
        self.points.retain_mut(|point| place(&point.label).map(|at| point.at = at).is_some());
        self.points.sort_by(|a, b| a.at.total_cmp(&b.at));
        if self.points.len() < all {
            self.notes.push(format!("Rows whose {} is NULL or not finite are left out.", x.name));
        }
    }

    /// The largest first, and the smallest together.
    fn slice(&mut self) {
        let size = |point: &Point| point.values[0].as_ref().map_or(0.0, |value| value.number);
        let all = self.points.len();
        self.points.retain(|point| size(point) > 0.0);
        if self.points.len() < all {
            let left_out = count((all - self.points.len()) as u64, "value");
            self.notes.push(format!("Left out as negative, zero or NULL: {left_out}."));
        }
        self.points.sort_by(|a, b| size(b).total_cmp(&size(a)));
        if self.points.len() > MAX_SERIES {
            let rest = self.points.split_off(MAX_SERIES - 1);
            let label = count(rest.len() as u64, "other");
            let values = vec![Some(Value::sum(rest.iter().map(size).sum()))];
            self.points.push(Point { label, at: 0.0, values });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.points.iter().flat_map(|point| &point.values).all(Option::is_none)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Columns whose names start with `n` hold numbers, and `-` is NULL.
    fn chart(kind: Option<Kind>, names: &str, lines: &[&str]) -> Data {
        let column = |name: &str| ResultColumn {
            masked: false,
            name: name.into(),
            type_name: String::new(),
            kind: if name.starts_with('n') { ValueKind::Number } else { ValueKind::Text },
        };
        let columns: Vec<_> = names.split(' ').map(column).collect();
        let row = |line: &&str| line.split(' ').map(|it| (it != "-").then(|| it.into())).collect();
        let rows: Vec<Row> = lines.iter().map(row).collect();
        let rows: Vec<_> = rows.iter().collect();
        let mut spec = Spec::suggested(&columns, &rows);
        spec.kind = kind.unwrap_or(spec.kind);
        Data::new(&spec, &columns, &rows)
    }

    fn points(data: &Data) -> Vec<String> {
        let text = |value: &Option<Value>| value.as_ref().map_or("-".into(), |it| it.text.clone());
        let line = |point: &Point| {
            let values: Vec<_> = point.values[..data.series.len()].iter().map(text).collect();
            format!("{} {}", point.label, values.join(" "))
        };
        data.points.iter().map(line).collect()
    }

    #[test]
    fn days_make_a_sorted_line_for_each_site() {
        let rows = ["eu 20270102 5", "us 20270102 -3", "eu 20270101 9007199254740993", "us - 1"];
        let data = chart(None, "site dt n", &rows);
        assert_eq!((data.kind, data.series.join(" ")), (Kind::Line, "eu us".into()));
        assert_eq!(points(&data), ["20270101 9007199254740993 -", "20270102 5 -3"]);
        assert_eq!(data.notes, ["Rows whose dt is NULL or not finite are left out."]);
    }

    #[test]
    fn bars_keep_their_order_and_say_what_they_add_up() {
        let data = chart(None, "site n1 n2", &["b 0.1 -", "- 1 NaN", "b 0.2 4"]);
        assert_eq!(data.kind, Kind::Bar);
        assert_eq!(points(&data), ["b 0.3 4", "NULL 1 -"]);
        let notes = "Rows with the same site are added up. Left out as infinite or NaN: 1 value.";
        assert_eq!(data.notes.join(" "), notes);
    }

    #[test]
    fn a_pie_joins_its_smallest_slices_and_has_no_negative_one() {
        let rows = ["a 1", "b 2", "c 3", "d 4", "e 5", "f 6", "g 7", "h 8", "i 9", "j -1", "k -"];
        let data = chart(Some(Kind::Pie), "site n", &rows);
        assert_eq!(points(&data).join(","), "i 9,h 8,g 7,f 6,e 5,d 4,c 3,2 others 3");
        assert_eq!(data.notes, ["Left out as negative, zero or NULL: 2 values."]);
    }
}
