//! The nodes and views whose code is planned for their lineage.

use headrace_api::{
    Result,
    database_sync::DatabaseSync,
    lineage::{Carrier, CarrierKind, Dataset, Traced},
    params::{Dialect, Params, expand_sql},
    problem::OrInternal,
    stream::SourceTable,
    workflow::{Node, Task, WorkflowSettings},
};

use super::{
    network::Place,
    world::{World, fingerprint},
};
use crate::{
    access::Scope,
    store::Db,
    workflows::{
        stored,
        study::{Study, sample_params},
    },
};

#[derive(Clone)]
pub(super) struct Subject {
    pub carrier: Carrier,
    /// None if it can't be planned.
    pub code: Option<Traced>,
    pub fingerprint: u64,
    /// What its text alone tells: the places that it reads, and those that it writes.
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
}

impl Subject {
    pub fn new(carrier: Carrier, code: Option<Traced>) -> Result<Self> {
        let fingerprint = fingerprint(&serde_json::to_string(&code).or_internal()?);
        Ok(Self { carrier, code, fingerprint, reads: Vec::new(), writes: Vec::new() })
    }
}

pub(super) fn views(world: &World) -> Result<Vec<Subject>> {
    let views = world.tables.values().filter(|known| known.env == world.env);
    let views = views.map(|known| &known.table.definition).filter(|it| it.view.is_some());
    let mut names: Vec<_> = views.map(|view| &view.name).collect();
    names.sort();
    let subject = |name: &String| {
        let carrier = Carrier { kind: CarrierKind::View, name: name.clone(), workflow: None };
        Subject::new(carrier, Some(Traced::View(name.clone())))
    };
    names.into_iter().map(subject).collect()
}

/// The drafts' nodes in development, and the deployed ones in production.
pub(super) async fn nodes(db: &mut Db, scope: &Scope, world: &World) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for (name, settings, nodes, studies) in stored::code_in(db, scope, world.env).await? {
        subjects.extend(
            Workflow { scope, world, name: &name, settings: &settings }.nodes(nodes, &studies)?,
        );
    }
    Ok(subjects)
}

pub(super) struct Workflow<'a> {
    pub scope: &'a Scope,
    pub world: &'a World,
    pub name: &'a str,
    pub settings: &'a WorkflowSettings,
}

impl Workflow<'_> {
    pub fn nodes(&self, nodes: Vec<Node>, studies: &[Study]) -> Result<Vec<Subject>> {
        let (params, mut subjects) = (sample_params(self.settings), Vec::new());
        for (node, study) in nodes.into_iter().zip(studies) {
            let (params, workflow) = (params(&node), Some(self.name.into()));
            let carrier = Carrier { kind: CarrierKind::Node, name: node.name, workflow };
            match node.task {
                Task::ZeroLoad | Task::Shell { .. } | Task::Python { .. } => {}
                Task::DatabaseSync { sync } => subjects.extend(self.copies(&carrier, &sync)?),
                task => subjects.push(self.node(carrier, task, study, &params)?),
            }
        }
        Ok(subjects)
    }

    fn node(
        &self,
        carrier: Carrier,
        task: Task,
        study: &Study,
        params: &Params,
    ) -> Result<Subject> {
        // A name that holds the date is another each day.
        let lasting = |table: &&String| !study.dated.contains(*table);
        let place = |table: &String| self.place(table);
        let mut reads: Vec<_> = study.reads.iter().filter(lasting).map(place).collect();
        let mut writes: Vec<_> = study.writes.iter().filter(lasting).map(place).collect();
        let code = match task {
            Task::Sql { code } => {
                expand_sql(&code, params, Dialect::Warehouse).ok().map(Traced::Script)
            }
            Task::Sync { job } => {
                reads.extend(Dataset::read_by(&job.reader).map(Place::of));
                writes.extend(Dataset::written_by(&job.writer.target).map(Place::of));
                job.expand(params).ok().map(|job| Traced::Sync(Box::new(job)))
            }
            _ => None,
        };
        let code = code.filter(|_| study.problem.is_none());
        Ok(Subject { reads, writes, ..Subject::new(carrier, code)? })
    }

    /// A study names the tables of either environment by the workspace.
    fn place(&self, table: &str) -> Place {
        let own = table.split_once('.').filter(|(schema, _)| *schema == self.scope.name);
        Place::Table(own.map_or_else(|| table.into(), |(_, bare)| self.world.qualified(bare)))
    }

    /// One for each table that a whole-database sync names. Its columns are known once it has run.
    fn copies(&self, carrier: &Carrier, sync: &DatabaseSync) -> Result<Vec<Subject>> {
        let tables = sync.tables.iter().filter_map(|choice| {
            let (database, table) = (choice.database.clone(), choice.table.clone());
            Some((SourceTable { database, table }.to_string(), sync.named_target(choice)?))
        });
        let groups = sync.shards.iter().map(|group| group.target.trim().to_lowercase());
        let copy = |(object, target): (String, String)| {
            Ok(Subject {
                reads: vec![Place::External { source: sync.source.trim().to_lowercase(), object }],
                writes: vec![Place::Table(self.world.qualified(&target))],
                ..Subject::new(carrier.clone(), None)?
            })
        };
        tables.chain(groups.map(|target| (target.clone(), target))).map(copy).collect()
    }
}
