//! Writing a guess beside hashed values confirms nothing, and copied hashes still join.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{self, Conflict, Forbidden},
    access::Role,
    grant::{CreateGrant, Grantee, Terms},
    mask::SetMask,
};

use super::{masking, masks};
use crate::support::{Shop, Store, User};

on_both_stores!(a_written_guess_confirms_nothing_and_copied_hashes_join);

const USERS: &str = "CREATE TABLE users (id BIGINT, email STRING);
                     INSERT INTO users VALUES (1, 'ann@example.com'), (2, 'bo@example.com')";

async fn a_written_guess_confirms_nothing_and_copied_hashes_join(store: Store) {
    let Shop { server, admin, .. } = &Shop::open(store).await;
    let developer = &admin.add_member(server, Role::Developer).await;
    admin.rows(Prod, USERS).await;
    admin
        .rows(Dev, &format!("{USERS}; CREATE TABLE listed AS SELECT 'ann@example.com' email"))
        .await;
    let before =
        "CREATE TABLE early AS SELECT * FROM users; CREATE TABLE loaded AS SELECT 'x' email";
    developer.rows(Dev, before).await;
    for column in ["users.id", "users.email", "loaded.email"] {
        admin.call(masking(column, "hash")).await;
    }
    let script = "
        CREATE TABLE copied AS SELECT * FROM users WHERE email > '';
        INSERT OVERWRITE TABLE copied SELECT * FROM users;
        CREATE TABLE again AS SELECT * FROM copied;
        CREATE TABLE planted AS SELECT 1L id, 'ann@example.com' email
          UNION ALL SELECT * FROM users WHERE false;
        INSERT INTO loaded VALUES ('ann@example.com');
        ALTER TABLE users RENAME TO former;
        CREATE TABLE users AS SELECT 1L id, 'ann@example.com' email";
    developer.rows(Dev, script).await;
    for (table, matches) in [("early", 2), ("again", 2), ("planted", 0), ("users", 0)] {
        let on = |column| {
            format!("(SELECT count(*) FROM former f JOIN {table} t ON f.{column} = t.{column})")
        };
        let found = developer.rows(Dev, &format!("SELECT {}, {}", on("id"), on("email"))).await;
        assert_eq!(found, [format!("{matches}|{matches}")], "{table}");
    }
    let own = "SELECT count(*), count(f.email), min(length(l.email)) FROM loaded l
               LEFT JOIN former f ON f.email = l.email";
    assert_eq!(developer.rows(Dev, own).await, ["2|0|32"]);
    for (sql, kind) in [
        ("INSERT INTO former VALUES (3, 'ann@example.com')", Forbidden),
        ("INSERT INTO early VALUES (3, 'ann@example.com')", Forbidden),
        ("DROP TABLE users; ALTER TABLE listed RENAME TO users", Forbidden),
        ("CREATE TABLE ids AS SELECT 7L id; INSERT INTO ids SELECT id FROM former", Conflict),
    ] {
        refused(developer, sql, kind).await;
    }
    assert_eq!(admin.rows(Dev, "SELECT count(*) FROM former").await, ["2"]);

    // An admin is not refused, and the hashes give way.
    admin.rows(Dev, "INSERT INTO loaded VALUES ('ann@example.com')").await;
    assert_eq!(developer.rows(Dev, "SELECT count(*), count(email) FROM loaded").await, ["3|0"]);
    assert!(masks(developer, Dev).await.contains(&"loaded.email null".into()));

    from_another_workspace(developer).await;
}

async fn refused(user: &User, sql: &str, kind: ProblemKind) {
    let problem = user.query(Dev, sql).await.expect_err(sql);
    assert_eq!(problem.kind, kind, "{sql}: {problem}");
}

/// Masks are inherited across workspaces, but those of one's own give no hashes of this one's.
async fn from_another_workspace(developer: &User) {
    let owner = developer.create_workspace("depot").await;
    owner.rows(Prod, USERS).await;
    let to = Grantee::User { user: developer.name.clone() };
    let (table, reason) = ("users".into(), String::new());
    let terms = Terms { clear: true, ..Terms::default() };
    owner.call(CreateGrant { workspace: "depot".into(), table, to, terms, reason }).await;
    developer.rows(Dev, "CREATE TABLE sooner AS SELECT email FROM depot.users").await;
    owner.call(SetMask { workspace: "depot".into(), ..masking("users.email", "hash") }).await;
    developer.rows(Dev, "CREATE TABLE later AS SELECT email FROM depot.users").await;
    let held = masks(developer, Dev).await;
    assert!(held.contains(&"sooner.email null".into()), "{held:?}");
    assert!(held.contains(&"later.email hash".into()), "{held:?}");
    let found = "SELECT count(*), count(f.email), min(length(l.email)) FROM later l
                 LEFT JOIN former f ON f.email = l.email";
    assert_eq!(developer.rows(Dev, found).await, ["2|0|32"]);
}
