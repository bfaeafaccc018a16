//! A mirror of a PostgreSQL database.

use headrace_api::{
    Result,
    job::OpenSource,
    source::{Connection, SourceColumn},
    stream::{Selection, SourceTable},
    sync::DatabaseReader,
};
use headrace_connect::{
    Control,
    changes::{self, ChangeSource},
};
use headrace_testkit::TestPostgres;

pub use crate::mirror::{Mirrored, new_id};
use crate::{
    postgres_support::{database, fetch},
    support::{ONE_READER, control, table},
};

pub type Mirror = crate::mirror::Mirror<TestPostgres>;

pub fn selection(table: &str, exclude: &[&str]) -> Selection {
    let from = SourceTable { database: "public".into(), table: table.into() };
    let exclude = exclude.iter().map(|&it| it.into()).collect();
    Selection { from, target: table.into(), exclude, shards: Vec::new() }
}

pub fn changes_of(db: &TestPostgres, at: Connection, control: Control) -> Box<dyn ChangeSource> {
    changes::open(&OpenSource::new("shop", at, db.credentials()), &Default::default(), control)
        .unwrap()
}

impl Mirror {
    /// Follows and copies these tables.
    pub async fn start(setup: &str, tables: &[&str]) -> Self {
        let db = database(setup).await;
        let source = changes_of(&db, db.connection(), control());
        Self::start_on(db, source, tables).await
    }

    pub async fn start_on(
        db: TestPostgres,
        source: Box<dyn ChangeSource>,
        tables: &[&str],
    ) -> Self {
        db.allow_capture().await;
        let mut mirror = Self::subscribe(db, source).await;
        for name in tables {
            mirror.add(name, &[]).await.unwrap();
        }
        mirror.catch_up().await;
        mirror
    }

    pub fn slot(&self) -> String {
        format!("headrace_{}", self.id.simple())
    }

    pub async fn add(&mut self, name: &str, exclude: &[&str]) -> Result<()> {
        self.follow(&selection(name, exclude)).await
    }

    /// Runs each as a transaction of its own.
    pub async fn run(&self, transactions: &[&str]) {
        let session = self.db.session().await;
        for sql in transactions {
            session.batch_execute(sql).await.unwrap_or_else(|error| panic!("{error:?}: {sql}"));
        }
    }

    /// Compares a table with a batch read of the same columns.
    pub async fn assert_same(&self, name: &str) {
        let Mirrored { columns, stop, .. } = &self.tables[name];
        assert_eq!(*stop, None, "{name}");
        let listed = columns.iter().map(|column| column.name.clone()).collect();
        let reader = DatabaseReader { columns: listed, ..table(name) };
        let read = fetch(&self.db, reader, ONE_READER).await.unwrap();
        let keyless = |columns: &[SourceColumn]| {
            Vec::from_iter(
                columns.iter().map(|it| SourceColumn { primary_key: false, ..it.clone() }),
            )
        };
        assert_eq!(keyless(columns), keyless(&read.columns), "{name}");
        self.tables[name].assert_rows(name, read.rows());
    }
}
