//! The brokers of a cluster, and which of them leads each partition.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
};

use futures::future::join_all;
use headrace_api::{Problem, ProblemKind, Result, Uuid};
use kafka_protocol::{
    ResponseError as Code,
    messages::{MetadataRequest, MetadataResponse, metadata_request::MetadataRequestTopic},
};

use super::{
    broker::Broker,
    dialer::{ANY, Dialer},
    errors::{Retries, check},
    request::Request,
    topic_name,
};
use crate::{
    Control,
    kafka::settings::{Address, Endpoint},
};

const NO_LEADER: i32 = -1;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition {
    pub topic: Arc<str>,
    pub index: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of `{}`", self.index, self.topic)
    }
}

#[derive(Debug, Clone)]
pub struct Topic {
    pub name: Arc<str>,
    /// Tells it from an earlier one of its name. Nil before Kafka 2.8.
    pub id: Uuid,
    leaders: Vec<i32>,
}

impl Topic {
    /// Whether it is the one that had this id, as far as that can be told.
    pub fn is(&self, id: Uuid) -> bool {
        self.id == id || self.id.is_nil() || id.is_nil()
    }

    pub fn partitions(&self) -> Vec<Partition> {
        let partition = |index| Partition { topic: self.name.clone(), index: index as i32 };
        (0..self.leaders.len()).map(partition).collect()
    }
}

/// Connects to a broker when it first needs it, and again after a failure.
pub struct Cluster {
    /// The data source's.
    name: String,
    address: Arc<Address>,
    pub(super) control: Control,
    pub(super) endpoints: BTreeMap<i32, Endpoint>,
    pub(super) controller: i32,
    topics: HashMap<Arc<str>, Topic>,
    brokers: HashMap<i32, Broker>,
}

impl Cluster {
    pub fn new(name: &str, address: Arc<Address>, control: Control) -> Self {
        let (endpoints, topics, brokers) = Default::default();
        Self { name: name.into(), address, control, endpoints, controller: ANY, topics, brokers }
    }

    /// Knows what this one knows, and has connections of its own.
    pub fn sibling(&self) -> Self {
        let new = Self::new(&self.name, self.address.clone(), self.control.clone());
        Self { endpoints: self.endpoints.clone(), topics: self.topics.clone(), ..new }
    }

    /// Without the cluster's own, in order.
    pub async fn topic_names(&mut self) -> Result<Vec<String>> {
        let all = self.metadata(MetadataRequest::default().with_topics(None)).await?.topics;
        let names = all.iter().filter(|it| !it.is_internal).filter_map(|it| it.name.as_ref());
        let mut names = Vec::from_iter(names.map(|name| name.to_string()));
        names.sort();
        Ok(names)
    }

    /// Connects to each broker that the cluster has named, and tells how many there are.
    pub async fn reach_all(&mut self) -> Result<usize> {
        let mut opening = Vec::new();
        for at in self.endpoints.values() {
            opening.push(Broker::open(at, &self.address));
        }
        join_all(opening).await.into_iter().collect::<Result<Vec<_>>>().map(|all| all.len())
    }

    /// As it is now. A problem of the kind `NotFound` means that there is none.
    pub async fn topic(&mut self, name: &str) -> Result<Topic> {
        self.look_up(&[name]).await?;
        self.known(name).cloned().ok_or_else(|| {
            Problem::new(ProblemKind::NotFound, format!("There is no topic `{name}`."))
                .fix("Check its spelling and case, or create it.")
        })
    }

    /// As it was last looked up.
    pub fn known(&self, name: &str) -> Option<&Topic> {
        self.topics.get(name)
    }

