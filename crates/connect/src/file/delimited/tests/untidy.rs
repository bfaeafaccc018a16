//! Files as people save them.

use super::*;

fn orders() -> Job {
    use ColumnType::*;
    csv().filling(&[("order_id", BigInt), ("name", String), ("amount", Double)])
}

fn clean() -> Table {
    table(&[["1", "a", "10"], ["2", "b", "20"]])
}

#[test]
fn an_untidy_file_gives_the_clean_rows() {
    for (body, logged) in [
        ("\u{feff}order_id,name,amount\r\n1,a,10\r\n2,b,20\r\n\u{1a}", ""),
        ("order_id,name,amount\n1,a,10\n2,b,20\n\u{1a}\r\n", ""),
        ("order_id;name;amount\n1;a;10\n2;b;20\n", "split at “;”, not at “,”"),
        (
            "\"order_id\"\t\"name\"\t\"amount\"\n\"1\"\t\"a\"\t\"10\"\n2\tb\t20\n",
            r"split at “\t”, not",
        ),
        ("sep=;\norder_id;name;amount\n1;a;10\n2;b;20\n", "its first line says so"),
        ("\norder_id,name,amount\n,,\n1,a,10\n\n \n2,b,20\n,,\n", "Skipped 2 lines"),
        ("order_id,name,amount,,\n1,a,10,,\n2,b,20,,\n", ""),
        ("order_id,name,amount\n1,a,10,\n2,b,20,\n", ""),
        ("order_id,name,amount,\n1,a,10\n2,b,20\n", ""),
        ("Report,,\n,,\norder_id,name,amount\n1,a,10\n2,b,20\n", "Passed over 1 row above"),
        ("Name\norder_id,name,amount\n1,a,10\n2,b,20\n", "Passed over 1 row above"),
        (
            "# Exported: 2027-01-31\n# By: shop\norder_id,name,amount\n1,a,10\n2,b,20\n",
            "2 rows above",
        ),
        ("Details,,Values\norder_id,name,amount\n1,a,10\n2,b,20\n", "1 row above"),
        ("Order ID ,NAME ,Amount \n1,a,10\n2,b,20\n", ""),
        ("order_id, name, amount\n1, \"a\", 10\n2, b, 20\n", ""),
        ("amount,name,orderId\n10,a,1\n20,b,2\n", ""),
        (
            "order_id,note,name,amount\n1,x,a,10\n2,y,b,20\n",
            "leaves out 1 field of `0.csv`: `note`",
        ),
        (
            "order_id,name,amount\n1,a,10\n\u{feff}order_id,name,amount\n2,b,20\n",
            "1 repeated header",
        ),
    ] {
        for job in [orders().header(), orders()] {
            let found = job.read(body).unwrap_or_else(|problem| panic!("{body}: {problem}"));
            assert_eq!((found.rows, found.rejects), (clean(), vec![]), "{body}");
            assert!(found.log.contains(logged), "{body}: {}", found.log);
            assert_eq!(found.log.contains("doesn't announce"), !job.format.header, "{body}");
        }
    }
}

