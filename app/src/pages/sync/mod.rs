//! Setting up any sync: the three questions, and the parts that Studio and the streams share.

mod choice;
mod database;
mod frame;
mod shards;
mod source;
mod start;

pub use choice::{Choice, Picker, takes_within};
pub use database::{DatabaseForm, DatabaseStep, database_facts};
pub use frame::wizard_page;
pub use shards::{ShardFields, sets_in_words};
pub use source::SourceField;
pub use start::{Answers, NewSyncPage, What, new_sync_button};
