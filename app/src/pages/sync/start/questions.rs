//! The three questions, each with a card for every answer.

use leptos::prelude::*;

use super::{Answer, AnswerCard, Answers, Means};
use crate::ui::{Glyph, Icon, UrlState, unique_id};

pub fn view(url: UrlState, answers: Memo<Answers>) -> AnyView {
    let glyph = Signal::derive(move || match answers.get().means() {
        Means::SyncNode => Glyph::Sync,
        Means::DatabaseNode => Glyph::Database,
        Means::Stream => Glyph::Stream,
    });
    view! {
        <div class="sync-questions">
            {question(url, Memo::new(move |_| answers.get().when))}
            {question(url, Memo::new(move |_| answers.get().what))}
            {question(url, Memo::new(move |_| answers.get().rows))}
            <div class="sync-outcome" role="status" aria-label="What this sets up">
                <span class="tile">
                    <Icon glyph />
                </span>
                <div>
                    <strong>{move || answers.get().in_words().0}</strong>
                    <p class="muted">{move || answers.get().in_words().1}</p>
                </div>
            </div>
        </div>
    }
    .into_any()
}

fn question<A: Answer>(url: UrlState, chosen: Memo<A>) -> AnyView {
    let card = move |&answer: &A| {
        let (AnswerCard { word, title, text, sketch: [lines, faint, lit] }, id) =
            (answer.card(), unique_id());
        view! {
            <label class="sync-answer">
                <input
                    type="radio"
                    name=A::NAME
                    aria-label=title
                    aria-describedby=id.clone()
                    checked=chosen.get_untracked() == answer
                    prop:checked=move || chosen.get() == answer
                    on:change=move |_| url.replace([(A::NAME, Some(word.into()))])
                />
                <svg viewBox="0 0 72 50" aria-hidden="true">
                    <path class="lines" d=lines />
                    <path class="faint" d=faint />
                    <path class="lit" d=lit />
                </svg>
                <span>
                    <strong>{title}</strong>
                    <span id=id class="caption">
                        {text}
                    </span>
                </span>
            </label>
        }
    };
    view! {
        <fieldset>
            <legend>{A::QUESTION}</legend>
            <div class="sync-answers">{A::ALL.iter().map(card).collect_view()}</div>
        </fieldset>
    }
    .into_any()
}
