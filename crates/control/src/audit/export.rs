//! The trail as a file, a piece at a time.

use chrono::SecondsFormat;
use headrace_api::{
    Env, Result,
    audit::{AuditEvent, AuditFilter, AuditFormat, ExportAudit, ExportWorkspaceAudit},
    problem::OrInternal,
    spreadsheet::guarded,
};

use super::{Event, search::Search};
use crate::{
    Control,
    access::{Admin, Permit, Scope},
};

const PIECE_EVENTS: usize = 2000;
/// Spreadsheets take a file without the first mark for their system's legacy encoding.
const CSV_START: &str = "\u{feff}id,at,user,workspace,env,action,object,detail\n";

/// Holds no transaction between its pieces, so a slow reader holds nothing up.
pub struct Export {
    control: Control,
    search: Search,
    pub format: AuditFormat,
    has_begun: bool,
}

pub async fn of_installation(
    control: Control,
    admin: Admin,
    request: ExportAudit,
) -> Result<Export> {
    let event = admin.0.did("audit.export", "installation");
    Export::begin(control, None, event, &request.filter(), request.format).await
}

pub async fn of_workspace(
    control: Control,
    permit: Permit,
    request: ExportWorkspaceAudit,
) -> Result<Export> {
    let event = permit.did("audit.export", &permit.workspace.name);
    Export::begin(control, Some(&permit.workspace), event, &request.filter(), request.format).await
}

impl Export {
    async fn begin(
        control: Control,
        scope: Option<&Scope>,
        event: Event<'_>,
        filter: &AuditFilter,
        format: AuditFormat,
    ) -> Result<Self> {
        let search = Search::new(scope, filter)?;
        let mut detail = format!("as {format}");
        detail.extend(filter.criteria().iter().map(|(name, value)| format!(", {name} {value}")));
        let mut db = control.store.write().await?;
        event.detail(detail).record(&mut db).await?;
        db.commit().await?;
        Ok(Self { control, search, format, has_begun: false })
    }

    /// Whole lines, and none at the end.
    pub async fn next_piece(&mut self) -> Result<Option<Vec<u8>>> {
        if !std::mem::replace(&mut self.has_begun, true) && self.format == AuditFormat::Csv {
            return Ok(Some(CSV_START.into()));
        }
        while self.search.rest.is_some() {
            let events = self.search.step(&self.control, PIECE_EVENTS).await?;
            match self.format {
                _ if events.is_empty() => {}
                AuditFormat::Csv => return as_csv(&events).map(Some),
                AuditFormat::JsonLines => return as_json_lines(&events).map(Some),
            }
        }
        Ok(None)
    }
}

fn as_csv(events: &[AuditEvent]) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for AuditEvent { id, at, user, workspace, env, action, object, detail } in events {
        let (id, at) = (id.to_string(), at.to_rfc3339_opts(SecondsFormat::Millis, true));
        let (workspace, env) = (workspace.as_deref().unwrap_or(""), env.map_or("", Env::as_str));
        let fields: [&str; 8] = [&id, &at, user, workspace, env, action, object, detail];
        let fields = fields.map(guarded);
        csv.write_record(fields.iter().map(|field| field.as_bytes())).or_internal()?;
    }
    csv.into_inner().or_internal()
}

fn as_json_lines(events: &[AuditEvent]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for event in events {
        serde_json::to_writer(&mut lines, event).or_internal()?;
        lines.push(b'\n');
    }
    Ok(lines)
}
