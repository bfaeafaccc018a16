//! The column edges that each form of statement records, and that planning alone foresees.

use headrace_api::{
    Uuid,
    job::{Output, Work},
    lineage::{Derivation, Inflow, TraceWork, Traced},
};

use crate::warehouse::{SCHEMA, Warehouse};

const TABLES: &str = "
    CREATE TABLE a (id BIGINT, p STRING, q STRING, tags ARRAY<STRING>);
    CREATE TABLE b (id BIGINT, r STRING, s STRING);
    CREATE TABLE o (x STRING, y STRING);
    CREATE TABLE o2 (x STRING, y STRING) PARTITIONED BY (dt STRING);
    INSERT INTO a VALUES (1, 'p', 'q', ARRAY('t'));
    INSERT INTO b VALUES (1, 'r', 's');
    INSERT INTO o2 PARTITION (dt = 'z') VALUES ('x', 'y');
    CREATE VIEW v AS SELECT p AS vp, upper(q) AS vq FROM a ORDER BY id;
    CREATE VIEW w AS SELECT vq AS wq FROM v;
    CREATE SQL FUNCTION glue(@l STRING, @r STRING) AS concat(@l, @r)";

/// `=` is a copy and `~` is computed. What lies behind a view is in brackets, and a table alone
/// only decides on rows.
const CASES: &[(&str, &str)] = &[
    ("INSERT INTO o SELECT q, upper(p) FROM a WHERE id > 0", "x=a.q y~a.p"),
    ("INSERT INTO o (y) SELECT p FROM a", "y=a.p"),
    ("INSERT INTO o BY NAME SELECT p AS y, q AS x FROM a", "x=a.q y=a.p"),
    ("INSERT INTO o VALUES ('1', '2')", ""),
    ("INSERT INTO o2 PARTITION (dt) SELECT p, 'c', q FROM a", "dt=a.q x=a.p"),
    ("INSERT INTO o SELECT * EXCEPT (id) FROM b", "x=b.r y=b.s"),
    ("INSERT INTO o SELECT l.p, r.q FROM a l LEFT JOIN a r ON l.id = r.id", "x=a.p y=a.q"),
    ("INSERT INTO o SELECT p, q FROM a JOIN b ON a.id = b.id", "b x=a.p y=a.q"),
    ("INSERT INTO o SELECT p, q FROM a WHERE p IN (SELECT r FROM b)", "b x=a.p y=a.q"),
    ("INSERT INTO o SELECT IF(p IN (SELECT r FROM b), 'y', 'n'), 'c' FROM a", "x~a.p x~b.r"),
    ("INSERT INTO o SELECT (SELECT r FROM b), (SELECT max(s) FROM b) FROM a", "a x=b.r y~b.s"),
    ("INSERT INTO o SELECT p, (SELECT max(r) FROM b WHERE b.id = a.id) FROM a", "x=a.p y~b.r"),
    ("INSERT INTO o SELECT p, CAST(count(*) AS STRING) FROM a GROUP BY p, q", "x=a.p"),
    ("INSERT INTO o SELECT q, max(p) FROM a GROUP BY ROLLUP (id, q)", "x=a.q y~a.p"),
    ("INSERT INTO o SELECT DISTINCT p, q FROM a ORDER BY q LIMIT 1", "x=a.p y=a.q"),
    (
        "INSERT INTO o SELECT lag(r) OVER (PARTITION BY s ORDER BY id), s FROM b",
        "x~b.id x~b.r y=b.s",
    ),
    ("INSERT INTO o SELECT p, q FROM a UNION SELECT r, 'c' FROM b", "x=a.p x=b.r y=a.q"),
    ("INSERT INTO o SELECT p, q FROM a INTERSECT SELECT r, s FROM b", "x=a.p x=b.r y=a.q y=b.s"),
    ("INSERT INTO o SELECT p, q FROM a EXCEPT SELECT r, s FROM b", "b x=a.p y=a.q"),
    ("INSERT INTO o SELECT p, t FROM a LATERAL VIEW explode(tags) e AS t", "x=a.p y~a.tags"),
    (
        "INSERT INTO o SELECT array_join(transform(tags, t -> concat(t, q)), ''), p FROM a",
        "x~a.q x~a.tags y=a.p",
    ),
    (
        "INSERT INTO o SELECT s, one FROM b PIVOT (max(r) FOR id IN (1 AS one))",
        "x=b.s y~b.id y~b.r",
    ),
    ("INSERT INTO o SELECT k, val FROM b UNPIVOT (val FOR k IN (r, s))", "y~b.r y~b.s"),
    (
        "WITH RECURSIVE t (n, c, d, e) AS (SELECT id, p, 'c', 'c' FROM a
           UNION ALL SELECT n + 1, c, c, upper(d) FROM t WHERE n < 4)
         INSERT INTO o SELECT d, e FROM t",
        "x=a.p y~a.p",
    ),
    ("INSERT INTO o SELECT max_pt('o2'), upper(max_pt('o2'))", "x~o2.dt y~o2.dt"),
    ("INSERT INTO o SELECT p, q FROM a WHERE p = max_pt('o2')", "o2 x=a.p y=a.q"),
    ("INSERT INTO o SELECT glue(p, q), 'c' FROM a", "x~a.p x~a.q"),
    ("INSERT INTO o SELECT vp, vq FROM v", "[x=a.p] [y~a.q] x=v.vp y=v.vq"),
    ("INSERT INTO o (x) SELECT lower(wq) FROM w", "[x~a.q] [x~v.vq] x~w.wq"),
    ("@t := SELECT q, p FROM a; INSERT INTO o SELECT * FROM @t", "x=a.q y=a.p"),
    (
        "@m := (SELECT max(r) FROM b); @n := concat(@m, '!'); INSERT INTO o SELECT @n, q FROM a",
        "x~b.r y=a.q",
    ),
    (
        "@m := (SELECT max(r) FROM b); INSERT INTO o SELECT p, q FROM a WHERE p <> @m",
        "b x=a.p y=a.q",
    ),
    (
        "FROM (SELECT p, max(q) AS m FROM a GROUP BY p) t INSERT INTO o SELECT m, p
         INSERT INTO o2 PARTITION (dt = '1') SELECT p, 'c'",
        "x=a.p x~a.q y=a.p",
    ),
    ("UPDATE b SET r = upper(r), s = r WHERE id = 1", "s=b.r"),
    (
        "MERGE INTO b USING a ON a.id = b.id WHEN MATCHED THEN UPDATE SET r = a.p
         WHEN NOT MATCHED THEN INSERT VALUES (a.id, 'c', a.q)",
        "b id=a.id r=a.p s=a.q",
    ),
];

