//! The kinds of data source: those built in, and one for each connector.

use headrace_api::{
    connector::Connector,
    source::{Connection, Source, SourceKind},
};

use crate::ui::Glyph;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind {
    BuiltIn(SourceKind),
    Connector(Box<Connector>),
}

impl Kind {
    pub fn all(connectors: &[Connector]) -> Vec<Self> {
        let built_in = SourceKind::ALL.iter().filter(|kind| **kind != SourceKind::Connector);
        let added = connectors.iter().map(|connector| Self::Connector(connector.clone().into()));
        built_in.copied().map(Self::BuiltIn).chain(added).collect()
    }

    pub fn of(connection: &Connection, connectors: &[Connector]) -> Self {
        let connector = connectors.iter().find(|it| it.name == connection.kind_name());
        connector.map_or(Self::BuiltIn(connection.kind()), |it| Self::Connector(it.clone().into()))
    }

    pub fn of_source(source: &Source, connectors: &[Connector]) -> Self {
        let connector = source.connector(connectors);
        connector.map_or(Self::BuiltIn(source.kind), |it| Self::Connector(it.clone().into()))
    }

    pub fn source_kind(&self) -> SourceKind {
        if let Self::BuiltIn(kind) = self { *kind } else { SourceKind::Connector }
    }

    pub fn label(&self) -> &str {
        match self {
            Self::BuiltIn(kind) => kind.label(),
            Self::Connector(connector) => &connector.label,
        }
    }

    /// Whether it can be reached through an SSH tunnel.
    pub fn tunnels(&self) -> bool {
        match self {
            Self::BuiltIn(kind) => matches!(kind, SourceKind::Mysql | SourceKind::Postgres),
            Self::Connector(connector) => connector.tunnels,
        }
    }

    pub fn glyph(&self) -> Glyph {
        match self.source_kind() {
            SourceKind::Mysql | SourceKind::Postgres => Glyph::Database,
            SourceKind::S3 => Glyph::Bucket,
            SourceKind::HttpFile => Glyph::Globe,
            SourceKind::Connector => Glyph::Plug,
        }
    }

    pub fn example_url(&self) -> &str {
        match self {
            Self::BuiltIn(SourceKind::Postgres) => "postgres://user:password@host:5432/database",
            Self::BuiltIn(SourceKind::HttpFile) => "https://host/folder",
            Self::BuiltIn(SourceKind::S3) => "s3://key:secret@bucket/folder",
            Self::BuiltIn(_) => "mysql://user:password@host:3306/database",
            Self::Connector(connector) => &connector.example_url,
        }
    }
}
