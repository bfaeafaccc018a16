//! Connecting, failing to, and letting go.

use std::{
    io::{self, Read as _, Write},
    net::TcpStream,
    os::unix::net::UnixListener,
    sync::{Arc, Mutex},
    time::Duration,
};

use headrace_api::{
    Problem, ProblemKind,
    source::{Check, Connection, Credentials, DatabaseConnection, TlsMode},
    sync::{DatabaseReader, Reader},
};
use headrace_connect::{Control, Source};
use headrace_testkit::{Fault, Gate, Listener, TestMysql, UNRELATED_CA, eventually, test_ca};

use crate::support::*;

fn at_port(db: &TestMysql, port: u16) -> DatabaseConnection {
    DatabaseConnection { host: "127.0.0.1".into(), port, ..db.mysql_connection() }
}

fn source_at(db: &TestMysql, at: DatabaseConnection, control: Control) -> Box<dyn Source> {
    open(Connection::Mysql(at), db.credentials(), control)
}

/// The problem of the last check, which has to be the only one that failed.
fn failure(checks: Vec<Check>) -> Result<Vec<Check>, Problem> {
    assert!(checks.iter().rev().skip(1).all(|check| check.problem.is_none()), "{checks:?}");
    assert!(!format!("{checks:?}").contains("nary"), "{checks:?}");
    checks.last().unwrap().problem.clone().map_or(Ok(checks), Err)
}

#[tokio::test]
async fn a_test_names_the_field_at_fault_and_no_secret() {
    let db = TestMysql::start().await;
    let test = async |at| failure(source_at(&db, at, control()).test().await);
    let good = db.mysql_connection();
    assert_eq!(test(good.clone()).await.unwrap().len(), 3);

    let wrong = Credentials { password: "canary".into(), ..Credentials::default() };
    let wrong = open(db.connection(), wrong, control());
    assert_refused(failure(wrong.test().await), "password", "refused the user");
    assert_refused(wrong.tables().await, "source", "The data source `shop`");

    let elsewhere = DatabaseConnection { database: "missing".into(), ..good };
    assert_refused(test(elsewhere).await, "database", "`missing`");

    // Bound, so that nobody else has the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = at_port(&db, closed.local_addr().unwrap().port());
    assert_refused(test(closed).await, "port", "Nothing accepts connections");

    let other = Listener::start(|mut client| client.write_all(b"220 canary mail service\r\n"));
    assert_refused(test(at_port(&db, other.port())).await, "port", "did not answer as MySQL");
}

#[tokio::test]
async fn tls_is_used_as_far_as_its_mode_demands() {
    let db = TestMysql::start().await;
    let test = async |tls, host: &str, ca_certificate: &str| {
        let (host, ca_certificate) = (host.into(), ca_certificate.into());
        let at = DatabaseConnection { tls, host, ca_certificate, ..db.mysql_connection() };
        let checks = failure(source_at(&db, at, control()).test().await);
        checks.map(|checks| checks[1].detail.ends_with("with TLS"))
    };
    let (named, unnamed, ca) = ("127.0.0.1", "localhost", test_ca());

    assert_eq!(test(TlsMode::Disabled, named, "").await, Ok(false));
    assert_eq!(test(TlsMode::Preferred, unnamed, "").await, Ok(true));
    assert_eq!(test(TlsMode::Required, unnamed, "").await, Ok(true));
    assert_eq!(test(TlsMode::VerifyCa, unnamed, &ca).await, Ok(true));
    assert_eq!(test(TlsMode::VerifyIdentity, named, &ca).await, Ok(true));
    assert_refused(test(TlsMode::VerifyIdentity, unnamed, &ca).await, "tls", "doesn't name");
    for mode in [TlsMode::VerifyCa, TlsMode::VerifyIdentity] {
        assert_refused(test(mode, named, UNRELATED_CA).await, "tls", "no trusted authority");
        assert_refused(test(mode, named, "no PEM").await, "ca_certificate", "can't be read");
    }
}

