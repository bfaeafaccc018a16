//! The sink for a database: it keeps tables equal to the warehouse's, a transaction at a time.

use std::collections::HashMap;

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    job::DeliveredTable,
    stream::{StreamCheck, Verdict},
};

use super::{
    ChangeSink, Parcel,
    database::{Database, POSITIONS},
    layout::Mark,
    writing,
};

const CHECK: &str = "Delivery";

pub struct Tables<D: Database> {
    server: D::Server,
    schema: String,
    session: Option<D>,
}

impl<D: Database> Tables<D> {
    pub fn new(server: D::Server, schema: String) -> Self {
        Self { server, schema, session: None }
    }

    /// With a transaction begun.
    async fn begin(&mut self) -> Result<&mut D> {
        let session = match self.session.take() {
            Some(session) => session,
            None => D::open(&self.server, &self.schema).await?,
        };
        let session = self.session.insert(session);
        session.begin().await?;
        Ok(session)
    }
}

#[async_trait]
impl<D: Database> ChangeSink for Tables<D> {
    fn keeps_history(&self) -> bool {
        false
    }

    async fn precheck(&mut self, tables: &[DeliveredTable]) -> Result<Vec<StreamCheck>> {
        let db = self.begin().await?;
        let comments: HashMap<_, _> = db.comments(None).await?.into_iter().collect();
        let failed = |Problem { message, fix, .. }| StreamCheck {
            fix,
            ..StreamCheck::new(Verdict::Failed, CHECK, message)
        };
        let mut checks = Vec::from_iter(db.obstacle().await?.map(failed));
        for table in tables {
            let obstacle = is_there(db, table, comments.get(&table.name)).err();
            checks.extend(obstacle.map(|problem| failed(problem).of(&table.from)));
        }
        if checks.is_empty() {
            let detail = format!("The tables can be kept in `{}`.", db.schema());
            checks.push(StreamCheck::new(Verdict::Passed, CHECK, detail));
        }
        Ok(checks)
    }

    async fn positions(&mut self, tables: &[DeliveredTable]) -> Result<Vec<Option<i64>>> {
        let db = self.begin().await?;
        let comments: HashMap<_, _> = db.comments(None).await?.into_iter().collect();
        if !comments.contains_key(POSITIONS) {
            db.create_positions().await?;
        }
        let sql = format!("SELECT table_name, CONCAT(record_id) FROM {}", db.qualified(POSITIONS));
        let stored: HashMap<_, _> = db.pairs(&sql).await?.into_iter().collect();
        db.execute("COMMIT", POSITIONS).await?;
        let mut positions = Vec::new();
        for table in tables {
            // The position of a table that was dropped means nothing.
            let is_there = is_there(db, table, comments.get(&table.name))?;
            let position = stored.get(&table.name).filter(|_| is_there);
            positions.push(position.and_then(|record| record.parse().ok()));
        }
        Ok(positions)
    }

    async fn deliver(&mut self, mut parcels: Vec<Parcel>) -> Result<()> {
        let db = self.begin().await?;
        // On MySQL these steps commit, so no row may be written before the last of them.
        for parcel in &mut parcels {
            writing::define(db, parcel).await?;
        }
        // Since the positions were asked, another's table may have taken the place of ours.
        let tables = Vec::from_iter(parcels.iter().map(|parcel| &parcel.table));
        for table in &tables {
            db.pin(&table.name).await?;
        }
        for table in tables {
            let comment = db.comments(Some(&table.name)).await?.pop().map(|(_, comment)| comment);
            if !is_there(db, table, comment.as_ref())? {
                return Err(writing::has_moved(&table.name));
            }
        }
        for parcel in parcels {
            writing::write(db, parcel).await?;
        }
        db.execute("COMMIT", POSITIONS).await.map(drop)
    }
}

/// Whether the target has the table. It refuses a name that can't be this table's.
pub(super) fn is_there<D: Database>(
    db: &D,
    table: &DeliveredTable,
    comment: Option<&String>,
) -> Result<bool> {
    let (schema, name) = (db.schema(), &table.name);
    if !D::takes_name(name) || name == POSITIONS {
        return Err(Problem::invalid(format!("The name `{name}` is too long there, or reserved."))
            .fix("Give the table another name in the warehouse, or the delivery another prefix."));
    }
    let (cause, fix) = match comment.map(|comment| Mark::read(comment)) {
        None => return Ok(false),
        Some(Some(mark)) if mark.capture == table.capture => return Ok(true),
        Some(Some(_)) => (
            "another stream or environment has delivered",
            "Give this environment a connection of its own, or the delivery another prefix or \
             database. If that other delivery has ended, you may drop the table instead.",
        ),
        Some(None) => (
            "the stream has not made",
            "Drop or rename it there, or give the delivery another prefix or database.",
        ),
    };
    Err(Problem::conflict(format!("The target has a table `{schema}.{name}` that {cause}."))
        .fix(fix))
}
