//! Every change leaves an event.

use std::collections::BTreeSet;

use headrace_api::{
    Endpoint,
    Env::{self, Dev, Prod},
    ProblemKind,
    access::{Access, Role},
    account::{ChangePassword, CreateToken, LogIn, RevokeToken, SignIn},
    alert::{ChannelKind, DeleteAlertChannel, SetAlertChannel, TestAlertChannel},
    audit::{AuditEvent, ListAudit, ListWorkspaceAudit},
    backfill::{BackfillSpec, StartBackfill, StopBackfill},
    deploy::{DecideDeployment, WithdrawDeployment},
    endpoint::Method,
    endpoints,
    function::PromoteFunction,
    group::{CreateGroup, CreateGroupToken, DeleteGroup, RevokeGroupToken, UpdateGroup},
    history::RestoreTable,
    instance::SetPaused,
    params::Params,
    run::{RunWorkflow, State, StopRun},
    saved_query::{CreateSavedQuery, DeleteSavedQuery, MoveQueryFolder, UpdateSavedQuery},
    source::{
        AddConnection, Credentials, DeleteSource, TestConnection, TestSource, UpdateConnection,
    },
    stream::{
        CreateStream, DeleteStream, PauseStream, ResumeStream, ResyncStream, StreamDefinition,
        UpdateStream, VerifyStream,
    },
    sync::{ImportScript, script},
    table::{CommitTable, DropTable, PromoteTable},
    upload::{DeleteFile, SaveFile},
    user::{CreateUser, CreateUserToken, ResetPassword, RevokeUserToken, UpdateUser, UserKind},
    workflow::{DeleteWorkflow, SaveWorkflow},
    workspace::{
        AddMember, CreateSampleWorkspace, CreateWorkspace, DeleteWorkspace, RemoveMember,
        SetMember, UpdateWorkspace,
    },
};

use crate::{
    streams::support::{Engine, SOURCE, Source, definition},
    support::{Shop, Store, User, daily_workflow, datax_job, password_of, shop},
};

on_both_stores!(
    every_change_is_recorded_with_its_author,
    writes_are_recorded_with_their_environment
);

/// Those that aren't a GET and yet change no object. A query's writes are recorded as they commit,
/// and set-up is checked beside its link.
const UNRECORDED: &[&str] = &[
    "ParseDdl",
    "PlanTable",
    "ListSourceTables",
    "PreviewSource",
    "PreviewSync",
    "PlanDatabaseSync",
    "PreviewSchedule",
    "ResolveParams",
    "PreviewBackfill",
    "ProfileTable",
    "SuggestRules",
    "ScanForMasks",
    "DiffTable",
    "UploadBytes",
    "StartQuery",
    "StopQuery",
    "CheckSql",
    "SignOut",
    "SetUp",
    "BrowseSource",
    "FindShards",
    "ReadSourceUrl",
    "PrecheckStream",
    "PlanStreamDeployment",
    "WaitForStream",
];

struct Trail<'a> {
    admin: &'a User,
    covered: BTreeSet<&'static str>,
}

impl Trail<'_> {
    /// Makes a change that has to leave an event like `admin table.create orders`.
    async fn change<E: Endpoint>(&mut self, user: &User, request: E, event: &str) -> E::Response {
        let newest = self.admin.call(ListAudit { before: None }).await[0].id;
        let response = user.call(request).await;
        let events = self.admin.call(ListAudit { before: None }).await;
        let new = events.iter().take_while(|event| event.id != newest);
        let new: Vec<_> =
            new.map(|it| format!("{} {} {}", it.user, it.action, it.object)).collect();
        assert!(new.contains(&format!("{} {event}", user.name)), "{}: {new:?}", E::NAME);
        self.covered.insert(E::NAME);
        response
    }
}