fn spelled<'a>(inflows: impl Iterator<Item = &'a Inflow>) -> String {
    let mut words = Vec::new();
    for Inflow { from, behind_view, edges } in inflows {
        let table = from.table_name().unwrap().trim_start_matches("shop_dev.");
        let mut own = Vec::from_iter(edges.is_empty().then(|| table.to_owned()));
        own.extend(edges.iter().map(|edge| {
            assert!(edge.from.id.is_some() && edge.to.id.is_some(), "{edge:?}");
            let how = if edge.derivation == Derivation::Copied { '=' } else { '~' };
            format!("{}{how}{table}.{}", edge.to.name, edge.from.name)
        }));
        words.extend(own.into_iter().map(|it| if *behind_view { format!("[{it}]") } else { it }));
    }
    words.sort();
    words.join(" ")
}

#[test]
fn every_form_of_statement_records_the_edges_that_its_plan_foresees() {
    let warehouse = Warehouse::with(TABLES);
    let tables = warehouse.catalog.tables.lock().unwrap().clone();
    let functions = headrace_api::function::FunctionDefinition {
        name: "glue".into(),
        signature: String::new(),
        ddl: TABLES.rsplit(';').next().unwrap().trim().into(),
    };
    let work = TraceWork {
        schema: SCHEMA.into(),
        tables: tables.into_values().map(|snapshot| snapshot.table).collect(),
        functions: vec![(SCHEMA.into(), functions)],
        subjects: CASES.iter().map(|(sql, _)| Traced::Script((*sql).into())).collect(),
    };
    let traced = warehouse.run(Uuid::now_v7(), Work::Trace(Box::new(work)));
    let Ok(Output::Traces(traces)) = traced else { panic!("{traced:?}") };
    let mut wrong = Vec::new();
    for ((sql, expected), trace) in CASES.iter().zip(traces) {
        warehouse.catalog.writes.lock().unwrap().clear();
        let problem = warehouse.sql(sql).err();
        let writes = warehouse.catalog.writes.lock().unwrap();
        let recorded = spelled(writes.iter().flat_map(|write| &write.lineage));
        let foreseen = spelled(trace.outflows.iter().flat_map(|outflow| &outflow.inflows));
        if problem.is_some() || recorded != *expected || foreseen != *expected {
            wrong.push(format!("{sql}\n  {problem:?}, recorded {recorded}, foreseen {foreseen}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    // Where only a constant can stand, a value from a table counts for every column.
    warehouse.sql("@m := (SELECT max(r) FROM b); INSERT INTO o VALUES (@m, 'c')").unwrap();
    let writes = warehouse.catalog.writes.lock().unwrap();
    assert_eq!(spelled(writes.last().unwrap().lineage.iter()), "x~b.r y~b.r");
}
