//! Which column goes where, and as what.

use headrace_api::sync::*;

use super::support::*;

#[test]
fn columns_pair_up_by_position_and_the_rest_are_null() {
    let warehouse = table("id INT, day DATE, name STRING");
    let job = || warehouse.csv("x,y,z\na,?,1\n,?,2\nb,?,\n").writing(&["Name", "-", "id"]);
    let emptying = Target::Warehouse(WarehouseTarget { empty_as_null: true, ..Default::default() });

    assert_eq!(job().rows(), ["1 | NULL | a", "2 | NULL | ''", "NULL | NULL | b"]);
    assert_eq!(
        job().with(|job| job.writer.target = emptying).rows(),
        ["1 | NULL | a", "2 | NULL | NULL", "NULL | NULL | b"]
    );
}

#[test]
fn a_mapping_that_can_t_work_is_refused() {
    let warehouse = table("id INT NOT NULL, name STRING) PARTITIONED BY (dt STRING");
    for (columns, words) in [
        (&["id", "nmae"][..], "Did you mean `name`?"),
        (&["id", "dt"], "is a partition column"),
        (&["id", "`ID`"], "written twice"),
        (&["name"], "`id` of `shop_dev.t` is NOT NULL"),
        (&["id"], "reads 2 columns from `stream`, but writes 1"),
    ] {
        let mut job = warehouse.sevens(1).steps([compute("name", "1")]);
        job.work.partition = vec![Some("1".into())];
        job.writing(columns).fails("writer.columns", words);
    }
    let unmapped = warehouse.csv("id,name\n1,a").writing(&["id", "name"]);
    unmapped.fails("writer.columns", "`dt` of `shop_dev.t` is a partition column, but nothing");
}

#[test]
fn no_type_is_guessed_and_nothing_is_cut() {
    let warehouse = table("zip STRING, id DECIMAL(20,0), n BIGINT, note STRING");
    let integers = "1,1,1,x\n".repeat(10_000);
    let rest = "00123,12345678901234567890,2,\"\"\n2,2,2,\n3,3,2,\\N\n4,4,2,\"\\N\"\n5,5,1.5,x\n";

    let ran = warehouse.csv(&format!("zip,id,n,note\n{integers}{rest}")).allowing(1).succeeds();

    assert_eq!(ran.faults(), ["a.csv, line 10,006 | n | 1.5"]);
    assert_eq!(
        warehouse.lines("SELECT zip, id, note FROM t WHERE n = 2 ORDER BY zip"),
        ["00123 | 12345678901234567890 | ''", "2 | 2 | ''", "3 | 3 | NULL", "4 | 4 | \\N"]
    );
}

#[test]
fn a_declared_type_is_read_before_the_target_s() {
    let warehouse = table("n STRING, x STRING, y DECIMAL(38,20), day STRING, ok STRING");
    let declared = [
        (ValueType::Long, ""),
        (ValueType::Double, ""),
        (ValueType::Double, ""),
        (ValueType::Date, "dd/MM/yyyy"),
        (ValueType::Boolean, ""),
    ];
    let column = |(index, (kind, format)): (u32, (ValueType, &str))| FileColumn {
        field: Field::Index(index),
        value_type: Some(kind),
        date_format: format.into(),
    };
    let file = "n,x,y,day,ok\n007,\"1,234.50\",0.12345678901234567891,02/01/2027,TRUE\n\
                1,many,1,02/01/2027,true\n,,,,\\N\n";

    let job =
        warehouse.csv(file).file(|file| file.columns = (0..).zip(declared).map(column).collect());
    let ran = job.allowing(1).succeeds();

    assert_eq!(ran.faults(), ["a.csv, line 3 | x | many"]);
    assert_eq!(
        warehouse.rows(),
        [
            "7 | 1234.50 | 0.12345678901234567891 | 2027-01-02 00:00:00 | true",
            "NULL | NULL | NULL | NULL | NULL"
        ]
    );
}

#[test]
fn an_ambiguous_spelling_fails_the_job_whatever_the_limit() {
    let warehouse = table("day DATE");
    for steps in [vec![], vec![filter("day > '2027-01-15'")]] {
        let job = warehouse.csv("day\n01/02/2027\n").steps(steps).allowing(9);
        job.fails("reader.format.date_format", "the day or the month");
    }
}

#[test]
fn a_json_number_means_the_same_whatever_the_text_around_it() {
    let warehouse = table("n DECIMAL(9,2)");
    let job = |lines: &str, decimal_mark| {
        let file_type = FileType::Jsonl;
        let format = FileFormat { file_type, decimal_mark, ..Default::default() };
        warehouse.csv(lines).file(|file| file.format = format)
    };
    let mixed = "{\"n\": \"2,5\"}\n{\"n\": 1.250}\n";

    assert_eq!(job("{\"n\": 1.250}\n", None).rows(), ["1.25"]);
    job(mixed, None).fails("reader.format.decimal_mark", "a comma or a point");
    assert_eq!(job(mixed, Some(DecimalMark::Comma)).rows().len(), 2);
    assert_eq!(warehouse.lines("SELECT count(*) FROM t WHERE n IN (1.25BD, 2.5BD)"), ["2"]);
}
