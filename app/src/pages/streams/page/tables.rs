//! A stream's tables, and what can be done with each.

use headrace_api::{
    Env,
    access::Permission,
    capture::Facet,
    stream::{Gap, Selection, TablePhase, TableStatus, VerifyStream},
    words::{count, grouped},
};
use leptos::prelude::*;

use super::{Ask, Page, differences, phases::copied_share};
use crate::{
    client::{Operation, use_action},
    pages::{
        catalog::{no_match, search_box},
        streams::{edit_href, looks::DASH, phase_badge},
        sync::sets_in_words,
    },
    ui::{
        Bound, Button, Empty, Glyph, LinkButton, Menu, MenuItem, MenuLink, Notice, Pager, Paging,
        ProblemBox, ProgressBar, RelativeTime, Tone, Zone, use_zone,
    },
};

pub fn view(page: Page) -> AnyView {
    let (zone, verify) = (use_zone(), use_action::<VerifyStream>(|_| ()));
    let filter = RwSignal::new(page.url.value::<String>("q").get_untracked().unwrap_or_default());
    let found = Memo::new(move |_| {
        let (words, stream) = (filter.read().trim().to_lowercase(), page.stream.read());
        let fits = |it: &&TableStatus| {
            it.selection.target.contains(&words)
                || it.selection.from.to_string().to_lowercase().contains(&words)
        };
        let mut found: Vec<_> = stream.tables.iter().filter(fits).collect();
        // What needs mending must not hide on a later page.
        found.sort_by_key(|it| (it.phase != TablePhase::Stopped, it.phase == TablePhase::Removed));
        found.into_iter().cloned().collect::<Vec<_>>()
    });
    let paging = Paging::new(move || found.read().len());
    let shown = Memo::new(move |_| found.read()[paging.shown()].to_vec());
    let words = Bound::new(
        move || filter.get(),
        move |text: String| {
            filter.set(text.clone());
            page.url.replace([("q", Some(text).filter(|text| !text.is_empty()))]);
        },
    );
    let nothing = move || match page.stream.read().tables.is_empty() {
        true => view! { <Empty icon=Glyph::Table title="No tables yet" /> }.into_any(),
        false => no_match("No table matches", words),
    };
    let workflow = Memo::new(move |_| page.stream.read().workflow.clone());
    let daily = move |name: String| {
        view! {
            <LinkButton href=page.workspace.href_to("studio", name) icon=Glyph::Workflow small=true>
                "Daily snapshot"
            </LinkButton>
        }
    };
    view! {
        <div class="card stream-tables">
            <header>
                <div>{search_box(words, "Filter tables", "Filter")}</div>
                <div class="row">
                    <Pager paging />
                    {move || workflow.get().map(daily)}
                    <Button
                        small=true
                        icon=Glyph::Shield
                        needs=page.operate()
                        on:click=move |_| verify.send(page.verification(None, false))
                    >
                        "Verify all"
                    </Button>
                    {page.edit_link("tables", "Add tables", Glyph::Plus, true)}
                </div>
            </header>
            <ProblemBox problem=verify.problem() />
            <Show when=move || !shown.read().is_empty() fallback=nothing>
                <table class="list" aria-label="Tables">
                    <thead>
                        <tr>
                            <th>"Table"</th>
                            <th>"Phase"</th>
                            <th class="number">"Rows"</th>
                            <th class="number wide-only">"Inserts"</th>
                            <th class="number wide-only">"Updates"</th>
                            <th class="number wide-only">"Deletes"</th>
                            <th class="number wide-only">"Last change"</th>
                            <th>"Verified"</th>
                            <th>
                                <span class="visually-hidden">"Actions"</span>
                            </th>
                        </tr>
                    </thead>
                    <For
                        each=move || shown.get()
                        key=|it| it.selection.target.clone()
                        children=move |first| row(page, first, shown, verify, zone)
                    />
                </table>
            </Show>
        </div>
        {differences::dialog(page)}
    }
    .into_any()
}

