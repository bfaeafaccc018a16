//! How hard a sync works, and how many dirty rows it puts up with.

use headrace_api::{
    Problem,
    sync::{Channel, DEFAULT_RETRIES, DirtyLimit, ExecuteMode, MAX_CONCURRENCY, MAX_RETRIES},
    words::count,
};
use leptos::prelude::*;

use crate::ui::{Bound, Checkbox, Field, Fields, Segmented, Select, TextInput};

const MEGABYTE: f64 = 1e6;

/// A number of the channel that is typed.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Amount {
    Megabytes,
    Rows,
    Dirty,
}

impl Amount {
    fn field(self) -> &'static str {
        match self {
            Self::Megabytes => "channel.bytes_per_second",
            Self::Rows => "channel.rows_per_second",
            Self::Dirty => "channel.dirty_limit",
        }
    }

    fn text(self, channel: &Channel) -> String {
        let text = match (self, channel.dirty_limit) {
            (Self::Megabytes, _) => {
                channel.bytes_per_second.map(|bytes| (bytes as f64 / MEGABYTE).to_string())
            }
            (Self::Rows, _) => channel.rows_per_second.map(|rows| rows.to_string()),
            (Self::Dirty, DirtyLimit::Rows(rows)) => Some(rows.to_string()),
            // Rounded, since 0.07 times 100 is not quite 7.
            (Self::Dirty, DirtyLimit::Share(share)) => {
                Some(((share * 1e12).round() / 1e10).to_string())
            }
        };
        text.unwrap_or_default()
    }

    /// The channel with this amount as typed.
    fn typed(self, text: &str, mut channel: Channel) -> Result<Channel, Problem> {
        let text = text.trim();
        let whole = text.parse::<u64>().ok();
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        let refuse = |message| Problem::invalid(message).field(self.field());
        match (self, channel.dirty_limit) {
            (Self::Megabytes, _) if text.is_empty() => channel.bytes_per_second = None,
            (Self::Rows, _) if text.is_empty() => channel.rows_per_second = None,
            (Self::Megabytes, _) => {
                let bytes = number.map(|megabytes| (megabytes * MEGABYTE).round() as u64);
                let bytes = bytes.filter(|bytes| *bytes > 0);
                channel.bytes_per_second =
                    Some(bytes.ok_or_else(|| refuse("Enter a number above 0, such as 2.5."))?);
            }
            (Self::Rows, _) => {
                let rows = whole.filter(|rows| *rows > 0);
                channel.rows_per_second =
                    Some(rows.ok_or_else(|| refuse("Enter a whole number above 0."))?);
            }
            (Self::Dirty, limit) if text.is_empty() => {
                channel.dirty_limit = none_of(is_share(limit))
            }
            (Self::Dirty, DirtyLimit::Rows(_)) => {
                let rows = whole.ok_or_else(|| refuse("Enter a whole number of rows."))?;
                channel.dirty_limit = DirtyLimit::Rows(rows);
            }
            (Self::Dirty, DirtyLimit::Share(_)) => {
                let percent = number.filter(|percent| (0.0..=100.0).contains(percent));
                let percent = percent.ok_or_else(|| refuse("Enter a share from 0 to 100."))?;
                channel.dirty_limit = DirtyLimit::Share((percent * 1e10).round() / 1e12);
            }
        }
        Ok(channel)
    }
}

fn is_share(limit: DirtyLimit) -> bool {
    matches!(limit, DirtyLimit::Share(_))
}

fn none_of(share: bool) -> DirtyLimit {
    if share { DirtyLimit::Share(0.0) } else { DirtyLimit::Rows(0) }
}

fn consequence(limit: DirtyLimit) -> String {
    let allowed = match limit {
        DirtyLimit::Rows(0) | DirtyLimit::Share(0.0) => {
            return "A row that can't be written exactly as it is fails the job, and nothing is \
                    written."
                .into();
        }
        DirtyLimit::Rows(rows) => count(rows, "row"),
        DirtyLimit::Share(_) => {
            let channel = Channel { dirty_limit: limit, ..Channel::default() };
            format!("{}% of the rows", Amount::Dirty.text(&channel))
        }
    };
    format!("Up to {allowed} may be left out, and kept for you to see. Any more fail the job.")
}

