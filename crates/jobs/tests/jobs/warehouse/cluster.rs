//! A Ballista scheduler and two executors inside the test's process.

use std::{
    net::SocketAddr,
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use headrace_api::engine::Cluster;
use headrace_warehouse::sql::cluster::{Executor, Scheduler};
use tokio::net::TcpListener;

use super::Warehouse;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let (tell, joined) = mpsc::channel();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.thread_stack_size(16 << 20).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let executor = |name| executor(address, name).run(|_| tell.send(()).unwrap());
        let scheduler = Scheduler { listener, host: address.ip().to_string() };
        let all = async { tokio::try_join!(scheduler.run(), executor("one"), executor("two")) };
        runtime.block_on(all).unwrap();
    });
    (0..2).for_each(|_| joined.recv_timeout(Duration::from_secs(120)).unwrap());
    Cluster { name: "test".into(), scheduler: address.to_string(), partitions: 2 }
});

fn executor(scheduler: SocketAddr, name: &str) -> Executor {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("executors").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    Executor {
        scheduler: (scheduler.ip().to_string(), scheduler.port()),
        listen: SocketAddr::new(scheduler.ip(), 0),
        task_port: 0,
        host: scheduler.ip().to_string(),
        slots: 4,
        memory: 1 << 30,
        folder,
    }
}

impl Warehouse {
    pub fn on_cluster(partitions: u32) -> Self {
        Self { cluster: Some(Cluster { partitions, ..CLUSTER.clone() }), ..Self::new() }
    }

    /// Where the last script's statements ran, as far as they say.
    pub fn engine_notes(&self) -> Vec<String> {
        let results = self.catalog.results.lock().unwrap();
        results.iter().filter_map(|result| result.engine_note.clone()).collect()
    }
}
