//! Single sign-on, against a provider that also misbehaves.

pub mod provider;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{TimeDelta, Utc};
use headrace_api::{
    Endpoint,
    ProblemKind::{Conflict, Invalid, NotFound, SignedOut, Unavailable},
    access::Role::{self, Admin, Analyst, Developer, Operator, Viewer},
    account::{CreateToken, GetMe},
    audit::ListAudit,
    role::{DeleteRole, SaveRole},
    sign_on::{DeleteSignOn, GetSignOn, MapGroup},
    user::{ListUsers, ResetPassword, UpdateUser},
    workspace::{AddMember, ListMembers, RemoveMember, SetMember},
};
use jsonwebtoken::{EncodingKey, Header, encode};
use provider::{Idp, Key, Landing, Login, SECRET, Visit};
use serde_json::json;

use crate::support::{Launch, Server, Store, User, assert_mentions, shop};

on_both_stores!(roles_follow_groups_and_leave_those_given_by_hand);

fn map(group: &str, role: Role) -> MapGroup {
    MapGroup { group: group.into(), workspace: Some(shop()), role }
}

impl Landing {
    async fn call<E: Endpoint>(&self, request: E) -> E::Response {
        let reply = self.browser.request(request.encode()).send().await.unwrap();
        assert_eq!(reply.status(), 200, "{} after landing at {}", E::NAME, self.at);
        reply.json().await.unwrap()
    }
}

#[tokio::test]
async fn only_the_providers_own_answer_to_this_browser_signs_in() {
    let arguments = vec!["--public-url=https://headrace.example".into()];
    let server = Server::launch(Launch { arguments, ..Launch::default() }).await;
    let (admin, mut idp) =
        (server.log_in("admin").await.create_workspace("shop").await, Idp::start());
    admin.call(idp.settings()).await;
    admin.call(map("bi", Analyst)).await;

    let now = Utc::now().timestamp();
    idp.mock.file("/me", json!({"sub": "2", "groups": ["bi"]}).to_string());
    for (changes, logged) in [
        (json!({"iss": "https://other.example"}), "from another issuer"),
        (json!({"aud": "other"}), "for another client"),
        (json!({"aud": ["headrace", "other"]}), "for another client"),
        (json!({"azp": "other"}), "for another client"),
        (json!({"aud": null}), "lacks"),
        (json!({"exp": now - 600}), "has expired"),
        (json!({"nbf": now + 600}), "not yet valid"),
        (json!({"nonce": "other"}), "for another sign-in"),
        (json!({"nonce": null}), "for another sign-in"),
        (json!({"sub": ""}), "subject is empty"),
        (json!({"groups": null}), "claims of another user"),
    ] {
        idp.sign_on(&server, "/", changes).await.assert_refused("failed");
        assert_mentions(server.log().lines().last().unwrap(), &[logged]);
    }

    let (visit, other) = (Visit::start(&server, "/").await, Visit::start(&server, "/").await);
    assert_eq!(visit.asked["redirect_uri"], "https://headrace.example/sign-on/callback");
    assert_mentions(&visit.browser.cookie, &["HttpOnly", "SameSite=Lax", "Secure"]);
    let claims = idp.claims(&visit, &json!({}));
    let unsigned = [json!({"alg": "none"}), claims.clone()]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".");
    let shared = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let by_secret = encode(&Header::default(), &claims, &shared).unwrap();
    for forged in [unsigned.concat(), by_secret, Key::new("first").sign(&claims)] {
        idp.grant(&visit, forged);
        visit.come_back("").await.assert_refused("failed");
    }
    idp.grant(&visit, idp.key.sign(&claims));
    visit.come_back("&iss=https://other.example").await.assert_refused("failed");
    visit.come_back("&error=access_denied").await.assert_refused("declined");
    // The code, with the other browser's own state; then code and state, in other browsers.
    other.come_back("").await.assert_refused("failed");
    let mut planted = Visit { browser: other.browser, asked: visit.asked.clone() };
    planted.come_back("").await.assert_refused("stale");
    planted.browser.cookie.clear();
    planted.come_back("").await.assert_refused("stale");
    assert_eq!(admin.call(ListUsers {}).await.len(), 1);
    assert_mentions(visit.come_back("").await.browser.cookie, &["HttpOnly", "Secure"]);

    let withdrawn = std::mem::replace(&mut idp.key, Key::new("second"));
    idp.publish_key();
    idp.grant(&visit, withdrawn.sign(&claims));
    visit.come_back("").await.assert_refused("failed");
    idp.mock.file("/me", json!({"sub": "1", "groups": "bi"}).to_string());
    for (next, expected) in [
        ("/w/shop/dev/runs?q=%26é", "/w/shop/dev/runs?q=%26%C3%A9"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("https://other.example", "/"),
    ] {
        let landing = idp.sign_on(&server, next, json!({"groups": null})).await;
        assert_eq!(
            (landing.at.as_str(), landing.call(GetMe {}).await.name),
            (expected, "ada".into())
        );
    }
    idp.grant(&visit, idp.key.sign(&claims));
    server.move_clock(TimeDelta::minutes(11));
    visit.come_back("").await.assert_refused("stale");

    let elsewhere = Idp::start();
    let mut moved = elsewhere.settings();
    moved.client_secret = None;
    assert_mentions(admin.refused(Invalid, moved.clone()).await, &["secret again"]);
    moved.provider.issuer = elsewhere.mock.url().replace("127.0.0.1", "localhost");
    assert_mentions(admin.refused(Unavailable, moved).await, &["another issuer"]);
    for login in [Login::Public, Login::Form] {
        let idp = Idp::with(login);
        admin.call(idp.settings()).await;
        assert!(idp.sign_on(&server, "/", json!({})).await.call(GetMe {}).await.sign_on);
    }
    let shown = format!("{:?}", admin.call(GetSignOn {}).await);
    assert!(!(server.everything_kept().await + &shown).contains("canary"));
}

