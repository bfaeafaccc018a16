//! Joining what the processes of a distributed sync have each seen of the cursor's column.

use std::collections::HashMap;

use headrace_api::{Result, problem::OrInternal};
use serde::{Deserialize, Serialize};

use super::{Shard, Tracker};

/// What one process has seen. All start from the same cursor.
#[derive(Serialize, Deserialize)]
pub struct Tracked {
    shards: HashMap<String, Shard>,
    /// The place of each remembered row that came by again, and how often it was left out.
    repeated: Vec<(usize, u32)>,
    is_overfull: bool,
    from_future: u64,
}

impl Tracker {
    pub fn hand_over(&self) -> Result<Tracked> {
        let mut progress = std::mem::take(&mut *self.progress.lock().or_internal()?);
        self.prune(&mut progress)?;
        let left_out = self.times.iter().zip(&progress.earlier).map(|(all, (_, left))| all - left);
        Ok(Tracked {
            repeated: left_out.enumerate().filter(|(_, times)| *times > 0).collect(),
            shards: progress.shards,
            is_overfull: progress.is_overfull,
            from_future: progress.from_future,
        })
    }

    /// False if the processes together have left out more of some equal rows than were loaded.
    /// One of those is then new, and the run must not commit.
    pub fn take_in(&self, tracked: Tracked) -> Result<bool> {
        let progress = &mut *self.progress.lock().or_internal()?;
        for (place, times) in tracked.repeated {
            match progress.earlier.get_mut(place) {
                Some((_, left)) if *left >= times => *left -= times,
                _ => return Ok(false),
            }
            progress.repeats += u64::from(times);
        }
        progress.from_future += tracked.from_future;
        if tracked.is_overfull {
            progress.give_up_remembering();
        }
        for (name, Shard { greatest, recent }) in tracked.shards {
            let own = progress.shards.entry(name.clone()).or_default();
            own.greatest = own.greatest.max(greatest);
            self.remember(progress, &name, recent)?;
        }
        Ok(true)
    }
}
