//! MongoDB's change stream, held against the reader's contract.

use std::time::{Duration, Instant};

use headrace_api::{
    ProblemKind,
    job::{Bookmark, OpenSource},
    stream::{Selection, SourceTable, Verdict},
};
use headrace_connect::changes::{self, ChangeSource};
use headrace_testkit::{
    TestMongo,
    bson::{Document, doc},
};

use crate::{
    mirror::{self, Mirrored, new_id},
    mongo_read::connection,
    support::{control, rows},
};

type Mirror = mirror::Mirror<TestMongo>;

fn changes_of(db: &TestMongo) -> Box<dyn ChangeSource> {
    let (connection, credentials) = connection(&db.url());
    let source = OpenSource::new("shop", connection, credentials);
    changes::open(&source, &Default::default(), control()).unwrap()
}

fn selection(db: &TestMongo, name: &str) -> Selection {
    let from = SourceTable { database: db.database.name().into(), table: name.into() };
    Selection { from, target: name.into(), exclude: vec!["secret".into()], shards: Vec::new() }
}

async fn keep_images(db: &TestMongo, name: &str) {
    db.run(doc! { "collMod": name, "changeStreamPreAndPostImages": { "enabled": true } }).await;
}

impl Mirror {
    async fn of_mongo(db: TestMongo, names: &[&str]) -> Self {
        let source = changes_of(&db);
        let mut mirror = Self::subscribe(db, source).await;
        for name in names {
            mirror.add_collection(name).await;
        }
        mirror.catch_up().await;
        mirror
    }

    async fn add_collection(&mut self, name: &str) {
        let (id, selection) = (new_id(), selection(&self.db, name));
        let columns = loop {
            match self.reader.follow(id, &selection).await {
                Err(problem) if problem.kind == ProblemKind::Throttled => self.catch_up().await,
                outcome => break outcome.unwrap().columns,
            }
        };
        self.tables.insert(name.into(), Mirrored { id, columns, ..Mirrored::default() });
        self.copy(name).await;
    }

    async fn update(&self, name: &str, id: i32, update: Document) {
        self.db.collection(name).update_one(doc! { "_id": id }, update).await.unwrap();
    }

    #[track_caller]
    fn assert_stop(&self, name: &str, words: &str) {
        let problem = self.tables[name].stop.as_ref().unwrap_or_else(|| panic!("{name} goes on"));
        assert!(problem.message.contains(words) && problem.fix.is_some(), "{problem}");
    }
}

