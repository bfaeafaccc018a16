//! A mirror of a MySQL or MariaDB database.

use headrace_api::{
    Result,
    job::OpenSource,
    source::{Connection, DatabaseConnection, SourceColumn},
    stream::{Selection, SourceTable},
    sync::DatabaseReader,
};
use headrace_connect::{
    Control,
    changes::{self, ChangeSource},
};
use headrace_testkit::TestMysql;

use crate::support::{ONE_READER, control, read_table, table};

pub type Mirror = crate::mirror::Mirror<TestMysql>;

/// Runs a test on both at once.
pub async fn on_both(test: impl AsyncFn(TestMysql)) {
    let (mysql, mariadb) = tokio::join!(TestMysql::start(), TestMysql::start_mariadb());
    tokio::join!(test(mysql), test(mariadb));
}

pub fn selection(db: &TestMysql, table: &str, exclude: &[&str]) -> Selection {
    let from = SourceTable { database: db.database.clone(), table: table.into() };
    let exclude = exclude.iter().map(|&it| it.into()).collect();
    Selection { from, target: table.into(), exclude, shards: Vec::new() }
}

pub fn changes_of(db: &TestMysql) -> Box<dyn ChangeSource> {
    changes_at(db, db.mysql_connection().port, control())
}

pub fn changes_at(db: &TestMysql, port: u16, control: Control) -> Box<dyn ChangeSource> {
    let at = Connection::Mysql(DatabaseConnection { port, ..db.mysql_connection() });
    changes::open(&OpenSource::new("shop", at, db.credentials()), &Default::default(), control)
        .unwrap()
}

impl Mirror {
    /// Follows and copies these tables.
    pub async fn start(db: TestMysql, setup: &str, tables: &[&str]) -> Self {
        db.execute(setup).await;
        db.allow_capture().await;
        let source = changes_of(&db);
        let mut mirror = Self::subscribe(db, source).await;
        for name in tables {
            mirror.add(name, &[]).await.unwrap();
        }
        mirror.catch_up().await;
        mirror
    }

    pub async fn add(&mut self, name: &str, exclude: &[&str]) -> Result<()> {
        self.follow(&selection(&self.db, name, exclude)).await
    }

    /// Runs statements while no reader is there, and has a new one catch up.
    pub async fn after(&mut self, sql: &str) {
        self.db.execute(sql).await;
        self.restart().await.unwrap();
        self.catch_up().await;
    }

    /// Compares a table with a batch read of the same columns.
    pub async fn assert_same(&self, name: &str) {
        let mirrored = &self.tables[name];
        assert_eq!(mirrored.stop, None, "{name}");
        let columns = mirrored.columns.iter().map(|column| column.name.clone()).collect();
        let reader = DatabaseReader { columns, ..table(name) };
        let read = read_table(&self.db, reader, ONE_READER).await.unwrap();
        // The server adds display widths, which mean nothing.
        let facts = |it: &SourceColumn| SourceColumn { source_type: String::new(), ..it.clone() };
        for (ours, theirs) in mirrored.columns.iter().zip(&read.columns) {
            assert_eq!(facts(ours), facts(theirs), "{name}");
        }
        mirrored.assert_rows(name, read.rows());
    }

    #[track_caller]
    pub fn assert_stopped(&self, name: &str, words: &str) {
        let problem = self.tables[name].stop.as_ref().unwrap_or_else(|| panic!("{name} goes on"));
        assert!(problem.message.contains(words), "`{words}` is not in: {problem}");
        assert!(problem.message.contains(name) && problem.fix.is_some(), "{problem}");
    }
}
