//! The protocol's edges, which a real server seldom shows.

use std::io::Cursor;

use headrace_api::source::{DatabaseConnection, TlsMode};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, duplex, join, sink},
    net::TcpListener,
};

use super::{Error, Result, Session, packets::Packets};

const FULL: usize = 0xff_ffff;
const END: &[u8] = b"\xfe\0\0\x02\0";
const ROWS: [&[u8]; 3] = [b"\0\0\x03one", b"\0\0\x05\xfe\0\0\x02\0", b"\0\x04"];

fn framed(first: u8, payloads: &[&[u8]]) -> Vec<u8> {
    let frame = |(index, payload): (usize, &&[u8])| {
        let [a, b, c, _] = (payload.len() as u32).to_le_bytes();
        [&[a, b, c, first.wrapping_add(index as u8)], *payload].concat()
    };
    payloads.iter().enumerate().map(frame).collect::<Vec<_>>().concat()
}

/// The rows of a reply that arrives in pieces of this size, and how it ended.
async fn rows_of(reply: &[u8], piece: usize) -> (Vec<Vec<u8>>, Result<()>) {
    let (mut server, client) = duplex(piece);
    let serve = async move { server.write_all(reply).await };
    let read = async move {
        let (mut session, mut rows) = (Session::new(Packets::new(client), 1, "", false), vec![]);
        loop {
            match session.rows(2, usize::MAX).await {
                Ok(Some(run)) => rows.extend(run.into_iter().map(Vec::from)),
                ended => return (rows, ended.map(drop)),
            }
        }
    };
    tokio::join!(serve, read).1
}

#[tokio::test]
async fn rows_are_whole_however_they_arrive_and_past_the_last_sequence_number() {
    let rows = ROWS.repeat(100);
    let reply = framed(0, &[&rows[..], &[END]].concat());
    for piece in (1..=20).chain([reply.len()]) {
        let (read, ended) = rows_of(&reply, piece).await;
        assert!(read == rows && ended.is_ok(), "pieces of {piece}");
    }
}

#[tokio::test]
async fn no_cut_counts_as_the_end() {
    let reply = framed(0, &[&ROWS[..], &[END]].concat());
    for length in 0..reply.len() {
        let (_, ended) = rows_of(&reply[..length], 64).await;
        assert!(matches!(ended, Err(Error::Io(_))), "after {length} bytes");
    }
}

#[tokio::test]
async fn an_error_or_a_missing_packet_among_the_rows_fails_the_read() {
    let killed = framed(0, &[ROWS[0], b"\xff\x25\x05#70100ended", END]);
    assert_eq!(rows_of(&killed, 64).await.1.unwrap_err().code(), Some(1317));

    let gap = [framed(0, &ROWS[..1]), framed(2, &[ROWS[2], END])].concat();
    assert!(matches!(rows_of(&gap, 64).await.1, Err(Error::Garbled)));
}

#[tokio::test]
async fn a_payload_goes_on_after_each_full_packet() {
    for lengths in [&[0][..], &[FULL - 1], &[FULL, 0], &[FULL, 1], &[FULL, FULL, 0]] {
        let parts: Vec<_> = (1..).zip(lengths).map(|(byte, length)| vec![byte; *length]).collect();
        let payload = parts.concat();
        let wire = framed(0, &parts.iter().map(Vec::as_slice).collect::<Vec<_>>());

        let (mut server, client) = duplex(wire.len());
        Packets::new(client).send(&payload).await.unwrap();
        let mut sent = Vec::new();
        server.read_to_end(&mut sent).await.unwrap();
        assert!(sent == wire, "{lengths:?}");

        let reply = [wire, framed(lengths.len() as u8, &[END])].concat();
        let mut packets = Packets::new(join(Cursor::new(reply), sink()));
        assert!(packets.next().await.unwrap() == payload, "{lengths:?}");
        assert_eq!(packets.next().await.unwrap(), END);
    }
}

#[tokio::test]
async fn without_tls_no_method_gets_the_password_in_clear() {
    const GREETING: &[u8] = b"\x0a8.4.0\0\x01\0\0\0scramble\0\x8f\xa2\x21\x02\0\x08\0\x15\
                              \0\0\0\0\0\0\0\0\0\0and the rest\0caching_sha2_password\0";
    let switch = |method: &str| [b"\xfe", method.as_bytes(), b"\0twenty bytes of salt\0"].concat();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let at = DatabaseConnection {
        host: address.ip().to_string(),
        port: address.port(),
        database: "shop".into(),
        user: "etl".into(),
        tls: TlsMode::Preferred,
        ca_certificate: String::new(),
        tunnel: None,
    };
    for (request, is_answered) in [
        (b"\x01\x04".to_vec(), true),
        (switch("sha256_password"), true),
        (switch("mysql_native_password"), true),
        (switch("mysql_clear_password"), false),
        (switch("dialog"), false),
        (b"\xfe".to_vec(), false),
    ] {
        let serve = async {
            let (mut client, _) = listener.accept().await.unwrap();
            let script = [framed(0, &[GREETING]), framed(2, &[&request])].concat();
            client.write_all(&script).await.unwrap();
            client.shutdown().await.unwrap();
            let mut heard = Vec::new();
            client.read_to_end(&mut heard).await.unwrap();
            heard.escape_ascii().to_string()
        };
        let stream = Box::new(tokio::net::TcpStream::connect(address).await.unwrap());
        let (heard, outcome) = tokio::join!(serve, Session::sign_in(stream, &at, "canary"));
        assert!(heard.contains("etl") && !heard.contains("canary"), "{heard}");
        assert_eq!(matches!(outcome, Err(Error::UnknownSignIn)), !is_answered, "{heard}");
    }
}