#[tokio::test]
async fn each_change_comes_once_with_the_values_of_its_own_time() {
    let db = TestMongo::start().await;
    for name in ["kept", "looked_up"] {
        db.insert(
            name,
            (1..=3).map(|id| doc! { "_id": id, "qty": id, "secret": 1, "at": { "n": 0 } }),
        )
        .await;
    }
    keep_images(&db, "kept").await;
    let mut mirror = Mirror::of_mongo(db, &["kept", "looked_up"]).await;
    for name in ["kept", "looked_up"] {
        mirror.update(name, 1, doc! { "$inc": { "at.n": 1 } }).await;
        mirror.update(name, 1, doc! { "$inc": { "at.n": 1 }, "$unset": { "qty": 1 } }).await;
        let collection = mirror.db.collection(name);
        collection.replace_one(doc! { "_id": 2 }, doc! { "qty": 2.5, "new": true }).await.unwrap();
        let mut session = mirror.db.root.start_session().await.unwrap();
        session.start_transaction().await.unwrap();
        let three = doc! { "_id": 3 };
        collection
            .update_one(three.clone(), doc! { "$set": { "qty": 0 } })
            .session(&mut session)
            .await
            .unwrap();
        collection.delete_one(three).session(&mut session).await.unwrap();
        collection.insert_one(doc! { "_id": 4, "_extra": 1 }).session(&mut session).await.unwrap();
        session.commit_transaction().await.unwrap();
        session.start_transaction().await.unwrap();
        collection.insert_one(doc! { "_id": 5 }).session(&mut session).await.unwrap();
        session.abort_transaction().await.unwrap();
    }
    for _ in 0..2 {
        mirror.restart().await.unwrap();
        mirror.catch_up().await;
    }
    for (name, table) in &mirror.tables {
        assert_eq!(table.outline(), "_id* qty at new _extra");
        let mut expected = rows(&[
            ["1", "NULL", r#"{"n":2}"#, "NULL", "NULL"],
            ["2", "2.5", "NULL", "true", "NULL"],
        ]);
        expected.extend(rows(&[["4", "NULL", "NULL", "NULL", r#"{"_extra":1}"#]]));
        table.assert_rows(name, expected);
        assert_eq!(table.log[..2], ["Before 1,?,?,?", r#"After 1,1,{"n":1},NULL"#], "{name}");
    }
}

#[tokio::test]
async fn a_large_transaction_has_no_boundary_inside_and_a_copy_doubles_nothing() {
    let db = TestMongo::start().await;
    db.insert("wide", [doc! { "_id": -1, "text": "" }]).await;
    let mut mirror = Mirror::of_mongo(db, &["wide"]).await;
    let wide = mirror.db.collection("wide");
    let mut session = mirror.db.root.start_session().await.unwrap();
    session.start_transaction().await.unwrap();
    // More than one reply of the server holds.
    let documents = (0..18).map(|id| doc! { "_id": id, "text": "x".repeat(1 << 20) });
    wide.insert_many(documents).session(&mut session).await.unwrap();
    session.commit_transaction().await.unwrap();
    let mut given = 0;
    while given < 18 {
        let portion = mirror.reader.read(Instant::now() + Duration::from_millis(50)).await.unwrap();
        for (_, change) in &portion.changes {
            let changes::Change::Rows(rows) = change else { panic!("{change:?}") };
            given += rows.kinds.len();
        }
        assert!(portion.boundary.is_none() || [0, 18].contains(&given), "a boundary after {given}");
    }

    wide.delete_many(doc! { "_id": { "$gt": 0 } }).await.unwrap();
    wide.update_many(doc! {}, doc! { "$set": { "text": "a" } }).await.unwrap();
    mirror.restart().await.unwrap();
    mirror.copy("wide").await;
    mirror.update("wide", 0, doc! { "$set": { "text": "b" } }).await;
    mirror.catch_up().await;
    mirror.tables["wide"].assert_rows("wide", rows(&[["-1", "a", "NULL"], ["0", "b", "NULL"]]));
}

#[tokio::test]
async fn what_can_not_be_followed_stops_its_own_table() {
    let names = ["retyped", "renamed", "replaced", "dropped", "flat", "nested"];
    let db = TestMongo::start().await;
    for name in names {
        db.insert(name, [doc! { "_id": 1, "a": 1, "b": 1, "c": { "d": 1 } }]).await;
    }
    let mut mirror = Mirror::of_mongo(db, &names).await;
    let full = |name: &str| format!("{}.{name}", mirror.db.database.name());
    let (admin, namespaces) = (mirror.db.root.database("admin"), ["flat", "nested"].map(full));
    let rename =
        doc! { "renameCollection": full("renamed"), "to": full("replaced"), "dropTarget": true };
    admin.run_command(rename).await.unwrap();
    mirror.db.collection("dropped").drop().await.unwrap();
    mirror.update("retyped", 1, doc! { "$set": { "a": "one" } }).await;
    mirror.catch_up().await;

    // The server answers as it does once the moment of an update is too long ago.
    let updates =
        [doc! { "$set": { "a": 2, "e": 3 }, "$unset": { "b": 1 } }, doc! { "$set": { "c.d": 2 } }];
    for ((name, namespace), update) in ["flat", "nested"].into_iter().zip(namespaces).zip(updates) {
        let data = doc! { "failCommands": ["find"], "errorCode": 239, "namespace": namespace };
        let fail =
            doc! { "configureFailPoint": "failCommand", "mode": { "times": 1 }, "data": data };
        admin.run_command(fail).await.unwrap();
        mirror.update(name, 1, update).await;
        mirror.catch_up().await;
    }
    assert_eq!(mirror.tables["flat"].log[1], "After 1,2,NULL,?,3,?");
    mirror.tables["flat"]
        .assert_rows("flat", rows(&[["1", "2", "NULL", r#"{"d":1}"#, "3", "NULL"]]));
    mirror.assert_stop("nested", "A nested value");
    mirror.assert_stop("retyped", "`a` of `retyped`");
    mirror.assert_stop("renamed", "renamed");
    mirror.assert_stop("replaced", "replaced");
    mirror.assert_stop("dropped", "dropped");

    // The reader outlives its database, and a resync finds a type for both values.
    mirror.db.database.drop().await.unwrap();
    mirror.catch_up().await;
    mirror.assert_stop("flat", "dropped");
    mirror.db.insert("retyped", [doc! { "_id": 1, "a": 1 }, doc! { "_id": 2, "a": "one" }]).await;
    mirror.add_collection("retyped").await;
    mirror.update("retyped", 1, doc! { "$set": { "a": [] } }).await;
    mirror.catch_up().await;
    mirror.tables["retyped"]
        .assert_rows("retyped", rows(&[["1", "[]", "NULL"], ["2", "\"one\"", "NULL"]]));
}

#[tokio::test]
async fn the_precheck_names_each_obstacle_and_no_gap_is_skipped() {
    let db = TestMongo::start().await;
    for name in ["good", "plain"] {
        db.insert(name, [doc! { "_id": 1 }]).await;
    }
    keep_images(&db, "good").await;
    db.run(doc! { "create": "seen", "viewOn": "good", "pipeline": [] }).await;
    let tables = ["good", "plain", "seen", "missing"].map(|name| selection(&db, name));
    let found = changes_of(&db).precheck(&tables, None).await.unwrap();
    let obstacles = found.checks.iter().filter(|it| it.verdict != Verdict::Passed);
    assert_eq!(
        Vec::from_iter(
            obstacles.clone().map(|it| (&*it.table.as_ref().unwrap().table, it.verdict))
        ),
        [("plain", Verdict::Warning), ("seen", Verdict::Failed), ("missing", Verdict::Failed)]
    );
    assert!(obstacles.clone().all(|it| it.fix.is_some()));

    let mut mirror = Mirror::of_mongo(db, &["good"]).await;
    let stored = mirror.bookmark.clone();
    let schemas =
        stored.schemas.as_ref().map(|it| it.replace(r#""identity":["#, r#""identity":[0,"#));
    mirror.bookmark = Bookmark { schemas, ..stored.clone() };
    mirror.restart().await.unwrap();
    mirror.catch_up().await;
    mirror.assert_stop("good", "replaced");

    mirror.bookmark = Bookmark { position: format!("{}.1", u32::MAX), ..stored };
    assert!(mirror.restart().await.unwrap_err().message.contains("ends before"));
}