async fn every_change_is_recorded_with_its_author(store: Store) {
    let shop = Shop::open(store).await;
    let mut trail = Trail { admin: &shop.admin, covered: UNRECORDED.iter().copied().collect() };
    change_accounts(&mut trail, &shop).await;
    change_sign_on(&mut trail, &shop.admin).await;
    let owner = shop.admin.add_member(&shop.server, Role::Admin).await;
    change_grants(&mut trail, &owner).await;
    change_sources(&mut trail, &shop, &owner).await;
    change_alert_channels(&mut trail, &shop, &owner).await;
    develop(&mut trail, &shop).await;
    deploy(&mut trail, &owner).await;
    change_rules(&mut trail, &owner).await;
    change_streams(&mut trail, &owner).await;
    change_masks(&mut trail, &owner).await;
    change_workspaces(&mut trail, &owner).await;

    let mut changing = endpoints();
    changing.retain(|it| {
        it.method != Method::Get
            && !matches!(it.access, Access::GroupToken | Access::Worker | Access::Lease)
    });
    assert_eq!(trail.covered, changing.iter().map(|endpoint| endpoint.name).collect());
}

async fn change_accounts(trail: &mut Trail<'_>, Shop { server, admin, .. }: &Shop) {
    let robot = || "robot".to_owned();
    let create =
        CreateUser { name: robot(), kind: UserKind::Service, password: None, admin: false };
    trail.change(admin, create, "user.create robot").await;
    let create = CreateUserToken { user: robot(), name: "nightly".into() };
    let token = trail.change(admin, create, "token.create nightly").await.token.id;
    trail.change(admin, RevokeUserToken { user: robot(), token }, "token.revoke nightly").await;
    let (group, description) = (|| "east".to_owned(), String::new);
    let create = CreateGroup { name: group(), description: description(), workspaces: None };
    trail.change(admin, create, "group.create east").await;
    let update = UpdateGroup { group: group(), description: description(), workspaces: None };
    trail.change(admin, update, "group.update east").await;
    let create = CreateGroupToken { group: group(), name: "rack".into() };
    let token = trail.change(admin, create, "group.token.create east").await.token.id;
    trail
        .change(admin, RevokeGroupToken { group: group(), token }, "group.token.revoke east")
        .await;
    trail.change(admin, DeleteGroup { group: group() }, "group.delete east").await;
    let disable = UpdateUser { user: robot(), admin: None, disabled: Some(true) };
    trail.change(admin, disable, "user.disable robot").await;

    let clerk = &admin.add_user(server, "clerk").await;
    let (user, password) = (|| "clerk".to_owned(), || password_of("clerk").into());
    trail.change(clerk, SignIn { user: user(), password: password() }, "user.sign-in clerk").await;
    let log_in = LogIn { user: user(), password: password(), token_name: "desk".into() };
    trail.change(clerk, log_in, "token.create desk").await;
    let token = trail.change(clerk, CreateToken { name: "cron".into() }, "token.create cron").await;
    trail.change(clerk, RevokeToken { token: token.token.id }, "token.revoke cron").await;
    let change = ChangePassword { current_password: password(), password: "another one".into() };
    trail.change(clerk, change, "user.change-password clerk").await;
    let reset = ResetPassword { user: user(), password: password() };
    trail.change(admin, reset, "user.reset-password clerk").await;
}

async fn change_sign_on(trail: &mut Trail<'_>, admin: &User) {
    use headrace_api::sign_on::{DeleteSignOn, MapGroup, UnmapGroup};
    let idp = crate::sign_on::provider::Idp::start();
    let issuer = idp.mock.url();
    trail.change(admin, idp.settings(), &format!("sign-on.set {issuer}")).await;
    let map = MapGroup { group: "bi".into(), workspace: Some(shop()), role: Role::Analyst };
    let id = trail.change(admin, map, "sign-on.map-group bi").await.id;
    trail.change(admin, UnmapGroup { id }, "sign-on.unmap-group bi").await;
    trail.change(admin, DeleteSignOn {}, &format!("sign-on.turn-off {issuer}")).await;
}

