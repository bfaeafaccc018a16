//! Who may use a resource group, and what runs in it.

use headrace_api::{
    Env::Dev,
    ProblemKind::{Conflict, Invalid},
    Secret,
    access::Role,
    group::{DeleteGroup, GetGroup, ListUsableGroups, UpdateGroup},
    instance::GetInstance,
    run::{RunSync, State},
    source::TestSource,
    stream::{StreamDefinition, StreamState},
};
use serde_json::json;

use crate::{
    streams::support::{Engine, STREAM, Streaming, definition},
    support::{
        Shop, Store, User, assert_mentions, file_job, orders, orders_csv, shop, worker::Worker,
    },
};

const DENIED: &str = "outbound rules deny";

/// Creates the group `east`, and gives its token.
async fn east(admin: &User, options: &[&str]) -> Secret {
    admin.cli.ok(&[&["group", "create", "East"], options].concat()).await;
    admin.cli.ok(&["group", "token", "create", "east"]).await.trim().to_owned().into()
}

fn open_to(workspaces: &[&str]) -> UpdateGroup {
    let workspaces = Some(workspaces.iter().map(ToString::to_string).collect());
    UpdateGroup { group: "east".into(), description: String::new(), workspaces }
}

#[tokio::test]
async fn tests_previews_and_nodes_run_in_the_group_that_they_choose() {
    let store = Shop::open(Store::Sqlite).await;
    let Shop { server, admin, files, .. } = &store;
    let token = east(admin, &[]).await;
    let (cli, job) = (&admin.cli, file_job("/orders.csv", "20270101"));
    files.file("/orders.csv", orders_csv(0..3));
    cli.write_file("job.json", job.to_string());
    let flow = "name = 'flow'\n[[node]]\nname = 'one'\nkind = 'sql'\ncode = 'SELECT 1'\n";
    cli.write_file("flow.toml", format!("{flow}group = 'east'\n"));
    cli.ok(&["workflow", "apply", "flow.toml"]).await;

    // A new group is nobody's.
    let viewer = admin.add_member(server, Role::Viewer).await;
    let usable = async || {
        let groups = viewer.call(ListUsableGroups { workspace: shop() }).await;
        Vec::from_iter(groups.into_iter().map(|group| group.name))
    };
    assert_eq!(usable().await, ["default"]);
    let group = || Some("east".to_owned());
    let test = TestSource { workspace: shop(), env: Dev, source: "files".into(), group: group() };
    let sync = RunSync { group: group(), ..admin.sync_request(Dev, &job) };
    let barred = "no resource group `east`";
    assert_mentions(admin.refused(Invalid, test).await, &[barred]);
    assert_mentions(admin.refused(Invalid, sync.clone()).await, &[barred]);
    for command in ["run", "deploy"] {
        assert_mentions(cli.fails(&["workflow", command, "flow"]).await, &[barred]);
    }
    assert_mentions(cli.fails(&["group", "set", "east", "--workspaces", "shp"]).await, &["`shop`"]);
    cli.ok(&["group", "set", "east", "--workspaces", "shop"]).await;
    assert_eq!(usable().await, ["default", "east"]);

    // Only this worker can't reach the files, which shows where each command runs.
    let port = url::Url::parse(&files.url()).unwrap().port().unwrap();
    let deny = format!("--outbound-deny=loopback:{port}");
    let fenced = Worker::start(&server.url, "east", &token, &["--slots", "3", &deny]).await;
    for command in [["source", "test", "files"], ["sync", "preview", "job.json"]] {
        cli.ok(&command).await;
        assert_mentions(cli.fails(&[&command[..], &["--group", "EAST"]].concat()).await, &[DENIED]);
    }
    assert_mentions(cli.fails(&["sync", "run", "job.json", "--group", "east"]).await, &[DENIED]);
    let nodes = cli.json(&["workflow", "run", "flow"]).await;
    cli.ok(&["workflow", "deploy", "flow"]).await;
    let row = json!({
        "group": "east", "workers": 1, "slots": 3, "running": 0, "queued": 0, "for": "shop"
    });
    assert_eq!(cli.json(&["group", "list"]).await[1], row);

    let tokens = cli.json(&["group", "token", "list", "east"]).await;
    cli.ok(&["group", "token", "revoke", "east", tokens[0]["id"].as_str().unwrap()]).await;
    drop(fenced);
    let run = admin.call(sync).await;
    let load = admin.call(GetGroup { group: "east".into() }).await.summary.load;
    assert_eq!((load.workers, load.queued), (0, 1));
    let in_use = admin.refused(Conflict, DeleteGroup { group: "east".into() }).await;
    assert_mentions(in_use, &["the node `one` of `flow` in shop", "1 unfinished job"]);

    let token = cli.ok(&["group", "token", "create", "east"]).await.trim().to_owned().into();
    let _worker = Worker::start(&server.url, "east", &token, &[]).await;
    admin.ends_as(&run, State::Succeeded).await;
    assert_eq!(store.partition("20270101").await, orders(0..3));

    // A node that was removed reruns as it was, but doesn't wait for a group that has gone.
    cli.write_file("flow.toml", flow.replace("'one'", "'two'"));
    cli.ok(&["workflow", "apply", "flow.toml"]).await;
    cli.ok(&["workflow", "deploy", "flow"]).await;
    cli.ok(&["group", "delete", "east"]).await;
    let instance = nodes[0]["instance"].as_str().unwrap();
    cli.ok(&["instance", "rerun", instance]).await;
    let rerun = GetInstance { workspace: shop(), env: Dev, instance: instance.parse().unwrap() };
    let rerun = admin.watch_until(rerun, |it| it.instance.state == State::Failed).await;
    assert_mentions(rerun.instance.problem.unwrap(), &["`east` has been deleted"]);
}

#[tokio::test]
async fn a_stream_moves_between_groups_and_stops_in_one_that_is_closed_to_it() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
    let streaming = Streaming::start(Engine::Postgres, setup, &["t"]).await;
    let Streaming { server, admin, source } = &streaming;
    let token = east(admin, &["--all-workspaces"]).await;
    let _worker = Worker::start(&server.url, "east", &token, &[]).await;
    let streams_in_east = async |number: u64| {
        let group = GetGroup { group: "east".into() };
        admin.watch_until(group, |it| it.workers[0].streams == number).await;
    };

    admin.cli.ok(&["stream", "update", STREAM, "--group", "east"]).await;
    streams_in_east(1).await;
    source.execute("INSERT INTO t VALUES (2)").await;
    streaming.assert_same(&["t"]).await;

    admin.call(open_to(&[])).await;
    let state = |it: &headrace_api::stream::Stream| it.summary.status.as_ref().map(|it| it.state);
    let stopped = streaming.until(|it| state(it) == Some(StreamState::Stopped)).await;
    assert_mentions(stopped.summary.status.unwrap().problem.unwrap(), &["no resource group"]);
    source.execute("INSERT INTO t VALUES (3)").await;
    admin.call(open_to(&["shop"])).await;
    streaming.assert_same(&["t"]).await;

    let delete = || DeleteGroup { group: "east".into() };
    assert_mentions(admin.refused(Conflict, delete()).await, &["the stream `live` in shop_dev"]);
    streaming.update(StreamDefinition { group: None, ..definition(&["t"]) }).await;
    streams_in_east(0).await;
    admin.call(delete()).await;
    source.execute("INSERT INTO t VALUES (4)").await;
    streaming.assert_same(&["t"]).await;
    assert_eq!(streaming.rows("SELECT count(*) FROM t_history").await, ["4"]);
}
