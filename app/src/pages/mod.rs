//! A folder for each page.

pub mod access;
pub mod account;
pub mod audit;
pub mod catalog;
pub mod deployments;
pub mod files;
pub mod groups;
pub mod lineage;
pub mod not_found;
pub mod outbound;
pub mod overview;
pub mod quality;
pub mod query;
pub mod runs;
pub mod settings;
pub mod sign_in;
pub mod sign_on;
pub mod sources;
pub mod streams;
pub mod studio;
pub mod sync;
pub mod usage;
pub mod users;
pub mod workspaces;
