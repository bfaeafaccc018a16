//! A mask follows its column through renames and twins, and reaches all that derives from it.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    run::State,
    table::CommitTable,
};
use serde_json::json;

use super::{command, masking, masks};
use crate::support::{Shop, Store, User, assert_mentions, job, shop};

on_both_stores!(masks_reach_what_was_derived_earlier_and_what_comes_later);

async fn masks_reach_what_was_derived_earlier_and_what_comes_later(store: Store) {
    let Shop { server, admin, .. } = &Shop::open(store).await;
    let developer = admin.add_member(server, Role::Developer).await;
    let script = "
        CREATE TABLE users (id BIGINT, email STRING);
        INSERT INTO users VALUES (1, 'ann@example.com'), (2, 'bo@example.com');
        CREATE TABLE between_ AS SELECT id, email AS mail FROM users WHERE email LIKE '%@%';
        CREATE TABLE mart AS SELECT id, mail, upper(mail) AS loud, length(mail) AS size FROM between_;
        DROP TABLE between_";
    admin.rows(Dev, script).await;
    command(admin, "mask set users.email --method hash --env prod", 0).await;
    let derived = ["mart.mail hash", "mart.loud redact", "mart.size null", "users.email hash"];
    assert_eq!(masks(&developer, Dev).await, derived);
    let joined = "SELECT users.id, loud, size FROM users JOIN mart ON mail = email";
    assert_eq!(developer.rows(Dev, joined).await, ["1|****|NULL", "2|****|NULL"]);
    let own = "CREATE TABLE own AS SELECT email FROM users;
               SELECT count(*) FROM own JOIN users ON own.email = users.email";
    assert_eq!(developer.rows(Dev, own).await, ["2"]);

    // The twin comes later, is renamed and made anew, and takes values from the other environment.
    command(admin, "table commit users --env prod", 0).await;
    let script = "ALTER TABLE users RENAME TO former;
                  ALTER TABLE former CHANGE COLUMN email RENAME TO address;
                  CREATE TABLE users (email STRING);
                  CREATE TABLE crossed AS SELECT mail FROM shop_dev.mart";
    admin.rows(Prod, script).await;
    let expected = ["crossed.mail hash", "former.address hash", "users.email hash"];
    assert_eq!(masks(admin, Prod).await, expected);

    admin.rows(Dev, "CREATE TABLE sizes AS SELECT size FROM mart").await;
    command(admin, "mask lift mart.size", 0).await;
    assert_eq!(developer.rows(Dev, "SELECT size FROM sizes").await, ["14", "15"]);
    assert_mentions(command(admin, "mask list mart", 0).await, &["lifted", "shop.users.email"]);
    command(admin, "mask remove mart.size", 0).await;
    assert_eq!(developer.rows(Dev, "SELECT max(size) FROM sizes").await, ["NULL"]);

    keeps_clear_values_from_harm(&developer).await;
    assert_eq!(admin.rows(Dev, "SELECT min(email) FROM users").await, ["ann@example.com"]);

    admin.call(masking("users.email", "keep-ends:1,4")).await;
    admin.rows(Dev, "DROP TABLE users").await;
    assert_eq!(developer.rows(Dev, "SELECT min(mail) FROM mart").await, ["a**********.com"]);
    command(admin, "mask remove users.email", 0).await;
    assert_eq!(masks(admin, Dev).await, [""; 0]);
    assert_eq!(masks(admin, Prod).await, ["former.address hash"]);
}

async fn keeps_clear_values_from_harm(developer: &User) {
    for sql in [
        "UPDATE users SET id = 3 WHERE id = 1",
        "DELETE FROM users WHERE email = 'ann@example.com'",
        "MERGE INTO users t USING mart s ON t.id = s.id WHEN MATCHED THEN DELETE",
        "INSERT OVERWRITE TABLE users SELECT * FROM users",
        "INSERT OVERWRITE TABLE users SELECT id, mail FROM mart",
        "ALTER TABLE users CHANGE COLUMN email email VARCHAR(14)",
    ] {
        let problem = developer.query(Dev, sql).await.unwrap_err();
        assert_eq!(problem.kind, ProblemKind::Forbidden, "{sql}: {problem}");
    }
    let definition =
        developer.definition("CREATE TABLE users (id BIGINT, email VARCHAR(14))").await;
    let commit = CommitTable { workspace: shop(), definition, fingerprint: None, confirm: true };
    developer.refused(ProblemKind::Forbidden, commit).await;

    let copy = |filter: &str, target| {
        let reader = json!({"table": "users", "column": ["id", "email"], "where": filter});
        job("odps", reader, target, "")
    };
    developer
        .refused(ProblemKind::Forbidden, developer.sync_request(Dev, &copy("", "users")))
        .await;
    developer.rows(Dev, "CREATE TABLE hits LIKE users").await;
    let guess = copy("email = 'ann@example.com' OR id = 2", "hits");
    developer.sync(Dev, &guess, State::Succeeded).await;
    assert_eq!(developer.rows(Dev, "SELECT id, length(email) FROM hits").await, ["2|32"]);
}
