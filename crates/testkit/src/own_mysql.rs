//! A MySQL or MariaDB server of a test's own, for what would disturb the shared one.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use mysql_async::{Conn, Opts, OptsBuilder};

use crate::eventually;

/// It is killed, and its files are removed, when this is dropped.
pub struct OwnMysql {
    process: Child,
    home: PathBuf,
    port: u16,
    password: String,
}

impl OwnMysql {
    /// With stock settings but for these options, such as `--gtid-mode=ON`.
    pub async fn start(options: &[&str]) -> Self {
        let small = ["--mysqlx=OFF", "--innodb-redo-log-capacity=8M", "--performance-schema=OFF"];
        Self::from_seed("MYSQLD", "MYSQL_SEED", &[&small, options].concat()).await
    }

    pub async fn start_mariadb(options: &[&str]) -> Self {
        let logged = ["--log-bin=binlog", "--binlog-format=ROW", "--innodb-log-file-size=8M"];
        Self::from_seed("MARIADBD", "MARIADB_SEED", &[&logged, options].concat()).await
    }

    async fn from_seed(program: &str, seed: &str, options: &[&str]) -> Self {
        let [program, seed] = [program, seed].map(|name| {
            std::env::var(format!("HEADRACE_TEST_{name}")).unwrap_or_else(|_| {
                panic!("HEADRACE_TEST_{name} is not set. Run the tests with `./x test`.")
            })
        });
        let home = std::env::temp_dir().join(format!("headrace-{:016x}", rand::random::<u64>()));
        let password = format!("{:032x}", rand::random::<u128>());
        fs::create_dir(&home).expect("a temporary folder");
        let copied = Command::new("cp").arg("-r").arg(seed).arg(home.join("data")).status();
        assert!(copied.expect("cp runs").success(), "the seed can't be copied");
        let setup = format!(
            "SET sql_log_bin = 0;\nCREATE USER tester IDENTIFIED BY '{password}';\n\
             GRANT ALL ON *.* TO tester WITH GRANT OPTION;\n"
        );
        fs::write(home.join("init.sql"), setup).expect("a written file");
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
        let port = free.expect("a free loopback port").port();
        let paths =
            [("datadir", "data"), ("socket", "socket"), ("init-file", "init.sql"), ("tmpdir", "")];
        let process = Command::new(program)
            .args([
                "--no-defaults",
                "--user=root",
                "--bind-address=127.0.0.1",
                "--skip-name-resolve",
            ])
            .args([
                "--sync-binlog=0",
                "--innodb-flush-log-at-trx-commit=0",
                "--innodb-doublewrite=0",
            ])
            .args(["--innodb-buffer-pool-size=32M", "--innodb-use-native-aio=0"])
            .args(paths.map(|(option, name)| format!("--{option}={}", home.join(name).display())))
            .arg(format!("--port={port}"))
            .args(options)
            .stdout(Stdio::null())
            .stderr(File::create(home.join("log")).expect("a log file"))
            .spawn();
        let mut own = Self { process: process.expect("the server runs"), home, port, password };
        eventually("the server answers", async || {
            let has_ended = own.process.try_wait().expect("a child's status").is_some();
            assert!(!has_ended, "{}", fs::read_to_string(own.home.join("log")).unwrap_or_default());
            Conn::new(own.root()).await.is_ok()
        })
        .await;
        own
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn root(&self) -> Opts {
        let at = OptsBuilder::default().ip_or_hostname("127.0.0.1").tcp_port(self.port);
        at.user(Some("tester")).pass(Some(&self.password)).prefer_socket(false).into()
    }
}

impl Drop for OwnMysql {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        let _ = fs::remove_dir_all(&self.home);
    }
}
