//! Slows the guessing of passwords.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use headrace_api::{Problem, ProblemKind, Result, words::count};

const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FORGET_AFTER: Duration = Duration::from_secs(900);

#[derive(PartialEq, Eq, Hash)]
enum Key {
    UserAt(String, IpAddr),
    User(String),
    Address(IpAddr),
}

impl Key {
    fn all(user: &str, address: IpAddr) -> [Self; 3] {
        [Self::UserAt(user.into(), address), Self::User(user.into()), Self::Address(address)]
    }

    /// Wider keys allow more, so that one stranger can't lock a user out.
    fn free_failures(&self) -> u32 {
        match self {
            Self::UserAt(..) => 5,
            Self::User(_) => 50,
            Self::Address(_) => 100,
        }
    }
}

struct Failures {
    count: u32,
    last: Instant,
}

#[derive(Default)]
pub(crate) struct Throttle(Mutex<HashMap<Key, Failures>>);

impl Throttle {
    pub(crate) fn check(&self, user: &str, address: IpAddr, now: Instant) -> Result<()> {
        let failures = self.failures();
        let wait_for = |key: &Key| {
            let Failures { count, last } = failures.get(key)?;
            let doublings = count.checked_sub(key.free_failures())?.min(16);
            (*last + LONGEST_WAIT.min(FIRST_WAIT * (1 << doublings))).checked_duration_since(now)
        };
        match Key::all(user, address).iter().filter_map(wait_for).max() {
            None => Ok(()),
            Some(wait) => Err(Problem::new(ProblemKind::Throttled, "Too many wrong passwords.")
                .fix(format!("Try again in {}.", count(wait.as_secs() + 1, "second")))),
        }
    }

    pub(crate) fn failed(&self, user: &str, address: IpAddr, now: Instant) {
        let mut failures = self.failures();
        failures.retain(|_, earlier| now - earlier.last < FORGET_AFTER);
        for key in Key::all(user, address) {
            let count = failures.get(&key).map_or(0, |earlier| earlier.count) + 1;
            failures.insert(key, Failures { count, last: now });
        }
    }

    pub(crate) fn succeeded(&self, user: &str, address: IpAddr) {
        self.failures().remove(&Key::UserAt(user.into(), address));
    }

    /// Lets a user in at once whose password an admin has reset.
    pub(crate) fn pardon(&self, user: &str) {
        self.failures().retain(
            |key, _| !matches!(key, Key::UserAt(name, _) | Key::User(name) if name == user),
        );
    }

    fn failures(&self) -> MutexGuard<'_, HashMap<Key, Failures>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_starts_after_five_failures_and_doubles() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let [guesser, owner] = [1, 2].map(|host| IpAddr::from([127, 0, 0, host]));
        let open_after = |seconds| {
            throttle.check("admin", guesser, start + Duration::from_secs(seconds)).is_ok()
        };
        for _ in 0..5 {
            assert!(open_after(0));
            throttle.failed("admin", guesser, start);
        }
        assert_eq!([9, 11].map(open_after), [false, true]);
        throttle.failed("admin", guesser, start);
        assert_eq!([19, 21].map(open_after), [false, true]);
        assert!(throttle.check("admin", owner, start).is_ok());
        throttle.pardon("admin");
        assert!(open_after(0));
    }
}
