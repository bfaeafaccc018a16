//! The operator's outbound rules. Only the test's own loopback listeners are ever named as a place
//! to connect to: every other address is put to the rules alone.

use std::net::SocketAddr;

use headrace_api::{
    Env::Dev,
    ProblemKind::{Forbidden, Unavailable},
    access::Role,
    alert::{ChannelKind, SetAlertChannel, TestAlertChannel},
    audit::ListWorkspaceAudit,
    run::State,
    sign_on::{Provider, SetSignOn},
    source::{Connection, Credentials, HttpConnection, TestConnection, TestSource},
};
use headrace_connect::outbound::{
    Denial::{BuiltIn, ByRule, NotAllowed},
    Rules, Target,
};
use headrace_testkit::{HttpMock, Listener, Reply, TestMongo, mongo_secondary};
use serde_json::json;

use crate::{
    alerts::channel,
    kafka::cluster::Cluster,
    support::{Launch, Server, Shop, User, assert_mentions, file_job, job, problem_of, shop},
};

const DENIED: &str = "outbound rules deny";

#[test]
fn rules_decide_by_the_address_that_would_be_reached() {
    let targets = |list: &str| list.split_whitespace().map(|it| it.parse().unwrap()).collect();
    for (allow, deny, addresses, expected) in [
        ("", "", "127.0.0.1:80 10.0.0.1:80 [::1]:80 169.255.0.1:80 [2001:db8::1]:80", Ok(())),
        ("", "", "169.254.0.1:80 169.254.255.255:1 [fe80::1]:80 [febf::1%2]:80", Err(BuiltIn)),
        ("", "", "100.100.100.200:80 [fd00:ec2::254]:80", Err(BuiltIn)),
        // Mapped, compatible, translated, NAT64, 6to4, ISATAP and Teredo forms of 169.254.1.2.
        ("", "", "[::ffff:169.254.1.2]:80 [::169.254.1.2]:80", Err(BuiltIn)),
        ("", "", "[::ffff:0:a9fe:102]:80 [64:ff9b::a9fe:102]:80", Err(BuiltIn)),
        ("", "", "[2002:a9fe:102::1]:80 [2001:db8::5efe:a9fe:102]:80", Err(BuiltIn)),
        ("", "", "[2001:0:1:2:3:4:5601:fefd]:80", Err(BuiltIn)),
        ("any", "", "169.254.1.2:80", Err(BuiltIn)),
        ("link-local", "", "169.254.1.2:80 [fe80::1]:80", Ok(())),
        ("169.254.1.2:5432", "", "169.254.1.2:5432", Ok(())),
        ("169.254.1.2:5432", "", "169.254.1.2:80 169.254.1.3:5432", Err(BuiltIn)),
        ("", "loopback", "127.9.9.9:80 0.0.0.0:80 [::]:80 [::ffff:127.0.0.1]:80", Err(ByRule)),
        ("", "::ffff:10.0.0.0/104", "10.1.1.1:80 [64:ff9b::10.1.1.1]:80", Err(ByRule)),
        ("10.0.0.0/8:3306-3307 [fd00::/8]:443", "", "10.0.0.1:3307 [fd12::1]:443", Ok(())),
        ("10.0.0.0/8:3306-3307", "", "10.0.0.1:3308 11.0.0.1:3306", Err(NotAllowed)),
        ("any 10.1.2.3:5432", "private", "10.1.2.3:5432 192.0.2.1:80", Ok(())),
        ("any 10.1.2.3:5432", "private", "10.1.2.3:22 192.168.0.1:80 [fd12::1]:80", Err(ByRule)),
        ("10.0.0.0/8", "any:25", "10.0.0.1:25", Err(ByRule)),
        ("10.0.0.1:25", "any:25", "10.0.0.1:25", Ok(())),
        ("10.0.0.1", "10.0.0.1/32", "10.0.0.1:80", Err(ByRule)),
    ] {
        let rules = Rules { allow: targets(allow), deny: targets(deny), own_files: None };
        for address in addresses.split(' ') {
            let outcome = rules.check(address.parse::<SocketAddr>().unwrap());
            assert_eq!(outcome, expected, "{address}, allowing `{allow}` and denying `{deny}`");
        }
    }
    for text in ["", "db.example.com", "10.0.0.0/33", "any:9-1", "any:65536", "fd00::/8:1", "[::1"]
    {
        assert!(text.parse::<Target>().is_err(), "{text}");
    }
}

