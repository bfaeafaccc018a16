//! The topics that a delivery needs.

use headrace_api::{Problem, Result};
use kafka_protocol::{
    ResponseError as Code,
    messages::{
        CreateTopicsRequest, DescribeConfigsRequest,
        create_topics_request::{CreatableTopic, CreatableTopicConfig},
        describe_configs_request::DescribeConfigsResource,
    },
};

use super::{
    Cluster, Topic,
    dialer::ANY,
    errors::{Retries, check},
    text, topic_name,
};

const POLICY: &str = "cleanup.policy";
/// The segment that is being written is never compacted, so it is kept small.
const COMPACTED: [(&str, &str); 2] = [(POLICY, "compact"), ("segment.bytes", "52428800")];
const TOPIC_RESOURCE: i8 = 2;
const CLUSTER_DEFAULT: i32 = -1;

impl Cluster {
    /// Gives a topic that has been looked up, and creates it if it wasn't there.
    pub async fn ensure_topic(&mut self, name: &str, is_compacted: bool) -> Result<Topic> {
        if let Some(topic) = self.known(name) {
            return Ok(topic.clone());
        }
        let missing = format!("There is no topic `{name}`.");
        let can_create = self.offers::<CreateTopicsRequest>();
        if can_create {
            self.create(name, is_compacted).await?;
        } else if is_compacted {
            return Err(Problem::unavailable(missing)
                .fix("Create it with one partition and `cleanup.policy=compact`."));
        }
        let mut retries = Retries::new();
        loop {
            let outcome = self.describe(&[name], !can_create).await;
            if let Some(topic) = self.known(name) {
                return Ok(topic.clone());
            }
            let missing = Problem::interrupted(&missing).fix("Create it.");
            retries.after(outcome.err().unwrap_or(missing), &self.control).await?;
        }
    }

    /// Whether retention removes the topic's messages. False on a broker that can't be asked.
    pub async fn expires(&mut self, name: &str) -> Result<bool> {
        if !self.offers::<DescribeConfigsRequest>() {
            return Ok(false);
        }
        let topic = DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(name))
            .with_configuration_keys(Some(vec![POLICY.into()]));
        let request = DescribeConfigsRequest::default().with_resources(vec![topic]);
        let results = self.send(ANY, request).await?.results;
        for result in &results {
            check(result.error_code, || format!("the settings of the topic `{name}`"))
                .map_err(|problem| problem.fix("Allow the account DescribeConfigs there."))?;
        }
        let mut policies = results.iter().flat_map(|it| &it.configs).flat_map(|it| &it.value);
        Ok(policies.any(|policy| policy.contains("delete")))
    }

    async fn create(&mut self, name: &str, is_compacted: bool) -> Result<()> {
        let config = |(name, value): (&'static str, &'static str)| {
            CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into()))
        };
        let topic = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(if is_compacted { 1 } else { CLUSTER_DEFAULT })
            .with_replication_factor(CLUSTER_DEFAULT as i16)
            .with_configs(if is_compacted { COMPACTED.map(config).into() } else { Vec::new() });
        let request =
            CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(15_000);
        let results = self.send(self.controller, request).await?.topics;
        let mut codes = results.iter().map(|it| it.error_code);
        let code = codes.find(|code| *code != Code::TopicAlreadyExists.code()).unwrap_or(0);
        check(code, || format!("the new topic `{name}`"))
            .map_err(|problem| problem.fix("Create the topic, or let the account do so."))
    }
}
