//! A data source's secrets go to that source alone, and it gets no others.

use std::fs;

use headrace_api::{
    Env::Dev,
    ProblemKind::Invalid,
    run::State,
    source::{Credentials, TestConnection, TestSource, UpdateConnection, from_url},
};
use headrace_testkit::{Fault, HttpMock, Reply, TestMysql};

use crate::support::{
    Browser, Launch, Server, Shop, Store, assert_mentions, file_job, mysql_job, shop,
};

on_both_stores!(secrets_are_in_no_reply_page_log_or_store);

#[tokio::test]
async fn a_saved_secret_is_not_sent_to_a_new_address() {
    let Shop { server: _server, admin, files, .. } = Shop::open(Store::Sqlite).await;
    let (database, listener) = (TestMysql::start().await, HttpMock::start());
    let proxy = database.proxy();
    admin.add_source(Dev, "database", &database.url()).await;
    admin.add_source(Dev, "signed", &format!("{}/?signature=canary", files.url())).await;

    let (moved_database, _) = from_url(&database.url_through(&proxy)).unwrap();
    for (name, connection) in [("database", moved_database), ("signed", listener.connection())] {
        let (workspace, env, source) = (shop(), Dev, Some(name.into()));
        let test =
            TestConnection { workspace, env, connection, credentials: None, source, group: None };
        assert_mentions(admin.refused(Invalid, test.clone()).await, &["again"]);
        let TestConnection { workspace, connection, credentials, .. } = test;
        let (source, confirm) = (name.into(), true);
        let save = UpdateConnection { workspace, env, source, connection, credentials, confirm };
        admin.refused(Invalid, save).await;
        admin.call(TestSource { workspace: shop(), env, source: name.into(), group: None }).await;
    }
    assert_eq!((proxy.connections(), listener.requests().len()), (0, 0));

    let move_without_secrets = UpdateConnection {
        workspace: shop(),
        env: Dev,
        source: "signed".into(),
        connection: listener.connection(),
        credentials: Some(Credentials::default()),
        confirm: true,
    };
    admin.call(move_without_secrets).await;
    admin
        .call(TestSource { workspace: shop(), env: Dev, source: "signed".into(), group: None })
        .await;
    let received = listener.requests();
    assert!(!received.is_empty() && !format!("{received:?}").contains("canary"), "{received:?}");
}

#[tokio::test]
async fn a_source_never_borrows_the_servers_own_credentials() {
    let (database, home) = (TestMysql::start().await, tempfile::tempdir().unwrap());
    let password = database.password;
    fs::write(home.path().join(".pgpass"), "*:*:*:*:canary\n").unwrap();
    fs::write(home.path().join(".netrc"), "default login canary password canary\n").unwrap();
    fs::write(home.path().join(".my.cnf"), format!("[client]\npassword=\"{password}\"\n")).unwrap();
    let mut variables =
        vec![("HOME", home.path().display().to_string()), ("MYSQL_PWD", password.into())];
    let canaries = ["PGPASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HEADRACE_TOKEN"];
    variables.extend(canaries.map(|name| (name, "canary".into())));
    let fixture = Shop::on(Server::launch(Launch { variables, ..Launch::default() }).await).await;

    fixture.load("1", 0..3).await;
    for request in fixture.files.requests() {
        assert!(!request.headers.contains_key("authorization"), "{request:?}");
        assert!(!format!("{request:?}").contains("canary"), "{request:?}");
    }
    fixture.admin.add_source(Dev, "database", &database.connection().to_string()).await;
    let test = TestSource { workspace: shop(), env: Dev, source: "database".into(), group: None };
    let refusal =
        fixture.admin.call(test).await.pop().unwrap().problem.expect("no password, no entry");
    assert_mentions(refusal, &["password"]);

    let runners = fixture.server.runners();
    assert!(!runners.is_empty());
    for runner in runners {
        let variables = fs::read_to_string(format!("/proc/{runner}/environ")).unwrap();
        let names = variables.split('\0').filter_map(|it| Some(it.split_once('=')?.0));
        assert_eq!(
            names.collect::<Vec<_>>(),
            ["HEADRACE_LOG_FORMAT", "MIMALLOC_PURGE_DELAY", "TMPDIR"]
        );
    }
}

async fn secrets_are_in_no_reply_page_log_or_store(store: Store) {
    let variables = vec![("HEADRACE_LOG", "debug".into())];
    let server = Server::launch(Launch { store, variables, ..Launch::default() }).await;
    let Shop { server, admin, files, .. } = Shop::on(server).await;
    let database = TestMysql::start().await;
    database
        .execute("CREATE TABLE orders (id INT, note TEXT); INSERT INTO orders VALUES (1, 'one')")
        .await;
    let proxy = database.proxy();
    let signed =
        files.url().replace("://", "://reader:c%40nary%3A%2F%231@") + "/?signature=s1gn%2Fnary";
    let jobs = [mysql_job("orders", "dt=1"), file_job("/orders.csv", "1")];
    let cli = &admin.cli;
    let mut seen = String::new();
    let mut run = async |arguments: &[&str], code| {
        let printed = cli.run(arguments, code).await;
        seen += &(printed.stdout + &printed.stderr);
    };
    run(&["source", "add", "database", &database.url_through(&proxy)], 0).await;
    run(&["source", "set", "files", &signed], 0).await;

    files.file("/orders.csv", "1,one\n");
    for job in &jobs {
        admin.sync(Dev, job, State::Succeeded).await;
    }
    let request = files.requests().pop().unwrap();
    assert_eq!(request.target, "/orders.csv?signature=s1gn%2Fnary");
    assert_eq!(request.headers["authorization"], "Basic cmVhZGVyOmNAbmFyeTovIzE=");

    proxy.set(Fault::CutAfter(0));
    run(&["source", "test", "database"], 1).await;
    for reply in [Reply::Raw(b"not HTTP".into()), Reply::Status(403)] {
        files.reply("/orders.csv", reply);
        for job in &jobs {
            cli.write_file("job.json", job.to_string());
            run(&["sync", "run", "job.json"], 1).await;
        }
    }
    run(&["source", "list"], 0).await;
    run(&["audit"], 0).await;
    let browser = Browser::sign_in(&server, "admin").await;
    for path in [
        "/api/workspaces/shop/sources",
        "/w/shop/dev/sources/database",
        "/w/shop/dev/sources/files",
    ] {
        seen += &browser.text(path).await;
    }
    seen += &server.everything_kept().await;
    assert_mentions(&seen, &[&database.database]);
    // Each secret plain, escaped for a URL, and in Base64 at each of its three alignments.
    let plain = ["c@nary", "c%40nary", "s1gn/nary", "s1gn%2Fnary"];
    for form in plain.into_iter().chain(["Y0BuYXJ5Oi8j", "QG5hcnk6LyMx", "bmFyeTovIz"]) {
        let found =
            seen.find(form).map(|at| &seen[seen.floor_char_boundary(at.saturating_sub(200))..at]);
        assert_eq!(found, None, "{form} follows this");
    }
}