async fn change_sources(trail: &mut Trail<'_>, Shop { files, .. }: &Shop, owner: &User) {
    let (env, logs) = (Prod, || "logs".to_owned());
    let (connection, credentials) = (files.connection(), Credentials::default());
    let add = AddConnection { workspace: shop(), env, name: logs(), connection, credentials };
    trail.change(owner, add, "source.add logs").await;
    let (connection, credentials, confirm) = (files.connection(), None, false);
    let update = UpdateConnection {
        workspace: shop(),
        env,
        source: logs(),
        connection,
        credentials,
        confirm,
    };
    trail.change(owner, update, "source.update logs").await;
    let (connection, source) = (files.connection(), Some(logs()));
    let test = TestConnection {
        workspace: shop(),
        env,
        connection,
        credentials: None,
        source,
        group: None,
    };
    trail.change(owner, test, "source.test logs").await;
    trail
        .change(
            owner,
            TestSource { workspace: shop(), env, source: logs(), group: None },
            "source.test logs",
        )
        .await;
    let delete = |confirm| DeleteSource { workspace: shop(), source: logs(), confirm };
    owner.refused(ProblemKind::NeedsConfirmation, delete(false)).await;
    trail.change(owner, delete(true), "source.delete logs").await;

    let script = datax_job("mysql://reader:secret@127.0.0.1:1/depot", "stock").to_string();
    let name = script::parse(&script, &Params::new()).unwrap().inline_sources.remove(0).name;
    trail
        .change(owner, ImportScript { workspace: shop(), script }, &format!("source.add {name}"))
        .await;

    let (name, upload) = (|| "prices.csv".to_owned(), owner.upload(env, "1\n").await);
    let save = SaveFile { workspace: shop(), env, name: name(), upload, confirm: false };
    trail.change(owner, save, "file.save prices.csv").await;
    let delete = DeleteFile { workspace: shop(), env, file: name() };
    trail.change(owner, delete, "file.delete prices.csv").await;
}

async fn develop(trail: &mut Trail<'_>, fixture @ Shop { server, admin, files, .. }: &Shop) {
    let developer = &admin.add_member(server, Role::Developer).await;
    let deployer = &admin.add_member(server, Role::Deployer).await;
    let operator = &admin.add_member(server, Role::Operator).await;
    let (notes, daily, confirm) = (|| "notes".to_owned(), || "daily".to_owned(), false);
    let definition = developer.definition("CREATE TABLE notes (note STRING)").await;
    let commit = CommitTable { workspace: shop(), definition, fingerprint: None, confirm };
    trail.change(developer, commit, "table.create notes").await;
    let promote = PromoteTable { workspace: shop(), table: notes(), fingerprint: None, confirm };
    trail.change(deployer, promote, "table.create notes").await;
    let drop = DropTable { workspace: shop(), env: Prod, table: notes(), confirm };
    trail.change(deployer, drop, "table.drop notes").await;
    let dropped = headrace_api::history::ListDroppedTables { workspace: shop(), env: Prod };
    let id = deployer.call(dropped).await[0].id;
    let restore = RestoreTable { workspace: shop(), env: Prod, id, name: None };
    trail.change(deployer, restore, "table.restore notes").await;
    let script = "INSERT INTO notes VALUES ('one'); CREATE SQL FUNCTION twice(@n BIGINT) AS @n * 2";
    developer.rows(Dev, script).await;
    trail.change(developer, crate::history::undo("notes", 1), "table.restore notes").await;
    let promote = PromoteFunction { workspace: shop(), function: "twice".into() };
    trail.change(deployer, promote, "function.save twice").await;

    let created = trail.change(developer, daily_workflow(), "workflow.create daily").await;
    let (revision, nodes, description) = (created.revision, created.nodes, "Daily.".into());
    let save = SaveWorkflow {
        settings: Default::default(),
        workspace: shop(),
        workflow: daily(),
        revision,
        name: None,
        description,
        nodes,
    };
    trail.change(developer, save, "workflow.save daily").await;
    files.file("/orders.csv", "1,one\n");
    let run = RunWorkflow {
        workspace: shop(),
        workflow: daily(),
        params: Params::new(),
        only: vec![],
        env: Dev,
        to: None,
        from: None,
    };
    developer
        .ends_as(&trail.change(developer, run, "run.start daily").await, State::Succeeded)
        .await;
    let delete = DeleteWorkflow { workspace: shop(), workflow: daily() };
    let rerun = crate::scheduler::rerunning(developer).await;
    trail.change(developer, rerun, "instance.rerun daily/load").await;
    let rerun = crate::scheduler::rerunning_a_failure(developer).await;
    trail.change(developer, rerun, "instance.rerun broken").await;
    let resume = SetPaused { workspace: shop(), workflow: daily(), node: None, paused: false };
    trail.change(admin, resume, "workflow.resume daily").await;
    let (from, to) = ("20200101".into(), "20201231".into());
    let spec = BackfillSpec { workflow: daily(), from, to, ..BackfillSpec::default() };
    let start = StartBackfill { workspace: shop(), env: Dev, spec };
    let backfill = trail.change(developer, start, "backfill.start daily").await.summary.id;
    let stop = StopBackfill { workspace: shop(), env: Dev, backfill };
    trail.change(developer, stop, "backfill.stop daily").await;
    trail.change(developer, delete, "workflow.delete daily").await;
    files.file("/notes.csv", "two\n");
    developer
        .sync(Dev, &crate::increments::new_files("/notes.csv", "notes"), State::Succeeded)
        .await;
    trail.change(developer, crate::increments::reset("notes"), "table.reset_cursor notes").await;
    let (path, sql) = ("a/notes".into(), "SELECT 1".into());
    let create = CreateSavedQuery { workspace: shop(), path, sql, shared: true };
    let query = trail.change(developer, create, "query.create a/notes").await.entry.id;
    let (path, sql, shared) = (None, Some("SELECT 2".into()), None);
    let save = UpdateSavedQuery { workspace: shop(), query, revision: 1, path, sql, shared };
    trail.change(developer, save, "query.save a/notes").await;
    let shift = MoveQueryFolder { workspace: shop(), from: "a".into(), to: "b".into() };
    trail.change(developer, shift, "query.move-folder b").await;
    let delete = DeleteSavedQuery { workspace: shop(), query };
    trail.change(developer, delete, "query.delete b/notes").await;

    let (job, gate) = fixture.stalling_job("1");
    let run = trail.change(admin, admin.sync_request(Prod, &job), "run.start Sync to orders").await;
    let stop = StopRun { workspace: shop(), env: Prod, run: run.summary.id };
    trail.change(operator, stop, "run.stop Sync to orders").await;
    gate.release();
}

