//! Who someone is: users, and the passwords, sessions and tokens by which they show it.

pub mod passwords;
pub mod sessions;
mod throttle;
pub mod tokens;
pub mod users;