#[tokio::test]
async fn every_usual_way_to_sign_in_works_with_and_without_tls() {
    let db = TestMysql::start().await;
    let methods =
        "SELECT plugin_name FROM information_schema.PLUGINS WHERE plugin_status = 'ACTIVE'
                   AND plugin_name IN
                     ('mysql_native_password', 'caching_sha2_password', 'sha256_password')";
    let (methods, is_mariadb) = (db.query(methods).await, db.is_mariadb().await);
    assert!(!methods.is_empty());
    for method in methods.into_iter().flatten().flatten() {
        for (tls, password) in [TlsMode::Disabled, TlsMode::Required]
            .into_iter()
            .flat_map(|tls| [(tls, "a password that is longer than the nonce, é"), (tls, "")])
        {
            let by = if is_mariadb {
                format!("USING PASSWORD('{password}')")
            } else {
                format!("BY '{password}'")
            };
            db.alter_user(&format!("IDENTIFIED WITH {method} {by}")).await;
            let tables = async |password: &str| {
                let at = Connection::Mysql(DatabaseConnection { tls, ..db.mysql_connection() });
                let credentials =
                    Credentials { password: password.into(), ..Credentials::default() };
                open(at, credentials, control()).tables().await
            };
            assert_refused(tables("wrong").await, "source", "refused the user");
            // The second time, the server has the password in its cache.
            for _ in 0..2 {
                assert_eq!(tables(password).await, Ok(vec![]), "{method}, {tls:?}, `{password}`");
            }
        }
    }
}

#[tokio::test]
async fn only_a_passing_fault_is_worth_another_try() {
    let db = with_wide_rows().await;
    let kind = async |source: Box<dyn Source>| source.tables().await.unwrap_err().kind;
    let wrong = Credentials { password: "canary".into(), ..Credentials::default() };
    assert_eq!(kind(open(db.connection(), wrong, control())).await, ProblemKind::Unavailable);

    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = at_port(&db, closed.local_addr().unwrap().port());
    assert_eq!(kind(source_at(&db, closed, control())).await, ProblemKind::Interrupted);

    let proxy = db.proxy();
    for bytes in [0, 30, 40_000] {
        proxy.set(Fault::CutAfter(bytes));
        let source = source_at(&db, at_port(&db, proxy.port()), control());
        let outcome = read(&*source, &Reader::Mysql(table("t")), ONE_READER).await;
        assert_eq!(outcome.unwrap_err().kind, ProblemKind::Interrupted, "{bytes}");
    }

    let _held = mysql(&db).scan(&Reader::Mysql(table("t")), ONE_READER, &[]).await.unwrap();
    db.alter_user("WITH MAX_USER_CONNECTIONS 1").await;
    let _counted = mysql(&db).scan(&Reader::Mysql(table("t")), ONE_READER, &[]).await;
    assert_eq!(kind(mysql(&db)).await, ProblemKind::Interrupted);
}

async fn with_wide_rows() -> TestMysql {
    let db = TestMysql::start().await;
    db.execute(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
         INSERT INTO t SELECT n, REPEAT('x', 1000) FROM {}",
        numbers(100)
    ))
    .await;
    db
}

#[tokio::test]
async fn a_connection_that_is_cut_or_goes_silent_fails_the_read() {
    let db = with_wide_rows().await;
    let (proxy, gate) = (db.proxy(), Gate::default());
    let reader = Reader::Mysql(table("t"));
    let through = |control| source_at(&db, at_port(&db, proxy.port()), control);

    proxy.set(Fault::CutAfter(40_000));
    let outcome = read(&*through(control()), &reader, ONE_READER).await;
    assert_refused(outcome, "source", "The connection broke while `t` was read");

    proxy.set(Fault::HoldAfter(40_000, gate.clone()));
    let impatient = Control { patience: Duration::from_secs(2), ..control() };
    assert_refused(read(&*through(impatient), &reader, ONE_READER).await, "source", "sent nothing");
    gate.release();
}

#[tokio::test]
async fn the_server_waits_for_a_reader_however_slow() {
    let db = TestMysql::start().await;
    let reader = DatabaseReader {
        query: "SELECT LEAST(@@net_write_timeout, @@wait_timeout) DIV 86400 AS days".into(),
        session_sql: vec!["SET net_write_timeout = 5, wait_timeout = 5".into()],
        ..table("")
    };
    assert_eq!(read_table(&db, reader, ONE_READER).await.unwrap().rows(), rows(&[["24"]]));
}

#[tokio::test]
async fn a_dropped_column_leads_to_the_mapping() {
    let db = with_wide_rows().await;
    let reader = DatabaseReader { columns: vec!["discount".into()], ..table("t") };
    assert_refused(read_table(&db, reader, ONE_READER).await, "columns", "update the mapping");
}

