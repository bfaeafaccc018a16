//! Databases behind an SSH server.

use std::sync::{Arc, Mutex};

use headrace_api::{
    Problem, ProblemKind,
    source::{Check, Connection, Credentials, DatabaseConnection, TlsMode, Tunnel, TunnelLogin},
    sync::Reader,
};
use headrace_testkit::{
    Fault, Listener, Proxy, TestMongo, TestMysql, TestPostgres, TestSshd, bson::doc, test_ca,
};
use russh::{
    keys::decode_secret_key,
    server::{Auth, Config, Handler, run_stream},
};
use tokio::net::TcpListener;

use crate::{
    mongo_read,
    support::{EIGHT_READERS, ONE_READER, Row, control, numbers, open, read, sorted, table},
};

type Secrets = (Connection, Credentials);

fn through((mut connection, credentials): Secrets, tunnel: Tunnel, login: TunnelLogin) -> Secrets {
    *connection.tunnel_mut().unwrap() = Some(tunnel.into());
    (connection.checked().unwrap(), Credentials { tunnel: login.into(), ..credentials })
}

async fn last_step((connection, credentials): Secrets) -> Check {
    let checks = open(connection, credentials, control()).test().await;
    assert!(!format!("{checks:?}").contains("canary"), "{checks:?}");
    checks.last().unwrap().clone()
}

#[tokio::test]
async fn each_database_is_read_whole_through_one_session_or_not_at_all() {
    const ROWS: u32 = 9_000;
    let (mysql, postgres, mongo) =
        tokio::join!(TestMysql::start(), TestPostgres::start(), TestMongo::start());
    let create = "CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT)";
    let fill = format!("{create}; INSERT INTO t SELECT n, REPEAT('x', 999) FROM {}", numbers(ROWS));
    let (for_mysql, for_postgres) =
        (format!("{fill}; ANALYZE TABLE t"), format!("{fill}; ANALYZE t"));
    let documents = (0..ROWS).map(|id| doc! { "_id": id, "note": "x".repeat(999) });
    tokio::join!(
        mysql.execute(&for_mysql),
        postgres.execute(&for_postgres),
        mongo.insert("t", documents)
    );
    let expected = sorted(Vec::from_iter(
        (0..ROWS).map(|id| -> Row { vec![Some(id.to_string()), Some("x".repeat(999))] }),
    ));

    let (my, pg) = (mysql.mysql_connection(), postgres.postgres_connection());
    let sshd = TestSshd::start(&[my.port, pg.port, mongo.port]).await;
    let proxy = Proxy::start("127.0.0.1", sshd.port);
    let verified =
        |at| DatabaseConnection { tls: TlsMode::VerifyIdentity, ca_certificate: test_ca(), ..at };
    // The first host is one that the SSH server refuses to reach.
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", sshd.port, mongo.port);
    let mongo_url = mongo.url_at(&hosts) + "?tls=true&tlsInsecure=true";
    let cases = [
        ((Connection::Mysql(verified(my)), mysql.credentials()), Reader::Mysql(table("t"))),
        (
            (Connection::Postgres(verified(pg)), postgres.credentials()),
            Reader::Postgres(table("t")),
        ),
        (
            mongo_read::connection(&mongo_url),
            Reader::Connector(mongo_read::collection("t", &["_id", "note"])),
        ),
    ];
    for (direct, reader) in cases {
        let (tunnel, before) = (Tunnel { port: proxy.port(), ..sshd.tunnel() }, sshd.sign_ins());
        let (connection, credentials) = through(direct, tunnel, sshd.login("plain"));
        proxy.set(Fault::CutAfter(1 << 20));
        let source = open(connection, credentials, control());
        source.tables().await.unwrap();
        proxy.set(Fault::None);
        let broken = read(&*source, &reader, EIGHT_READERS).await.unwrap_err();
        assert_eq!(broken.kind, ProblemKind::Interrupted, "{broken}");

        // One reader stands still, with more on its way than a channel holds, while others read.
        let stalled = source.scan(&reader, ONE_READER, &[]).await.unwrap().splits.remove(0);
        let (began, mut has_begun) = tokio::sync::mpsc::unbounded_channel();
        let (hold, held) = std::sync::mpsc::channel::<()>();
        let stalled = tokio::task::spawn_blocking(move || {
            stalled.read(&mut |_| {
                began.send(()).unwrap();
                held.recv().map_err(|_| Problem::cancelled())
            })
        });
        has_begun.recv().await.unwrap();
        let whole = read(&*source, &reader, EIGHT_READERS).await.unwrap();
        assert!(whole.splits > 1, "{}", whole.log);
        assert!(sorted(whole.rows()) == expected);
        drop(hold);
        assert_eq!(stalled.await.unwrap().unwrap_err().kind, ProblemKind::Cancelled);
        assert_eq!(sshd.sign_ins() - before, 2, "its connections share a session");
    }
}