#[component]
pub fn ChannelSettings(
    #[prop(into)] channel: Bound<Channel>,
    /// Shows beside the field that it names, such as `channel.concurrency`.
    #[prop(optional, into)]
    problem: Signal<Option<Problem>>,
) -> impl IntoView {
    let mistyped = RwSignal::new(None);
    let problem = Memo::new(move |_| mistyped.get().or_else(|| problem.get()));
    // What is typed stays as it is spelled, for as long as the amount is the one that it led to.
    let amount = move |amount: Amount| {
        let typed = RwSignal::new(None::<(String, String, bool)>);
        let state = move || {
            let channel = channel.get();
            (amount.text(&channel), amount == Amount::Dirty && is_share(channel.dirty_limit))
        };
        Bound::new(
            move || match (typed.get(), state()) {
                (Some((text, value, unit)), now) if (value.clone(), unit) == now => text,
                (_, (value, _)) => value,
            },
            move |text: String| {
                let changed = amount.typed(&text, channel.get_untracked());
                mistyped.set(changed.as_ref().err().cloned());
                changed.into_iter().for_each(|changed| channel.set(changed));
                let (value, unit) = untrack(state);
                typed.set(Some((text, value, unit)));
            },
        )
    };
    let concurrency = Bound::new(
        move || channel.get().concurrency,
        move |concurrency| channel.set(Channel { concurrency, ..channel.get_untracked() }),
    );
    let fixed =
        (1..=MAX_CONCURRENCY).map(|readers| (Some(readers), count(readers.into(), "reader")));
    let readers: Vec<_> =
        [(None, "One reader for each core".into())].into_iter().chain(fixed).collect();
    let is_spread = Bound::new(
        move || channel.get().execute_mode == ExecuteMode::Distribute,
        move |is_spread| {
            let execute_mode =
                if is_spread { ExecuteMode::Distribute } else { ExecuteMode::Single };
            channel.set(Channel { execute_mode, ..channel.get_untracked() });
        },
    );
    let retries = Bound::new(
        move || Some(channel.get().retries.unwrap_or(DEFAULT_RETRIES)),
        move |retries| channel.set(Channel { retries, ..channel.get_untracked() }),
    );
    let times = (1..=MAX_RETRIES)
        .map(|times| (Some(times), format!("Up to {}", count(times.into(), "time"))));
    let times: Vec<_> = [(Some(0), "Never".into())].into_iter().chain(times).collect();
    let unit = Bound::new(
        move || is_share(channel.get().dirty_limit),
        move |share| {
            let current = channel.get_untracked();
            // 100 rows must not turn into 100%.
            if share != is_share(current.dirty_limit) {
                mistyped.set(None);
                channel.set(Channel { dirty_limit: none_of(share), ..current });
            }
        },
    );
    let units = vec![(false, "Rows".to_owned()), (true, "Percent".to_owned())];
    let rate = move |label: &'static str, which: Amount| {
        view! {
            <Field label name=which.field()>
                <TextInput value=amount(which) placeholder="No limit" attr:inputmode="decimal" />
            </Field>
        }
    };
    view! {
        <Fields problem>
            <Field
                label="Concurrency"
                name="channel.concurrency"
                help="The most readers at once. Fewer are gentler on the source."
            >
                <Select value=concurrency options=readers />
            </Field>
            <Checkbox
                checked=is_spread
                label="Spread over the group's workers"
                help="Each free worker reads a share. The limits hold for all together, and the rows land in one commit."
            />
            <div class="rate-limits">
                {rate("Limit in MB/s", Amount::Megabytes)} {rate("Limit in rows/s", Amount::Rows)}
            </div>
            <Field
                label="Dirty rows allowed"
                name=Amount::Dirty.field()
                help=Signal::derive(move || consequence(channel.get().dirty_limit))
            >
                <div class="dirty-limit">
                    <TextInput
                        value=amount(Amount::Dirty)
                        placeholder="0"
                        attr:inputmode="decimal"
                    />
                    <Segmented<bool> label="Unit" value=unit options=units />
                </div>
            </Field>
            <Field
                label="Retries"
                name="channel.retries"
                help="After a passing network fault the job starts over, so no row is doubled."
            >
                <Select value=retries options=times />
            </Field>
        </Fields>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_stored_in_the_channels_units_and_read_back_as_typed() {
        let shares = Channel { dirty_limit: DirtyLimit::Share(0.0), ..Channel::default() };
        let channel = Amount::Dirty.typed("7", shares).unwrap();
        let channel = Amount::Megabytes.typed(" 2.5 ", channel).unwrap();
        assert_eq!(channel.dirty_limit, DirtyLimit::Share(0.07));
        assert_eq!(channel.bytes_per_second, Some(2_500_000));
        assert_eq!([Amount::Dirty, Amount::Megabytes].map(|it| it.text(&channel)), ["7", "2.5"]);
        assert!(Amount::Dirty.typed("101", channel.clone()).is_err());
        assert_eq!(Amount::Megabytes.typed("", channel).unwrap().bytes_per_second, None);
    }

    #[test]
    fn what_is_no_amount_is_refused_at_its_field() {
        for (amount, text) in [
            (Amount::Megabytes, "0"),
            (Amount::Megabytes, "-1"),
            (Amount::Megabytes, "inf"),
            (Amount::Rows, "1.5"),
            (Amount::Dirty, "1,000"),
        ] {
            let problem = amount.typed(text, Channel::default()).unwrap_err();
            assert_eq!(problem.field.as_deref(), Some(amount.field()), "{text}");
        }
    }
}
