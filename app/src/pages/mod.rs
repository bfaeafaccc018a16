//! A folder for each page.

pub mod account;
pub mod audit;
pub mod catalog;
pub mod deployments;
pub mod files;
pub mod not_found;
pub mod overview;
pub mod query;
pub mod runs;
pub mod settings;
pub mod sign_in;
pub mod sources;
pub mod streams;
pub mod studio;
pub mod sync;
pub mod users;
pub mod workspaces;
