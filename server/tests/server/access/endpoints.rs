//! Every endpoint, called by every kind of caller, with a token and with a cookie.

use std::collections::BTreeSet;

use headrace_api::{
    Env, Problem, Secret, Uuid,
    access::Role::{self, Admin, Analyst, Deployer, Developer, Operator},
    backfill::{BackfillSpec, StartBackfill},
    endpoint::{Call, Declaration, Method, Transfer, placeholders},
    endpoints,
    run::State,
    user::UpdateUser,
};

use crate::{
    streams::support::{Engine, Source},
    support::{Browser, Server, Shop, Store, User, daily_workflow, file_job},
};

on_both_stores!(every_endpoint_admits_just_those_whom_the_roles_allow);

#[derive(Clone, Copy)]
enum Open {
    ToAnyone,
    ToUsers,
    ToInstallationAdmins,
    ToMembers,
    /// To the workspace's admins, and to these roles in development and in production.
    To(&'static [Role], &'static [Role]),
    ToRunners,
}

/// Written from the table of roles, and not from the declarations that it checks.
const RULES: &[(Open, &str)] = &[
    (Open::ToAnyone, "GetInstallation SetUp SignIn SignOut LogIn"),
    (
        Open::ToUsers,
        "GetMe ChangePassword ListTokens CreateToken RevokeToken ListBuiltInFunctions
         ListWorkspaces CreateWorkspace CreateSampleWorkspace",
    ),
    (
        Open::ToInstallationAdmins,
        "ListUsers CreateUser UpdateUser ResetPassword ListAudit
         ListServers ListWorkers ListUserTokens CreateUserToken RevokeUserToken",
    ),
    (
        Open::ToInstallationAdmins,
        "GetSignOn SetSignOn DeleteSignOn MapGroup UnmapGroup ListOutboundRules",
    ),
    (
        Open::ToInstallationAdmins,
        "ListGroups GetGroup CreateGroup UpdateGroup DeleteGroup
         ListGroupTokens CreateGroupToken RevokeGroupToken",
    ),
    (Open::ToMembers, "ListUsableGroups"),
    // Definitions and run states.
    (
        Open::ToMembers,
        "GetWorkspace ListMembers ListTables GetTable PlanPromotion ListTableDependents
         ListConnectors ListSources GetSource ListSourceDependents ListWorkflows GetWorkflow ListRuns GetRun
         ListFiles ListFileDependents GetLineage",
    ),
    // The workspace itself, its members and its data sources.
    (
        Open::To(&[], &[]),
        "UpdateWorkspace DeleteWorkspace ListWorkspaceDependents ListWorkspaceAudit
         AddMember SetMember RemoveMember AddConnection UpdateConnection TestConnection DeleteSource
         ReadSourceUrl",
    ),
    // Editing and running.
    (
        Open::To(&[Developer], &[]),
        "ParseDdl PlanTable CommitTable CreateWorkflow SaveWorkflow DeleteWorkflow
         RunSync TestSource ListSourceTables PreviewSource PreviewSync ImportScript
         UploadBytes SaveFile DeleteFile",
    ),
    (Open::To(&[Deployer], &[Deployer]), "PromoteTable"),
    (Open::To(&[Developer], &[]), "ApplyWorkflow CommitWorkflow"),
    (
        Open::ToMembers,
        "GetLinks GetRelease ListWorkflowVersions GetWorkflowVersion PlanDeployment
         ListDeployments GetDeployment",
    ),
    (
        Open::To(&[Developer, Deployer, Operator], &[]),
        "DeployWorkflow TakeOffline WithdrawDeployment",
    ),
    (Open::To(&[Deployer, Operator], &[]), "DecideDeployment"),
    (Open::To(&[Developer], &[Deployer]), "DropTable"),
    (Open::ToMembers, "ListDroppedTables ListFunctions"),
    (Open::To(&[Developer], &[Analyst]), "ListVersions ListCursors"),
    (Open::To(&[Developer], &[]), "UndoVersion ResetCursor"),
    (Open::To(&[Developer], &[Deployer]), "RestoreTable"),
    (Open::To(&[Deployer], &[Deployer]), "PromoteFunction"),
    (Open::ToRunners, "ListSchemaFunctions DescribeTable ListTableFiles ListTablePartitions ReserveTable"),
    (Open::To(&[Developer], &[Operator]), "StopRun"),
    (Open::To(&[Developer], &[Operator]), "RunWorkflow ActOnInstance RerunFailures"),
    (Open::To(&[Operator], &[Operator]), "SetPaused"),
    (Open::ToMembers, "ListPauses"),
    (Open::ToInstallationAdmins, "SearchAudit ExportAudit GetUsage SetQuota"),
    (Open::To(&[], &[]), "SearchWorkspaceAudit ExportWorkspaceAudit"),
    (Open::ToMembers, "GetWorkspaceUsage GetStorageUse"),
    (Open::ToMembers, "GetEngines"),
    (Open::To(&[], &[]), "SetEngine"),
    (Open::ToMembers, "SearchTables"),
    (
        Open::ToMembers,
        "ListRules GetRules ListRulesVersions CompareRules PlanRulesDeployment ListChecks ListTrends
         ListHeldBatches GetHeldBatch",
    ),
    (Open::To(&[Developer], &[]), "SaveRules CommitRules"),
    (Open::To(&[Developer, Deployer, Operator], &[]), "DeployRules"),
    (Open::To(&[Developer], &[Analyst]), "SuggestRules CheckTable GetOffenders"),
    (Open::To(&[Developer], &[Operator]), "PublishBatch DiscardBatch"),
    (Open::ToRunners, "PlanChecks ReportChecks"),
    (Open::ToRunners, "GetFolderKeys ReadJobFile WriteJobFile RemoveJobFile"),
    (
        Open::ToMembers,
        "ListRoles GetTableAccess ListGrants ListGrantRequests RequestGrant WithdrawGrantRequest
         GetReach",
    ),
    (
        Open::To(&[], &[]),
        "SaveRole DeleteRole RestrictTable CreateGrant RevokeGrant ApproveGrantRequest
         RejectGrantRequest",
    ),
    (Open::ToMembers, "ListMasks SuggestMasks ListMaskedExports"),
    (Open::To(&[], &[]), "SetMask RemoveMask LiftMask ScanForMasks ChooseExport"),
    (Open::To(&[Developer], &[]), "DiffTable"),
    (Open::To(&[], &[]), "SetAlertChannel DeleteAlertChannel"),
    (Open::To(&[Operator], &[Operator]), "TestAlertChannel"),
    (Open::To(&[Developer, Operator], &[Developer, Operator]), "ListAlertChannels ListAlerts"),
    (
        Open::ToMembers,
        "ListInstances GetInstance GetOperations CountFailures GetGrid ListDays GetTimeline",
    ),
    (Open::ToMembers, "PreviewSchedule ResolveParams PreviewBackfill ListBackfills GetBackfill"),
    (Open::To(&[Developer], &[Operator]), "StartBackfill StopBackfill"),
    (Open::To(&[Developer], &[Analyst]), "ProfileTable ExportResult"),
    (Open::To(&[Developer], &[Developer, Operator]), "GetLog"),
    (Open::To(&[Developer], &[Analyst]), "CheckSql ListPastQueries GetPastQuery"),
    (
        Open::To(&[Developer, Analyst], &[Developer, Analyst]),
        "ListSavedQueries GetSavedQuery CreateSavedQuery UpdateSavedQuery MoveQueryFolder
         DeleteSavedQuery",
    ),
    (
        Open::To(&[Developer], &[Analyst]),
        "StartQuery GetQuery GetResultPage StopQuery ListPartitions
         ListDirtyRows DownloadDirtyRows",
    ),
    (Open::ToMembers, "ListStreams GetStream ListStreamSamples WaitForStream ListStreamVersions"),
    (Open::To(&[Developer], &[]), "FindShards"),
    (Open::To(&[Developer], &[]), "BrowseSource PrecheckStream CreateStream UpdateStream"),
    (
        Open::To(&[Developer], &[Operator]),
        "PauseStream ResumeStream ResyncStream VerifyStream DeleteStream",
    ),
    (Open::To(&[Developer], &[Developer, Operator]), "ListStreamEvents"),
    (Open::To(&[Developer], &[Analyst]), "ListDifferences"),
    (Open::To(&[Developer, Deployer, Operator], &[]), "PlanStreamDeployment DeployStream"),
    (Open::To(&[Developer], &[]), "PlanDatabaseSync RunDatabaseSync"),
    (Open::ToMembers, "ListTableCopies"),
    (Open::ToRunners, "EnrolCopies OpenCopy ReportCopies EndCopy"),
    (Open::ToRunners, "AwaitStreamOrders EnrolTables CommitStream ReadCapture"),
    (Open::ToRunners, "ReadFeed ReadChanges ReportDelivery"),
    (Open::ToRunners, "RecruitParts SendLetter AwaitLetters"),
    (Open::ToRunners, "JoinGroup ClaimJobs ReportLoss DrainWorker LeaveGroup"),
    (Open::ToRunners, "ReportJob ListSchema OpenTable ApplyChange BeginCommit FinishJob"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Who {
    SignedOut,
    JustDisabled,
    AdminOfAnotherWorkspace,
    Member(Role),
    InstallationAdmin,
}

/// The status of the refusal, unless the caller is let in.
fn refusal(rule: Open, who: Who, env: Env) -> Option<u16> {
    match (rule, who) {
        (Open::ToAnyone, _) => None,
        (Open::ToRunners, _) | (_, Who::SignedOut | Who::JustDisabled) => Some(401),
        (Open::ToUsers, _) | (_, Who::InstallationAdmin) => None,
        (Open::ToInstallationAdmins, _) => Some(403),
        (_, Who::AdminOfAnotherWorkspace) => Some(404),
        (Open::ToMembers, _) | (_, Who::Member(Admin)) => None,
        (Open::To(in_dev, in_prod), Who::Member(role)) => {
            let allowed = if env == Env::Dev { in_dev } else { in_prod };
            (!allowed.contains(&role)).then_some(403)
        }
    }
}

struct Caller {
    who: Who,
    browser: Browser,
    token: Option<Secret>,
}

impl Caller {
    async fn both_ways(server: &Server, who: Who, user: &User) -> [Self; 2] {
        let token = Some(user.token.clone());
        [
            Self { who, browser: Browser::signed_out(server), token },
            Self { who, browser: Browser::sign_in(server, &user.name).await, token: None },
        ]
    }

    async fn send(&self, call: &Call) -> (u16, String) {
        let mut request = self.browser.request(call.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }
}

async fn callers(Shop { server, admin, .. }: &Shop) -> Vec<Caller> {
    let mut users = vec![(Who::InstallationAdmin, admin.clone())];
    for &role in Role::ALL {
        users.push((Who::Member(role), admin.add_member(server, role).await));
    }
    let neighbour = admin.add_user(server, "neighbour").await.create_workspace("depot").await;
    users.push((Who::AdminOfAnotherWorkspace, neighbour));
    let update = |admin, disabled| UpdateUser { user: "leaver".into(), admin, disabled };
    users.push((Who::JustDisabled, admin.add_user(server, "leaver").await));
    admin.call(update(Some(true), None)).await;

    let mut callers =
        vec![Caller { who: Who::SignedOut, browser: Browser::signed_out(server), token: None }];
    for (who, user) in &users {
        callers.extend(Caller::both_ways(server, *who, user).await);
    }
    admin.call(update(None, Some(true))).await;
    callers
}

/// The endpoint's path with objects that exist, except for a query or a token.
struct Ids {
    deployment: Uuid,
    backfill: Uuid,
    held: headrace_api::quality::HeldBatch,
    run: Uuid,
    instance: Uuid,
}

fn path_of(endpoint: &Declaration, env: Env, ids: &Ids) -> String {
    placeholders(endpoint.path).fold(endpoint.path.into(), |path: String, name| {
        let value = match name {
            "workspace" => "shop",
            "name" if endpoint.name == "SetQuota" => "shop",
            "env" => env.as_str(),
            "stream" => "live",
            "table" if endpoint.path.contains("{stream}") => "items",
            "table" | "node" => "orders",
            "source" => "database",
            "file" => "orders.csv",
            "workflow" => "daily",
            "function" => "twice",
            "column" => "note",
            "channel" | "role" => "on-call",
            "group" => "default",
            "grant" | "request" => &ids.run.to_string(),
            "user" => "the-viewer",
            "deployment" => &ids.deployment.to_string(),
            "batch" => &ids.held.id.to_string(),
            "check" => &ids.held.checks[0].id.to_string(),
            "backfill" => &ids.backfill.to_string(),
            "instance" => &ids.instance.to_string(),
            "id" | "run" | "query" | "token" => &ids.run.to_string(),
            _ => panic!("no value for {{{name}}}"),
        };
        path.replace(&format!("{{{name}}}"), value)
    })
}

/// Access is checked before the input is read, so this shows who gets in and changes nothing.
fn with_unknown_field(&Declaration { method, transfer, .. }: &Declaration, path: &str) -> Call {
    match method.has_body() && transfer == Transfer::Json {
        true => Call { method, target: path.into(), body: Some(r#"{"unknown": 1}"#.into()) },
        false => Call { method, target: format!("{path}?unknown=1"), body: None },
    }
}

async fn check(endpoint: &Declaration, path: &str, caller: &Caller, refusal: Option<u16>) {
    let Declaration { name, method, .. } = *endpoint;
    let case = format!("{name} at {path} as {:?}, token: {}", caller.who, caller.token.is_some());
    let (status, body) = caller.send(&with_unknown_field(endpoint, path)).await;
    assert_eq!(status, refusal.unwrap_or(400), "{case}: {body}");
    let problem: Problem = serde_json::from_str(&body).unwrap();
    assert_eq!(problem.message.contains("unknown field"), refusal.is_none(), "{case}: {body}");
    if refusal == Some(404) {
        let elsewhere = with_unknown_field(endpoint, &path.replace("/shop", "/nowhere"));
        let absent = (404, body.replace("shop", "nowhere"));
        assert_eq!(caller.send(&elsewhere).await, absent, "{case} shows that the workspace exists");
    }
    if method == Method::Get && !endpoint.path.contains("{query}") {
        let query = if name == "ListDays" { "?from=20270101&to=20270102" } else { "" };
        let query = if name == "GetOffenders" { "?rule=filled" } else { query };
        let target = format!("{path}{query}");
        let (status, body) = caller.send(&Call { method, target, body: None }).await;
        assert_eq!(status, refusal.unwrap_or(200), "{case}: {body}");
    }
}

async fn every_endpoint_admits_just_those_whom_the_roles_allow(store: Store) {
    let rule_of =
        |name| RULES.iter().find(|(_, names)| names.split_whitespace().any(|it| it == name));
    let ruled: BTreeSet<_> = RULES.iter().flat_map(|(_, names)| names.split_whitespace()).collect();
    let declared: BTreeSet<_> = endpoints().iter().map(|endpoint| endpoint.name).collect();
    assert_eq!(ruled, declared, "each endpoint needs a rule here");

    let shop = Shop::open(store).await;
    let callers = callers(&shop).await;
    shop.admin.call(daily_workflow()).await;
    let deployment = crate::deployments::ship(&shop.admin, "daily").await.id;
    shop.files.file("/orders.csv", "1,one\n");
    let database = Source::start(Engine::Mysql).await;
    database.execute("CREATE TABLE items (id INT PRIMARY KEY)").await;
    for &env in Env::ALL {
        shop.admin.add_source(env, "database", &database.url()).await;
        for command in [
            "create live --source database --tables items",
            "wait live",
            "verify live",
            "pause live",
        ] {
            let line = format!("stream {command} --env {env} --workspace shop");
            shop.admin.cli.ok(&Vec::from_iter(line.split(' '))).await;
        }
        let run = shop.admin.sync(env, &file_job("/orders.csv", "1"), State::Succeeded).await;
        let (from, to) = ("20270101".into(), "20270101".into());
        let spec = BackfillSpec { workflow: "daily".into(), from, to, ..BackfillSpec::default() };
        let backfill = shop.admin.call(StartBackfill { workspace: "shop".into(), env, spec }).await;
        let backfill = backfill.summary.id;
        let held = shop.admin.hold_a_batch(env).await;
        let ids =
            Ids { deployment, backfill, held, run: run.summary.id, instance: run.nodes[0].id };
        for endpoint in endpoints().iter().filter(|it| env == Env::Dev || it.path.contains("{env}"))
        {
            let (rule, _) = rule_of(endpoint.name).unwrap();
            for caller in &callers {
                let path = path_of(endpoint, env, &ids);
                check(endpoint, &path, caller, refusal(*rule, caller.who, env)).await;
            }
        }
    }
}