    /// Renews what is known of these topics, and forgets those that are gone.
    pub async fn look_up(&mut self, names: &[&str]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let mut retries = Retries::new();
        loop {
            match self.describe(names, false).await {
                // A cluster that has never answered is more likely mistyped than restarting.
                Err(problem) if !self.endpoints.is_empty() => {
                    retries.after(problem, &self.control).await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// As far as the brokers that have been asked anything tell.
    pub(super) fn offers<R: Request>(&self) -> bool {
        self.brokers.values().any(|broker| broker.version::<R>().is_some())
    }

    pub(super) fn by_leader<'a, T>(
        &self,
        items: impl IntoIterator<Item = (&'a Partition, T)>,
    ) -> BTreeMap<i32, Vec<(&'a Partition, T)>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (partition, item) in items {
            let topic = self.topics.get(&partition.topic);
            let leader = topic.and_then(|it| it.leaders.get(partition.index as usize));
            groups.entry(leader.copied().unwrap_or(NO_LEADER)).or_default().push((partition, item));
        }
        groups
    }

    /// Waits after a problem that may pass, and finds the partitions' leaders again.
    pub(super) async fn recover(
        &mut self,
        retries: &mut Retries,
        problem: Problem,
        partitions: &[&Partition],
    ) -> Result<()> {
        retries.after(problem, &self.control).await?;
        let mut names = Vec::from_iter(partitions.iter().map(|it| &*it.topic));
        names.sort_unstable();
        names.dedup();
        let ids = Vec::from_iter(
            names.iter().map(|name| self.known(name).map_or(Uuid::nil(), |it| it.id)),
        );
        self.look_up(&names).await?;
        match names
            .iter()
            .zip(ids)
            .find(|(name, id)| !self.known(name).is_some_and(|it| it.is(*id)))
        {
            Some((gone, _)) => {
                Err(Problem::interrupted(format!("The topic `{gone}` has been deleted.")))
            }
            None => Ok(()),
        }
    }

    pub(super) async fn send<R: Request>(&mut self, node: i32, request: R) -> Result<R::Response> {
        self.send_all(vec![(node, request)]).await.remove(0)
    }

    /// Asks several brokers at once.
    pub(super) async fn send_all<R: Request>(
        &mut self,
        requests: Vec<(i32, R)>,
    ) -> Vec<Result<R::Response>> {
        let brokers = Vec::from_iter(requests.iter().map(|it| self.brokers.remove(&it.0)));
        let mut asking = Vec::new();
        for ((node, request), broker) in requests.into_iter().zip(brokers) {
            asking.push(self.dialer().ask(node, broker, request));
        }
        let mut replies = Vec::new();
        for outcome in join_all(asking).await {
            replies.push(outcome.map(|(node, broker, reply)| {
                self.brokers.insert(node, broker);
                reply
            }));
        }
        replies
    }

    fn dialer(&self) -> Dialer<'_> {
        let Self { name, address, control, endpoints, .. } = self;
        Dialer { name, address, control, endpoints }
    }

    pub(super) async fn describe(&mut self, names: &[&str], may_create: bool) -> Result<()> {
        let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        let request = MetadataRequest::default()
            .with_topics(Some(names.iter().map(topic).collect()))
            .with_allow_auto_topic_creation(may_create);
        for found in self.metadata(request).await?.topics {
            let name: Arc<str> = found.name.as_ref().map_or("", |name| name.as_str()).into();
            if found.error_code == Code::UnknownTopicOrPartition.code() {
                self.topics.remove(&name);
                continue;
            }
            check(found.error_code, || format!("the topic `{name}`"))?;
            let mut partitions = found.partitions;
            partitions.sort_by_key(|it| it.partition_index);
            let leaders = partitions.iter().map(|it| it.leader_id.0).collect();
            self.topics.insert(name.clone(), Topic { name, id: found.topic_id, leaders });
        }
        Ok(())
    }

    async fn metadata(&mut self, request: MetadataRequest) -> Result<MetadataResponse> {
        let reply = self.send(ANY, request).await?;
        // Until it has heard from the controller, it would call every topic unknown.
        if reply.brokers.is_empty() {
            self.brokers.remove(&ANY);
            return Err(
                Problem::interrupted("The broker is still starting.").fix("Try again in a moment.")
            );
        }
        let endpoints = reply
            .brokers
            .iter()
            .map(|it| (it.node_id.0, Endpoint { host: it.host.to_string(), port: it.port as u16 }));
        self.endpoints = endpoints.collect();
        self.controller =
            Some(reply.controller_id.0).filter(|it| self.endpoints.contains_key(it)).unwrap_or(ANY);
        Ok(reply)
    }
}
