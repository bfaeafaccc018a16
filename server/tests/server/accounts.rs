//! Passwords and tokens, from the first start to a locked-out admin.

use headrace_api::{
    ProblemKind::{Conflict, Forbidden, Invalid, SignedOut, Throttled},
    account::{
        ChangePassword, CreateToken, GetInstallation, GetMe, ListTokens, LogIn, RevokeToken, SetUp,
    },
    audit::ListAudit,
    user::{ResetPassword, UpdateUser},
};

use crate::support::{Browser, Launch, Server, Store, User, assert_mentions, password_of};

on_both_stores!(
    disabling_or_resetting_ends_sessions_and_tokens_for_good,
    changing_a_password_ends_other_sessions,
    a_token_works_until_it_is_revoked,
    a_locked_out_admin_recovers_offline,
);

fn log_in(user: &str, password: &str) -> LogIn {
    LogIn { user: user.into(), password: password.into(), token_name: "tests".into() }
}

#[tokio::test]
async fn installations_share_no_password_code_key_or_session() {
    let launch = async || {
        let mut server = Server::launch(Launch { needs_setup: true, ..Launch::default() }).await;
        let code = server.printed_after("/setup?code=").await;
        (server, code)
    };
    let ((first, first_code), (second, second_code)) = (launch().await, launch().await);
    let set_up = |code: &str| SetUp { code: code.into(), password: password_of("admin").into() };
    let client = first.signed_out();
    assert!(client.call(&GetInstallation {}).await.unwrap().needs_setup);
    for password in ["", "admin", "headrace"] {
        assert_eq!(client.call(&log_in("admin", password)).await.unwrap_err().kind, SignedOut);
    }
    for code in ["", &second_code] {
        assert_eq!(client.call(&set_up(code)).await.unwrap_err().kind, Forbidden);
    }
    client.call(&set_up(&first_code)).await.unwrap();
    assert_eq!(client.call(&set_up(&first_code)).await.unwrap_err().kind, Conflict);
    second.signed_out().call(&set_up(&second_code)).await.unwrap();

    let admin = first.log_in("admin").await;
    assert_eq!(admin.call(ListAudit { before: None }).await.last().unwrap().action, "user.create");
    User::new(&second, "admin", admin.token).refused(SignedOut, GetMe {}).await;
    assert_eq!(Browser::sign_in(&first, "admin").await.at(&second).status(GetMe {}).await, 401);
    let key = |server: &Server| std::fs::read(server.storage().root.join("secret.key")).unwrap();
    assert_ne!(key(&first), key(&second));
}

#[tokio::test]
async fn guessing_is_refused_after_five_wrong_passwords() {
    let server = Server::start(Store::Sqlite).await;
    let admin = server.log_in("admin").await;
    admin.add_user(&server, "clerk").await;
    let client = server.signed_out();
    let guess =
        async |user, password: &str| client.call(&log_in(user, password)).await.unwrap_err();

    let unknown_user = guess("nobody", "wrong").await;
    for _ in 0..5 {
        assert_eq!(guess("clerk", "wrong").await, unknown_user);
    }
    assert_eq!(guess("CLERK", &password_of("clerk")).await.kind, Throttled);
    let mut throttled = 0;
    for attempt in 0..95 {
        throttled +=
            usize::from(guess("clerk", &format!("guess {attempt}")).await.kind == Throttled);
    }
    // A slow machine may see a wait run out, which allows one more guess.
    assert!(throttled >= 90, "{throttled}");

    server.log_in("admin").await;
    admin.call(ResetPassword { user: "clerk".into(), password: password_of("clerk").into() }).await;
    server.log_in("clerk").await;
}

