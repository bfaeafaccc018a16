//! What a table follows: a topic, or one source table's records in a topic that several share.

use headrace_api::{
    Problem, ProblemKind, Result, Uuid,
    source::SourceColumn,
    stream::{Selection, SourceTable},
    words::joined,
};
use serde::{Deserialize, Serialize};

use super::{OWN, layout::Layout};
use crate::kafka::{
    client::{Bound, Cluster, Message, Span, Topic},
    formats::{Decoder, Event, PLAIN_KEY, Reason, Record},
    read::{both_ends, visit},
    settings::{Following, Format, check_topic},
};

const SAMPLED: i64 = 2_000;
const MOST_SAMPLED_BYTES: usize = 16 << 20;
/// How far a topic is searched for a table's first record.
const MOST_SEARCHED_BYTES: usize = 256 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subject {
    pub topic: String,
    pub topic_id: Uuid,
    /// The settings that its rows depend on.
    pub reading: String,
    /// As `orders` or `shop.orders`, in a topic that tables share.
    pub only: Option<String>,
    /// The source table of its records.
    pub origin: Option<String>,
    pub layout: Layout,
}

pub struct Found {
    pub subject: Subject,
    pub spans: Vec<Span>,
}

impl Following {
    pub(super) fn reading(&self) -> String {
        format!("{:?} {}", self.format, self.key.join(","))
    }
}

impl Subject {
    /// Whether a record is about its table. One that doesn't tell is, in a topic of its own.
    pub fn takes(&self, record: &Record) -> bool {
        let (Some(only), origin) = (&self.only, record.origin.as_deref()) else { return true };
        let within = origin.and_then(|origin| origin.strip_suffix(only.as_str()));
        within.is_some_and(|within| within.is_empty() || within.ends_with('.'))
    }

    pub fn mixed(&self, other: &str) -> Problem {
        let (topic, own) = (&self.topic, self.origin.as_deref().unwrap_or_default());
        Problem::invalid(format!(
            "`{topic}` has the changes of both `{own:.200}` and `{other:.200}`."
        ))
        .fix(format!("Choose each by itself, as in `{topic}.{own:.200}`."))
    }
}

/// Finds a selection's topic, and its columns from some messages and those that are `stored`.
///
/// The problem's kind is `Throttled` while a topic of change records has none.
pub async fn find(
    cluster: &mut Cluster,
    following: &Following,
    selection: &Selection,
    stored: Vec<SourceColumn>,
) -> Result<Found> {
    let (topic, only) = locate(cluster, &selection.from, following.format != Format::Json).await?;
    let spans = cluster.spans(&topic, Bound::Stable).await?;
    let subject = Subject {
        topic: topic.name.to_string(),
        topic_id: topic.id,
        reading: following.reading(),
        only,
        origin: None,
        layout: Layout::new(stored, selection.exclude.clone()),
    };
    let decoder = Decoder::new(following.format);
    let mut sample = Sample {
        subject,
        decoder,
        key: following.key.clone(),
        has_rows: false,
        fault: None,
        mixed: None,
    };
    sample.subject.layout.columns.iter_mut().for_each(|column| column.primary_key = false);
    if following.format == Format::Json {
        sample.key = PLAIN_KEY.map(|fact| fact.name().into()).into();
        sample.add(0, Message { offset: 0, time: 0, key: None, value: None });
    }
    for some in both_ends(&spans, SAMPLED) {
        let mut bytes = 0;
        visit(cluster, some, |partition, message| {
            bytes += sample.add(partition, message);
            bytes < MOST_SAMPLED_BYTES
        })
        .await?;
    }
    if !sample.has_rows && sample.fault.is_none() {
        let mut bytes = 0;
        visit(cluster, spans.clone(), |partition, message| {
            bytes += sample.add(partition, message);
            !sample.has_rows && bytes < MOST_SEARCHED_BYTES
        })
        .await?;
    }
    Ok(Found { subject: sample.finish()?, spans })
}

