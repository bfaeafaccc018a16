//! Filters, replacements, computed columns and DataX's transformers.

use headrace_api::sync::*;

use super::support::*;

fn replace(column: &str, find: &str, with: &str, regex: bool) -> Step {
    Step::Replace { column: column.into(), find: find.into(), with: with.into(), regex }
}

#[test]
fn steps_run_in_order_and_see_each_other_s_columns() {
    let warehouse = table("name STRING, total DECIMAL(10,2), label STRING");
    let file = "Name,Unit Price,qty\npen,$1.10,3\nink,$0.10,0\ncap,$2.00,\\N\npad,$5.00,2\n";

    let ran = warehouse
        .csv(file)
        .steps([
            replace("`unit price`", "$", "", false),
            filter("QTY > 0"),
            compute("total", "CAST(`Unit Price` AS DECIMAL(10,2)) * CAST(qty AS INT)"),
            compute("label", "if(total > 9, upper(name), coalesce(NULL, name))"),
        ])
        .writing(&["name", "-", "-", "total", "label"])
        .succeeds();

    assert_eq!(ran.counts(), [4, 2, 0, 2]);
    assert_eq!(warehouse.rows(), ["pad | 10.00 | PAD", "pen | 3.30 | pen"]);
}

#[test]
fn a_file_s_text_counts_as_what_its_target_holds() {
    let warehouse = table("id INT, price DECIMAL(8,2), cost DECIMAL(8,2), day DATE");
    let file = "id,price,cost,day\n01,\"1,234.50\",99,31/01/2027\n02,9.00,10,01/02/2027\n\
                03,N/A,1,02/02/2027\n04,\"99,999,999.00\",1,03/02/2027\n";
    for (condition, ids, dirty) in [
        ("price > 9 AND price < 2000", "1", 1),
        ("price <> 'N/A' AND price > cost AND price < 1e6", "1", 0),
        ("nullif(price, 'N/A') IS NULL", "", 1),
        ("day BETWEEN '2027-02-01' AND '2027-02-01'", "2", 0),
        ("datepart(day, 'mm') = 1", "1", 0),
        ("substr(id, 1, 1) = '0' AND price LIKE '9.%'", "2", 0),
        ("id IN ('1', '2.5')", "1", 0),
    ] {
        let ran = warehouse.csv(file).steps([filter(condition)]).allowing(9).succeeds();
        let written = warehouse.lines("SELECT id FROM t").join(",");
        assert_eq!((written.as_str(), ran.dirty.len()), (ids, dirty), "{condition}");
    }
}

#[test]
fn only_the_rows_that_an_expression_fails_on_are_dirty() {
    let warehouse = table("a INT, b INT, q DOUBLE");
    let rows: String = (0..1000).map(|a| format!("{a},{}\n", a % 400)).collect();
    let job = |steps: &[Step]| warehouse.csv(&format!("a,b\n{rows}")).steps(steps);
    let divide = compute("q", "a / b");

    let ran = job(&[filter("a > 0"), divide.clone()]).allowing(2).succeeds();
    let guarded = job(&[filter("b <> 0 AND a / b > 0"), divide.clone()]).succeeds();

    assert_eq!(ran.counts(), [1000, 997, 2, 1]);
    assert_eq!(
        ran.dirty.iter().map(|it| line(&it.row)).collect::<Vec<_>>(),
        ["400 | 0", "800 | 0"]
    );
    assert_eq!(guarded.counts(), [1000, 997, 0, 3]);
    assert_eq!(warehouse.lines("SELECT count(*) FROM t WHERE q = a / b"), ["997"]);
    job(&[divide]).fails("steps.0.expression", "In a.csv, line 2: Step 1 failed.");
}

#[test]
fn a_step_that_can_t_work_is_refused_at_its_field() {
    let warehouse = table("name STRING");
    let pad = Step::DxPad { column: 0, side: Side::Left, length: u32::MAX, filler: "0".into() };
    for (step, field, words) in [
        (filter("nmae = 'a'"), "condition", "Did you mean `name`?"),
        (filter("length(name)"), "condition", "A condition is needed"),
        (filter("name IN (SELECT name FROM t)"), "condition", "A subquery looks at other rows"),
        (filter("max(name) = 'a'"), "condition", "`max` looks at other rows"),
        (filter("row_number() OVER (ORDER BY name) = 1"), "condition", "other rows"),
        (filter("true; DROP TABLE t"), "condition", "One expression"),
        (filter("name = 'a' LIMIT 1"), "condition", "the end of the expression"),
        (replace("x", "a", "", false), "column", "no column `x`"),
        (replace("name", "(", "", true), "find", "unclosed group"),
        (replace("name", "(a)", "$2", true), "with", "no group 2"),
        (pad, "length", "at most 4,000"),
        (Step::DxSubstr { column: 1, start: 0, length: 1 }, "column", "index 1"),
    ] {
        warehouse.csv("name\na\n").steps([step]).fails(&format!("steps.0.{field}"), words);
    }
    let twice = warehouse.csv("name\na\n").steps([compute("NAME", "1")]).writing(&["name", "-"]);
    twice.fails("steps.0.name", "already is a column");
}