async fn disabling_or_resetting_ends_sessions_and_tokens_for_good(store: Store) {
    let server = Server::start(store).await;
    let admin = server.log_in("admin").await;
    let disabled =
        |user: &str, it| UpdateUser { user: user.into(), admin: None, disabled: Some(it) };

    let clerk = admin.add_user(&server, "clerk").await;
    let browser = Browser::sign_in(&server, "clerk").await;
    admin.call(disabled("clerk", true)).await;
    clerk.refused(SignedOut, log_in("clerk", &password_of("clerk"))).await;
    admin.call(disabled("clerk", false)).await;
    clerk.refused(SignedOut, GetMe {}).await;
    assert_eq!(browser.status(GetMe {}).await, 401);

    let (clerk, browser) = (server.log_in("clerk").await, Browser::sign_in(&server, "clerk").await);
    admin.call(ResetPassword { user: "clerk".into(), password: "a new password".into() }).await;
    clerk.refused(SignedOut, GetMe {}).await;
    assert_eq!(browser.status(GetMe {}).await, 401);
    clerk.refused(SignedOut, log_in("clerk", &password_of("clerk"))).await;
    clerk.call(log_in("clerk", "a new password")).await;

    admin.refused(Conflict, disabled("admin", true)).await;
}

async fn changing_a_password_ends_other_sessions(store: Store) {
    let server = Server::start(store).await;
    let (admin, browser) = (server.log_in("admin").await, Browser::sign_in(&server, "admin").await);
    let old = password_of("admin");
    let change = |current: &str, new: &str| ChangePassword {
        current_password: current.into(),
        password: new.into(),
    };
    admin.refused(Invalid, change("not the current one", "a new password")).await;
    admin.refused(Invalid, change(&old, "short")).await;
    assert_eq!(browser.status(GetMe {}).await, 200);

    admin.call(change(&old, "a new password")).await;
    assert_eq!(browser.status(GetMe {}).await, 401);
    admin.refused(SignedOut, log_in("admin", &old)).await;
    admin.call(log_in("admin", "a new password")).await;
}

async fn a_token_works_until_it_is_revoked(store: Store) {
    let server = Server::start(store).await;
    let admin = server.log_in("admin").await;
    let new = admin.call(CreateToken { name: "nightly".into() }).await;
    let holder = User::new(&server, "admin", new.secret.clone());
    assert_eq!(holder.call(GetMe {}).await.name, "admin");
    let tokens = admin.call(ListTokens {}).await;
    assert!(tokens.iter().any(|token| token.name == "nightly" && token.last_used_at.is_some()));

    let browser = Browser::sign_in(&server, "admin").await;
    let (_, session) = browser.cookie.split(';').next().unwrap().split_once('=').unwrap();
    let kept = server.everything_kept().await;
    assert_mentions(&kept, &["$argon2id$"]);
    for secret in [new.secret.expose(), &password_of("admin"), session] {
        assert!(!kept.contains(secret), "{secret} is stored");
    }

    admin.call(RevokeToken { token: new.token.id }).await;
    holder.refused(SignedOut, GetMe {}).await;
    admin.call(GetMe {}).await;
}

async fn a_locked_out_admin_recovers_offline(store: Store) {
    let mut server = Server::start(store).await;
    let before = server.log_in("admin").await;
    server.kill();
    let place = server.data_arguments();
    let recover = |user| {
        let arguments = ["recover", "--user", user, "--password-stdin"].into_iter();
        arguments.chain(place.iter().map(String::as_str)).collect::<Vec<_>>()
    };
    let cli = server.cli().stdin("a new password\n");
    assert_mentions(cli.fails(&recover("nobody")).await, &["`nobody`"]);
    cli.ok(&recover("admin")).await;

    // The variable that set the first password is still there, and sets no other.
    server.start_again().await;
    let before = User::new(&server, "admin", before.token);
    before.refused(SignedOut, GetMe {}).await;
    before.refused(SignedOut, log_in("admin", &password_of("admin"))).await;
    let admin =
        User::new(&server, "admin", before.call(log_in("admin", "a new password")).await.secret);
    let events = admin.call(ListAudit { before: None }).await;
    assert!(events.iter().any(|event| event.action == "user.recover"));
}
