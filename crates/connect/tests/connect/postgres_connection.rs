//! Reaching PostgreSQL, and losing it.

use std::{io::Write, time::Duration};

use headrace_api::{
    ProblemKind,
    source::{Check, Connection, Credentials, DatabaseConnection, TlsMode},
    sync::{DatabaseReader, Reader},
};
use headrace_connect::{Control, Source};
use headrace_testkit::{Fault, Gate, Listener, Proxy, TestPostgres, UNRELATED_CA, test_ca};

use crate::{
    postgres_support::{await_sessions, database, fetch, source},
    support::{EIGHT_READERS, ONE_READER, control, open, read, table},
};

const MANY: &str = "CREATE TABLE t AS SELECT n, repeat('x', 50) x FROM generate_series(1, 30000) n";

async fn test(at: DatabaseConnection, credentials: Credentials) -> Check {
    open(Connection::Postgres(at), credentials, control()).test().await.pop().unwrap()
}

fn through(db: &TestPostgres, proxy: &Proxy, control: Control) -> Box<dyn Source> {
    let at = DatabaseConnection { port: proxy.port(), ..db.postgres_connection() };
    open(Connection::Postgres(at), db.credentials(), control)
}

fn sleeper() -> Reader {
    Reader::Postgres(DatabaseReader { query: "SELECT 1 FROM pg_sleep(600)".into(), ..table("") })
}

#[tokio::test]
async fn the_test_names_the_step_and_the_field_at_fault() {
    let db = database("CREATE TABLE t (id int)").await;
    let checks = source(&db).test().await;
    assert!(checks.iter().all(|check| check.problem.is_none()), "{checks:?}");
    assert_eq!(checks[2].detail, format!("{}, 1 table", db.database));

    let stranger = Listener::start(|mut client| {
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        std::io::copy(&mut client, &mut std::io::sink()).map(drop)
    });
    let good = || db.postgres_connection();
    for (at, password, step, field) in [
        (good(), "wrong", "Sign in", "password"),
        (good(), "", "Sign in", "password"),
        (DatabaseConnection { database: "no".into(), ..good() }, db.password, "Open", "database"),
        (DatabaseConnection { port: stranger.port(), ..good() }, db.password, "Reach", "port"),
    ] {
        let check = test(at, Credentials { password: password.into(), ..Default::default() }).await;
        let problem = check.problem.unwrap();
        assert!(check.name.starts_with(step), "{problem}");
        assert_eq!(problem.field.as_deref(), Some(field), "{problem}");
        assert_eq!(problem.kind, ProblemKind::Unavailable, "{problem}");
        assert!(!format!("{problem:?}").contains(db.password));
    }
}

#[tokio::test]
async fn each_tls_mode_checks_what_it_says() {
    use TlsMode::*;
    let (db, ca) = (database(MANY).await, test_ca());
    for (tls, host, ca, expected) in [
        (Disabled, "127.0.0.1", "", Ok("without TLS")),
        (Preferred, "localhost", UNRELATED_CA, Ok("with TLS")),
        (Required, "localhost", "", Ok("with TLS")),
        (VerifyCa, "localhost", &ca, Ok("with TLS")),
        (VerifyCa, "127.0.0.1", UNRELATED_CA, Err("no trusted authority")),
        (VerifyCa, "localhost", UNRELATED_CA, Err("no trusted authority")),
        (VerifyCa, "127.0.0.1", "", Err("authorit")),
        (VerifyCa, "127.0.0.1", "a note", Err("CA certificate can't be read")),
        (VerifyIdentity, "127.0.0.1", &ca, Ok("with TLS")),
        (VerifyIdentity, "localhost", &ca, Err("doesn't name `localhost`")),
        (VerifyIdentity, "127.0.0.1", UNRELATED_CA, Err("no trusted authority")),
    ] {
        let (host, ca_certificate) = (host.into(), ca.into());
        let at = DatabaseConnection { tls, host, ca_certificate, ..db.postgres_connection() };
        let source = open(Connection::Postgres(at), db.credentials(), control());
        let check = source.test().await.remove(1);
        match (expected, check.problem) {
            (Ok(words), None) => assert!(check.detail.ends_with(words), "{tls}: {}", check.detail),
            (Err(words), Some(problem)) => assert!(problem.message.contains(words), "{problem}"),
            unexpected => panic!("{tls}: {unexpected:?}"),
        }
        if tls == Required {
            let read = read(&*source, &Reader::Postgres(table("t")), EIGHT_READERS).await.unwrap();
            assert_eq!(read.rows().len(), 30_000);
        }
    }
}