/// A member's roles, and those of them that a group gives.
async fn roles_of(admin: &User, user: &str) -> (Vec<Role>, Vec<Role>) {
    let members = admin.call(ListMembers { workspace: shop() }).await;
    let member = members.into_iter().find(|member| member.user == user);
    member.map(|member| (member.roles, member.by_group)).unwrap_or_default()
}

async fn roles_follow_groups_and_leave_those_given_by_hand(store: Store) {
    let (server, idp) = (Server::start(store).await, Idp::start());
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let run = async |line: &str| admin.cli.stdin(SECRET).ok(&Vec::from_iter(line.split(' '))).await;
    let issuer = idp.mock.url();
    run(&format!("sign-on set --issuer {issuer}/ --client-id headrace --secret-stdin")).await;
    run("sign-on set --groups-claim realm.groups").await;
    run("sign-on map it --installation-admin").await;
    run("sign-on map bi --role analyst").await;
    for (group, role) in [("bi", Viewer), ("dev", Developer), ("dev", Viewer)] {
        admin.call(map(group, role)).await;
    }
    admin.refused(Invalid, MapGroup { workspace: None, ..map("bi", Analyst) }).await;
    // This person goes by the name of a local user.
    let with = async |groups: &[&str]| {
        let claims = json!({"preferred_username": "Admin", "realm": {"groups": groups}});
        idp.sign_on(&server, "/", claims).await
    };
    let (name, user) = ("admin-2", || "admin-2".to_owned());

    with(&["sales"]).await.assert_refused("no-group");
    assert_eq!(admin.call(ListUsers {}).await.len(), 1);
    let first = with(&["bi", "dev"]).await;
    let me = first.call(GetMe {}).await;
    assert_eq!((me.name.as_str(), me.admin, me.sign_on), (name, false, true));
    let all = vec![Developer, Analyst, Viewer];
    assert_eq!(roles_of(&admin, name).await, (all.clone(), all));
    admin.refused(Invalid, ResetPassword { user: user(), password: "a way around".into() }).await;

    let token = first.call(CreateToken { name: "laptop".into() }).await.secret;
    server.cli().stdin(token.expose()).ok(&["login", "--token-stdin"]).await;
    assert_mentions(server.cli().ok(&["whoami"]).await, &[name]);
    let by_token = User::new(&server, name, token);

    let roles = vec![Developer, Operator, Analyst, Viewer];
    admin.call(SetMember { workspace: shop(), user: user(), roles }).await;
    admin.call(AddMember { workspace: shop(), user: user(), roles: vec![Analyst] }).await;
    assert!(with(&["it", "bi"]).await.call(GetMe {}).await.admin);
    assert_eq!(roles_of(&admin, name).await, (vec![Operator, Analyst, Viewer], vec![Viewer]));
    assert!(!with(&[]).await.call(GetMe {}).await.admin);
    assert_eq!(roles_of(&admin, name).await, (vec![Operator, Analyst], vec![]));

    admin.call(RemoveMember { workspace: shop(), user: user() }).await;
    with(&[]).await.assert_refused("no-group");
    assert_eq!(first.browser.status(GetMe {}).await, 401);
    by_token.refused(SignedOut, GetMe {}).await;

    let (own, role) = ("auditor".parse().unwrap(), || "auditor".to_owned());
    assert_mentions(admin.client.call(&map("bi", own)).await.unwrap_err(), &["auditor"]);
    let (description, permissions) = (String::new(), Vec::new());
    admin.call(SaveRole { workspace: shop(), role: role(), description, permissions }).await;
    admin.call(map("audit", own)).await;
    admin.refused(Conflict, DeleteRole { workspace: shop(), role: role() }).await;
    let latest = with(&["bi", "dev", "audit"]).await;
    run("sign-on unmap dev --role developer").await;
    run("sign-on unmap dev --role viewer").await;
    assert_eq!(roles_of(&admin, name).await.0, [Analyst, Viewer, own]);

    server.move_clock(TimeDelta::hours(11));
    latest.call(GetMe {}).await;
    server.move_clock(TimeDelta::hours(2));
    assert_eq!(latest.browser.status(GetMe {}).await, 401);
    by_token.call(GetMe {}).await;
    server.move_clock(TimeDelta::days(30));
    by_token.refused(SignedOut, GetMe {}).await;
    server.set_clock(Utc::now());

    admin.call(UpdateUser { user: user(), admin: Some(true), disabled: None }).await;
    let last = with(&["bi"]).await;
    assert!(last.call(GetMe {}).await.admin, "an admin by hand stays one");
    admin.call(DeleteSignOn {}).await;
    assert_eq!(last.browser.status(GetMe {}).await, 401);
    by_token.refused(SignedOut, GetMe {}).await;
    assert_eq!(roles_of(&admin, name).await.0, []);

    // The same subject at another issuer is another person.
    let other = Idp::start();
    admin.call(other.settings()).await;
    let stranger = other.sign_on(&server, "/", json!({"preferred_username": "admin"})).await;
    let me = stranger.call(GetMe {}).await;
    assert_eq!((me.name.as_str(), me.admin), ("admin-3", false));
    admin.call(UpdateUser { user: me.name, admin: None, disabled: Some(true) }).await;
    other.sign_on(&server, "/", json!({})).await.assert_refused("disabled");
    admin.refused(NotFound, MapGroup { workspace: Some("depot".into()), ..map("bi", Admin) }).await;

    let events = admin.call(ListAudit { before: None }).await;
    let events =
        events.iter().map(|it| format!("{} {} {} {}\n", it.user, it.action, it.object, it.detail));
    let expected = [
        "(sign-on) user.create admin-2 subject 1",
        "(sign-on) member.add-role admin-2 analyst",
        "(sign-on) member.withdraw-role admin-2 developer",
        "(sign-on) user.revoke-admin admin-2",
        "(sign-on) user.refuse-sign-on admin no-group",
        "admin-2 user.sign-in admin-2",
    ];
    assert_mentions(String::from_iter(events), &expected);
}
