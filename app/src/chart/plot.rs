//! A chart in SVG, with its legend and a tooltip that follows the pointer or the arrow keys.

use leptos::{
    ev::{KeyboardEvent, PointerEvent},
    html::Div,
    prelude::*,
};

use super::{
    data::Data,
    drawing::{Drawing, Label, Shape, shares},
    spec::Kind,
};
use crate::graph::on_resize;

/// Its points may change. A new one is made for another kind or other series.
#[component]
pub fn Plot(#[prop(into)] data: Signal<Data>) -> impl IntoView {
    let (kind, series) = data.with_untracked(|data| (data.kind, data.series.join(", ")));
    let label = format!("{kind:?} chart of {series}. Arrow keys read its values.");
    let host = NodeRef::<Div>::new();
    let (size, hidden) = (RwSignal::new((0.0, 0.0)), RwSignal::new(Vec::new()));
    let chosen = RwSignal::new(None::<usize>);
    Effect::new(move || {
        let Some(element) = host.get() else { return };
        on_resize(&element.clone(), move || {
            size.try_set((element.client_width().into(), element.client_height().into()));
        });
    });
    let drawing = Memo::new(move |_| {
        let (width, height) = size.get();
        Drawing::new(&data.read(), &hidden.read(), width, height)
    });
    let cursor = Memo::new(move |_| drawing.read().cursor(chosen.get()?));
    let point = move |event: PointerEvent| {
        let at = drawing.read().point_at(event.offset_x().into(), event.offset_y().into());
        if at != chosen.get() {
            chosen.set(at);
        }
    };
    let step = move |event: KeyboardEvent| {
        let last = data.read().points.len().saturating_sub(1);
        chosen.set(match (event.key().as_str(), chosen.get()) {
            ("ArrowRight", Some(at)) => Some((at + 1).min(last)),
            ("ArrowLeft", Some(at)) => Some(at.saturating_sub(1)),
            ("ArrowRight" | "Home", _) => Some(0),
            ("ArrowLeft" | "End", _) => Some(last),
            ("Escape", _) => None,
            _ => return,
        });
        event.prevent_default();
    };
    let shapes = move || {
        let shape = |Shape { class, colour, path }| view! { <path class=class data-colour=colour d=path /> };
        drawing.read().shapes.iter().cloned().map(shape).collect_view()
    };
    let labels = move || {
        let label = |Label { x, y, anchor, text }| {
            view! {
                <text x=x y=y text-anchor=anchor>
                    {text}
                </text>
            }
        };
        drawing.read().labels.iter().cloned().map(label).collect_view()
    };
    let tip = move || {
        let ((_, (x, y)), at) = cursor.get().zip(chosen.get())?;
        let content = tooltip(&data.read(), &hidden.read(), at);
        let is_right = x > size.get().0 / 2.0;
        Some(view! {
            <div class="chart-tip" class:flipped=is_right style=format!("left:{x}px;top:{y}px")>
                {content}
            </div>
        })
    };
    view! {
        <div class="chart-figure" class:pie=kind == Kind::Pie>
            <div
                node_ref=host
                class="chart-plot"
                role="application"
                tabindex="0"
                aria-roledescription="chart"
                aria-label=label
                on:pointermove=point
                on:pointerdown=point
                on:pointerleave=move |event| {
                    if event.pointer_type() == "mouse" {
                        chosen.try_set(None);
                    }
                }
                on:blur=move |_| _ = chosen.try_set(None)
                on:keydown=step
            >
                <svg aria-hidden="true">
                    <g>{shapes}</g>
                    <g>{labels}</g>
                    <path class="chart-cursor" d=move || cursor.get().map(|(outline, _)| outline) />
                </svg>
                <div aria-live="polite">{tip}</div>
            </div>
            <ul class="chart-legend" aria-label="Legend">
                {legend(&data.read_untracked(), hidden)}
            </ul>
        </div>
    }
    .into_any()
}

fn entry(colour: usize, name: &str, value: String) -> AnyView {
    view! {
        <span class="chart-swatch" data-colour=colour></span>
        <span class="truncate">{name.to_owned()}</span>
        <strong>{value}</strong>
    }
    .into_any()
}

fn tooltip(data: &Data, hidden: &[usize], at: usize) -> AnyView {
    let point = &data.points[at];
    let line = |(series, name): (usize, &String)| {
        let value = point.values[series].as_ref().map_or("NULL", |value| &value.text);
        let entry = match data.kind {
            Kind::Pie => entry(at, name, format!("{value} ({:.1}%)", shares(data)[at] * 100.0)),
            _ => entry(series, name, value.into()),
        };
        view! { <p>{entry}</p> }
    };
    let shown = data.series.iter().enumerate().filter(|(series, _)| !hidden.contains(series));
    view! {
        <strong class="truncate">{point.label.clone()}</strong>
        {shown.map(line).collect_view()}
    }
    .into_any()
}

/// A pie's lists its slices. Another's switches series off and on.
fn legend(data: &Data, hidden: RwSignal<Vec<usize>>) -> AnyView {
    if data.kind == Kind::Pie {
        let slices = data.points.iter().enumerate().map(|(at, point)| {
            let value = point.values[0].as_ref().map(|value| value.text.clone());
            view! { <li>{entry(at, &point.label, value.unwrap_or_default())}</li> }
        });
        return slices.collect_view().into_any();
    }
    let switch = |(series, name): (usize, &String)| {
        let toggle = move |_| {
            hidden.update(|hidden| match hidden.iter().position(|other| *other == series) {
                Some(at) => _ = hidden.remove(at),
                None => hidden.push(series),
            });
        };
        let is_shown = move || (!hidden.read().contains(&series)).to_string();
        view! {
            <li>
                <button type="button" aria-pressed=is_shown on:click=toggle>
                    {entry(series, name, String::new())}
                </button>
            </li>
        }
    };
    data.series.iter().enumerate().map(switch).collect_view().into_any()
}