async fn shop_denying(ports: &[u16], more: &[&str]) -> Shop {
    let denials = ports.iter().map(|port| format!("--outbound-deny=loopback:{port}"));
    let arguments = denials.chain(more.iter().map(ToString::to_string)).collect();
    Shop::on(Server::launch(Launch { arguments, ..Launch::default() }).await).await
}

/// Adds a data source, and gives what its test fails with.
async fn failure_of(admin: &User, name: &str, url: &str, options: &[&str]) -> String {
    admin.cli.ok(&[&["source", "add", name, url], options].concat()).await;
    let checks = admin
        .call(TestSource { workspace: shop(), env: Dev, source: name.into(), group: None })
        .await;
    let problem = checks.into_iter().find_map(|check| check.problem);
    problem.unwrap_or_else(|| panic!("{url} passes its test")).to_string()
}

#[tokio::test]
async fn a_connection_test_is_no_probe() {
    let (hidden, hop) = (Listener::start(|_| Ok(())), HttpMock::start());
    let Shop { server, admin, files, .. } = shop_denying(&[hidden.port()], &[]).await;
    let test = |base_url: String| TestConnection {
        workspace: shop(),
        env: Dev,
        connection: Connection::HttpFile(HttpConnection { base_url, user: String::new() }),
        credentials: Some(Credentials::default()),
        source: None,
        group: None,
    };

    let viewer = admin.add_member(&server, Role::Viewer).await;
    viewer.refused(Forbidden, test(files.url())).await;
    viewer
        .refused(
            Forbidden,
            TestSource { workspace: shop(), env: Dev, source: "files".into(), group: None },
        )
        .await;
    assert!(files.requests().is_empty());

    admin.cli.write_file("canary.txt", "canary");
    let file = format!("file://{}/canary.txt", server.folder().display());
    assert!(admin.client.call(&test(file.clone())).await.is_err());

    let port = hidden.port();
    files.reply("/", Reply::Redirect(format!("{}/on", hop.url())));
    for (to, cause) in [
        (format!("http://127.0.0.1:{port}/"), DENIED),
        (format!("http://localhost:{port}/"), DENIED),
        (format!("http://0x7f.1:{port}/"), DENIED),
        (format!("https://[::ffff:127.0.0.1]:{port}/"), DENIED),
        (file, "not a web address"),
    ] {
        hop.reply("/on", Reply::Redirect(to));
        let checks = admin.call(test(files.url())).await;
        assert_mentions(checks[0].problem.as_ref().unwrap(), &[cause]);
    }
    assert_eq!(hop.requests().len(), 5);

    for reply in [
        Reply::Raw(b"canary-2.0 is no web server\r\n".to_vec()),
        Reply::Raw(b"HTTP/1.1 500 canary\r\nX-Canary: canary\r\n\r\ncanary".to_vec()),
        Reply::Body(b"canary".to_vec()),
    ] {
        hop.reply("/on", reply);
        let checks = format!("{:?}", admin.call(test(files.url())).await);
        assert!(!checks.contains("canary"), "{checks}");
    }

    files.reply("/orders.csv", Reply::Redirect(format!("http://localhost:{port}/orders.csv")));
    let run = admin.sync(Dev, &file_job("/orders.csv", "1"), State::Failed).await;
    assert_mentions(problem_of(&run), &[DENIED, "--outbound-allow"]);
    assert_eq!(hidden.connections(), 0);

    let events = admin.call(ListWorkspaceAudit { workspace: shop(), before: None }).await;
    let tests = events.iter().filter(|it| it.action == "source.test" && it.user == "admin");
    assert_eq!(tests.filter(|it| format!("{it:?}").contains(&files.url())).count(), 8);
}