#[tokio::test]
async fn a_stop_ends_the_query_at_the_server() {
    let db = with_wide_rows().await;
    let control = control();
    let source = source_at(&db, db.mysql_connection(), control.clone());
    // Unlike SLEEP, this doesn't notice by itself that the client has gone.
    let filter = "BENCHMARK(1000000000000, MD5(body)) = 0".into();
    let reader = Reader::Mysql(DatabaseReader { filter, ..table("t") });
    let running = format!(
        "SELECT id FROM information_schema.PROCESSLIST \
         WHERE user = '{}' AND info LIKE '%BENCHMARK%AND TRUE' AND command <> 'Prepare'",
        db.user
    );
    let stop = async {
        eventually("the query runs", async || !db.query(&running).await.is_empty()).await;
        control.stop.cancel();
    };

    let (outcome, ()) = tokio::join!(read(&*source, &reader, ONE_READER), stop);

    assert_eq!(outcome.unwrap_err().kind, ProblemKind::Cancelled);
    eventually("the query has ended", async || db.query(&running).await.is_empty()).await;
}

/// Plays a server that lets anyone in, names `socket` as its own, and then asks for `file`.
fn steer(
    client: &mut TcpStream,
    socket: &str,
    file: &str,
    heard: &Mutex<Vec<u8>>,
) -> io::Result<()> {
    const OK: &[u8] = b"\0\0\0\x02\0\0\0";
    const END: &[u8] = b"\xfe\0\0\x02\0";
    const COLUMN: &[u8] = b"\x03def\0\0\0\x01v\0\x0c\x21\0\xff\0\0\0\xfd\0\0\0\0\0";
    const GREETING: &[u8] = b"\x0a8.4.0\0\x01\0\0\0scramble\0\x8f\xa2\x21\x02\0\x08\0\x15\
                              \0\0\0\0\0\0\0\0\0\0and the rest\0mysql_native_password\0";
    let text = |value: &str| [&[value.len() as u8], value.as_bytes()].concat();
    let (mut replies, mut sequence) = (vec![GREETING.to_vec()], 0);
    loop {
        for (reply, sequence) in replies.iter().zip(sequence..) {
            client.write_all(&[&[reply.len() as u8, 0, 0, sequence], &reply[..]].concat())?;
        }
        let mut header = [0; 4];
        client.read_exact(&mut header)?;
        let mut packet = vec![0; u16::from_le_bytes([header[0], header[1]]).into()];
        client.read_exact(&mut packet)?;
        heard.lock().unwrap().extend(&packet);
        sequence = header[3] + 1;
        replies = if packet.escape_ascii().to_string().contains("information_schema") {
            vec![[b"\xfb", file.as_bytes()].concat()]
        } else if let Some(list) = packet.strip_prefix(b"\x03SELECT ") {
            let names: Vec<_> = list.split(|byte| *byte == b',').collect();
            let row =
                names.iter().map(|name| text(if *name == b"@@socket" { socket } else { "9999" }));
            let columns = vec![COLUMN.into(); names.len()];
            let rest = vec![END.into(), row.collect::<Vec<_>>().concat(), END.into()];
            [vec![vec![names.len() as u8]], columns, rest].concat()
        } else {
            vec![OK.into()]
        };
    }
}

#[tokio::test]
async fn a_server_gets_no_local_file_and_no_second_connection() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let (socket, file) = (path("socket"), path("file"));
    std::fs::write(&file, "private canary").unwrap();
    let second = UnixListener::bind(&socket).unwrap();
    second.set_nonblocking(true).unwrap();
    let heard = Arc::<Mutex<Vec<u8>>>::default();
    let log = heard.clone();
    let server = Listener::start(move |mut client| steer(&mut client, &socket, &file, &log));
    let at = DatabaseConnection {
        host: "127.0.0.1".into(),
        port: server.port(),
        database: "shop".into(),
        user: "etl".into(),
        tls: TlsMode::Disabled,
        ca_certificate: String::new(),
        tunnel: None,
    };

    let test = async |tls| {
        let at = Connection::Mysql(DatabaseConnection { tls, ..at.clone() });
        failure(open(at, Credentials::default(), control()).test().await)
    };

    assert_refused(test(TlsMode::Required).await, "tls", "doesn't offer TLS");
    assert!(heard.lock().unwrap().is_empty());
    assert!(test(TlsMode::Preferred).await.is_err());
    let heard = heard.lock().unwrap().escape_ascii().to_string();
    assert!(heard.contains("information_schema") && !heard.contains("canary"), "{heard}");
    assert_eq!(second.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}
