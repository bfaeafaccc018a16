//! Which function serves each endpoint.

use std::sync::Arc;

use axum::Router;
use headrace_api::{
    Result,
    account::{GetInstallation, Installation},
    function::{BuiltInFunction, ListBuiltInFunctions},
    outbound::{ListOutboundRules, OutboundRule},
    problem::OrInternal,
    table::{ParseDdl, TableDefinition},
};
use headrace_control::{
    Control,
    access::{Actor, Admin, Permit},
    audit,
    catalog::{self, commit, statements},
    database_sync, deployments, explore,
    grants, roles,
    identity::{passwords, tokens, users},
    jobs::lease,
    masks,
    members, operations, quality, queries, runs, saved_queries,
    sources::{self, inspect},
    streams, sync, uploads, workflows, workspaces,
};

use super::{Call, dispatch::Routes, results, session, transfer};
use crate::{runner::pool, sample, serve::Server};

pub fn all() -> Router<Arc<Server>> {
    Routes::new()
        .on(installation)
        .on(session::set_up)
        .on(session::sign_in)
        .on(session::sign_out)
        .on(session::log_in)
        .on(session::change_password)
        .on(headrace_control::sign_on::get)
        .on(crate::sign_on::set)
        .on(headrace_control::sign_on::delete)
        .on(headrace_control::sign_on::mappings::add)
        .on(headrace_control::sign_on::mappings::remove)
        .on(list_outbound_rules)
        .on(users::me)
        .on(users::list)
        .on(users::create)
        .on(users::update)
        .on(passwords::reset)
        .on(tokens::list_own)
        .on(tokens::create_own)
        .on(tokens::revoke_own)
        .on(tokens::list_of_user)
        .on(tokens::create_for_service)
        .on(tokens::revoke_of_user)
        .on(workspaces::list)
        .on(workspaces::create)
        .on(workspaces::get)
        .on(workspaces::update)
        .on(workspaces::list_dependents)
        .on(workspaces::delete)
        .on(sample::create_on_request)
        .on(members::list)
        .on(members::add)
        .on(members::set)
        .on(members::remove)
        .on(masks::listing::list)
        .on(masks::listing::suggest)
        .on(masks::listing::scan)
        .on(masks::setting::set)
        .on(masks::setting::remove)
        .on(masks::setting::lift)
        .on(masks::exports::list)
        .on(masks::exports::choose)
        .on(roles::list)
        .on(roles::save)
        .on(roles::delete)
        .on(grants::table_access)
        .on(grants::restrict)
        .on(grants::list)
        .on(grants::giving::create)
        .on(grants::giving::revoke)
        .on(grants::requests::list)
        .on(grants::requests::ask)
        .on(grants::requests::approve)
        .on(grants::requests::reject)
        .on(grants::requests::withdraw)
        .on(grants::reach::get)
        .on(catalog::list)
        .on(catalog::get)
        .on(catalog::list_partitions)
        .on(catalog::list_dependents)
        .on(catalog::drop_table)
        .on(catalog::history::list_versions)
        .on(catalog::cursors::list)
        .on(catalog::cursors::reset)
        .on(catalog::restore::undo_version)
        .on(catalog::restore::list_dropped)
        .on(catalog::restore::restore_table)
        .on(catalog::functions::list)
        .on(catalog::functions::promote)
        .on(parse_ddl)
        .on(list_built_in_functions)
        .on(commit::plan_dev)
        .on(commit::commit_dev)
        .on(commit::plan_prod)
        .on(commit::commit_prod)
        .on(sources::list)
        .on(sources::get)
        .on(sources::connectors::list)
        .on(sources::connectors::read_url)
        .on(sources::list_dependents)
        .on(sources::add_connection)
        .on(sources::update_connection)
        .on(sources::delete)
        .on(inspect::test_connection)
        .on(inspect::test_source)
        .on(inspect::list_tables)
        .on(inspect::preview)
        .on_file(transfer::upload)
        .on(uploads::list)
        .on(uploads::save)
        .on(uploads::list_dependents)
        .on(uploads::delete)
        .on(sync::preview)
        .on(sync::import::import)
        .on(streams::status::list)
        .on(streams::status::get)
        .on(streams::samples::list)
        .on(streams::events::list)
        .on(sources::shards::find)
        .on(streams::precheck::browse)
        .on(streams::precheck::check)
        .on(streams::editing::create)
        .on(streams::editing::update)
        .on(streams::deleting::delete)
        .on(streams::actions::pause)
        .on(streams::actions::resume)
        .on(streams::actions::resync)
        .on(streams::actions::verify)
        .on(streams::actions::list_differences)
        .on(streams::waiting::wait)
        .on(streams::versions::list)
        .on(streams::deploy::plan)
        .on(streams::deploy::deploy)
        .on(workflows::list)
        .on(workflows::create)
        .on(workflows::get)
        .on(workflows::save)
        .on(workflows::delete)
        .on(workflows::apply)
        .on(workflows::get_release)
        .on(workflows::links::get)
        .on(workflows::versions::commit)
        .on(workflows::versions::list)
        .on(workflows::versions::get)
        .on(deployments::plan::get)
        .on(deployments::deploy)
        .on(deployments::take_offline)
        .on(deployments::decide)
        .on(deployments::withdraw)
        .on(deployments::records::list)
        .on(deployments::records::get)
        .on(headrace_control::previews::schedule)
        .on(headrace_control::previews::parameters)
        .on(runs::run_workflow)
        .on(runs::run_sync)
        .on(database_sync::plan)
        .on(database_sync::run)
        .on(database_sync::copies::list)
        .on(headrace_control::scheduler::act)
        .on(headrace_control::scheduler::rerun_failures)
        .on(headrace_control::scheduler::pauses::list)
        .on(headrace_control::scheduler::pauses::set)
        .on(headrace_control::backfills::preview)
        .on(headrace_control::backfills::start)
        .on(headrace_control::backfills::list)
        .on(headrace_control::backfills::get)
        .on(headrace_control::backfills::stop)
        .on(operations::runs::list)
        .on(operations::runs::get)
        .on(runs::stop)
        .on(operations::logs::get)
        .on(runs::dirty::list)
        .on(operations::instances::list)
        .on(operations::instances::get)
        .on(operations::overview::get)
        .on(operations::overview::count_failures)
        .on(operations::grid::get)
        .on(operations::grid::list_days)
        .on(operations::timeline::get)
        .on_file(transfer::dirty_rows)
        .on(queries::start)
        .on(queries::get)
        .on_json(results::page)
        .on_file(results::export)
        .on(explore::search)
        .on(explore::profile)
        .on(quality::rules::list)
        .on(quality::rules::get)
        .on(quality::rules::save)
        .on(quality::versions::commit)
        .on(quality::versions::list)
        .on(quality::versions::compare)
        .on(quality::versions::plan)
        .on(quality::versions::deploy)
        .on(quality::manual::suggest)
        .on(quality::manual::check)
        .on(quality::reading::list)
        .on(quality::reading::trends)
        .on(quality::reading::offenders)
        .on(quality::batches::list)
        .on(quality::batches::get)
        .on(quality::batches::discard)
        .on(quality::publishing::publish)
        .on(quality::gate::plan)
        .on(quality::gate::report)
        .on(headrace_control::lineage::graph::get)
        .on(|control, (permit, call): (Permit, Call), request| {
            let given_up = call.hung_up.cancelled_owned();
            headrace_control::diff::compare(control, permit, request, given_up)
        })
        .on(queries::stop)
        .on(queries::check)
        .on(queries::history::list)
        .on(queries::history::get)
        .on(saved_queries::list)
        .on(saved_queries::get)
        .on(saved_queries::create)
        .on(saved_queries::update)
        .on(saved_queries::move_folder)
        .on(saved_queries::delete)
        .on(audit::search::list)
        .on(audit::search::list_in_workspace)
        .on(audit::search::find)
        .on(audit::search::find_in_workspace)
        .on_file(super::audit::export_all)
        .on_file(super::audit::export_workspace)
        .on(headrace_control::usage::report::of_installation)
        .on(headrace_control::usage::report::of_workspace)
        .on(headrace_control::usage::quota::get)
        .on(headrace_control::usage::quota::set)
        .on(headrace_control::alerts::list)
        .on(headrace_control::alerts::channels::list)
        .on(headrace_control::alerts::channels::delete)
        .on(crate::alerts::set_channel)
        .on(crate::alerts::test_channel)
        .on(pool::claim)
        .on(lease::report)
        .on(lease::begin_commit)
        .on(lease::finish)
        .on(statements::list_schema)
        .on(statements::open_table)
        .on(statements::list_functions)
        .on(statements::describe_table)
        .on(statements::list_files)
        .on(statements::list_partitions)
        .on(statements::reserve_table)
        .on(statements::apply)
        .on(database_sync::copies::enrol)
        .on(database_sync::copies::report)
        .on(database_sync::landing::open)
        .on(database_sync::landing::end)
        .on(streams::orders::await_orders)
        .on(streams::orders::enrol)
        .on(streams::commit::commit)
        .on(streams::deliveries::feeding::read_feed)
        .on(streams::deliveries::feeding::read_changes)
        .on(streams::deliveries::feeding::report)
        .on(streams::reading::read)
        .finish()
}

async fn installation(control: Control, _: Call, _: GetInstallation) -> Result<Installation> {
    Ok(Installation {
        version: env!("CARGO_PKG_VERSION").into(),
        needs_setup: !users::any_exist(&control).await?,
        sign_on: headrace_control::sign_on::button(&control).await?,
    })
}

async fn list_outbound_rules(
    _: Control,
    _: Admin,
    _: ListOutboundRules,
) -> Result<Vec<OutboundRule>> {
    Ok(headrace_connect::outbound::rules().list())
}

async fn list_built_in_functions(
    _: Control,
    _: Actor,
    _: ListBuiltInFunctions,
) -> Result<Vec<BuiltInFunction>> {
    Ok(headrace_warehouse::sql::built_in_functions())
}

async fn parse_ddl(_: Control, _: Permit, request: ParseDdl) -> Result<TableDefinition> {
    let parse = move || headrace_warehouse::sql::parse_create_table(&request.ddl);
    tokio::task::spawn_blocking(parse).await.or_internal()?
}