fn row(
    page: Page,
    first: TableStatus,
    shown: Memo<Vec<TableStatus>>,
    verify: Operation<VerifyStream>,
    zone: Zone,
) -> AnyView {
    let name = StoredValue::new(first.selection.target.clone());
    let now = Memo::new(move |_| {
        let is_same = |it: &&TableStatus| it.selection.target == first.selection.target;
        shown.read().iter().find(is_same).unwrap_or(&first).clone()
    });
    let (phase, created) =
        (Memo::new(move |_| now.read().phase), Memo::new(move |_| now.read().created));
    let figure = move |of: fn(&TableStatus) -> u64| move || grouped(of(&now.read()));
    let href = page.workspace.href(&format!("catalog/{}?tab=preview", name.get_value()));
    let is_read = Memo::new(move |_| now.read().copy.is_some());
    let progress = move || {
        let share = Signal::derive(move || now.read().copy.and_then(copied_share));
        let rows = move || now.read().copy.map(|it| format!("{} read", count(it.rows, "row")));
        view! {
            <ProgressBar label="Reading the source" share />
            <p class="caption number">{rows}</p>
        }
    };
    let changed = Memo::new(move |_| now.read().last_change_at);
    let changed = move || {
        changed.get().map_or(DASH.into_any(), |at| view! { <RelativeTime at /> }.into_any())
    };
    let concerns =
        Memo::new(move |_| now.with(|it| (it.problem.clone(), it.unfit_values, it.gaps.clone())));
    let notes = move || {
        let (problem, unfit, gaps) = concerns.get();
        let text = [unfit_words(unfit), gap_words(&gaps, zone)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ");
        (problem.is_some() || !text.is_empty()).then(|| {
            let notice = (!text.is_empty())
                .then(|| view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> });
            view! {
                <tr class="stream-notes">
                    <td colspan="9">
                        <ProblemBox problem />
                        {notice}
                    </td>
                </tr>
            }
        })
    };
    view! {
        <tbody aria-label=name.get_value()>
            <tr>
                <td>
                    <a class="name" href=move || created.get().then(|| href.clone())>
                        {name.get_value()}
                    </a>
                    <p class="caption">{move || origin(&now.read().selection)}</p>
                </td>
                <td class="stream-phase">
                    {move || phase_badge(phase.get())} {move || is_read.get().then(progress)}
                </td>
                <td class="number">{figure(|it| it.rows)}</td>
                <td class="number wide-only">{figure(|it| it.changes.inserts)}</td>
                <td class="number wide-only">{figure(|it| it.changes.updates)}</td>
                <td class="number wide-only">{figure(|it| it.changes.deletes)}</td>
                <td class="number wide-only muted">{changed}</td>
                <td>{differences::outcome(page, name, now)}</td>
                <td class="actions">{menu(page, name, phase, created, verify)}</td>
            </tr>
            {notes}
        </tbody>
    }
    .into_any()
}

fn origin(Selection { from, shards, .. }: &Selection) -> String {
    if shards.is_empty() { from.to_string() } else { format!("Shards {}", sets_in_words(shards)) }
}

fn unfit_words(values: u64) -> Option<String> {
    (values > 0).then(|| {
        format!("{} didn't fit the column's type, and became NULL.", count(values, "value"))
    })
}

fn gap_words(gaps: &[Gap], zone: Zone) -> Option<String> {
    let Gap { from, to } = gaps.last()?;
    let earlier = (gaps.len() > 1)
        .then(|| format!(", and in {}", count(gaps.len() as u64 - 1, "earlier gap")));
    Some(format!(
        "Changes were missed from {} to {}{}, so it can't be read as of then.",
        zone.text(*from),
        zone.text(*to),
        earlier.unwrap_or_default()
    ))
}

fn menu(
    page: Page,
    name: StoredValue<String>,
    phase: Memo<TablePhase>,
    created: Memo<bool>,
    verify: Operation<VerifyStream>,
) -> AnyView {
    let (workspace, needs) = (page.workspace, page.operate());
    let link = move |facet: Facet, icon: Glyph, label: &'static str| {
        let href =
            workspace.href(&format!("catalog/{}?tab=preview", facet.name(&name.get_value())));
        view! {
            <MenuLink href icon>
                {label}
            </MenuLink>
        }
    };
    let is_removed = Signal::derive(move || phase.get() == TablePhase::Removed);
    let remove = match workspace.env() {
        Env::Dev => view! {
            <MenuItem
                icon=Glyph::Trash
                danger=true
                needs=Permission::Develop
                disabled=is_removed
                on:click=move |_| page.ask(Ask::Remove(name.get_value()))
            >
                "Remove…"
            </MenuItem>
        }
        .into_any(),
        Env::Prod => view! {
            <MenuLink href=edit_href(workspace, &page.name(), "mapping") icon=Glyph::Edit>
                "Remove in development"
            </MenuLink>
        }
        .into_any(),
    };
    view! {
        <Menu label=format!("Actions for {}", name.get_value())>
            <Show when=move || {
                created.get()
            }>
                {link(Facet::State, Glyph::Table, "Open")}
                {link(Facet::History, Glyph::History, "Open its history")} <hr />
            </Show>
            <MenuItem
                icon=Glyph::Shield
                needs
                disabled=Signal::derive(move || phase.get() != TablePhase::Live)
                on:click=move |_| verify.send(page.verification(Some(name.get_value()), false))
            >
                "Verify"
            </MenuItem>
            <MenuItem
                icon=Glyph::Refresh
                needs
                disabled=is_removed
                on:click=move |_| page.ask(Ask::Resync(Some(name.get_value())))
            >
                "Resync…"
            </MenuItem>
            {remove}
        </Menu>
    }
    .into_any()
}
