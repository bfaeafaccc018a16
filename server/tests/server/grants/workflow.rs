//! From a request to the end of its grant, and roles that admins define.

use chrono::TimeDelta;
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, Forbidden, Invalid, NotFound},
    access::{Permission, Role},
    grant::{GetReach, ListGrantRequests, ListGrants, RequestGrant, WithdrawGrantRequest},
    query::{ExportFormat, ExportResult},
    role::{DeleteRole, SaveRole},
    run::State,
    sync::dirty::ListDirtyRows,
    workspace::{AddMember, GetWorkspace, RemoveMember},
};

use super::{SECRET, shop_with_sales, terms};
use crate::{
    alerts::start,
    support::{Shop, Store, User, file_job, shop},
};

on_both_stores!(a_request_leads_to_a_grant_whose_end_takes_its_results_along);

const CAST: &str = r#"
name = "cast"

[[node]]
name = "cast"
kind = "sql"
code = "CREATE TABLE codes AS SELECT CAST(code AS BIGINT) n FROM shop.sales"
"#;

/// A command's words, none of which holds a space.
async fn run(user: &User, command: &str) -> String {
    user.cli.ok(&Vec::from_iter(command.split(' '))).await
}

async fn a_request_leads_to_a_grant_whose_end_takes_its_results_along(store: Store) {
    let (server, admin) = shop_with_sales(store).await;
    let developer = admin.add_member(&server, Role::Developer).await;
    let viewer = admin.add_member(&server, Role::Viewer).await;
    let all = "SELECT * FROM shop.sales";
    assert_eq!(developer.forbidden(Dev, all).await.requestable(), Some("sales"));

    let asked = run(&developer, "grant request sales --columns id,code --reason churn").await;
    let asked = asked.trim();
    let again = |reason: &str| RequestGrant {
        workspace: shop(),
        table: "sales".into(),
        terms: terms(&[], ""),
        reason: reason.into(),
    };
    developer.refused(Conflict, again("more")).await;
    viewer.refused(Invalid, again(" ")).await;
    assert_eq!(viewer.call(ListGrantRequests { workspace: shop(), pending: false }).await, []);
    let withdraw = WithdrawGrantRequest { workspace: shop(), request: asked.parse().unwrap() };
    viewer.refused(NotFound, withdraw.clone()).await;
    assert_eq!(admin.cli.json(&["grant", "requests"]).await[0]["reason"], "churn");
    run(&admin, &format!("grant approve {asked} --where id<3 --days 1")).await;
    developer.refused(Conflict, withdraw).await;
    assert_eq!(developer.rows(Dev, all).await, ["1|10".into(), format!("2|{SECRET}")]);
    developer.forbidden(Dev, "DELETE FROM shop.sales").await;
    let reach = admin.cli.json(&["grant", "reach", "the-developer"]).await;
    assert_eq!(
        (&reach[0]["hidden"], &reach[0]["rows"]),
        (&"dt, email, region".into(), &"id<3".into())
    );
    assert!(reach[0]["why"].as_str().unwrap().contains("user the-developer by admin"), "{reach}");
    viewer.refused(Forbidden, GetReach { workspace: shop(), user: Some("admin".into()) }).await;

    // What a node reads by one developer's grant, its error and its log show to no other.
    let colleague = admin.add_user(&server, "colleague").await;
    run(&admin, "member add colleague --role developer").await;
    developer.cli.write_file("cast.toml", CAST);
    run(&developer, "workflow apply cast.toml").await;
    let whole = admin.grant("sales", developer.grantee(), terms(&[], "")).await;
    let failed = developer.ends_as(&start(&developer, Dev, "cast").await, State::Failed).await;
    assert!(format!("{failed:?}").contains(SECRET));
    let failed = colleague.call(colleague.get_run(&failed)).await;
    assert!(failed.nodes[0].problem.is_some());
    assert!(!format!("{failed:?} {:?}", colleague.log(&failed).await).contains(SECRET));
    admin.revoke(whole).await;

    // A grant to a role opens production's queries, for that table alone.
    viewer.forbidden(Prod, all).await;
    admin.rows(Prod, "CREATE TABLE other (id BIGINT)").await;
    let to_viewers = run(&admin, "grant add sales --role viewer --columns id").await;
    assert_eq!(viewer.rows(Prod, all).await, ["1", "2", "3", "4"]);
    viewer.forbidden(Prod, "SELECT * FROM other").await;
    assert_eq!(viewer.call(ListGrants { workspace: shop() }).await.len(), 1);
    run(&admin, &format!("grant revoke {}", to_viewers.trim())).await;
    viewer.forbidden(Prod, all).await;

    // Removing a member ends their grants for good.
    admin.grant("sales", viewer.grantee(), terms(&[], "")).await;
    let user = || viewer.name.clone();
    admin.call(RemoveMember { workspace: shop(), user: user() }).await;
    admin.call(AddMember { workspace: shop(), user: user(), roles: vec![Role::Viewer] }).await;
    viewer.forbidden(Prod, all).await;

    server.move_clock(TimeDelta::hours(23));
    let page = developer.kept_result(Dev, all).await;
    assert_eq!(developer.call(page.clone()).await.rows.len(), 2);
    server.move_clock(TimeDelta::hours(2));
    let (query, format) = (page.query, ExportFormat::Csv);
    developer.refused(Forbidden, page).await;
    developer
        .refused(
            Forbidden,
            ExportResult { workspace: shop(), env: Dev, query, statement: 0, format },
        )
        .await;
    developer.forbidden(Dev, all).await;
    assert!(admin.call(ListGrants { workspace: shop() }).await[0].expired);
}

