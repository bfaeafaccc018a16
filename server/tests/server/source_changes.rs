//! A job that comes as JSON notices when its source's columns have changed since it first ran.

use headrace_api::Env::Dev;
use headrace_testkit::TestMysql;

use crate::support::{Shop, Store, assert_mentions, mysql_job};

on_both_stores!(a_new_column_is_reported_and_a_narrowed_or_dropped_one_fails_the_job);

async fn a_new_column_is_reported_and_a_narrowed_or_dropped_one_fails_the_job(store: Store) {
    let (shop, database) = (Shop::open(store).await, TestMysql::start().await);
    let cli = &shop.admin.cli;
    database.execute("CREATE TABLE orders (id BIGINT, note VARCHAR(50))").await;
    database.execute("INSERT INTO orders VALUES (1, 'one')").await;
    shop.admin.add_source(Dev, "database", &database.url()).await;
    cli.write_file("job.json", mysql_job("orders", "dt=1").to_string());
    let run = ["sync", "run", "job.json"];
    cli.ok(&run).await;

    database.execute("ALTER TABLE orders ADD tier INT AFTER id").await;
    assert_mentions(cli.run(&run, 0).await.stderr, &["`tier`"]);
    assert_eq!(shop.partition("1").await, ["1|one"]);

    database.execute("ALTER TABLE orders MODIFY note VARCHAR(5)").await;
    assert_mentions(cli.fails(&run).await, &["`note`", "varchar(5)", "--accept-source-changes"]);
    cli.ok(&[&run[..], &["--accept-source-changes"]].concat()).await;
    cli.ok(&run).await;

    database.execute("ALTER TABLE orders DROP note").await;
    assert_mentions(cli.fails(&run).await, &["`note`"]);
    assert_eq!(shop.partition("1").await, ["1|one"]);
    let accepted = cli.run(&[&run[..], &["--accept-source-changes"]].concat(), 0).await;
    assert_mentions(accepted.stderr, &["`tier` fills `note`"]);
}
