//! Streams, from real databases through the real server.

/// Makes a test for each of these engines from a function that takes one.
macro_rules! on_engines {
    ($test:ident: $($name:ident),+) => {
        mod $test {
            $(
                #[tokio::test]
                async fn $name() {
                    super::$test(on_engines!(@$name)).await;
                }
            )+
        }
    };
    (@mysql) => { super::Engine::Mysql };
    (@mariadb) => { super::Engine::Mariadb };
    (@postgres) => { super::Engine::Postgres };
}

mod alerts;
mod catalog;
mod changes;
mod commands;
mod copies;
mod daily;
mod deliveries;
pub mod deploy;
mod faults;
mod lifecycle;
mod mongo;
mod schemas;
mod seeded;
pub mod shards;
pub mod support;
mod tunnel;
mod upkeep;
mod values;
