//! Grants, restricted tables, requests and roles of a workspace's own.

mod across;
mod captured;
mod rows;
mod workflow;

use headrace_api::{
    Env::{self, Prod},
    Problem,
    ProblemKind::Forbidden,
    Uuid,
    grant::{CreateGrant, Grantee, RestrictTable, RevokeGrant, Terms},
    query::GetResultPage,
};

use crate::support::{Server, Store, User};

/// Only in rows of the west, and in the column `code`.
const SECRET: &str = "west-secret";

/// The workspace `shop`, with four rows in production's `sales`.
async fn shop_with_sales(store: Store) -> (Server, User) {
    let server = Server::start(store).await;
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let fill = format!(
        "CREATE TABLE sales (id BIGINT, region STRING, code STRING, email STRING)
           PARTITIONED BY (dt STRING);
         INSERT INTO sales PARTITION (dt) VALUES
           (1, 'east', '10', 'ann@example.com', '1'), (2, 'west', '{SECRET}', 'bo@example.com', '1'),
           (3, 'east', '30', 'cy@example.com', '2'), (4, 'west', '40', 'di@example.com', '{SECRET}')"
    );
    admin.rows(Prod, &fill).await;
    (server, admin)
}

fn terms(columns: &[&str], row_filter: &str) -> Terms {
    Terms {
        columns: (!columns.is_empty()).then(|| columns.iter().map(|&name| name.into()).collect()),
        row_filter: (!row_filter.is_empty()).then(|| row_filter.into()),
        ..Terms::default()
    }
}

impl User {
    fn grantee(&self) -> Grantee {
        Grantee::User { user: self.name.clone() }
    }

    fn granting(&self, table: &str, to: Grantee, terms: Terms) -> CreateGrant {
        let (workspace, table) = (self.workspace.clone(), table.into());
        CreateGrant { workspace, table, to, terms, reason: String::new() }
    }

    async fn grant(&self, table: &str, to: Grantee, terms: Terms) -> Uuid {
        self.call(self.granting(table, to, terms)).await.id
    }

    async fn revoke(&self, grant: Uuid) {
        self.call(RevokeGrant { workspace: self.workspace.clone(), grant }).await;
    }

    async fn restrict(&self, table: &str) {
        let (workspace, table) = (self.workspace.clone(), table.into());
        self.call(RestrictTable { workspace, table, restricted: true }).await;
    }

    async fn forbidden(&self, env: Env, sql: &str) -> Problem {
        let problem = self.query(env, sql).await.expect_err(sql);
        assert_eq!(problem.kind, Forbidden, "{sql}: {problem}");
        problem
    }

    /// Runs a query, and gives the request for its first page.
    async fn kept_result(&self, env: Env, sql: &str) -> GetResultPage {
        let (workspace, query) = (self.workspace.clone(), self.query(env, sql).await.unwrap().id);
        GetResultPage { workspace, env, query, statement: 0, page: 0 }
    }
}
