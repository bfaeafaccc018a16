//! Grants to those in other workspaces.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::NotFound,
    access::Role,
    grant::{GetReach, Grantee},
    mask::{MaskMethod, SetMask},
    workspace::{GetWorkspace, UpdateWorkspace},
};

use super::{shop_with_sales, terms};
use crate::support::{Store, shop};

const COPY: &str = r#"
name = "copy"

[[node]]
name = "fill"
kind = "sql"
code = "INSERT OVERWRITE TABLE ours SELECT id, email FROM shop.sales"
"#;

#[tokio::test]
async fn another_workspace_reads_just_what_it_is_granted() {
    let (server, admin) = shop_with_sales(Store::Sqlite).await;
    let neighbour = admin.add_user(&server, "neighbour").await.create_workspace("depot").await;
    let (table, column) = ("sales".into(), "email".into());
    admin.call(SetMask { workspace: shop(), table, column, method: MaskMethod::Null }).await;
    let setup = "CREATE SQL FUNCTION tenfold(@n BIGINT) AS @n * 10;
        CREATE VIEW tens AS SELECT tenfold(id) n FROM sales;
        CREATE TABLE visits AS SELECT TIMESTAMP '2027-01-01 20:00:00' AS seen";
    admin.rows(Prod, setup).await;
    let unknown = async |sql: &str| {
        assert_eq!(neighbour.query(Dev, sql).await.expect_err(sql).kind, NotFound, "{sql}");
    };
    unknown("SELECT * FROM shop.sales").await;

    let admins = || Grantee::Role { role: Role::Admin, workspace: Some("depot".into()) };
    admin.grant("sales", admins(), terms(&["id", "email"], "region = 'east'")).await;
    assert_eq!(neighbour.rows(Dev, "SELECT * FROM shop.sales").await, ["1|NULL", "3|NULL"]);
    assert_eq!(neighbour.rows(Prod, "SHOW TABLES IN shop").await, ["sales"]);
    for sql in ["SELECT * FROM shop.tens", "SELECT * FROM shop_dev.sales", "DELETE FROM shop.sales"]
    {
        unknown(sql).await;
    }
    neighbour.refused(NotFound, GetWorkspace { workspace: shop() }).await;
    admin.grant("tens", neighbour.grantee(), terms(&[], "")).await;
    assert_eq!(neighbour.rows(Dev, "SELECT n FROM shop.tens").await, ["10", "30"]);
    let reach = neighbour.call(GetReach { workspace: "depot".into(), user: None }).await.tables;
    let reach = reach.iter().map(|it| format!("{}.{} {:?}", it.workspace, it.table, it.masked));
    assert_eq!(Vec::from_iter(reach), [r#"shop.sales ["email"]"#, "shop.tens []"]);

    // A filter's times are in the zone of the table's workspace, whatever the reader's is.
    admin.grant("visits", admins(), terms(&[], "seen >= TIMESTAMP '2027-01-02 00:00:00'")).await;
    let in_tokyo = UpdateWorkspace {
        workspace: "depot".into(),
        description: None,
        timezone: Some("Asia/Tokyo".into()),
        require_approval: None,
        keep_runs_days: None,
    };
    neighbour.call(in_tokyo).await;
    assert_eq!(neighbour.rows(Dev, "SELECT count(*) FROM shop.visits").await, ["0"]);

    // Deployed nodes need a grant of their own, and are bound by it.
    neighbour.create_table("CREATE TABLE ours (id BIGINT, email STRING)").await;
    neighbour.cli.write_file("copy.toml", COPY);
    neighbour.cli.ok(&["workflow", "apply", "copy.toml"]).await;
    let refusal = neighbour.cli.fails(&["workflow", "deploy", "copy"]).await;
    assert!(refusal.contains("grant add sales --nodes-of depot"), "{refusal}");
    let grant = ["grant", "add", "sales", "--nodes-of", "depot", "--where", "id = 2", "-w", "shop"];
    let grant = admin.cli.ok(&grant).await;
    neighbour.cli.ok(&["workflow", "deploy", "copy"]).await;
    let run = ["workflow", "run", "copy", "--env", "prod"];
    neighbour.cli.ok(&run).await;
    assert_eq!(neighbour.rows(Prod, "SELECT * FROM ours").await, ["2|NULL"]);
    admin.revoke(grant.trim().parse().unwrap()).await;
    neighbour.cli.fails(&run).await;
}
