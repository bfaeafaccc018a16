//! Every kind of file comes along, and what is lost, damaged or occupied is refused.

use std::{fs, path::Path, process::Command};

use headrace_api::{Env::Dev, run::State};
use serde_json::json;
use sqlx::Row;

use super::empty;
use crate::{
    history::{migration::go_back, past::metadata},
    support::{
        Server, Shop, Store, User, assert_mentions, file_job, files_under, orders, orders_csv,
    },
};

const RULES: &str = "table = 'orders'\n[[rule]]\nname = 'once'\nkind = 'unique'\ncolumns = ['id']";

#[tokio::test]
async fn every_kind_of_file_is_backed_up_restored_and_moved() {
    let mut server = empty(Store::Sqlite, false).await;
    server.start_again().await;
    let mut shop = Shop::on(server).await;
    let cli = shop.admin.cli.clone();
    shop.load("1", 0..3).await;
    shop.files.file("/dirty.csv", "1,one\n12x,two\n");
    let dirty = shop.admin.sync(Dev, &file_job("/dirty.csv", "1"), State::Failed).await.summary.id;
    cli.write_file("rules.toml", RULES);
    cli.ok(&["quality", "apply", "rules.toml"]).await;
    shop.files.file("/twice.csv", orders_csv(5..7).repeat(2));
    shop.admin.sync(Dev, &file_job("/twice.csv", "held"), State::Failed).await;
    cli.write_file("kept.csv", "kept");
    cli.write_file("brief.csv", "brief");
    cli.ok(&["file", "add", "kept.csv", "brief.csv"]).await;

    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().join("backup");
    let (name, root) = (backup.to_str().unwrap(), shop.server.storage().root);
    let saved = files_under(&root.join("files"));
    let brief = saved.into_iter().find(|file| fs::read(file).unwrap() == b"brief").unwrap();
    fs::remove_file(&brief).unwrap();
    let lost = shop.server.offline(&["backup", name], 1).await;
    assert_mentions(lost, &[brief.file_name().unwrap().to_str().unwrap(), "--skip-lost"]);
    assert_eq!(files_under(&backup), [] as [&Path; 0]);
    let partial = folder.path().join("partial").display().to_string();
    shop.server.offline(&["backup", &partial, "--skip-lost"], 0).await;
    let checked = shop.server.offline(&["restore", &partial, "--check"], 0).await;
    assert_mentions(checked, &["had lost", brief.file_name().unwrap().to_str().unwrap()]);

    // A pipe in its place holds the backup, until the file has been deleted under it.
    assert!(Command::new("mkfifo").arg(&brief).status().unwrap().success());
    let meanwhile = async {
        let _pipe = tokio::fs::File::options().write(true).open(&brief).await.unwrap();
        cli.ok(&["file", "delete", "brief.csv"]).await;
        shop.load("1", 0..4).await;
    };
    let words = ["backup", name];
    tokio::join!(shop.server.offline(&words, 0), meanwhile);
    assert_mentions(shop.server.offline(&words, 1).await, &["is not empty"]);
    assert_mentions(
        shop.server.offline(&["move", "--database-url", "postgres://"], 1).await,
        &["Stop"],
    );
    shop.server.kill();
    refuses_damage(&shop.server, &backup).await;

    // The restored installation is then moved, so what it has in the end has come both ways.
    let disk = empty(Store::Sqlite, false).await;
    disk.offline(&["restore", name], 0).await;
    // With the restored metadata, the original would lose the files that came after the backup.
    for journal in ["headrace.db-wal", "headrace.db-shm"] {
        fs::remove_file(root.join(journal)).ok();
    }
    fs::copy(disk.storage().root.join("headrace.db"), root.join("headrace.db")).unwrap();
    let serve = ["serve", "--listen", "127.0.0.1:0"];
    assert_mentions(shop.server.offline(&serve, 1).await, &["another data directory"]);
    shop.server = empty(Store::Postgres, true).await;
    fs::rename(disk.storage().root, shop.server.storage().root).unwrap();
    assert_mentions(shop.server.offline(&serve, 1).await, &["headrace move"]);
    shop.server.offline(&["move"], 0).await;
    fs::rename(shop.server.storage().root, disk.storage().root).unwrap();
    assert_mentions(disk.offline(&serve, 1).await, &["--database-url"]);
    fs::create_dir(shop.server.storage().root).unwrap();
    let key = |server: &Server| server.storage().root.join("secret.key");
    fs::copy(key(&disk), key(&shop.server)).unwrap();
    shop.server.start_again().await;
    shop.admin = User::new(&shop.server, "admin", shop.admin.token.clone());

    let cli = &shop.admin.cli;
    assert_eq!(shop.partition("1").await, orders(0..4));
    let past = "SELECT id, note FROM orders VERSION AS OF 1";
    assert_eq!(shop.admin.rows(Dev, past).await, orders(0..3));
    assert_mentions(cli.ok(&["run", "dirty", &dirty.to_string()]).await, &["12x"]);
    let held = cli.json(&["quality", "held"]).await;
    cli.ok(&["quality", "publish", held[0]["id"].as_str().unwrap(), "--yes"]).await;
    let twice = ["5|order 5", "5|order 5", "6|order 6", "6|order 6"];
    assert_eq!(shop.partition("held").await, twice);
    let listed = cli.json(&["file", "list"]).await;
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["name"]), (1, &json!("kept.csv")));
    let keys = shop.server.bucket().keys().await;
    assert_eq!(keys.iter().filter(|key| key.contains("_files/")).count(), 1, "{keys:?}");
    let trail = cli.ok(&["audit", "--all", "--user", "(offline)"]).await;
    assert_mentions(trail, &["installation.backup", "installation.restore", "installation.move"]);
}

