//! The four names in SQL and in syncs.

use headrace_api::{
    Uuid,
    capture::Descent::{Added, Kept},
    job::{Output, TableName, Work},
    sync::WarehouseReader,
    table::ColumnType::{BigInt, Int, String as Text},
};

use super::table::*;
use crate::warehouse::{SCHEMA, Warehouse};

/// The snapshot is of 08:15:00 on 1970-01-01 in the workspace, and the changes start at 08:16:40.
fn items<'a>(warehouse: &'a Warehouse, name: &str) -> Table<'a> {
    let columns = [column("id", Int, true), column("price", Int, false)];
    let mut table = Table::new(warehouse, name, &columns, 900 * SECOND);
    table.snapshot(&[row([1, 10]), row([2, 20])], 2);
    table.commit(&[
        (1000 * SECOND, (Some(row([1, 10])), Some(row([1, 12])))),
        (1010 * SECOND, (None, Some(row([3, 5])))),
        (1020 * SECOND, (Some(row([2, 20])), None)),
        (1030 * SECOND, (Some(row([3, 5])), Some(row([4, 5])))),
    ]);
    table
}

fn merge_query(before: i64) -> String {
    format!(
        "set odps.sql.allow.fullscan=true;
         insert overwrite table merged
         select id, price
           from (select row_number() over(partition by t.id
                   order by new_dts_sync_record_id desc, new_dts_sync_after_flag desc) as row_number,
                   new_dts_sync_record_id, new_dts_sync_operation_flag, new_dts_sync_after_flag, id, price
             from (select incr.new_dts_sync_record_id, incr.new_dts_sync_operation_flag,
                     incr.new_dts_sync_after_flag, incr.id, incr.price
                   from item_log incr where incr.new_dts_sync_utc_timestamp < {before}
                   union all
                   select 0 as new_dts_sync_record_id, 'I' as new_dts_sync_operation_flag,
                     'Y' as new_dts_sync_after_flag, base.id, base.price
                   from item_base base) t) gt
          where row_number = 1 and new_dts_sync_after_flag = 'Y';
         select * from merged order by id"
    )
}

#[test]
fn as_of_and_the_merge_query_leave_out_a_change_at_that_very_time() {
    let warehouse = Warehouse::with("CREATE TABLE merged (id INT, price INT)");
    items(&warehouse, "item");
    for (time, expected) in [
        (1000, ["1 | 10", "2 | 20"]),
        (1001, ["1 | 12", "2 | 20"]),
        (1021, ["1 | 12", "3 | 5"]),
        (1031, ["1 | 12", "4 | 5"]),
    ] {
        let as_of = quoted(time * SECOND);
        let query = format!("SELECT * FROM item TIMESTAMP AS OF {as_of} ORDER BY id");
        assert_eq!(warehouse.lines(&query), expected, "{time}");
        assert_eq!(warehouse.lines(&merge_query(time)), expected, "{time}");
    }
}

#[test]
fn a_cluster_reads_just_the_rows_that_count() {
    let warehouse = Warehouse::on_cluster(2);
    items(&warehouse, "item");
    let past = format!("item TIMESTAMP AS OF {}", quoted(1021 * SECOND));
    for (table, expected) in [
        ("item", ["1 | 12", "4 | 5"]),
        (&past, ["1 | 12", "3 | 5"]),
        ("item_history WHERE valid_to IS NULL", ["1 | 12", "4 | 5"]),
    ] {
        assert_eq!(warehouse.lines(&format!("SELECT id, price FROM {table} ORDER BY 1")), expected);
        assert_eq!(warehouse.engine_notes(), ["Ran on the cluster `test`."]);
    }
}

