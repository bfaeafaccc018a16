use headrace_api::{
    source::SourceKind::{HttpFile, Mysql},
    sync::{HttpFileReader, DatabaseReader},
};

use super::*;

fn sides(kind: SourceKind, source: &[&str], target: &[&str]) -> Sides {
    let source_column = |&name: &&str| SourceColumn {
        name: name.into(),
        source_type: "text".into(),
        column_type: ColumnType::String,
        primary_key: false,
    };
    Sides {
        kind,
        source: source.iter().map(source_column).collect(),
        target: target.iter().map(|&name| Column::new(name, ColumnType::String)).collect(),
        assumed: false,
    }
}

fn from(index: usize, target: &str) -> Pair {
    Pair { input: Input::Column(index), target: target.into() }
}

fn fixed(text: &str, target: &str) -> Pair {
    Pair { input: Input::Constant(text.into()), target: target.into() }
}

fn mysql_job(read: &[&str], written: &[&str]) -> SyncJob {
    let list = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    let reader = Reader::Mysql(DatabaseReader { columns: list(read), ..DatabaseReader::default() });
    let mut job = SyncJob { reader, ..SyncJob::default() };
    job.writer.columns = list(written);
    job
}

#[test]
fn names_pair_in_any_case_and_order_and_position_is_the_last_resort() {
    let named = sides(Mysql, &["Zodiac", "extra", "UID"], &["uid", "gender", "zodiac"]);
    assert_eq!(named.suggested(), [from(2, "uid"), from(0, "zodiac")]);
    assert_eq!(sides(HttpFile, &["_c0", "_c1"], &["col"]).suggested(), [from(0, "col")]);
}

#[test]
fn pairs_are_stored_as_two_lists_and_read_back() {
    let pairs = [from(1, "a"), fixed(r"it's \ ${bizdate}", "b")];
    let table = sides(Mysql, &["id", "order id"], &["a", "b", "c"]);
    let mut job = SyncJob::default();
    table.store(&pairs, &mut job);
    assert_eq!(job, mysql_job(&["order id", r"'it\'s \\ ${bizdate}'"], &["a", "b"]));
    assert_eq!(table.pairs_of(&job), pairs);

    let file = sides(HttpFile, &["_c0", "_c1"], &["a", "b", "c"]);
    job.reader = Reader::HttpFile(HttpFileReader::default());
    file.store(&pairs, &mut job);
    assert_eq!(file.pairs_of(&job), pairs);
}

#[test]
fn a_job_written_as_json_keeps_its_meaning() {
    let table = sides(Mysql, &["b", "a"], &["a", "b", "c"]);
    assert_eq!(table.pairs_of(&mysql_job(&[], &[])), [from(0, "a"), from(1, "b")]);
    let job = mysql_job(&["`a`", "concat('x', 'y')", "gone"], &["A", "b", "c"]);
    let inputs: Vec<_> = table.pairs_of(&job).into_iter().map(|pair| pair.input).collect();
    let (expression, gone) = ("concat('x', 'y')".into(), Missing::Column("gone".into()));
    assert_eq!(inputs, [Input::Column(1), Input::Expression(expression), Input::Missing(gone)]);
    assert_eq!(constant("'a' + 'b'"), None);
}

#[test]
fn suggested_pairs_are_suggested_again_for_another_source() {
    let old = sides(HttpFile, &["_c0", "_c1"], &["a", "b"]);
    let new = sides(HttpFile, &["b", "a"], &["a", "b"]);
    assert_eq!(new.carried_over(&old.suggested(), &old), [from(1, "a"), from(0, "b")]);
}

#[test]
fn a_pair_made_by_hand_follows_its_column_or_goes_with_it() {
    let old = sides(HttpFile, &["x", "y", "z"], &["a", "b", "c", "d"]);
    let new = sides(HttpFile, &["e", "w", "x", "z"], &["a", "b", "c", "e"]);
    let pairs = [from(0, "a"), from(1, "b"), fixed("web", "c"), from(2, "d")];
    assert_eq!(new.carried_over(&pairs, &old), [from(2, "a"), fixed("web", "c"), from(0, "e")]);
}

#[test]
fn turning_the_header_on_keeps_fields_chosen_by_hand() {
    let old = sides(HttpFile, &["_c0", "_c1"], &["a"]);
    let new = sides(HttpFile, &["x", "y"], &["a"]);
    assert_eq!(new.carried_over(&[from(1, "a")], &old), [from(1, "a")]);
}

#[test]
fn an_unreadable_source_is_assumed_to_fit_the_job() {
    let target = sides(Mysql, &[], &["a", "b"]).target;
    let job = mysql_job(&["other", "b"], &["a", "b"]);
    assert_eq!(Sides::assumed(&job.reader, target).pairs_of(&job), [from(2, "a"), from(1, "b")]);
}
