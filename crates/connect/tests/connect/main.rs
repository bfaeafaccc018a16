//! The connectors against a real MySQL server and mock web servers.

mod mysql_connection;
mod mysql_parallel;
mod mysql_queries;
mod mysql_types;
mod support;