#[test]
fn names_of_its_own_or_none_leave_the_fields_in_order() {
    for (body, job) in [
        ("编号,名称,金额\n1,a,10\n2,b,20\n", orders().header()),
        ("报表,,\n编号,名称,金额\n1,a,10\n2,b,20\n", orders().header()),
        ("who,2026,2027\n1,a,10\n2,b,20\n", orders().header()),
        ("1;a;10\n2;b;20\n", orders()),
        ("1,a,10,\n2,b,20,\n", orders()),
        ("1\ta\t10\tx\n2\tb\t20\ty\n", csv().listing([0, 1, 2].map(Field::Index))),
    ] {
        let found = job.read(body).unwrap_or_else(|problem| panic!("{body}: {problem}"));
        assert_eq!((found.rows, found.rejects), (clean(), vec![]), "{body}");
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_cause() {
    let by_index = orders().header().listing([0, 1, 2].map(Field::Index));
    for (body, job, field, words) in [
        ("1,a,10\n2,b,20\n", orders().header(), "format.header", "holds numbers or dates"),
        ("order_id,amount\n1,10\n", orders().header(), "columns", "has no column `name`"),
        ("name,key,amount\na,1,10\n", orders().header(), "columns", "has no column `order_id`"),
        ("amount,name,order_id\n10,a,1\n", by_index, "columns", "has `amount` there"),
        (
            "1;a;x|y|z\n2;b;x|y|z\n",
            orders(),
            "format.delimiter",
            "have 1 field, but the job fills 3",
        ),
        ("1,a\n2,b\n", orders(), "columns", "have 2 fields, but the job fills 3"),
    ] {
        assert_refused(job.read(body), field, words);
    }
}

#[test]
fn a_row_that_is_not_data_is_dirty() {
    for (body, reason) in [
        ("1,a,10\n2,b,20\nTotal,,30\n", "line 3: It looks like a row of totals"),
        ("1,a,10\n2,b,20\n,合计,30\n", "line 3: It looks like a row of totals"),
        ("编号,名称,金额\n1,a,10\n2,b,20\n", "line 1: It looks like a header"),
        ("Report\n1,a,10\n2,b,20\n", "line 1: It has 1 field"),
    ] {
        let found = orders().read(body).unwrap();
        assert_eq!(found.rows, clean(), "{body}");
        assert!(
            matches!(&found.rejects[..], [only] if only.contains(reason)),
            "{:?}",
            found.rejects
        );
    }
}

#[test]
fn parts_without_a_header_follow_the_first_part() {
    let found = orders().read_all(&["amount,name,order_id\n10,a,1\n", "20,b,2\n"]).unwrap();
    assert_eq!(found.rows, clean());
}

#[test]
fn totals_are_told_from_a_name_by_their_sum() {
    let rows =
        |job: Job, last: &str| job.read(format!("Shell,10\nBP,20\n{last}\n")).unwrap().rows.len();
    assert_eq!([rows(csv(), "Total,30"), rows(csv(), "Total,15")], [2, 3]);
    assert_eq!(rows(csv().null(r"\N"), "Total,30"), 3);
}

#[test]
fn words_below_a_title_are_a_header_only_if_something_shows_it() {
    let people = || csv().filling(&["name", "city", "note"].map(|name| (name, ColumnType::String)));
    let rows = table(&[["x", "a", "b"], ["y", "d", "e"]]);
    for body in ["Export\nx,a,b\ny,d,e\n", "Who,,\nx,a,b\ny,d,e\n"] {
        assert_refused(people().header().read(body), "format.skip_lines", "the header or data");
        assert_eq!(people().with(|format| format.skip_lines = 1).read(body).unwrap().rows, rows);
    }
    let named = people().header().read("Export\nname,town,remark\nx,a,b\ny,d,e\n");
    assert_eq!(named.unwrap().rows, rows);
}

#[test]
fn a_header_that_is_too_short_is_blamed_rather_than_the_rows() {
    let job = orders().header().listing([0, 1, 2].map(Field::Index));
    let outcome = job.read("Key,Label\n1,a,10\n2,b,20\n");
    assert_refused(outcome, "columns", "header of `0.csv` has 2 fields");
}

#[test]
fn a_column_in_a_folder_s_name_is_named_as_such() {
    let job = orders().header();
    let mut files = job.files(&[""]);
    let body = b"order_id,amount\n1,10\n".into();
    files.objects = vec![Arc::new(InMemory("in/name=a/0.csv".into(), body))];
    let most = Parallelism { readers: 1, rows_per_reader: 1 };
    let outcome = scan(files, most, &job.expected).map(|_| Found::default());
    assert_refused(outcome, "columns", "`name` only in its folder's name");
}

#[test]
fn json_is_not_split_at_its_commas() {
    let line = r#"{"order_id":"","name":"","amount":""}"#;
    for job in [orders(), text(",")] {
        assert_refused(job.read(line), "format.file_type", "a line of JSON");
    }
    for job in [lines(), text("|")] {
        assert_eq!(job.read(line).unwrap().rows, table(&[[line]]));
    }
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (start, name) in [(&b"\xfd7zXZ\0\0\x04"[..], "xz"), (b"ARROW1\0\0", "Arrow")] {
        assert_refused(csv().read(start), "paths", &format!("in the {name} format"));
    }
    assert_eq!(csv().read("ARROW1,a").unwrap().rows, table(&[["ARROW1", "a"]]));
}

#[test]
fn a_usual_null_text_that_is_not_set_is_pointed_out() {
    for null in [r"\N", "null"] {
        let body = format!("1,{null}\n2,b\n");
        assert!(csv().read(&body).unwrap().log.contains(&format!("read `{null}`")));
        assert!(!csv().null(null).read(&body).unwrap().log.contains("NULL text"));
    }
}

#[test]
fn notes_that_the_log_has_no_room_for_are_counted() {
    let found = orders().read_all(&["order_id,name,amount\n1,a,10\n"; 24]).unwrap();
    assert!(found.log.ends_with("Left out 3 more notes of this kind."), "{}", found.log);
}