#[tokio::test]
async fn only_preferred_goes_on_when_the_server_has_no_tls() {
    use std::{io::Read, net::TcpStream};
    let db = TestPostgres::start().await;
    let DatabaseConnection { host, port, .. } = db.postgres_connection();
    let plain = Listener::start(move |mut client| {
        client.read_exact(&mut [0; 8])?;
        client.write_all(b"N")?;
        let server = TcpStream::connect((host.as_str(), port))?;
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &server, &mut &client));
            let _ = std::io::copy(&mut &client, &mut &server);
            server.shutdown(std::net::Shutdown::Both)
        })
    });
    for &tls in &[TlsMode::Preferred, TlsMode::Required, TlsMode::VerifyCa, TlsMode::VerifyIdentity]
    {
        let at = DatabaseConnection { tls, port: plain.port(), ..db.postgres_connection() };
        let cause = test(at, db.credentials()).await.problem.map(|problem| problem.message);
        let expected = (tls != TlsMode::Preferred).then_some("The server doesn't offer TLS.");
        assert_eq!(cause.as_deref(), expected, "{tls}");
    }
}

#[tokio::test]
async fn a_cut_connection_is_a_passing_fault_and_never_a_short_read() {
    let db = database(MANY).await;
    let proxy = db.proxy();
    for bytes in [0, 30, 700, 1_500, 100_000, 1_000_000] {
        proxy.set(Fault::CutAfter(bytes));
        let source = through(&db, &proxy, control());
        let problem = read(&*source, &Reader::Postgres(table("t")), ONE_READER).await.unwrap_err();
        assert_eq!(problem.kind, ProblemKind::Interrupted, "after {bytes}: {problem}");
    }
}

#[tokio::test]
async fn a_silent_server_runs_out_the_patience() {
    let db = database(MANY).await;
    let (proxy, gate) = (db.proxy(), Gate::default());
    proxy.set(Fault::HoldAfter(500_000, gate.clone()));
    let source = through(&db, &proxy, Control { patience: Duration::from_secs(2), ..control() });
    let problem = read(&*source, &Reader::Postgres(table("t")), ONE_READER).await.unwrap_err();
    gate.release();
    assert!(problem.message.contains("sent nothing"), "{problem}");
    assert_eq!(problem.kind, ProblemKind::Interrupted);
}

#[tokio::test]
async fn a_stop_ends_the_query_at_the_server() {
    let (db, control) = (TestPostgres::start().await, control());
    let source = open(db.connection(), db.credentials(), control.clone());
    let stop = async {
        await_sessions(&db, 1, "wait_event = 'PgSleep'").await;
        control.stop.cancel();
    };
    let reader = sleeper();
    let (outcome, ()) = tokio::join!(read(&*source, &reader, ONE_READER), stop);
    assert_eq!(outcome.unwrap_err().kind, ProblemKind::Cancelled);
    await_sessions(&db, 0, "true").await;
}

#[tokio::test]
async fn an_ended_session_may_be_tried_again_and_a_cancelled_query_may_not() {
    let db = TestPostgres::start().await;
    for (function, kind) in [
        ("pg_terminate_backend", ProblemKind::Interrupted),
        ("pg_cancel_backend", ProblemKind::Unavailable),
    ] {
        let end = async {
            await_sessions(&db, 1, "wait_event = 'PgSleep'").await;
            let ours = "datname = current_database() AND application_name = 'headrace'";
            db.execute(&format!("SELECT {function}(pid) FROM pg_stat_activity WHERE {ours}")).await;
        };
        let (source, reader) = (source(&db), sleeper());
        let (outcome, ()) = tokio::join!(read(&*source, &reader, ONE_READER), end);
        assert_eq!(outcome.unwrap_err().kind, kind, "{function}");
    }
}

#[tokio::test]
async fn an_error_among_the_rows_keeps_their_values_out_of_the_message() {
    let db = database("CREATE TABLE t AS SELECT unnest(ARRAY['1', 'private']) x").await;
    let reader = DatabaseReader { columns: vec!["x::int".into()], ..table("t") };
    let problem = fetch(&db, reader, ONE_READER).await.unwrap_err();
    assert!(!problem.to_string().contains("private"), "{problem}");
    assert!(problem.row_data.unwrap().contains("private"));
    assert_eq!(problem.kind, ProblemKind::Unavailable);
}
