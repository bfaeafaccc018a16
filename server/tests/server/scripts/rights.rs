//! A workflow of scripts from its file to production, and what their command line may do.

use headrace_api::{
    Env::{Dev, Prod},
    access::Role,
    audit::ListWorkspaceAudit,
    run::State::{Failed, Succeeded, Waiting},
};

use super::{Apart, Rack, apply, log, start};
use crate::support::{Shop, Store, User, assert_mentions, job, shop};

const WORKFLOW: &str = r#"
name = "scripts"

[[node]]
name = "load"
kind = "shell"
code_file = "load.sh"
params = { note = "a 'b'; `touch hit` \"c\" *" }
args = ["${note}", "day ${bizdate}"]
outputs = ["orders", "totals"]

[[node]]
name = "copy"
kind = "sql"
after = ["report"]
code = "INSERT OVERWRITE TABLE orders PARTITION (dt = 'total') SELECT n, 'total' FROM totals"

[[node]]
name = "report"
kind = "python"
after = ["load"]
inputs = ["shop.orders"]
args = ["${bizdate}"]
code = '''
import json, os, subprocess, sys
query = ["headrace", "sql", "SELECT note FROM orders WHERE id = 2 AND dt = '${bizdate}'"]
rows = json.loads(subprocess.check_output(query + ["--format", "json"]))
print("read", rows[0]["note"], "for", sys.argv[1], "in", os.environ["HEADRACE_ENV"])
'''
"#;

const LOAD: &str = r#"
echo "given [$1] [$2] [$note] in an empty folder [$(ls -A)]"
printf '1,%s\n2,hush\n' "$bizdate" > rows.csv
headrace sync run <(echo 'JOB')
headrace sql 'CREATE TABLE totals AS SELECT count(*) AS n FROM orders WHERE dt = "${bizdate}"'
refused() { if headrace "$@"; then exit 9; fi; }
refused token create mine
refused workflow run scripts
refused sql --workspace other 'SELECT 1'
if [ "$HEADRACE_ENV" = dev ]; then
  refused sql --env prod 'SELECT 1'
  refused sql 'SELECT * FROM shop.orders'
fi
"#;

#[tokio::test]
async fn scripts_work_with_their_jobs_rights_alone() {
    let Shop { server, admin, .. } = &Shop::open(Store::Postgres).await;
    let operator = admin.add_member(server, Role::Operator).await;
    admin.create_workspace("other").await;
    let admin = &User { cli: admin.cli.variable("HEADRACE_WORKSPACE", "shop"), ..admin.clone() };
    let reader = serde_json::json!({"path": ["rows.csv"], "column": ["*"]});
    let sync = job("txtfile", reader, "orders", "dt=${bizdate}");
    admin.cli.write_file("load.sh", LOAD.replace("JOB", &sync.to_string()));
    apply(admin, WORKFLOW).await;
    let exported = admin.cli.ok(&["workflow", "export", "scripts"]).await;
    assert_mentions(exported, &["kind = \"python\"", "args = [\"${bizdate}\"]", "refused token"]);
    admin.cli.ok(&["mask", "set", "orders.note", "--method", "hash"]).await;

    // The server runs a later query, and leaves the script in the queue.
    let run = start(admin, Dev, &[]).await;
    assert_eq!(admin.rows(Dev, "SELECT 1").await, ["1"]);
    let queued = admin.call(admin.get_run(&run)).await.nodes;
    assert!(queued.iter().all(|node| node.state == Waiting), "{queued:#?}");
    let _worker = Rack::new(server, admin).await.start_worker(server, Apart::possible()[0]);
    admin.ends_as(&run, Succeeded).await;
    let rows = ["1|20260105|20260105", "2|hush|20260105", "2|total|total"];
    assert_eq!(admin.rows(Dev, "SELECT * FROM orders").await, rows);
    let note = "a 'b'; `touch hit` \"c\" *";
    let told = [
        &format!("given [{note}] [day 20260105] [{note}] in an empty folder []"),
        "A script's token doesn't allow this.",
        "This script works only in development of `shop`.",
        "A script in development reaches only development's tables.",
        "Script succeeded",
    ];
    assert_mentions(log(admin, &run, "load").await, &told);
    // It is masked although an admin runs it.
    let report = log(admin, &run, "report").await;
    assert!(report.contains("for 20260105 in dev") && !report.contains("hush"), "{report}");

    // In production, what a script reads of a masked table is an export.
    let unchosen = ["the masked `note` of `orders` to `(scripts)`, and no admin has chosen how"];
    let choose = async |how| {
        admin.cli.ok(&["mask", "export", "orders", "--to=(scripts)", "--env=prod", how]).await
    };
    assert_mentions(admin.cli.fails(&["workflow", "deploy", "scripts"]).await, &unchosen);
    choose("--as=masked").await;
    let deployed = admin.cli.run(&["workflow", "deploy", "scripts"], 0).await;
    assert_mentions(deployed.stderr + &deployed.stdout, &["can read restricted tables"]);
    let run = admin.ends_as(&start(&operator, Prod, &[]).await, Succeeded).await;
    assert_eq!(admin.rows(Prod, "SELECT * FROM orders").await, rows);
    let report = log(admin, &run, "report").await;
    assert!(report.contains("for 20260105 in prod") && !report.contains("hush"), "{report}");
    assert_mentions(log(&operator, &run, "load").await, &["in an empty folder []"]);
    let whole_run = run.summary.id;

    choose("--stop").await;
    let run = admin.ends_as(&start(&operator, Prod, &["report"]).await, Failed).await;
    assert_mentions(log(&operator, &run, "report").await, &unchosen);
    choose("--as=clear").await;
    let run = admin.ends_as(&start(&operator, Prod, &["report"]).await, Succeeded).await;
    assert_mentions(log(admin, &run, "report").await, &["read hush for 20260105 in prod"]);
    let report = log(&operator, &run, "report").await;
    assert!(report.contains("Output withheld") && !report.contains("hush"), "{report}");
    // Nor does a role that reads production get around the mask.
    admin.cli.ok(&["member", "set", &operator.name, "--role=operator", "--role=analyst"]).await;
    assert!(!log(&operator, &run, "report").await.contains("hush"));

    let trail = admin.call(ListWorkspaceAudit { workspace: shop(), before: None }).await;
    for (action, node) in [("table.read", "report"), ("query.run", "load"), ("run.start", "load")] {
        let by = format!("by the script {node} of run {whole_run}");
        let event = trail.iter().find(|it| it.action == action && it.detail.contains(&by));
        assert_eq!(event.map(|it| it.user.as_str()), Some("(scheduler)"), "{action}: {trail:#?}");
    }
}