#[tokio::test]
async fn an_own_role_allows_what_it_lists_and_no_value_of_a_restricted_table() {
    let Shop { server, admin, files, .. } = Shop::open(Store::Sqlite).await;
    let oncall: Role = "on-call".parse().unwrap();
    let add = AddMember { workspace: shop(), user: "admin".into(), roles: vec![oncall] };
    assert!(admin.refused(Invalid, add).await.fix.unwrap().contains("analyst"));
    let save = |role: &str, permission| SaveRole {
        workspace: shop(),
        role: role.into(),
        description: String::new(),
        permissions: vec![permission],
    };
    admin.refused(Invalid, save("on-call", Permission::Manage)).await;
    admin.refused(Invalid, save("analyst", Permission::Deploy)).await;
    run(&admin, "role set on-call --permission read-logs,read-prod").await;
    let member = admin.add_member(&server, oncall).await;
    let held = member.call(GetWorkspace { workspace: shop() }).await.permissions;
    let expected = ["view", "save-queries", "read-logs", "read-granted", "read-prod"];
    assert_eq!(Vec::from_iter(held.iter().map(|it| it.as_str())), expected);
    member.forbidden(Dev, "SELECT 1").await;

    files.file("/orders.csv", format!("1,one\n{SECRET},two\n"));
    let run = admin.sync(Prod, &file_job("/orders.csv", "1"), State::Failed).await;
    let sees_value = async || {
        let (id, node) = (run.summary.id, run.nodes[0].name.clone());
        let dirty = ListDirtyRows { workspace: shop(), env: Prod, run: id, node, from: 0 };
        let dirty = format!("{:?}", member.client.call(&dirty).await);
        let (log, run) = (member.log(&run).await, member.call(member.get_run(&run)).await);
        [dirty, format!("{log:?}"), format!("{run:?}")].map(|text| text.contains(SECRET))
    };
    admin.rows(Prod, "CREATE TABLE unrelated (id BIGINT)").await;
    admin.restrict("unrelated").await;
    assert_eq!(sees_value().await, [true; 3]);
    admin.restrict("orders").await;
    assert_eq!(sees_value().await, [false; 3]);
    let some = admin.grant("orders", member.grantee(), terms(&[], "id > 5")).await;
    assert_eq!(sees_value().await, [false; 3]);

    // Whoever writes production changes no table of which they see only a part.
    admin.call(save("on-call", Permission::WriteProd)).await;
    member.forbidden(Prod, "DELETE FROM orders WHERE id = 1").await;
    member
        .forbidden(Prod, "INSERT OVERWRITE TABLE orders PARTITION (dt) SELECT * FROM orders")
        .await;
    admin.revoke(some).await;
    admin.grant("orders", member.grantee(), terms(&[], "")).await;
    member.rows(Prod, "INSERT INTO orders PARTITION (dt = '1') VALUES (1, 'one')").await;

    // A parameter could have a deployed node copy a restricted table.
    let both = vec![Permission::WriteProd, Permission::OperateProd];
    admin.call(SaveRole { permissions: both, ..save("on-call", Permission::View) }).await;
    let given = ["workflow", "run", "daily", "--env", "prod", "--param", "table=unrelated"];
    assert!(member.cli.fails(&given).await.contains("needs the admin role"));
    admin.refused(Conflict, DeleteRole { workspace: shop(), role: "on-call".into() }).await;
}
