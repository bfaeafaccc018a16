//! Finding out whether a stream's deliveries can start. A runner asks each target.

use std::collections::HashMap;

use headrace_api::{
    Env, Problem, ProblemKind, Result, Uuid,
    job::{DeliveredTable, OpenSource, Output, Work},
    source::Connection,
    stream::{Delivery, PlannedTable, SourceTable, StreamCheck, StreamDefinition, Verdict},
};

use super::sharing::Destination;
use crate::{
    Control,
    access::Permit,
    jobs,
    sources::{self, inspect::wrong_answer},
};

pub(in crate::streams) struct Candidate<'a> {
    pub control: &'a Control,
    pub permit: &'a Permit,
    pub env: Env,
    /// Unless it is new.
    pub stream: Option<Uuid>,
    pub definition: &'a StreamDefinition,
    /// What it would capture.
    pub tables: &'a [PlannedTable],
}

impl Candidate<'_> {
    /// A target that is out of reach doesn't hinder a change while its delivery is `running` as it is.
    pub(in crate::streams) async fn checks(
        &self,
        running: &[Delivery],
    ) -> Result<Vec<StreamCheck>> {
        let mut all = Vec::new();
        for delivery in &self.definition.deliveries {
            let mut checks = self.unknown_tables(delivery);
            match self.ask(delivery).await {
                Ok(found) => checks.extend(found),
                Err(problem) if problem.kind == ProblemKind::Internal => return Err(problem),
                Err(Problem { message, fix, .. }) => {
                    let is_known = running.contains(delivery);
                    let verdict = if is_known { Verdict::Warning } else { Verdict::Failed };
                    checks.push(StreamCheck { fix, ..StreamCheck::new(verdict, "", message) });
                }
            }
            let name = format!("Delivery to {}", delivery.target);
            all.extend(checks.into_iter().map(|it| StreamCheck { name: name.clone(), ..it }));
        }
        Ok(all)
    }

    fn unknown_tables(&self, delivery: &Delivery) -> Vec<StreamCheck> {
        let may_come = !self.definition.patterns.is_empty();
        let verdict = if may_come { Verdict::Warning } else { Verdict::Failed };
        let is_unknown =
            |name: &&String| self.tables.iter().all(|it| it.selection.target != **name);
        let check = |name| {
            StreamCheck::new(verdict, "", format!("The stream captures no table `{name}`."))
                .fix("Give its name in the warehouse, or take it out of the delivery.")
        };
        delivery.tables.iter().filter(is_unknown).map(check).collect()
    }

    async fn ask(&self, delivery: &Delivery) -> Result<Vec<StreamCheck>> {
        let Self { control, permit, env, definition, .. } = *self;
        let (mut db, scope) = (control.store.read().await?, &permit.workspace);
        let target = sources::open(control, &mut db, scope, env, &delivery.target).await?;
        let source = sources::open(control, &mut db, scope, env, &definition.source).await?;
        if let Some(stream) = self.stream {
            let place = Destination { stream, env, delivery, target: &target };
            place.clash(control, &mut db, scope).await?.map_or(Ok(()), Err)?;
        }
        let captures = sql!(
            "SELECT target, id FROM captures WHERE workspace_id = $1 AND env = $2 AND dropped = 0",
            scope.id,
            env
        );
        let captures =
            captures.all(&mut db, |row| Ok((row.get("target")?, row.get("id")?))).await?;
        let captures: HashMap<String, Uuid> = captures.into_iter().collect();
        let names = Vec::from_iter(self.tables.iter().map(|it| it.selection.target.clone()));
        crate::masks::deliveries::check(&mut db, scope, env, delivery, &names).await?;
        drop(db);
        let delivered = |PlannedTable { selection, .. }: &PlannedTable| {
            Some(DeliveredTable {
                stream: Uuid::nil(),
                capture: captures.get(&selection.target).copied().unwrap_or_default(),
                name: delivery.name_of(&selection.target)?,
                from: selection.from.clone(),
                masking: Default::default(),
                is_remasked: false,
                restored_at: None,
            })
        };
        let tables: Vec<_> = self.tables.iter().filter_map(delivered).collect();
        self.refuse_loop(&source, &target, delivery, &tables)?;
        let work = Work::PrecheckDelivery { target, delivery: delivery.clone().into(), tables };
        match jobs::ask_in(control, permit, env, definition.group.as_deref(), &work).await? {
            Output::Precheck(precheck) => Ok(precheck.checks),
            _ => Err(wrong_answer()),
        }
    }

    /// A pattern that takes delivered tables would have them delivered again, without end.
    fn refuse_loop(
        &self,
        source: &OpenSource,
        target: &OpenSource,
        delivery: &Delivery,
        tables: &[DeliveredTable],
    ) -> Result<()> {
        let (own, theirs) = match (&source.connection, &target.connection) {
            (Connection::Mysql(a), Connection::Mysql(b))
                if (&a.host, a.port) == (&b.host, b.port) =>
            {
                (a.database.as_str(), b.database.as_str())
            }
            (Connection::Postgres(a), Connection::Postgres(b))
                if (&a.host, a.port, &a.database) == (&b.host, b.port, &b.database) =>
            {
                ("public", "public")
            }
            _ => return Ok(()),
        };
        let database = if delivery.database.is_empty() { theirs } else { &delivery.database };
        let place =
            |it: &DeliveredTable| SourceTable { database: database.into(), table: it.name.clone() };
        let delivered: Vec<_> = tables.iter().map(place).collect();
        let captured = self.definition.select(own, &delivered);
        match captured.iter().find(|selection| delivered.contains(&selection.from)) {
            Some(selection) => {
                let message =
                    format!("The stream would write `{}`, which it reads.", selection.from);
                Err(Problem::invalid(message).fix("Deliver to another database or schema."))
            }
            None => Ok(()),
        }
    }
}
