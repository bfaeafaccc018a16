//! Alerts about production's streams.

use chrono::TimeDelta;
use headrace_api::{
    Env::{self, Dev, Prod},
    alert::{ChannelKind::Webhook, ListAlertChannels, SetAlertChannel, Trigger},
    operations::GetOperations,
};
use headrace_testkit::HttpMock;
use sqlx::{AssertSqlSafe, Connection};

use super::{
    commands::words,
    support::{Engine, Streaming},
};
use crate::{
    alerts::{alerts_until, channel, json, request},
    history::past::metadata,
    support::{Server, Store, User, assert_mentions, shop},
};

on_both_stores!(older_channels_that_take_failures_take_streams_too);

async fn troubled(admin: &User, env: Env, count: usize) {
    let get = GetOperations { workspace: shop(), env };
    admin.watch_until(get, |it| it.troubled_streams.len() == count).await;
}

#[tokio::test]
async fn each_trouble_in_production_has_one_alert() {
    let setup =
        "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, day DATE)";
    let streaming = Streaming::start(Engine::Mysql, setup, &["a", "b"]).await;
    let Streaming { server, admin, source } = &streaming;
    let (cli, listener) = (&admin.cli, HttpMock::start());
    listener.file("/hook", "");
    let hook = |name| channel(name, Webhook, &format!("{}/hook", listener.url()));
    admin.call(hook("all")).await;
    admin.call(SetAlertChannel { triggers: Some(vec![Trigger::Failure]), ..hook("nodes") }).await;
    cli.ok(&words("stream deploy live")).await;
    cli.ok(&words("stream wait live --env prod")).await;
    troubled(admin, Prod, 0).await;

    source.execute("SET sql_mode = ''; INSERT INTO b VALUES (1, '2027-00-17')").await;
    troubled(admin, Dev, 1).await;
    troubled(admin, Prod, 1).await;
    let sent = request(&listener, "/hook", 1).await;
    let item = &json(&sent)["alerts"][0];
    assert_eq!(
        ["trigger", "event", "stream", "table", "title"].map(|it| item[it].as_str().unwrap()),
        ["stream", "table-stopped", "live", "b", "b of the stream live has stopped"]
    );
    assert_mentions(&item["url"], &["/w/shop/prod/streams/live"]);
    assert_mentions(&item["cause"], &["day"]);
    assert!(!sent.body.contains("2027-00-17"));

    // While it is paused, an hour of lag is no news, but the log that piles up is.
    cli.ok(&words("stream pause live --env prod")).await;
    source.execute("INSERT INTO a VALUES (1)").await;
    server.move_clock(TimeDelta::hours(1));
    cli.ok(&words("stream update live --env prod --alert-retained-bytes 1")).await;
    let alerts = alerts_until(admin, |all| all.len() > 1).await;
    let titles = Vec::from_iter(alerts.iter().map(|alert| alert.title.as_str()));
    assert_eq!(
        titles,
        ["The stream live holds back much of its source's log", item["title"].as_str().unwrap()]
    );
    assert_eq!(Vec::from_iter(alerts[0].deliveries.iter().map(|it| &it.channel)), ["all"]);

    // With its source out of reach it keeps trying, and with a wrong password it stops.
    let wrong = source.url().replacen('@', "-wrong@", 1);
    let closed = headrace_testkit::Listener::start(|_| Ok(()));
    let unreachable = format!("mysql://user:password@127.0.0.1:{}/shop", closed.port());
    for (url, title) in [(unreachable, "is lagging"), (wrong, "has stopped")] {
        cli.ok(&["source", "set", "database", &url, "--env", "prod", "--yes"]).await;
        cli.ok(&words("stream resume live --env prod")).await;
        alerts_until(admin, |all| all[0].title == format!("The stream live {title}")).await;
    }
    assert_eq!(alerts_until(admin, |_| true).await.len(), 4);
}

async fn older_channels_that_take_failures_take_streams_too(store: Store) {
    use Trigger::{Failure, Slow, Stream};
    let server = Server::start(store).await;
    let admin = &server.log_in("admin").await.create_workspace("shop").await;
    let listener = HttpMock::start();
    for (name, triggers) in [("a", vec![Failure, Slow]), ("b", vec![Slow])] {
        let triggers = Some(triggers);
        admin.call(SetAlertChannel { triggers, ..channel(name, Webhook, &listener.url()) }).await;
    }
    let migration = include_str!("../../../../migrations/0009_stream_releases.sql");
    let update = migration.split(';').find(|it| it.contains("UPDATE alert_channels")).unwrap();
    let mut db = metadata(&server).await;
    sqlx::raw_sql(AssertSqlSafe(update)).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
    let channels = admin.call(ListAlertChannels { workspace: shop() }).await;
    let triggers = Vec::from_iter(channels.into_iter().map(|channel| channel.triggers));
    assert_eq!(triggers, [vec![Failure, Slow, Stream], vec![Slow]]);
}
