//! Showing what went wrong.

use headrace_api::{Problem, ProblemKind};
use leptos::prelude::*;

use super::{Button, CopyButton, Glyph, Icon, Tone};

/// A message in which names between backticks show as code.
#[component]
pub fn Prose(#[prop(into)] text: String) -> impl IntoView {
    let paired = text.matches('`').count().is_multiple_of(2);
    let parts: Vec<_> = if paired { text.split('`').collect() } else { vec![&text] };
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => part.to_owned().into_any(),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty()).map(part).collect_view()
}

/// Cause, fix and the values at fault. Shows nothing while there is no problem.
#[component]
pub fn ProblemBox(
    #[prop(into)] problem: Signal<Option<Problem>>,
    #[prop(optional, into)] on_retry: Option<Callback<()>>,
) -> impl IntoView {
    let show = move |problem: Problem| {
        let details = [Some(problem.to_string()), problem.row_data.clone()];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let cause = Problem { fix: None, ..problem.clone() }.to_string();
        let forbidden = problem.kind == ProblemKind::Forbidden;
        let retry = on_retry.filter(|_| !forbidden).map(|retry| {
            view! {
                <Button small=true on:click=move |_| retry.run(())>
                    "Retry"
                </Button>
            }
        });
        view! {
            <div class="problem" class:forbidden=forbidden role="alert">
                <Icon glyph=if forbidden { Glyph::Lock } else { Glyph::Failed } />
                <div class="problem-text">
                    <p class="problem-cause">
                        <Prose text=cause />
                    </p>
                    {problem
                        .fix
                        .map(|text| {
                            view! {
                                <p>
                                    <Prose text />
                                </p>
                            }
                        })}
                    {problem.row_data.map(|values| view! { <pre>{values}</pre> })}
                </div>
                {retry}
                <CopyButton text=details label="Copy details" />
            </div>
        }
        .into_any()
    };
    move || problem.get().map(show)
}

#[component]
pub fn Notice(tone: Tone, glyph: Glyph, #[prop(into)] text: String) -> impl IntoView {
    view! {
        <div class="notice" data-tone=tone.as_str() role="status">
            <Icon glyph />
            <p>
                <Prose text />
            </p>
        </div>
    }
}
