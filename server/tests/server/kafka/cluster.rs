//! librdkafka's mock cluster, in a process of Python's.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    sync::Mutex,
};

use serde_json::{Value, json};

use crate::support::required_variable;

pub const PRODUCE: i16 = 0;
pub const FETCH: i16 = 1;
pub const END_TRANSACTION: i16 = 26;

/// Stops when it is dropped.
pub struct Cluster {
    pub brokers: String,
    process: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Cluster {
    /// Three brokers, which ask for nothing.
    pub fn start() -> Self {
        Self::launch(&[])
    }

    /// One broker that asks for TLS, and for the user `a=b,c` with this password. Its certificate
    /// signs itself, and goes into `folder` as `kafka.crt`. Only this one hides what isn't
    /// committed, and creates a topic when it is asked to, by default with three partitions.
    pub fn start_locked(folder: &Path, password: &str) -> Self {
        let [certificate, key] =
            ["kafka.crt", "kafka.key"].map(|it| folder.join(it).display().to_string());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kafka \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        let mut openssl = Command::new("openssl");
        let made = openssl.args(request.split(' ')).args(["-out", &certificate, "-keyout", &key]);
        assert!(made.output().unwrap().status.success());
        Self::launch(&[&certificate, &key, password])
    }

    fn launch(arguments: &[&str]) -> Self {
        let mut python = Command::new(required_variable("HEADRACE_TEST_PYTHON"));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/kafka/cluster.py");
        python.args(["-B", "-X", "utf8", script]).args(arguments);
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let brokers = answer(&mut output).as_str().unwrap().into();
        Self { brokers, process: Mutex::new((process, output)) }
    }

    pub fn url(&self) -> String {
        format!("kafka://{}", self.brokers)
    }

    pub fn create(&self, topic: &str, partitions: u32) {
        self.ask(json!(["create", topic, partitions]));
    }

    pub fn delete(&self, topic: &str) {
        self.ask(json!(["call", "topic_delete", topic]));
    }

    pub fn move_leader(&self, topic: &str, partition: u32, broker: u32) {
        self.ask(json!(["call", "partition_set_leader", topic, partition, broker]));
    }

    /// Removes the messages before an offset, as retention does.
    pub fn expire(&self, topic: &str, partition: u32, before: u64) {
        self.ask(json!(["expire", topic, partition, before]));
    }

    /// Answers the next requests of a kind with these error codes. 0 lets one through.
    pub fn fail(&self, request: i16, codes: &[i16]) {
        self.ask(json!(["fail", request, codes]));
    }

    /// A message has a `value`, and perhaps a `key`, a `partition` and a `timestamp`. `how` is a
    /// compression, or `commit` or `abort` for a transaction.
    pub fn produce(&self, topic: &str, how: &str, messages: impl IntoIterator<Item = Value>) {
        self.ask(json!(["produce", topic, Vec::from_iter(messages), how]));
    }

    /// The committed messages, each with its `partition`, `key` and `value`.
    pub fn consume(&self, topic: &str) -> Vec<Value> {
        serde_json::from_value(self.ask(json!(["consume", topic, "read_committed"]))).unwrap()
    }

    /// How many messages were ever written, committed or not.
    pub fn written(&self, topic: &str) -> usize {
        self.ask(json!(["consume", topic, "read_uncommitted"])).as_array().unwrap().len()
    }

    pub fn stop_failing(&self, request: i16) {
        self.ask(json!(["call", "clear_request_errors", request]));
    }

    fn ask(&self, command: Value) -> Value {
        let (process, output) = &mut *self.process.lock().unwrap();
        process.stdin.as_ref().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
        answer(output)
    }
}

fn answer(output: &mut impl BufRead) -> Value {
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    serde_json::from_str(&line).expect("the mock cluster answers")
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let (process, _) = self.process.get_mut().unwrap_or_else(|it| it.into_inner());
        let _ = process.kill().and_then(|()| process.wait());
    }
}
