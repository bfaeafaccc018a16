//! What the tests share. Everything here panics rather than return an error, unless it says so.

mod balancer;
mod browser;
pub mod bucket;
mod command;
mod fixtures;
mod postgres;
mod server;
mod user;
pub mod worker;

pub use balancer::Balancer;
pub use browser::Browser;
pub use command::{Cli, PROGRAM, signal};
pub use fixtures::*;
pub use postgres::Database;
pub use server::{Launch, Server, Store, files_under};
pub use user::{User, password_of};

/// Makes a test for each metadata store from functions that take a [`Store`].
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {
        on_both_stores!(@module sqlite, Sqlite, $($test),+);
        on_both_stores!(@module postgres, Postgres, $($test),+);
    };
    (@module $module:ident, $store:ident, $($test:ident),+) => {
        mod $module {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(crate::support::Store::$store).await;
                }
            )+
        }
    };
}

/// A variable that `./x` sets for the tests.
pub fn required_variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set. Run the tests with ./x test."))
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