async fn change_alert_channels(trail: &mut Trail<'_>, Shop { files, .. }: &Shop, owner: &User) {
    let channel = || "hook".to_owned();
    files.file("/hook", "");
    let url = Some(format!("{}/hook", files.url()).into());
    let set =
        SetAlertChannel { url, ..SetAlertChannel::new(shop(), channel(), ChannelKind::Webhook) };
    trail.change(owner, set, "alert-channel.set hook").await;
    let test = TestAlertChannel { workspace: shop(), channel: channel() };
    trail.change(owner, test, "alert-channel.test hook").await;
    let delete = DeleteAlertChannel { workspace: shop(), channel: channel() };
    trail.change(owner, delete, "alert-channel.delete hook").await;
}

async fn deploy(trail: &mut Trail<'_>, owner: &User) {
    use crate::deployments::{applying, committing, deploying, requiring_approval, retiring, sql};
    let (admin, comment) = (trail.admin, String::new);
    trail.change(owner, applying("ping", [sql("one", "SELECT 1")]), "workflow.apply ping").await;
    trail.change(owner, committing("ping"), "workflow.commit ping").await;
    trail.change(owner, deploying("ping", 1), "workflow.deploy ping").await;
    trail.change(owner, requiring_approval(true), "workspace.update shop").await;
    let deployment = trail.change(owner, retiring("ping"), "deployment.request ping").await.id;
    let withdraw = WithdrawDeployment { workspace: shop(), deployment };
    trail.change(owner, withdraw, "deployment.withdraw ping").await;
    for (approve, event) in [(false, "deployment.reject ping"), (true, "workflow.offline ping")] {
        let deployment = owner.call(retiring("ping")).await.id;
        let decide =
            DecideDeployment { workspace: shop(), deployment, approve, comment: comment() };
        trail.change(admin, decide, event).await;
    }
    owner.call(requiring_approval(false)).await;
}

