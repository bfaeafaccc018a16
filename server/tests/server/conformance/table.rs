//! Rows as text, which each connector stores in its own way.

use headrace_api::table::ColumnType;

/// Each value as the warehouse shows it.
pub type Rows = Vec<Vec<Option<String>>>;

#[derive(Clone)]
pub struct Table {
    pub name: String,
    /// The first is a BIGINT named `id` that tells rows apart.
    pub columns: Vec<(String, ColumnType)>,
    pub rows: Rows,
}

impl Table {
    pub fn new(name: &str, columns: &[(&str, &str)], rows: Rows) -> Self {
        let column = |&(name, kind): &(&str, &str)| (name.into(), kind.parse().unwrap());
        Self { name: name.into(), columns: columns.iter().map(column).collect(), rows }
    }

    /// Names and values that are easy to get wrong. `qty` is text, and fits an INT.
    pub fn awkward() -> Self {
        let columns = [
            ("id", "BIGINT"),
            ("select", "STRING"),
            ("金额", "DECIMAL(30,4)"),
            ("due Date", "DATE"),
            ("qty", "STRING"),
        ];
        let rows = [
            ["-9223372036854775808", "", "-0.0001", "1000-01-01", "0"],
            ["9223372036854775807", NULL, "99999999999999999999999999.9999", "9999-12-31", NULL],
            ["9007199254740993", "NULL", NULL, NULL, "-2147483648"],
            ["1", " a, \"b\"\n'c' \\N\t", "1234.5678", "2028-02-29", "2147483647"],
            ["2", "\\N", "0.1001", "1582-10-10", "7"],
            ["3", "東京 🌊 <é&>", "-7.0002", "1970-01-01", "8"],
            ["4", "00123", "1.0001", "2027-03-14", "9"],
        ];
        Self::new("Order.Items", &columns, rows.iter().map(|row| cells(row)).collect())
    }

    /// Two rows for [`Table::awkward`] whose `qty` fits no INT.
    pub fn misfits() -> Rows {
        let row = |(id, qty)| cells(&[id, "misfit", "1.0001", "2027-01-01", qty]);
        [("101", "12x"), ("102", "1.5")].map(row).into()
    }

    /// Rows for [`Table::awkward`], each with an id of its own from 1000.
    pub fn filler(count: u32) -> Rows {
        let row = |id: u32| cells(&[&id.to_string(), "filler", "1.0001", "2027-01-01", "1"]);
        (1000..1000 + count).map(row).collect()
    }

    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub fn with_rows(&self, rows: Rows) -> Self {
        Self { name: self.name.clone(), columns: self.columns.clone(), rows }
    }

    /// With `qty` as an INT.
    pub fn as_target(&self) -> Self {
        let mut target = self.with_rows(Vec::new());
        target.columns[4].1 = ColumnType::Int;
        target
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }
}

const NULL: &str = "∅";

fn cells(row: &[&str]) -> Vec<Option<String>> {
    row.iter().map(|&cell| (cell != NULL).then(|| cell.into())).collect()
}

pub fn sorted(mut rows: Rows) -> Rows {
    rows.sort();
    rows
}
