//! A database of a test's own on the shared MongoDB server, with a user who may only read it.

use std::io::{Read, Write};

use mongodb::{
    Client, Collection, Database,
    bson::{Document, doc},
    options::{AuthMechanism, ClientOptions},
};
use url::Url;

use crate::Listener;

const VARIABLE: &str = "HEADRACE_TEST_MONGODB_URL";

/// The database and the user go when this is dropped.
pub struct TestMongo {
    /// With every right.
    pub root: Client,
    pub database: Database,
    pub password: String,
    pub port: u16,
    host: String,
}

impl TestMongo {
    pub async fn start() -> Self {
        let (root, url) = (root().await, Url::parse(&root_url()).expect("a URL of one host"));
        let database = root.database(&format!("test_{:016x}", rand::random::<u64>()));
        let password = format!("canary{:016x}", rand::random::<u64>());
        let user = doc! {
            "createUser": "reader",
            "pwd": &password,
            "roles": ["read"],
            "mechanisms": ["SCRAM-SHA-1"],
        };
        database.run_command(user).await.expect("a new user");
        let (host, port) = (url.host_str().expect("a host").into(), url.port().unwrap_or(27017));
        Self { root, database, password, port, host }
    }

    pub fn url(&self) -> String {
        self.url_at(&format!("{}:{}", self.host, self.port))
    }

    pub fn url_at(&self, hosts: &str) -> String {
        format!("mongodb://reader:{}@{hosts}/{}", self.password, self.database.name())
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }

    pub async fn run(&self, command: Document) -> Document {
        self.database.run_command(command).await.expect("the command succeeds")
    }

    /// Creates the collection too, even for no documents.
    pub async fn insert(&self, name: &str, documents: impl IntoIterator<Item = Document>) {
        let documents = Vec::from_iter(documents);
        if documents.is_empty() {
            self.run(doc! { "create": name }).await;
        } else {
            self.collection(name).insert_many(documents).await.expect("the documents go in");
        }
    }
}

/// A member of a replica set that only ever says that `primary`, a `host:port`, is the primary.
pub fn mongo_secondary(primary: &str) -> Listener {
    const OP_MSG: u32 = 2013;
    let hello = doc! {
        "ok": 1.0, "helloOk": true, "isWritablePrimary": false, "secondary": true,
        "setName": "mock", "hosts": [primary], "primary": primary,
        "minWireVersion": 0, "maxWireVersion": 21,
        "maxBsonObjectSize": 16 << 20, "maxMessageSizeBytes": 48_000_000, "maxWriteBatchSize": 1000,
    };
    // No flags, and one section that is a document.
    let body = [vec![0; 5], hello.to_vec().expect("a document")].concat();
    Listener::start(move |mut client| {
        loop {
            let mut head = [[0; 4]; 4];
            client.read_exact(head.as_flattened_mut())?;
            let [length, request, ..] = head.map(u32::from_le_bytes);
            client.read_exact(&mut vec![0; length as usize - 16])?;
            let head = [16 + body.len() as u32, 0, request, OP_MSG].map(u32::to_le_bytes);
            client.write_all(&[head.as_flattened(), &body].concat())?;
        }
    })
}

fn root_url() -> String {
    std::env::var(VARIABLE)
        .unwrap_or_else(|_| panic!("{VARIABLE} is not set. Run the tests with `./x test`."))
}

async fn root() -> Client {
    let mut options = ClientOptions::parse(root_url()).await.expect("a MongoDB URL");
    // Unoptimised, this one takes the least time to sign in with.
    options.credential.iter_mut().for_each(|it| it.mechanism = Some(AuthMechanism::ScramSha1));
    Client::with_options(options).expect("a client")
}

impl Drop for TestMongo {
    fn drop(&mut self) {
        let name = self.database.name().to_owned();
        let remove = async move {
            let database = root().await.database(&name);
            database.run_command(doc! { "dropUser": "reader" }).await.and(database.drop().await)
        };
        // The test's own runtime may be ending, and its client with it.
        let _ = std::thread::spawn(|| tokio::runtime::Runtime::new().map(|it| it.block_on(remove)))
            .join();
    }
}
