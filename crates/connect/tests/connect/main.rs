//! The connectors against a real MySQL server and mock web servers.

mod compression;
mod disk;
mod file_writing;
mod folders;
mod http;
mod jsonl;
mod mysql_connection;
mod mysql_parallel;
mod mysql_queries;
mod mysql_types;
mod mysql_writer;
mod mysql_writer_scripts;
mod mysql_writer_types;
mod mysql_zones;
mod parquet;
mod postgres_connection;
mod postgres_parallel;
mod postgres_queries;
mod postgres_refusals;
mod postgres_support;
mod postgres_types;
mod postgres_writer;
mod s3;
mod support;
mod xlsx;