#[test]
fn text_is_rewritten_as_in_datax() {
    let substr = |start, length| Step::DxSubstr { column: 0, start, length };
    let pad =
        |side, length, filler: &str| Step::DxPad { column: 0, side, length, filler: filler.into() };
    let splice = |start, length| Step::DxReplace { column: 0, start, length, with: "**".into() };
    let digest = |digest, upper_case| Step::DxDigest { column: 0, digest, upper_case };
    let warehouse = table("v STRING");
    for (step, value, expected) in [
        (substr(4, 3), "warehouse", Some("hou")),
        (substr(1, 99), "東京都", Some("京都")),
        (substr(3, 1), "abc", Some("''")),
        (substr(4, 1), "abc", None),
        (substr(4, 1), "\\N", Some("NULL")),
        (pad(Side::Left, 5, "0"), "42", Some("00042")),
        (pad(Side::Right, 5, "xy"), "42", Some("42xyx")),
        (pad(Side::Left, 2, "0"), "12345", Some("12")),
        (pad(Side::Left, 2, "0"), "\\N", Some("00")),
        (splice(3, 4), "5550123456", Some("555**456")),
        (splice(1, 9), "abc", Some("a**")),
        (splice(4, 1), "abc", None),
        (splice(0, 1), "\\N", Some("NULL")),
        (digest(Digest::Md5, false), "abc", Some("900150983cd24fb0d6963f7d28e17f72")),
        (digest(Digest::Md5, false), "\\N", Some("d41d8cd98f00b204e9800998ecf8427e")),
        (digest(Digest::Sha1, true), "abc", Some("A9993E364706816ABA3E25717850C26C9CD0D89D")),
        (replace("V", ".", "$1", false), "a.b.c", Some("a$1b$1c")),
        (replace("v", r"(\d+)-(?<b>\d+)", "${b}$$$1st $", true), "1-23", Some("23$1st $")),
    ] {
        let job = warehouse.csv(&format!("v\n{value}\n")).steps([step.clone()]).allowing(1);
        assert_eq!(job.rows().first().map(String::as_str), expected, "{step:?} on {value}");
    }
}

#[test]
fn dx_filter_drops_the_rows_that_match() {
    use Comparison::*;
    let warehouse = table("id INT");
    let columns = "id INT, n BIGINT, x DECIMAL(5,2), at DATETIME, word STRING";
    warehouse.lines(&format!(
        "CREATE TABLE s ({columns}); INSERT INTO s VALUES
         (1, 9, 0.5, '1970-01-01 08:00:01', '9'),
         (2, 9007199254740993, 10, '1970-01-01 08:00:02', '10'), (3, NULL, NULL, NULL, NULL)"
    ));
    let job = |column, comparison, value: &str| {
        let job = warehouse.reading(WarehouseReader { table: "s".into(), ..Default::default() });
        let step = Step::DxFilter { column, comparison, value: value.into() };
        job.steps([step]).writing(&["id", "-", "-", "-", "-"])
    };
    for (column, comparison, value, kept) in [
        (1, Less, "10", "2,3"),
        (1, Greater, "9007199254740992", "1,3"),
        (2, LessOrEqual, "0.5", "2,3"),
        (3, GreaterOrEqual, "2000", "1,3"),
        (4, Less, "5", "1,3"),
        (1, Equal, "NULL", "1,2"),
        (1, NotEqual, "null", "3"),
        (1, NotEqual, "9", "1"),
        (4, Like, "1", "1,2,3"),
        (4, Like, "1.|x", "1,3"),
        (4, NotLike, r"\d", "1"),
    ] {
        let rows = job(column, comparison, value).rows().join(",");
        assert_eq!(rows, kept, "{column} {comparison} {value}");
    }
    job(1, Less, "ten").fails("steps.0.value", "not a number");
}
