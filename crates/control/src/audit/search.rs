//! Reading the trail, newest first, in steps whose cost doesn't grow with its length.

use std::time::{Duration, Instant};

use headrace_api::{
    Problem, Result, Uuid,
    audit::{
        AuditEvent, AuditFilter, AuditPage, ListAudit, ListWorkspaceAudit, PAGE_SIZE, SearchAudit,
        SearchWorkspaceAudit,
    },
};

use super::criteria::{Criteria, Place};
use crate::{
    Control,
    access::{Admin, Permit, Scope},
    store::Row,
};

/// How many events one step looks at.
const STRETCH: usize = 20_000;
/// After this long, a search answers with what it has and tells where to go on.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct Search {
    criteria: Criteria,
    /// What is left to look at lies before this. Absent once nothing is.
    pub rest: Option<Place>,
}

impl Search {
    pub fn new(scope: Option<&Scope>, filter: &AuditFilter) -> Result<Self> {
        let criteria = Criteria::new(scope, filter)?;
        Ok(Self { rest: Some(criteria.end), criteria })
    }

    /// The next matches, which may be none although more follow. `most` is at least 1.
    pub async fn step(&mut self, control: &Control, most: usize) -> Result<Vec<AuditEvent>> {
        let (criteria, Some(end)) = (&self.criteria, self.rest) else { return Ok(Vec::new()) };
        let Criteria { start, indexed, others, .. } = criteria;
        let db = &mut *control.store.read().await?;
        let mut last = None;
        if !others.is_empty() {
            let limit = format!("1 OFFSET {STRETCH}");
            let select = criteria.select("happened_at, id", (*start, end), indexed, &limit);
            last = select.first(db, place).await?;
        }
        let (stretch, limit) = ((last.unwrap_or(*start), end), (most + 1).to_string());
        let select = criteria.select("*", stretch, &format!("{indexed}{others}"), &limit);
        let mut events = select.all(db, event).await?;
        if events.len() > most {
            events.truncate(most);
            last = events.last().map(|event| Place { at: event.at, id: event.id });
        }
        self.rest = last;
        Ok(events)
    }
}

async fn page(
    control: &Control,
    scope: Option<&Scope>,
    filter: &AuditFilter,
    before: Option<Uuid>,
) -> Result<AuditPage> {
    let mut search = Search::new(scope, filter)?;
    if let Some(before) = before {
        let found = sql!(
            "SELECT happened_at, id FROM audit WHERE id = $1 AND ($2 IS NULL OR workspace_id = $2)",
            before,
            scope.map(|scope| scope.id)
        );
        let found = found.first(&mut *control.store.read().await?, place).await?;
        let unknown = || Problem::not_found("event", before).fix("Start again from the newest.");
        search.rest = search.rest.min(Some(found.ok_or_else(unknown)?));
    }
    let began = Instant::now();
    let mut events = search.step(control, PAGE_SIZE).await?;
    while search.rest.is_some() && events.len() < PAGE_SIZE && began.elapsed() < PATIENCE {
        events.extend(search.step(control, PAGE_SIZE - events.len()).await?);
    }
    let (next, reached) = search.rest.map(|place| (place.id, place.at)).unzip();
    Ok(AuditPage { events, next, reached })
}

pub async fn list(control: Control, _: Admin, request: ListAudit) -> Result<Vec<AuditEvent>> {
    Ok(page(&control, None, &AuditFilter::default(), request.before).await?.events)
}

pub async fn list_in_workspace(
    control: Control,
    permit: Permit,
    request: ListWorkspaceAudit,
) -> Result<Vec<AuditEvent>> {
    let (scope, all) = (Some(&permit.workspace), AuditFilter::default());
    Ok(page(&control, scope, &all, request.before).await?.events)
}

pub async fn find(control: Control, _: Admin, request: SearchAudit) -> Result<AuditPage> {
    page(&control, None, &request.filter(), request.before).await
}

pub async fn find_in_workspace(
    control: Control,
    permit: Permit,
    request: SearchWorkspaceAudit,
) -> Result<AuditPage> {
    page(&control, Some(&permit.workspace), &request.filter(), request.before).await
}

fn place(row: &Row) -> Result<Place> {
    Ok(Place { at: row.get("happened_at")?, id: row.get("id")? })
}

fn event(row: &Row) -> Result<AuditEvent> {
    Ok(AuditEvent {
        id: row.get("id")?,
        at: row.get("happened_at")?,
        user: row.get("user_name")?,
        workspace: row.get("workspace_name")?,
        env: row.get("env")?,
        action: row.get("action")?,
        object: row.get("object")?,
        detail: row.get("detail")?,
    })
}
