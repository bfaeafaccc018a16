//! What the control plane does to the tables' folders.

use std::{io, time::SystemTime};

use headrace_api::{Problem, Result, Uuid, job::TableCommit};
use headrace_control::warehouse::TableFiles;
use headrace_warehouse::{delta, depot::Depot};

pub struct Tables(pub Depot);

impl TableFiles for Tables {
    fn write_log_entry(&self, commit: &TableCommit) -> Result<()> {
        delta::write_commit(&self.0, commit)
    }

    fn write_checkpoint(&self, state: &TableCommit) -> Result<()> {
        delta::write_checkpoint(&self.0, state)
    }

    fn trim_log(&self, table: Uuid, oldest: u64) -> Result<()> {
        delta::trim_log(&self.0, table, oldest)
    }

    fn list(&self, table: Uuid, start: &str) -> Result<Vec<(String, SystemTime)>> {
        let files = self.0.shelf(table).list(start).map_err(failed("list", table))?;
        Ok(files.into_iter().map(|file| (file.name, file.modified)).collect())
    }

    fn remove(&self, table: Uuid, names: &[String]) -> Result<()> {
        self.0.shelf(table).remove(names).map_err(failed("remove", table))
    }

    fn remove_table(&self, table: Uuid) -> Result<()> {
        self.0.shelf(table).remove_all().map_err(failed("remove", table))
    }
}

fn failed(action: &str, table: Uuid) -> impl Fn(io::Error) -> Problem {
    move |cause| Problem::internal(format!("can't {action} files in the folder {table}: {cause}."))
}