async fn change_masks(trail: &mut Trail<'_>, owner: &User) {
    use headrace_api::mask::{ChooseExport, ExportChoice, LiftMask, RemoveMask};
    owner.rows(Dev, "CREATE TABLE gist AS SELECT note FROM orders").await;
    trail.change(owner, crate::masks::masking("orders.note", "hash"), "mask.set orders.note").await;
    let (table, column) = (|| "orders".to_owned(), || "note".to_owned());
    let lift = LiftMask { workspace: shop(), table: "gist".into(), column: column() };
    trail.change(owner, lift, "mask.lift gist.note").await;
    let (destination, choice) = ("files".into(), Some(ExportChoice::Clear));
    let choose = ChooseExport { workspace: shop(), env: Prod, table: table(), destination, choice };
    trail.change(owner, choose, "mask.export orders").await;
    let remove = RemoveMask { workspace: shop(), table: table(), column: column() };
    trail.change(owner, remove, "mask.remove orders.note").await;
}

async fn change_rules(trail: &mut Trail<'_>, owner: &User) {
    use crate::quality::{committing, deploying, discarding, publishing, saving};
    let held = owner.hold_a_batch(Dev).await;
    trail.change(owner, discarding(Dev, &held), "batch.discard gated").await;
    let held = owner.hold_a_batch(Prod).await;
    trail.change(owner, publishing(Prod, &held), "batch.publish gated").await;
    let (env, table) = (Prod, "gated".into());
    let check =
        headrace_api::quality::CheckTable { workspace: shop(), env, table, partition: None };
    trail.change(owner, check, "quality.check gated").await;
    trail.change(owner, saving("gated", serde_json::json!([])), "quality.save gated").await;
    trail.change(owner, committing("gated"), "quality.commit gated").await;
    trail.change(owner, deploying("gated", 2), "quality.deploy gated").await;
}

async fn change_streams(trail: &mut Trail<'_>, owner: &User) {
    let source = Source::start(Engine::Mysql).await;
    source.execute("CREATE TABLE items (id INT PRIMARY KEY)").await;
    for &env in Env::ALL {
        owner.add_source(env, SOURCE, &source.url()).await;
    }
    let copy = crate::databases::running(serde_json::json!({"naming": "copied_{table}"}));
    let run = trail.change(owner, copy, "run.start Sync of the database database").await;
    owner.ends_as(&run, State::Succeeded).await;
    let (env, live, definition) = (Dev, || "live".to_owned(), definition(&["items"]));
    let create = CreateStream { workspace: shop(), env, name: live(), definition };
    let definition = trail.change(owner, create, "stream.create live").await.definition;
    let definition = StreamDefinition { copy_readers: 1, ..definition };
    let update =
        UpdateStream { workspace: shop(), env, stream: live(), definition, revision: None };
    trail.change(owner, update, "stream.update live").await;
    owner.cli.ok(&["stream", "wait", "live", "--workspace", "shop"]).await;
    let verify =
        VerifyStream { workspace: shop(), env, stream: live(), tables: vec![], repair: true };
    trail.change(owner, verify, "stream.repair live").await;
    let resync = ResyncStream { workspace: shop(), env, stream: live(), tables: vec![] };
    trail.change(owner, resync, "stream.resync live").await;
    let pause = PauseStream { workspace: shop(), env, stream: live() };
    trail.change(owner, pause, "stream.pause live").await;
    let resume = ResumeStream { workspace: shop(), env, stream: live() };
    trail.change(owner, resume, "stream.resume live").await;
    trail.change(owner, crate::streams::deploy::deploying(None), "stream.deploy live").await;
    for &env in Env::ALL {
        let delete = DeleteStream { workspace: shop(), env, stream: live(), force: false };
        trail.change(owner, delete, "stream.delete live").await;
    }
}