#[test]
fn the_log_and_the_base_show_the_columns_of_today() {
    let warehouse = Warehouse::new();
    let mut table = items(&warehouse, "item");
    let columns = [column("id", Text, true), column("tier", BigInt, false)];
    table.reshape(1040 * SECOND, &columns, vec![Kept(0), Added { fill: Some("3".into()) }]);
    table.commit(&[(1050 * SECOND + 7, (None, Some(row([10, 9]))))]);
    table.compact(|| true);
    assert_eq!(
        warehouse.lines("SELECT * FROM item_base ORDER BY id"),
        ["1 | 3 | 10", "2 | 3 | 20"]
    );
    assert_eq!(
        warehouse.lines("SELECT * FROM item WHERE id < '2' ORDER BY 1"),
        ["1 | 3", "10 | 9"]
    );

    // Files of other partitions are not even opened.
    let files = &table.capture.files;
    let first = warehouse.storage.table(files.log).join(&files.log_files[0].file.name);
    std::fs::remove_file(first).unwrap();
    let minute = "FROM item_log WHERE new_dts_sync_modifytime_minute = '17'";
    let partition = "1970 | 01 | 01 | 08 | 17";
    assert_eq!(
        warehouse.lines(&format!("SELECT * {minute} ORDER BY 1, 5")),
        [
            "3 | D | 1020 | Y | N | 1970-01-01 08:17:00 | 2 | 3 | 20",
            "4 | U | 1030 | Y | N | 1970-01-01 08:17:10 | 3 | 3 | 5",
            "4 | U | 1030 | N | Y | 1970-01-01 08:17:10 | 4 | 3 | 5",
            "6 | I | 1050 | N | Y | 1970-01-01 08:17:30.000007 | 10 | 9 | NULL",
        ]
        .map(|row| format!("{row} | {partition}"))
    );
    assert_eq!(
        warehouse.lines(&format!("SELECT count(*), max_pt('item_log') {minute}")),
        ["4 | 1970"]
    );
    let guarded = warehouse.sql("SET odps.sql.allow.fullscan=false; SELECT * FROM item_log");
    assert!(guarded.unwrap_err().message.contains("every partition"));

    // Neither a check nor an explanation reads a file.
    assert_eq!(warehouse.check("SELECT * FROM item; SELECT * FROM item_history"), []);
    warehouse.lines("EXPLAIN SELECT * FROM item a JOIN item_history b ON a.id = b.id");
    let lost = warehouse.sql("SELECT * FROM item").unwrap_err();
    assert!(lost.message.contains("can't read a file of `item`"), "{lost:?}");
}

const VERSIONS: &str = "price, operation, unix_timestamp(valid_from), unix_timestamp(valid_to)";

#[test]
fn a_history_has_each_version_of_each_key() {
    let warehouse = Warehouse::new();
    items(&warehouse, "item").fold(1030 * SECOND, true);
    assert_eq!(
        warehouse
            .lines(&format!("SELECT id, record_id, {VERSIONS} FROM item_history ORDER BY 1, 2")),
        [
            "1 | 0 | 10 | snapshot | 900 | 1000",
            "1 | 1 | 12 | update | 1000 | NULL",
            "2 | 0 | 20 | snapshot | 900 | 1020",
            "2 | 3 | 20 | delete | 1020 | 1020",
            "3 | 2 | 5 | insert | 1010 | 1030",
            "3 | 4 | 5 | delete | 1030 | 1030",
            "4 | 4 | 5 | insert | 1030 | NULL",
        ]
    );
    let one = "SELECT operation FROM item_history WHERE id = 3 ORDER BY record_id";
    assert_eq!(warehouse.lines(one), ["insert", "delete"]);
    let plan = warehouse.lines(&format!("EXPLAIN {one}"));
    let scan = plan.iter().position(|line| line.contains("TableScan")).unwrap();
    assert!(plan[scan - 1].contains("Filter") && plan[scan - 1].contains(".id"), "{plan:#?}");
}

#[test]
fn without_a_key_a_removal_takes_one_twin_or_nothing() {
    let warehouse = Warehouse::new();
    let mut table = Table::new(&warehouse, "t", &[column("price", Int, false)], 0);
    table.snapshot(&[row([1])], 1);
    let changes = [(0, 1), (1, 0), (2, 0), (0, 2), (1, 3), (1, 0), (0, 1)];
    let image = |price| Some(row([price])).filter(|_| price > 0);
    let changes = (1..).zip(changes).map(|(n, (old, new))| (n * SECOND, (image(old), image(new))));
    table.commit(&Vec::from_iter(changes));
    assert_eq!(warehouse.lines("SELECT * FROM t ORDER BY 1"), ["1", "2", "3"]);
    assert_eq!(
        warehouse.lines(&format!("SELECT {VERSIONS} FROM t_history ORDER BY record_id")),
        [
            "1 | snapshot | 0 | 2",
            "1 | insert | 1 | 5",
            "1 | delete | 2 | 2",
            "2 | delete | 3 | 3",
            "2 | insert | 4 | NULL",
            "3 | update | 5 | NULL",
            "1 | delete | 6 | 6",
            "1 | insert | 7 | NULL",
        ]
    );
}

