//! Tests of the built program, through its HTTP API and its command line.

#[macro_use]
mod support;

mod access;
mod accounts;
mod alerts;
mod audit;
mod backfills;
mod commands;
mod conformance;
mod crashes;
mod databases;
mod delta;
mod deployments;
mod dirty_rows;
mod explore;
mod exports;
mod history;
mod increments;
mod inline_credentials;
mod kafka;
mod local_files;
mod openapi;
mod operations;
mod scheduler;
mod secrets;
mod sessions;
mod shards;
mod source_changes;
mod sql_command;
mod sql_statements;
mod streams;
mod sync;
mod tables;
mod tutorial;
mod upkeep;
mod windows;
mod workbench;
mod workflow_files;
