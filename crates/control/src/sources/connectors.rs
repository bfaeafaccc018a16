//! What the control plane asks of the connectors, which it doesn't link.

use headrace_api::{
    Result,
    connector::{Connector, ConnectorReader, ListConnectors, ReadSourceUrl, SplitUrl},
    source::{Connection, Credentials},
};

use crate::{Control, access::Permit};

/// None of these contacts anything.
pub struct Connectors {
    pub list: fn() -> Vec<Connector>,
    pub from_url: fn(&str) -> Result<(Connection, Credentials)>,
    /// Gives the connection as it is stored. Without credentials, the saved ones are to stay.
    pub check: fn(Connection, Option<&Credentials>) -> Result<Connection>,
    pub check_reader: fn(&ConnectorReader) -> Result<()>,
}

pub async fn list(control: Control, _: Permit, _: ListConnectors) -> Result<Vec<Connector>> {
    Ok((control.settings.connectors.list)())
}

pub async fn read_url(control: Control, _: Permit, request: ReadSourceUrl) -> Result<SplitUrl> {
    let (connection, credentials) = (control.settings.connectors.from_url)(request.url.expose())?;
    Ok(SplitUrl { connection, credentials })
}