/// A name is cut at its first dot wherever it is typed, so it is put together again here.
async fn locate(
    cluster: &mut Cluster,
    SourceTable { database, table }: &SourceTable,
    may_share: bool,
) -> Result<(Topic, Option<String>)> {
    let name = if database == OWN { table.clone() } else { format!("{database}.{table}") };
    if check_topic(&name).is_ok()
        && let Ok(topic) = cluster.topic(&name).await
    {
        return Ok((topic, None));
    }
    let cuts = name.rmatch_indices('.').map(|(at, _)| at).filter(|_| may_share);
    let mut topics = Vec::from_iter([name.len()].into_iter().chain(cuts).map(|end| &name[..end]));
    topics.retain(|topic| check_topic(topic).is_ok());
    // An account that may not see a name is told so whether or not there is such a topic.
    let all = cluster.topic_names().await?;
    let Some(topic) = topics.into_iter().find(|topic| all.iter().any(|it| it == topic)) else {
        return Err(Problem::new(
            ProblemKind::NotFound,
            format!("There is no topic `{name:.249}`."),
        )
        .fix("Check its spelling and case, and that the account may describe it.")
        .suggest(&name, all.iter().map(String::as_str)));
    };
    Ok((cluster.topic(topic).await?, name.get(topic.len() + 1..).map(Into::into)))
}

struct Sample {
    subject: Subject,
    decoder: Decoder,
    key: Vec<String>,
    has_rows: bool,
    fault: Option<Reason>,
    mixed: Option<Problem>,
}

impl Sample {
    /// Gives the message's size.
    fn add(&mut self, partition: i32, message: Message) -> usize {
        if let Err(reason) = self.try_add(partition, message) {
            self.fault.get_or_insert(reason);
        }
        message.value.map_or(1, <[u8]>::len)
    }

    fn try_add(&mut self, partition: i32, message: Message) -> Result<(), Reason> {
        let (record, subject) =
            (self.decoder.decode(partition, message, false)?, &mut self.subject);
        let Event::Rows(rows) = &record.event else { return Ok(()) };
        if !subject.takes(&record) {
            return Ok(());
        }
        if let Some(origin) = &record.origin
            && subject.origin.get_or_insert_with(|| origin.clone()) != origin
        {
            self.mixed = Some(subject.mixed(origin));
        }
        if let Some(grown) = subject.layout.place(rows)?.grown {
            subject.layout = grown;
        }
        if self.key.is_empty() {
            self.key = record.key.iter().map(|name| name.to_string()).collect();
        }
        self.has_rows |= rows.iter().any(|row| !row.is_key_only);
        Ok(())
    }

    fn finish(self) -> Result<Subject> {
        let Self { mut subject, key, .. } = self;
        let topic = subject.topic.clone();
        self.mixed.map_or(Ok(()), Err)?;
        match (self.has_rows, self.fault, &subject.only) {
            (true, ..) => {}
            (false, Some(reason), _) => {
                return Err(Problem::invalid(format!(
                    "No message of `{topic}` can be read. {reason}"
                ))
                .fix("Set `format` to that of its messages."));
            }
            (false, None, Some(only)) => {
                return Err(Problem::invalid(format!(
                    "No record of `{only}` was found in `{topic}`."
                ))
                .fix("Check the table's spelling, or add it once it has had a change."));
            }
            (false, None, None) => {
                let message = format!("`{topic}` has no change record yet to tell its columns.");
                return Err(Problem::new(ProblemKind::Throttled, message));
            }
        }
        subject.layout.columns.iter_mut().for_each(|it| it.primary_key = key.contains(&it.name));
        if key.is_empty() {
            return Err(Problem::invalid(format!("The records of `{topic}` name no key."))
                .fix("List the columns that identify a row in the setting `key`."));
        }
        let lacking = key.iter().filter(|name| subject.layout.key().all(|own| own != *name));
        let lacking = Vec::from_iter(lacking.map(|name| format!("`{name:.100}`")));
        if !lacking.is_empty() {
            let lacking = joined(lacking, "and");
            return Err(Problem::invalid(format!(
                "`{topic}` is read without its key's {lacking}."
            ))
            .fix("Leave no column of the key out, and check the setting `key`."));
        }
        Ok(subject)
    }
}
