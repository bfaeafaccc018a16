//! Tests of the built program, through its HTTP API and its command line.

#[macro_use]
mod support;

mod access;
mod accounts;
mod audit;
mod commands;
mod conformance;
mod crashes;
mod delta;
mod dirty_rows;
mod inline_credentials;
mod local_files;
mod openapi;
mod secrets;
mod sessions;
mod source_changes;
mod sql_command;
mod sync;
mod tables;
mod tutorial;
mod windows;
