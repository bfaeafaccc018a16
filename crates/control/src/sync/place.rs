//! What each side of a job may reach.

use headrace_api::{
    Problem, Result,
    job::{OpenSource, Place},
    source::SourceKind,
    sync::{Reader, Store, Target},
};

use super::Setting;
use crate::{sources, store::Db, uploads};

impl Setting<'_> {
    pub async fn place_to_read(&self, db: &mut Db, reader: &Reader) -> Result<Place> {
        if let Reader::Connector(reader) = reader {
            (self.control.settings.connectors.check_reader)(reader)
                .map_err(|problem| problem.within("reader"))?;
        }
        let store = if let Reader::File(file) = reader { Some(file.store) } else { None };
        if let Some(files) = &self.files {
            return match store {
                Some(Store::Folder) => Ok(Place::Uploads(files.clone())),
                _ => {
                    Err(Problem::invalid("Files are sent along, but the job names no local path.")
                        .field("files"))
                }
            };
        }
        let place = match (reader.source(), reader) {
            (Some((_, kind)), _) if !reader.shards().is_empty() => {
                self.shard_sources(db, reader, kind).await.map(Place::Shards)
            }
            (Some((name, kind)), _) => self.source(db, name, kind, "reads").await.map(Place::from),
            (_, Reader::File(file)) if file.store == Store::Uploads => {
                uploads::matching(self, db, file).await.map(Place::Uploads)
            }
            (_, Reader::File(_)) => Ok(Place::Folders(self.control.settings.readable.clone())),
            (_, Reader::Warehouse(_)) => Ok(self.warehouse()),
            _ => Ok(Place::None),
        };
        place.map_err(|problem| problem.within("reader"))
    }

    pub async fn place_to_write(&self, db: &mut Db, target: &Target) -> Result<Place> {
        let place = match (target.source(), target) {
            (Some((name, kind)), _) => self.source(db, name, kind, "writes").await.map(Place::from),
            (_, Target::File(_)) => Ok(Place::Folders(self.control.settings.writable.clone())),
            (_, Target::Warehouse(_)) => Ok(self.warehouse()),
            _ => Ok(Place::None),
        };
        place.map_err(|problem| problem.within("writer.target"))
    }

    fn warehouse(&self) -> Place {
        Place::Warehouse { schema: self.permit.workspace.schema(self.env) }
    }

    async fn shard_sources(
        &self,
        db: &mut Db,
        reader: &Reader,
        kind: SourceKind,
    ) -> Result<Vec<OpenSource>> {
        let mut sources = Vec::new();
        for name in reader.sources() {
            let field = if sources.is_empty() { "source" } else { "shards" };
            sources.push(self.source(db, name, kind, "reads").await.map_err(|it| it.field(field))?);
        }
        Ok(sources)
    }

    async fn source(
        &self,
        db: &mut Db,
        name: &str,
        kind: SourceKind,
        verb: &str,
    ) -> Result<OpenSource> {
        let source = match self.inline_sources.iter().find(|source| source.name == name) {
            Some(inline) => inline.clone(),
            None => sources::open(self.control, db, &self.permit.workspace, self.env, name)
                .await
                .map_err(|problem| problem.field("source"))?,
        };
        if source.connection.kind() == kind {
            return Ok(source);
        }
        let (is, needed) = (source.connection.kind_name(), kind.label());
        Err(Problem::invalid(format!(
            "The data source `{}` is of the kind {is}, but the job {verb} {needed}.",
            source.name
        ))
        .fix("Choose a data source of that kind.")
        .field("source"))
    }
}