/// Leaves the backup as it was.
async fn refuses_damage(server: &Server, backup: &Path) {
    let (cli, name) = (server.cli(), backup.to_str().unwrap());
    let is_rows = |file: &std::path::PathBuf| file.extension().is_some_and(|it| it == "parquet");
    let rows = files_under(backup).into_iter().find(is_rows).unwrap();
    let whole = fs::read(&rows).unwrap();
    let mut flipped = whole.clone();
    flipped[10] ^= 1;
    fs::write(&rows, flipped).unwrap();
    for words in [&["restore", name, "--check"][..], &["restore", name, "--data", "new"]] {
        assert_mentions(cli.fails(words).await, &["damaged", ".parquet"]);
    }
    assert_eq!(files_under(&server.folder().join("new")), [] as [&Path; 0]);
    fs::write(&rows, whole).unwrap();
    let other_key = cli.variable("HEADRACE_SECRET_KEY", format!("{}=", "A".repeat(43)));
    assert_mentions(other_key.fails(&["restore", name, "--data", "new"]).await, &["not the key"]);
    let part = format!("{name}/metadata.db");
    assert_mentions(cli.fails(&["restore", &part]).await, &["only a part"]);
    let (manifest, aside) = (backup.join("manifest.json"), backup.join("aside"));
    fs::rename(&manifest, &aside).unwrap();
    assert_mentions(cli.fails(&["restore", name, "--check"]).await, &["not a complete backup"]);
    fs::rename(aside, manifest).unwrap();
    cli.ok(&["restore", name, "--check"]).await;
}

#[tokio::test]
async fn an_upgrade_keeps_the_metadata_as_it_was() {
    let mut server = empty(Store::Postgres, false).await;
    let workspace = "INSERT INTO workspaces VALUES
        ('00000000-0000-0000-0000-000000000001', 'shop', '', 'UTC', NULL, 5)";
    go_back(&server, Store::Postgres, workspace.into()).await;
    server.start_again().await;
    server.kill();
    let kept = server.storage().root.join("backups/before-upgrade-from-0001.db");
    assert_mentions(server.log(), &[kept.to_str().unwrap()]);
    assert_mentions(server.offline(&["restore", kept.to_str().unwrap()], 1).await, &["not empty"]);

    let earlier = empty(Store::Postgres, false).await;
    earlier.offline(&["restore", kept.to_str().unwrap()], 0).await;
    let found =
        "SELECT name, created_at, (SELECT MAX(version) FROM _sqlx_migrations) FROM workspaces";
    let mut db = metadata(&earlier).await;
    let found = sqlx::query(found).fetch_one(&mut db).await.unwrap();
    assert_eq!((found.get(0), found.get(1), found.get(2)), ("shop".to_owned(), 5_i64, 1_i64));

    // An SQLite installation takes the copy as it is.
    let mut server = empty(Store::Sqlite, false).await;
    let root = server.storage().root;
    fs::create_dir(&root).unwrap();
    fs::copy(kept, root.join("headrace.db")).unwrap();
    server.start_again().await;
    let kept = fs::read(root.join("backups/before-upgrade-from-0001.db")).unwrap();
    let kept = String::from_utf8_lossy(&kept);
    assert!(
        kept.contains("00000000-0000-0000-0000-000000000001") && !kept.contains("TABLE grants")
    );
}
