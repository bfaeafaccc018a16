//! MongoDB from the command line: a whole database in batch, and a stream that is killed.

use headrace_api::Env::Dev;
use headrace_testkit::{TestMongo, bson::doc};
use serde_json::json;

use crate::support::{Server, Store, User, assert_mentions, job, lines};

/// What the source has, as the warehouse should show it.
async fn orders(db: &TestMongo) -> Vec<String> {
    let (mut cursor, mut rows) = (db.collection("orders").find(doc! {}).await.unwrap(), Vec::new());
    while cursor.advance().await.unwrap() {
        let order = cursor.current();
        let sold = order.get_document("stock").unwrap().get_i32("sold").unwrap();
        rows.push(vec![
            Some(order.get_i32("_id").unwrap().to_string()),
            Some(format!(r#"{{"sold":{sold}}}"#)),
        ]);
    }
    lines(rows)
}

#[tokio::test]
async fn a_database_is_copied_and_then_followed_through_a_kill() {
    let (mut server, db) = tokio::join!(Server::start(Store::Sqlite), TestMongo::start());
    let order = |id: i32| doc! { "_id": id, "stock": { "sold": 0 } };
    db.insert("orders", (0..300).map(order)).await;
    db.insert("blank", []).await;
    let mut admin = server.log_in("admin").await.create_workspace("shop").await;
    admin.cli.ok(&["source", "add", "documents", &db.url()]).await;
    assert_mentions(admin.cli.ok(&["source", "test", "documents"]).await, &["2 tables"]);

    admin.cli.ok(&["sync", "database", "--source", "documents"]).await;
    assert_eq!(admin.rows(Dev, "SELECT `_id`, stock FROM orders").await, orders(&db).await);
    let create = "CREATE TABLE prices (unitprice DOUBLE, code STRING)";
    admin.cli.ok(&["sql", &format!("DROP TABLE orders; DROP TABLE blank; {create}")]).await;

    // A job goes on as the fields change their order and their types, and as they all go.
    let reader = json!({"connector": "mongodb", "datasource": "documents", "table": "prices", "column": ["*"]});
    let load = admin.cli.stdin(job("connector", reader, "prices", "").to_string());
    for (documents, expected) in [
        (vec![doc! { "_id": 1, "code": "a", "unitPrice": 2 }], vec!["20|a"]),
        (vec![doc! { "_id": 0, "unitPrice": 2.5, "new": 1, "code": 7 }], vec!["20|a", "25|7"]),
        (vec![], vec![]),
    ] {
        if documents.is_empty() {
            db.collection("prices").drop().await.unwrap();
        }
        db.insert("prices", documents).await;
        load.ok(&["sync", "run", "-"]).await;
        let found = admin.rows(Dev, "SELECT CAST(unitprice * 10 AS INT), code FROM prices").await;
        assert_eq!(found, expected);
    }

    let collection = db.collection("orders");
    let write = async |round: i32| {
        let some = doc! { "_id": { "$mod": [29, round % 29] } };
        collection.update_many(some, doc! { "$inc": { "stock.sold": 1 } }).await.unwrap();
        collection.delete_one(doc! { "_id": round }).await.unwrap();
        collection.insert_one(order(1_000 + round)).await.unwrap();
    };
    let writes = async |rounds: std::ops::Range<i32>| {
        for round in rounds {
            write(round).await;
        }
    };
    let create = ["stream", "create", "live", "--source", "documents", "--tables", "orders,blank"];
    tokio::join!(admin.cli.ok(&create), writes(0..20));
    admin.cli.ok(&["stream", "wait", "live"]).await;
    let clock =
        db.run(doc! { "hello": 1 }).await.get_datetime("localTime").unwrap().timestamp_millis();
    let (then, earlier) =
        (chrono::DateTime::from_timestamp_millis(clock).unwrap().naive_utc(), orders(&db).await);

    // Its key and its columns are known only from here on.
    db.insert("blank", [doc! { "_id": 1, "price": 2 }]).await;
    writes(20..30).await;
    server.kill();
    db.insert("blank", [doc! { "_id": 2, "price": 2.5, "userName": "é" }]).await;
    db.collection("blank")
        .update_one(doc! { "_id": 1 }, doc! { "$inc": { "price": 1 } })
        .await
        .unwrap();
    writes(30..40).await;
    server.start_again().await;
    admin = User::new(&server, "admin", admin.token.clone());
    admin.cli.ok(&["stream", "wait", "live"]).await;

    assert_eq!(admin.rows(Dev, "SELECT `_id`, stock FROM orders").await, orders(&db).await);
    let past = format!("SELECT `_id`, stock FROM orders TIMESTAMP AS OF '{then}'");
    assert_eq!(admin.rows(Dev, &past).await, earlier);
    let blank = "SELECT `_id` FROM blank WHERE price = 3 AND username IS NULL OR price = 2.5 AND username = 'é'";
    assert_eq!(admin.rows(Dev, blank).await, ["1", "2"]);
    assert!(!server.everything_kept().await.contains(&db.password));
}