async fn change_grants(trail: &mut Trail<'_>, owner: &User) {
    use headrace_api::{grant::*, role::*};
    let (table, role, none) = (|| "orders".to_owned(), || "auditor".to_owned(), String::new);
    let save =
        SaveRole { workspace: shop(), role: role(), description: none(), permissions: vec![] };
    trail.change(owner, save, "role.save auditor").await;
    trail
        .change(owner, DeleteRole { workspace: shop(), role: role() }, "role.delete auditor")
        .await;
    for (restricted, event) in [(true, "table.restrict orders"), (false, "table.unrestrict orders")]
    {
        trail
            .change(owner, RestrictTable { workspace: shop(), table: table(), restricted }, event)
            .await;
    }
    let (to, terms) = (Grantee::User { user: "clerk".into() }, Terms::default);
    let create =
        CreateGrant { workspace: shop(), table: table(), to, terms: terms(), reason: none() };
    let grant = trail.change(owner, create, "grant.create orders").await.id;
    trail.change(owner, RevokeGrant { workspace: shop(), grant }, "grant.revoke orders").await;
    let ask =
        RequestGrant { workspace: shop(), table: table(), terms: terms(), reason: "audit".into() };
    let request = trail.change(owner, ask.clone(), "grant.request orders").await.id;
    let withdraw = WithdrawGrantRequest { workspace: shop(), request };
    trail.change(owner, withdraw, "grant.withdraw orders").await;
    let request = owner.call(ask.clone()).await.id;
    let reject = RejectGrantRequest { workspace: shop(), request, note: none() };
    trail.change(owner, reject, "grant.reject orders").await;
    let request = owner.call(ask).await.id;
    let approve = ApproveGrantRequest { workspace: shop(), request, terms: None, note: none() };
    trail.change(owner, approve, "grant.approve orders").await;
}

async fn change_workspaces(trail: &mut Trail<'_>, owner: &User) {
    let (depot, user) = (|| "depot".to_owned(), || "clerk".to_owned());
    let create = CreateWorkspace { name: depot(), description: String::new(), timezone: None };
    trail.change(owner, create, "workspace.create depot").await;
    trail.change(owner, CreateSampleWorkspace { timezone: None }, "workspace.create sample").await;
    let timezone = Some("Asia/Tokyo".into());
    let update = UpdateWorkspace {
        workspace: depot(),
        description: None,
        timezone,
        require_approval: None,
        keep_runs_days: None,
    };
    trail.change(owner, update, "workspace.update depot").await;
    let engine = headrace_api::engine::SetEngine { workspace: depot(), engine: "embedded".into() };
    trail.change(owner, engine, "workspace.set-engine depot").await;
    let quota = headrace_api::usage::SetQuota { name: depot(), bytes: Some(1 << 30) };
    trail.change(trail.admin, quota, "workspace.set-quota depot").await;
    let add = AddMember { workspace: depot(), user: user(), roles: vec![Role::Viewer] };
    trail.change(owner, add, "member.set-roles clerk").await;
    let set = SetMember { workspace: depot(), user: user(), roles: vec![Role::Analyst] };
    trail.change(owner, set, "member.set-roles clerk").await;
    trail
        .change(owner, RemoveMember { workspace: depot(), user: user() }, "member.remove clerk")
        .await;
    let delete = DeleteWorkspace { workspace: depot(), confirm: true };
    trail.change(owner, delete, "workspace.delete depot").await;
}

async fn writes_are_recorded_with_their_environment(store: Store) {
    let fixture = Shop::open(store).await;
    let admin = &fixture.admin;
    fixture.load("1", 0..3).await;
    let script = "CREATE TABLE notes (note STRING); INSERT INTO notes VALUES ('private-value');
                  DROP TABLE notes";
    admin.rows(Prod, script).await;
    admin.create_workspace("depot").await;
    let refused = DropTable { workspace: shop(), env: Dev, table: "orders".into(), confirm: false };
    admin.refused(ProblemKind::NeedsConfirmation, refused).await;

    let events = admin.call(ListWorkspaceAudit { workspace: shop(), before: None }).await;
    let brief = |it: &AuditEvent| format!("{} {} {}", it.env.unwrap(), it.action, it.object);
    let expected = [
        "prod table.drop notes",
        "prod table.append notes",
        "prod table.create notes",
        "dev table.overwrite orders",
    ];
    let is_read = |it: &AuditEvent| it.action == "table.read" || it.action == "query.run";
    let changes = events.iter().filter(|it| !is_read(it)).take(4);
    assert_eq!(changes.map(brief).collect::<Vec<_>>(), expected);
    assert!(!format!("{events:?}").contains("private-value"));
    let older =
        admin.call(ListWorkspaceAudit { workspace: shop(), before: Some(events[1].id) }).await;
    assert_eq!(older, events[2..]);
}
