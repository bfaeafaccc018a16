//! The connection test, the preview, and the start of a scan.

use async_trait::async_trait;
use headrace_api::{
    Problem, Result,
    params::Params,
    source::{Check, PREVIEW_ROWS},
    sync::Reader,
    table::Column,
};
use tokio::runtime::Handle;

use super::{
    Rest,
    client::Client,
    page::Page,
    pager::Pager,
    rows::{Rows, Start},
    settings::Login,
};
use crate::{
    Parallelism, Sample, Scan, Source,
    connector::Link,
    records::{Records, Survey},
    source::{failed, of_source, passed},
};

const TOKEN: &str = "Get a token";
const REACH: &str = "Reach the server";
const SIGN_IN: &str = "Sign in";

/// The columns are learnt from the first pages, up to any of these.
const SAMPLE_PAGES: usize = 5;
const SAMPLE_RECORDS: usize = 1000;
const SAMPLE_BYTES: usize = 8 << 20;

pub struct RestSource(pub Link<Rest>);

impl RestSource {
    /// Reads the first pages. A problem after their records is given beside them.
    async fn start(&self, reader: &Reader, expected: &[Column]) -> Result<(Start, Result<()>)> {
        let (reader, reading) = self.0.reading(reader)?;
        let client = Client::new(&self.0).map_err(|it| of_source(&self.0.source.name, it))?;
        let mut pager = Pager::new(client, reader, reading)?;
        let (mut pages, mut outcome) = (Vec::<Page>::new(), Ok(()));
        while pages.len() < SAMPLE_PAGES
            && pages.iter().map(|page| page.records().len()).sum::<usize>() < SAMPLE_RECORDS
            && pages.iter().map(Page::bytes).sum::<usize>() < SAMPLE_BYTES
        {
            match pager.next().await {
                Ok(Some(page)) if page.records().len() == 0 => {}
                Ok(Some(page)) => pages.push(page),
                Ok(None) => break,
                Err(problem) if pages.is_empty() => return Err(problem),
                Err(problem) => {
                    outcome = Err(problem);
                    break;
                }
            }
        }
        let takes_all = reader.columns.is_empty() && expected.is_empty();
        let mut survey = Survey::default();
        let most = if takes_all { usize::MAX } else { SAMPLE_RECORDS };
        for record in pages.iter().flat_map(Page::records).take(most) {
            survey.add(record);
        }
        let columns = survey.columns(&pager.name, &reader.columns, expected)?;
        if columns.is_empty() && !pages.is_empty() {
            return Err(Problem::invalid(format!(
                "The records of `{}` are not objects with keys.",
                pager.name
            ))
            .fix("Check the path to the records.")
            .field("settings.records"));
        }
        let rows = Rows::new(&pager.name, Records::new(&columns, &survey), takes_all);
        let (control, runtime) = (self.0.control.clone(), Handle::current());
        Ok((Start { pager, pages, columns, rows, control, runtime }, outcome))
    }
}

#[async_trait]
impl Source for RestSource {
    async fn test(&self) -> Vec<Check> {
        let (address, mut checks) = (&self.0.address, Vec::new());
        let mut client = match Client::new(&self.0) {
            Ok(client) => client,
            Err(problem) => return vec![failed(REACH, problem)],
        };
        if address.login == Login::OAuth2 {
            if let Err(problem) = client.sign_in().await {
                return vec![failed(TOKEN, problem)];
            }
            checks.push(passed(TOKEN, &address.token_url));
        }
        let reply = match client.url(&address.test_path, &Params::new()) {
            Ok(url) => client.get(&url).await,
            Err(problem) => Err(problem.field("test_path")),
        };
        let status = match reply {
            Ok(reply) => reply.status,
            Err(problem) => return [checks, vec![failed(REACH, problem)]].concat(),
        };
        let refusal = Problem::unavailable(format!("The server answered {status}."));
        let has_path = !address.test_path.is_empty();
        let access = match status.as_u16() {
            200..300 if has_path => passed(SIGN_IN, format!("The server answered {status}.")),
            401 | 403 if has_path || status.as_u16() == 401 => {
                let field = match address.login {
                    Login::Nobody => "login",
                    Login::Token => "token",
                    Login::Basic => "password",
                    Login::OAuth2 => "scope",
                };
                failed(SIGN_IN, refusal.fix("Check the login, and its rights.").field(field))
            }
            _ if has_path => {
                failed(SIGN_IN, refusal.fix("Check the path to test.").field("test_path"))
            }
            _ => passed(
                SIGN_IN,
                format!("The base URL itself gives {status}. Set a path to test the login."),
            ),
        };
        checks.extend([passed(REACH, &address.base_url), access]);
        checks
    }

    /// An API has no list of its paths.
    async fn tables(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn preview(&self, reader: &Reader, _: bool) -> Result<Sample> {
        let (Start { pages, columns, mut rows, .. }, outcome) = self.start(reader, &[]).await?;
        pages
            .iter()
            .flat_map(Page::records)
            .take(PREVIEW_ROWS)
            .for_each(|record| rows.push(record));
        let note = |it: Problem| {
            format!("A run would fail. {} {}", it.message, it.fix.unwrap_or_default())
        };
        let (batches, notes) = (rows.take().into_iter().collect(), outcome.err().map(note));
        Ok(Sample { columns, batches, notes: notes.into_iter().collect(), ..Sample::default() })
    }

    /// A key that the first pages lack is not a dropped column, so none are given as `available`.
    async fn scan(&self, reader: &Reader, _: Parallelism, expected: &[Column]) -> Result<Scan> {
        let (start, outcome) = self.start(reader, expected).await?;
        outcome?;
        Ok(Scan {
            columns: start.columns.clone(),
            splits: vec![Box::new(start)],
            ..Scan::default()
        })
    }
}