#[tokio::test]
async fn nothing_is_sent_before_the_host_key_is_the_pinned_one() {
    let db = TestMysql::start().await;
    let sshd = TestSshd::start(&[db.mysql_connection().port]).await;
    let direct = || (db.connection(), db.credentials());
    let pinning = |host_key: String| {
        through(direct(), Tunnel { host_key, ..sshd.tunnel() }, sshd.login("plain"))
    };
    for (host_key, words) in
        [(String::new(), "no key is pinned"), (sshd.fingerprint("unknown"), "not the pinned one")]
    {
        let problem = last_step(pinning(host_key)).await.problem.unwrap();
        assert_eq!(problem.field.as_deref(), Some("tunnel.host_key"));
        assert!(
            problem.message.contains(words) && problem.message.contains(&sshd.fingerprint("host")),
            "{problem}"
        );
    }
    assert_eq!(sshd.sign_ins(), 0);
    for host_key in
        [sshd.fingerprint("other_host"), format!("[example]:22 {}", sshd.text("host.pub"))]
    {
        assert_eq!(last_step(pinning(host_key)).await.problem, None);
    }

    let [unpinned, pinned, other] =
        [String::new(), sshd.fingerprint("host"), sshd.fingerprint("unknown")]
            .map(|it| pinning(it).0);
    assert!(unpinned.reaches_same_party(&pinned));
    for moved in [unpinned, other, db.connection()] {
        assert!(!pinned.reaches_same_party(&moved), "saved secrets don't go to {moved}");
    }

    let locked =
        |passphrase: &str| TunnelLogin { passphrase: passphrase.into(), ..sshd.login("locked") };
    let stranger = Listener::start(|_| Ok(()));
    let forbidden =
        Connection::Mysql(DatabaseConnection { port: stranger.port(), ..db.mysql_connection() });
    for (secrets, field) in [
        (through(direct(), sshd.tunnel(), locked(TestSshd::PASSPHRASE)), None),
        (through(direct(), sshd.tunnel(), locked("canary")), Some("tunnel.passphrase")),
        (through(direct(), sshd.tunnel(), sshd.login("unknown")), Some("tunnel.private_key")),
        (through(direct(), sshd.tunnel(), sshd.login("plain.pub")), Some("tunnel.private_key")),
        (
            through(
                direct(),
                Tunnel { port: stranger.port(), ..sshd.tunnel() },
                sshd.login("plain"),
            ),
            Some("tunnel.port"),
        ),
        (through((forbidden, db.credentials()), sshd.tunnel(), sshd.login("plain")), Some("host")),
    ] {
        let problem = last_step(secrets).await.problem;
        assert_eq!(problem.as_ref().and_then(|it| it.field.as_deref()), field, "{problem:?}");
    }
}

/// OpenSSH checks passwords against the machine's own accounts, so this server stands in for it.
#[derive(Clone, Default)]
struct Doorman(Arc<Mutex<Vec<String>>>);

impl Handler for Doorman {
    type Error = russh::Error;

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, Self::Error> {
        self.0.lock().unwrap().push(password.into());
        Ok(if password == "canary" { Auth::Accept } else { Auth::reject() })
    }
}

#[tokio::test]
async fn a_password_goes_only_to_the_pinned_server() {
    let (db, doorman) = (TestMysql::start().await, Doorman::default());
    let keys = TestSshd::start(&[db.mysql_connection().port]).await;
    let mut config = Config::default();
    config.keys = vec![decode_secret_key(&keys.text("host"), None).unwrap()];
    config.auth_rejection_time = Default::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, config, heard) =
        (listener.local_addr().unwrap().port(), Arc::new(config), doorman.0.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            run_stream(config.clone(), client, doorman.clone()).await.ok();
        }
    });
    for (key, password, step, field) in [
        ("unknown", "canary 0", "Open the SSH tunnel", "tunnel.host_key"),
        ("host", "canary 1", "Open the SSH tunnel", "tunnel.password"),
        // It lets the user in, and forwards nothing.
        ("host", "canary", "Reach the server", "host"),
    ] {
        let tunnel = Tunnel { port, host_key: keys.fingerprint(key), ..keys.tunnel() };
        let login = TunnelLogin { password: password.into(), ..TunnelLogin::default() };
        let last = last_step(through((db.connection(), db.credentials()), tunnel, login)).await;
        assert_eq!((&*last.name, last.problem.unwrap().field.as_deref()), (step, Some(field)));
    }
    assert_eq!(*heard.lock().unwrap(), ["canary 1", "canary"]);
}