#[tokio::test]
async fn no_kind_of_connection_reaches_a_denied_address() {
    let (hidden, kafka) = (Listener::start(|_| Ok(())), Cluster::start());
    let brokers = Vec::from_iter(kafka.brokers.split(','));
    let second_broker = brokers[1].rsplit(':').next().unwrap().parse().unwrap();
    let Shop { server: _server, admin, files, .. } =
        shop_denying(&[hidden.port(), second_broker], &[]).await;
    let at = format!("localhost:{}", hidden.port());
    let secondary = mongo_secondary(&at);
    let token_url = format!("token_url=http://{at}/token");
    let oauth = ["login=oauth2", "client_id=a", "client_secret=b", &token_url];
    let oauth = Vec::from_iter(oauth.into_iter().flat_map(|setting| ["--set", setting]));
    admin.cli.write_file("password", "secret");
    let ssh = ["--ssh", &format!("etl@{at}"), "--ssh-password-file", "password"];
    for (name, url, options) in [
        ("mysql", format!("mysql://etl:secret@{at}/shop"), &[][..]),
        ("postgres", format!("postgres://etl:secret@{at}/shop"), &[]),
        ("ssh", format!("mysql://etl:secret@{at}/shop"), &ssh),
        ("http", format!("http://{at}/"), &[]),
        ("s3", format!("s3://key:secret@bucket?endpoint=http://{at}"), &[]),
        ("rest", format!("rest+http://{at}/"), &[]),
        ("oauth", format!("rest+{}/", files.url()), &oauth),
        ("kafka", format!("kafka://{at}"), &[]),
        ("mongo", format!("mongodb://{at}/shop"), &[]),
        ("member", format!("mongodb://127.0.0.1:{}/shop", secondary.port()), &[]),
    ] {
        assert_mentions(failure_of(&admin, name, &url, options).await, &[DENIED, &at]);
    }

    // The first broker names the second as the topic's leader.
    kafka.create("orders", 1);
    kafka.move_leader("orders", 0, 2);
    admin.add_source(Dev, "queue", &format!("kafka://{}", brokers[0])).await;
    let reader =
        json!({"connector": "kafka", "datasource": "queue", "table": "orders", "column": ["*"]});
    let run = admin.sync(Dev, &job("connector", reader, "orders", "dt=1"), State::Failed).await;
    assert_mentions(problem_of(&run), &[DENIED, &second_broker.to_string()]);

    for &kind in ChannelKind::ALL {
        let set = match kind {
            ChannelKind::Email => SetAlertChannel {
                from: Some("headrace@example.com".into()),
                to: vec!["on-call@example.com".into()],
                ..channel(kind.as_str(), kind, &format!("smtp://{at}"))
            },
            _ => channel(kind.as_str(), kind, &format!("http://{at}/hook")),
        };
        admin.call(set).await;
        let test = TestAlertChannel { workspace: shop(), channel: kind.as_str().into() };
        assert_mentions(admin.refused(Unavailable, test).await, &[DENIED]);
    }

    let issuer = format!("http://{at}");
    let provider = Provider { issuer, client_id: "headrace".into(), ..Provider::default() };
    let refusal = admin.refused(Unavailable, SetSignOn { provider, client_secret: None }).await;
    assert_mentions(refusal, &[DENIED]);
    assert_eq!(hidden.connections(), 0);
}

#[tokio::test]
async fn what_is_allowed_and_the_sample_are_reached_and_nothing_else() {
    let mongo = TestMongo::start().await;
    let secondary = mongo_secondary(&format!("127.0.0.1:{}", mongo.port));
    let allowed =
        format!("--outbound-allow=127.0.0.1:{},127.0.0.1:{}", mongo.port, secondary.port());
    let Shop { server, admin, files, .. } = shop_denying(&[], &[&allowed]).await;

    let seed = mongo.url_at(&format!("localhost:{}", secondary.port()));
    let sample = format!("{}/sample", server.url);
    for (name, url) in [("primary", &seed), ("sample", &sample)] {
        admin.add_source(Dev, name, url).await;
        admin.cli.ok(&["source", "test", name]).await;
    }
    for (name, url) in [("other", files.url()), ("own", format!("{sample}/../api"))] {
        assert_mentions(failure_of(&admin, name, &url, &[]).await, &["not among those allowed"]);
    }
    assert!(files.requests().is_empty());
    let rules = admin.cli.ok(&["outbound", "--format", "csv"]).await;
    let allowance = format!("allow,127.0.0.1:{},false", mongo.port);
    assert_mentions(rules, &["deny,link-local,true", &allowance]);
}
