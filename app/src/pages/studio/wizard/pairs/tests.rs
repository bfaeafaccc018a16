use headrace_api::sync::{DatabaseReader, Field, FileColumn, FileFormat, FileReader, ValueType};

use super::*;

fn columns(names: &[&str]) -> Vec<SourceColumn> {
    names.iter().map(|&name| SourceColumn::new(name, "text", ColumnType::String)).collect()
}

fn targets(names: &[&str]) -> Option<Vec<TargetColumn>> {
    Some(names.iter().map(|name| TargetColumn::untyped(name)).collect())
}

fn sides(job: &SyncJob, source: &[&str], target: &[&str]) -> Sides {
    Sides::new(job, Some(columns(source)), targets(target))
}

fn pair(input: Input, target: &str) -> Pair {
    Pair { input, target: target.into() }
}

fn from(index: usize, target: &str) -> Pair {
    pair(Input::Column(index), target)
}

fn table(read: &[&str]) -> DatabaseReader {
    DatabaseReader { columns: read.iter().map(|&name| name.into()).collect(), ..Default::default() }
}

fn file(columns: Vec<FileColumn>) -> Reader {
    let format = FileFormat { header: true, ..FileFormat::default() };
    Reader::File(Box::new(FileReader { columns, format, ..FileReader::default() }))
}

/// An empty name stands for a column that is not written.
fn job(reader: Reader, written: &[&str], steps: Vec<Step>) -> SyncJob {
    let mut job = SyncJob { reader, steps, ..SyncJob::default() };
    job.writer.columns = written.iter().map(|&n| (!n.is_empty()).then(|| n.into())).collect();
    job
}

fn mysql_job(read: &[&str], written: &[&str]) -> SyncJob {
    job(Reader::Mysql(table(read)), written, Vec::new())
}

fn stored(sides: &Sides, pairs: &[Pair], before: &SyncJob) -> SyncJob {
    let mut job = before.clone();
    sides.store(pairs, before, &mut job);
    job
}

fn compute(name: &str, expression: &str) -> Step {
    Step::Compute { name: name.into(), expression: expression.into() }
}

#[test]
fn names_pair_in_any_case_and_order_and_position_is_the_last_resort() {
    let job = SyncJob::default();
    let named = sides(&job, &["Unit Price", "UID", "id", "ID"], &["uid", "a", "unit_price", "ID"]);
    assert_eq!(named.suggested(), [from(1, "uid"), from(0, "unit_price"), from(3, "ID")]);
    assert_eq!(sides(&job, &["_c0", "_c1"], &["col"]).suggested(), [from(0, "col")]);
    let computing = SyncJob { steps: vec![compute("a", "1")], ..job };
    let expected = [pair(Input::Computed(0), "a"), from(0, "b")];
    assert_eq!(sides(&computing, &["_c0"], &["a", "b"]).suggested(), expected);
}

