//! The connectors against a real MySQL server and mock web servers.

mod compression;
mod file_formats;
mod http;
mod mysql_connection;
mod mysql_parallel;
mod mysql_queries;
mod mysql_types;
mod support;
