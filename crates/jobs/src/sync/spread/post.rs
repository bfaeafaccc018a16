//! Messages between jobs, in order and each once, by way of the server's letters.
//!
//! A message is a line of JSON. The lines for one job are cut into letters wherever one is full.

use std::{collections::VecDeque, sync::Arc};

use headrace_api::{
    Problem, Result, Uuid,
    job::{AwaitLetters, Correspondent, MAX_LETTER_BYTES, Mail, SendLetter},
    problem::OrInternal,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::{Mutex, mpsc, watch},
    task::JoinSet,
};

use super::TeamHost;

/// With more letters than this unsent, a sender should wait.
const MOST_UNSENT: usize = 8;
const MOST_UNREAD: usize = 1024;

/// The place of the job that it comes from, and a message, or none if that job has ended.
type Arrival<T> = (usize, Option<T>);

/// One job's line to some others, from which it receives messages of type `T`.
pub struct Post<T> {
    outboxes: Vec<Outbox>,
    arrivals: Mutex<mpsc::Receiver<Result<Arrival<T>>>>,
    /// They end when this is dropped.
    _carriers: JoinSet<()>,
}

impl<T: DeserializeOwned + Send + 'static> Post<T> {
    pub fn open(host: &Arc<dyn TeamHost>, jobs: &[Uuid]) -> Self {
        let (arrived, arrivals) = mpsc::channel(MOST_UNREAD);
        let (mut carriers, mut outboxes) = (JoinSet::new(), Vec::new());
        for &to in jobs {
            let (host, arrived, outbox) = (host.clone(), arrived.clone(), Outbox::default());
            outboxes.push(outbox.clone());
            carriers.spawn(async move {
                let problem = outbox.deliver(&*host, to).await;
                arrived.send(Err(problem)).await.ok();
            });
        }
        let (host, jobs) = (host.clone(), jobs.to_vec());
        carriers.spawn(async move {
            if let Err(problem) = fetch(&*host, &jobs, &arrived).await {
                arrived.send(Err(problem)).await.ok();
            }
        });
        Self { outboxes, arrivals: Mutex::new(arrivals), _carriers: carriers }
    }

    pub fn to(&self, place: usize) -> &Outbox {
        &self.outboxes[place]
    }

    /// Nothing is lost if the wait is given up.
    pub async fn next(&self) -> Result<Arrival<T>> {
        self.arrivals.lock().await.recv().await.ok_or_else(Problem::cancelled)?
    }
}

#[derive(Clone, Default)]
pub struct Outbox(watch::Sender<Unsent>);

#[derive(Default)]
struct Unsent {
    letters: VecDeque<String>,
    is_one_on_its_way: bool,
}

impl Outbox {
    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message).or_internal()? + "\n";
        self.0.send_modify(|unsent| append(&mut unsent.letters, &line));
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.0.borrow().letters.len() > MOST_UNSENT
    }

    /// Ends once the server has all that was sent.
    pub async fn emptied(&self) {
        let is_empty = |it: &Unsent| it.letters.is_empty() && !it.is_one_on_its_way;
        self.0.subscribe().wait_for(is_empty).await.ok();
    }

    /// Goes on until it fails.
    async fn deliver(&self, host: &dyn TeamHost, to: Uuid) -> Problem {
        let (mut changes, mut number) = (self.0.subscribe(), 0);
        loop {
            changes.wait_for(|unsent| !unsent.letters.is_empty()).await.ok();
            let mut text = String::new();
            self.0.send_modify(|unsent| {
                text = unsent.letters.pop_front().unwrap_or_default();
                unsent.is_one_on_its_way = true;
            });
            number += 1;
            loop {
                match host.send_letter(SendLetter { to, number, text: text.clone() }).await {
                    Ok(posted) if posted.is_taken => break,
                    Ok(_) => {}
                    Err(problem) => return problem,
                }
            }
            self.0.send_modify(|unsent| unsent.is_one_on_its_way = false);
        }
    }
}

fn append(letters: &mut VecDeque<String>, mut text: &str) {
    while !text.is_empty() {
        let room = letters.back().map_or(0, |last| MAX_LETTER_BYTES - last.len());
        match (text.floor_char_boundary(room), letters.back_mut()) {
            (end @ 1.., Some(last)) => {
                last.push_str(&text[..end]);
                text = &text[end..];
            }
            _ => letters.push_back(String::new()),
        }
    }
}

/// Goes on until all the jobs have ended.
async fn fetch<T: DeserializeOwned>(
    host: &dyn TeamHost,
    jobs: &[Uuid],
    arrived: &mpsc::Sender<Result<Arrival<T>>>,
) -> Result<()> {
    let place_of = |job: Uuid| jobs.iter().position(|it| *it == job).ok_or_else(Problem::cancelled);
    let mut from: Vec<_> = jobs.iter().map(|&job| Correspondent { job, received: 0 }).collect();
    let mut lines = vec![String::new(); jobs.len()];
    while !from.is_empty() {
        let Mail { letters, ended } =
            host.await_letters(AwaitLetters { from: from.clone() }).await?;
        for letter in letters {
            let place = place_of(letter.from)?;
            for sender in from.iter_mut().filter(|it| it.job == letter.from) {
                sender.received = letter.number;
            }
            for piece in letter.text.split_inclusive('\n') {
                lines[place].push_str(piece);
                if piece.ends_with('\n') {
                    // A parser's own words may quote values.
                    let message = serde_json::from_str(&std::mem::take(&mut lines[place]))
                        .map_err(|_| Problem::internal("a worker's message can't be read"))?;
                    arrived.send(Ok((place, Some(message)))).await.ok();
                }
            }
        }
        from.retain(|sender| !ended.contains(&sender.job));
        for job in ended {
            arrived.send(Ok((place_of(job)?, None))).await.ok();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters() {
        let (text, mut letters) = ("字".repeat(MAX_LETTER_BYTES / 2), VecDeque::new());
        append(&mut letters, "ab");
        append(&mut letters, &text);
        assert_eq!(letters.len(), 2);
        assert!(letters.iter().all(|letter| letter.len() <= MAX_LETTER_BYTES));
        assert_eq!(String::from_iter(letters), format!("ab{text}"));
    }
}