#[test]
fn a_row_that_was_replaced_by_its_key_stays_gone_when_the_key_is_dropped() {
    let warehouse = Warehouse::new();
    let mut table = items(&warehouse, "item");
    // The source has changed the price unseen, so the old values match no row.
    table.commit(&[(1040 * SECOND, (Some(row([1, 13])), Some(row([1, 14]))))]);
    let columns = [column("id", Int, false), column("price", Int, false)];
    table.reshape(1050 * SECOND, &columns, vec![Kept(0), Kept(1)]);
    table.commit(&[(1060 * SECOND, (None, Some(row([4, 5]))))]);
    assert_eq!(state_rows(&table.state()), [row([1, 14]), row([4, 5]), row([4, 5])]);
}

#[test]
fn a_statement_reads_a_stream_at_one_commit() {
    let warehouse = Warehouse::new();
    let (mut first, _) = (items(&warehouse, "a"), items(&warehouse, "b"));
    warehouse.sql("CREATE VIEW v AS SELECT * FROM b").unwrap();
    first.capture.lagging_at = Some(2);
    first.publish();
    let counts = ["a", "v", "b_log", "a_history"].map(|it| format!("(SELECT count(*) FROM {it})"));
    let query = format!("SELECT {}", counts.join(", "));
    assert_eq!(warehouse.lines(&query), ["3 | 3 | 3 | 4"]);
    assert_eq!(warehouse.lines(&query), ["2 | 2 | 6 | 7"]);

    first.fold(1030 * SECOND, false);
    (first.capture.lagging_at, first.capture.next_base) = (None, first.capture.checkpoints.pop());
    first.publish();
    let torn = warehouse.sql("SELECT id FROM a_base UNION ALL SELECT id FROM a_log").unwrap_err();
    assert!(torn.message.contains("got a new base"), "{torn:?}");
}

#[test]
fn other_readers_get_the_true_rows_or_a_fix() {
    let warehouse = Warehouse::with("CREATE TABLE t (price INT)");
    items(&warehouse, "item");
    for (statement, words) in [
        ("SELECT * FROM item VERSION AS OF 0", "has no versions"),
        ("SELECT * FROM item_log TIMESTAMP AS OF '2027-01-01 00:00:00'", "takes no AS OF"),
        ("SELECT * FROM item_history VERSION AS OF 1", "takes no AS OF"),
        ("DELETE FROM item WHERE id = 1", "Only its stream writes"),
        ("INSERT INTO item_base VALUES (1, 1)", "Only its stream writes"),
        ("TRUNCATE TABLE item_log", "Only its stream writes"),
    ] {
        let problem = warehouse.sql(statement).unwrap_err();
        assert!(problem.message.contains(words) && problem.fix.is_some(), "{problem:?}");
    }
    let described = warehouse.lines("DESC EXTENDED item").join("\n");
    assert!(described.contains("# Captured from | shop.item") && !described.contains("# Rows"));

    for (table, rows, columns) in
        [("item", 2, 2), ("item_base", 2, 2), ("item_log", 6, 13), ("item_history", 7, 6)]
    {
        let table = TableName { schema: SCHEMA.into(), table: table.into() };
        let output = warehouse.run(Uuid::now_v7(), Work::Profile { table, partition: None });
        let Ok(Output::Profile(profile)) = output else { panic!("{output:?}") };
        assert_eq!((profile.rows, profile.columns.len()), (rows, columns));
    }

    let reading = |table: &str| {
        let (table, columns, filter) = (table.into(), vec!["price".into()], "id < 9".into());
        warehouse.reading(WarehouseReader { table, columns, filter, partitions: Vec::new() })
    };
    assert_eq!(reading("item").rows(), ["12", "5"]);
    reading("item_log").fails("reader.table", "a sync can't read");
}
