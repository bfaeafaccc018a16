//! A search's criteria as SQL.
//!
//! The most telling one picks the index, and the others are checked on the rows that it finds.

use chrono::{Days, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result, Timestamp, Uuid, audit::AuditFilter, params::parse_bizdate,
};

use crate::{access::Scope, store::Statement};

const MAX_CHARS: usize = 1000;
const MAX_WORDS: usize = 10;
/// The bounds of a stretch come first among a statement's parameters.
const BOUNDS: usize = 4;
const ALL_TEXT: &str = "lower(user_name || ' ' || COALESCE(workspace_name, '') || ' ' || action
    || ' ' || object || ' ' || detail)";

/// An event's place in the trail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub at: Timestamp,
    pub id: Uuid,
}

impl Place {
    /// Before every event of that time, which is kept in whole milliseconds.
    fn start_of(time: Timestamp) -> Self {
        let is_between = !time.timestamp_subsec_nanos().is_multiple_of(1_000_000);
        let at = time.checked_add_signed(TimeDelta::milliseconds(is_between.into()));
        Self { at: at.unwrap_or(time), id: Uuid::nil() }
    }
}

pub(super) struct Criteria {
    /// Events lie at or after this.
    pub start: Place,
    /// And before this.
    pub end: Place,
    /// Conditions that one index answers.
    pub indexed: String,
    /// The rest, which may be none.
    pub others: String,
    values: Vec<String>,
}

impl Criteria {
    /// For a workspace's trail, or else for the installation's.
    pub fn new(scope: Option<&Scope>, filter: &AuditFilter) -> Result<Self> {
        if let Some((name, _)) =
            filter.criteria().iter().find(|it| it.1.chars().count() > MAX_CHARS)
        {
            let message = format!("A criterion has at most {MAX_CHARS} characters.");
            return Err(Problem::new(ProblemKind::TooLarge, message).field(*name));
        }
        let zone = scope.map_or(Tz::UTC, |scope| scope.timezone);
        let from = given(&filter.from).map(|text| instant(text, zone, 0, "from")).transpose()?;
        let to = given(&filter.to).map(|text| instant(text, zone, 1, "to")).transpose()?;
        if from.zip(to).is_some_and(|(from, to)| from >= to) {
            let problem = Problem::invalid("The time to search ends before it starts.");
            return Err(problem.fix("Give the earlier time as its start.").field("to"));
        }
        let mut criteria = Self {
            start: Place::start_of(from.unwrap_or(Timestamp::MIN_UTC)),
            end: Place::start_of(to.unwrap_or(Timestamp::MAX_UTC)),
            indexed: String::new(),
            others: String::new(),
            values: Vec::new(),
        };
        criteria.add_names(filter);
        if let Some(scope) = scope {
            let id = criteria.bind(scope.id.to_string());
            let column = criteria.indexable("workspace_id");
            criteria.indexed += &format!(" AND {column} = {id}");
        }
        criteria.add_words(given(&filter.text).unwrap_or_default()).map(|()| criteria)
    }

    fn add_names(&mut self, filter: &AuditFilter) {
        if let Some(object) = given(&filter.object) {
            let object = self.bind(object.into());
            self.indexed +=
                &format!(" AND substr(lower(object), 1, 200) = substr(lower({object}), 1, 200)");
            self.others += &format!(" AND lower(object) = lower({object})");
        }
        match given(&filter.action).map(str::to_lowercase) {
            Some(action) if action.contains('.') => self.add_equal("action", action),
            Some(subject) => self.add_like("action || ''", format!("{}.%", literally(&subject))),
            None => {}
        }
        if let Some(user) = given(&filter.user) {
            self.add_equal("user_name", user.to_lowercase());
        }
    }

    fn add_words(&mut self, text: &str) -> Result<()> {
        if text.split_whitespace().count() > MAX_WORDS {
            let message = format!("A search has at most {MAX_WORDS} words.");
            return Err(Problem::new(ProblemKind::TooLarge, message).field("text"));
        }
        for word in text.split_whitespace() {
            self.add_like(ALL_TEXT, format!("%{}%", literally(word)));
        }
        Ok(())
    }

    fn add_equal(&mut self, column: &str, value: String) {
        let condition = format!(" AND {} = {}", self.indexable(column), self.bind(value));
        *(if self.indexed.is_empty() { &mut self.indexed } else { &mut self.others }) += &condition;
    }

    fn add_like(&mut self, text: &str, pattern: String) {
        let pattern = self.bind(pattern);
        self.others += &format!(" AND {text} LIKE lower({pattern}) ESCAPE '!'");
    }

    /// Once an index is picked, the database must not go by another column's.
    fn indexable(&self, column: &str) -> String {
        if self.indexed.is_empty() { column.into() } else { format!("{column} || ''") }
    }

    fn bind(&mut self, value: String) -> String {
        self.values.push(value);
        format!("${}", BOUNDS + self.values.len())
    }

    /// Selects from the events at or after `start` and before `end`, newest first. `limit` is SQL.
    pub fn select(
        &self,
        columns: &str,
        (start, end): (Place, Place),
        conditions: &str,
        limit: &str,
    ) -> Statement {
        // Not all values may be used, and a prepared statement is found again by its text alone.
        let values = self.values.len();
        let text = format!(
            "SELECT /* {values} values */ {columns} FROM audit
             WHERE (happened_at, id) >= ($1, $2) AND (happened_at, id) < ($3, $4){conditions}
             ORDER BY happened_at DESC, id DESC LIMIT {limit}"
        );
        let bounded =
            Statement::new(text).bind(&start.at).bind(&start.id).bind(&end.at).bind(&end.id);
        self.values.iter().fold(bounded, Statement::bind)
    }
}

fn given(criterion: &Option<String>) -> Option<&str> {
    criterion.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// Text that matches only itself in a pattern.
fn literally(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// An instant as it is, or the start of the day that is `later` days after the given one.
fn instant(text: &str, zone: Tz, later: u64, field: &str) -> Result<Timestamp> {
    let start_of_day = || {
        let midnight = (parse_bizdate(text).ok()? + Days::new(later)).and_time(NaiveTime::MIN);
        // Some zones' clocks skip midnight.
        let mut hours = (0..=24).map(|hour| midnight + TimeDelta::hours(hour));
        Some(hours.find_map(|time| zone.from_local_datetime(&time).earliest())?.to_utc())
    };
    text.parse().ok().or_else(start_of_day).ok_or_else(|| {
        Problem::invalid(format!("`{text}` is neither a day nor an instant."))
            .fix("Write it as 2027-01-31, or as 2027-01-31T08:00:00Z.")
            .field(field)
    })
}
