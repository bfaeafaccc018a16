//! Several servers on one PostgreSQL database and one bucket.

mod servers;
mod tutorial;

use headrace_api::server::ListServers;
use url::Url;

use crate::support::{Balancer, Database, Launch, Server, User, bucket::TestBucket};

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// What the servers of one installation share.
struct Site {
    /// The servers' way to the database.
    link: Balancer,
    database: Database,
    bucket: TestBucket,
}

impl Site {
    async fn create() -> Self {
        let (database, bucket) = (Database::create().await, TestBucket::create().await);
        Self { link: Balancer::start(vec![address_in(&database.url)]), database, bucket }
    }

    fn database_url(&self) -> String {
        let mut url = Url::parse(&self.database.url).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(self.link.port())).unwrap();
        url.into()
    }

    /// A server that is taken for dead after four and a half seconds.
    fn launch(&self) -> Launch {
        let mut launch = Launch::default();
        launch.arguments.extend(["--database-url".into(), self.database_url()]);
        launch.arguments.extend(self.bucket.arguments());
        launch.variables.extend(self.bucket.variables());
        launch.variables.push(("HEADRACE_SECRET_KEY", KEY.into()));
        launch.variables.push(("HEADRACE_TEST_BEAT", "300".into()));
        launch
    }
}

/// Starts a server that keeps the time of `first`.
async fn beside(first: &Server, mut launch: Launch) -> Server {
    let clock = first.clock_file().display().to_string();
    launch.variables.push(("HEADRACE_TEST_CLOCK", clock));
    Server::launch(launch).await
}

fn address_in(url: &str) -> String {
    let url = Url::parse(url).unwrap();
    format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432))
}

/// Waits until just these servers are listed, in this order, and the first leads.
async fn lineup_is(admin: &User, servers: &[&Server]) {
    let expected = servers.iter().enumerate().map(|(at, it)| (address_in(&it.url), at == 0));
    let expected: Vec<_> = expected.collect();
    admin
        .watch_until(ListServers {}, |listed| {
            listed.iter().map(|it| (it.address.clone(), it.leads)).eq(expected.iter().cloned())
        })
        .await;
}