#[test]
fn each_reader_lists_the_pairs_in_its_own_way_and_reads_them_back() {
    let pairs = [from(1, "a"), pair(Input::Constant(r"it's \".into()), "b")];
    let fields = [Field::Name("order id".into()), Field::Constant(r"it's \".into())];
    for (blank, listed) in [
        (Reader::Mysql(table(&[])), Reader::Mysql(table(&["`order id`", r"'it\'s \\'"]))),
        (Reader::Postgres(table(&[])), Reader::Postgres(table(&["\"order id\"", r"'it''s \'"]))),
        (file(Vec::new()), file(fields.map(Into::into).to_vec())),
    ] {
        let blank = job(blank, &[], Vec::new());
        let sides = sides(&blank, &["id", "order id"], &["a", "b", "c"]);
        let mapped = stored(&sides, &pairs, &blank);
        assert_eq!(mapped, job(listed, &["a", "b"], Vec::new()));
        assert_eq!(sides.pairs_of(&mapped), pairs);
    }
}

#[test]
fn a_job_written_as_json_keeps_its_meaning() {
    let sides = sides(&SyncJob::default(), &["b", "a"], &["a", "b", "c"]);
    let listed = mysql_job(&["`a`", "'x' + 'y'", "gone"], &["A", "b", "c"]);
    let (expression, gone) = ("'x' + 'y'".into(), Missing::Column("gone".into()));
    let pairs =
        [from(1, "a"), pair(Input::Expression(expression), "b"), pair(Input::Missing(gone), "c")];
    assert_eq!(sides.pairs_of(&listed), pairs);
    assert_eq!(stored(&sides, &pairs, &listed).reader, listed.reader);
}

#[test]
fn a_job_that_reads_all_columns_is_paired_as_a_run_pairs_it() {
    let (csv, mysql) = (file(Vec::new()), Reader::Mysql(table(&[])));
    let (straight, crossed) = ([from(0, "a"), from(1, "b")], [from(1, "a"), from(0, "b")]);
    let lost = [from(2, "a"), pair(Input::Missing(Missing::Column("b".into())), "b")];
    for (case, reader, then, now, expected) in [
        ("a header with the target's names", &csv, &[][..], &["B", "A"][..], &crossed),
        ("the same, remembered", &csv, &["B", "A"], &["B", "A"], &crossed),
        ("a header with other names", &csv, &[], &["y", "x"], &straight),
        ("as many columns", &mysql, &[], &["b", "a"], &straight),
        ("more columns", &mysql, &[], &["b", "a", "c"], &crossed),
        ("more, but not all", &mysql, &[], &["x", "y", "a"], &lost),
        ("moved since", &mysql, &["x", "y"], &["y", "x"], &crossed),
    ] {
        for written in [&[][..], &["a", "b"]] {
            let mut job = job(reader.clone(), written, Vec::new());
            job.source_columns = columns(then);
            assert_eq!(&sides(&job, now, &["a", "b"]).pairs_of(&job), expected, "{case}");
        }
    }
}

#[test]
fn a_field_gains_its_name_and_keeps_its_type() {
    let typed = |field| FileColumn { value_type: Some(ValueType::Long), ..FileColumn::from(field) };
    let before =
        job(file(vec![typed(Field::Index(1)), Field::Index(2).into()]), &["a", "b"], vec![]);
    let sides = sides(&before, &["x", "y", "x"], &["a", "b"]);
    let expected = file(vec![typed(Field::Name("y".into())), Field::Index(2).into()]);
    assert_eq!(stored(&sides, &sides.pairs_of(&before), &before).reader, expected);
}

#[test]
fn a_datax_transformer_stays_on_its_column() {
    let cut = |column| Step::DxSubstr { column, start: 0, length: 1 };
    let before = job(Reader::Mysql(table(&["x", "y"])), &["a", "b"], vec![cut(0), cut(1)]);
    let after = stored(&sides(&before, &["x", "y"], &["a", "b"]), &[from(1, "a")], &before);
    assert_eq!(after, job(Reader::Mysql(table(&["y", "x"])), &["a", ""], vec![cut(1), cut(0)]));
}

#[test]
fn a_column_is_read_for_as_long_as_a_step_names_it() {
    let (source, target) = (["id", "price", "qty", "q"], ["id", "total"]);
    let steps = |sql| vec![compute("total", sql)];
    let mut mapped = job(Reader::Mysql(table(&["id"])), &["id", "total"], Vec::new());
    for (sql, read, written) in [
        ("Price * qty", &["id", "price", "qty"][..], &["id", "", "", "total"][..]),
        ("qty", &["id", "qty"], &["id", "", "total"]),
    ] {
        mapped.steps = steps(sql);
        sides(&mapped, &source, &target).serve_steps(&[], &mut mapped);
        assert_eq!(mapped, job(Reader::Mysql(table(read)), written, steps(sql)));
    }
}

#[test]
fn a_query_s_pairs_follow_its_columns_when_they_move() {
    let query = Reader::Mysql(DatabaseReader { query: "SELECT …".into(), ..Default::default() });
    let blank = job(query, &[], Vec::new());
    let mapped = stored(&sides(&blank, &["x", "y"], &["a"]), &[from(1, "a")], &blank);
    assert_eq!(mapped.writer.columns, [None, Some("a".into())]);
    let moved = sides(&mapped, &["y", "x"], &["a"]);
    assert_eq!(moved.pairs_of(&mapped), [from(0, "a")]);
    let gone = Input::Missing(Missing::Column("y".into()));
    assert_eq!(sides(&mapped, &["x", "z"], &["a"]).pairs_of(&mapped), [pair(gone, "a")]);
}

#[test]
fn a_file_takes_every_column_and_keeps_the_order_that_the_job_gives() {
    let names = |written: &[&str]| {
        let sides = Sides::new(&mysql_job(written, written), Some(columns(&["a", "b", "c"])), None);
        sides.target.into_iter().map(|column| column.name).collect::<Vec<_>>()
    };
    assert_eq!(names(&["a", "c"]), ["a", "b", "c"]);
    assert_eq!(names(&["c", "a"]), ["c", "a", "b"]);
}

#[test]
fn an_unreadable_source_is_assumed_to_fit_the_job() {
    let job = mysql_job(&["other", "b"], &["a", "b"]);
    let sides = Sides::new(&job, None, targets(&["a", "b"]));
    assert_eq!(Vec::from_iter(sides.offered().map(|(_, name)| name)), ["other", "b", "a"]);
    assert_eq!(sides.pairs_of(&job), [from(0, "a"), from(1, "b")]);
}
