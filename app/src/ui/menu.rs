//! Menus, in the browser's top layer so that no panel clips them.

use headrace_api::access::Permission;
use leptos::{
    ev::{KeyboardEvent, MouseEvent},
    html,
    prelude::*,
};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::{Glyph, Icon, button::refusal, unique_id};

const STOPS: &str = "input, [role^=menuitem]:not(:disabled)";
/// Between a menu and its button or the window's edge, in pixels.
const GAP: f64 = 4.0;

/// A button that opens [`MenuItem`]s and [`MenuLink`]s. An `<hr />` divides them.
#[component]
pub fn Menu(
    /// The button's accessible name.
    #[prop(into)]
    label: Signal<String>,
    /// The button's content; three dots unless given.
    #[prop(optional, into)]
    trigger: Option<ViewFn>,
    /// The button's classes.
    #[prop(default = "button ghost square small")]
    class: &'static str,
    children: Children,
) -> impl IntoView {
    let id = unique_id();
    let (button, menu) = (NodeRef::<html::Button>::new(), NodeRef::<html::Div>::new());
    let open = RwSignal::new(false);
    let toggled = move |_| {
        let (Some(Some(button)), Some(Some(menu))) = (button.try_get(), menu.try_get()) else {
            return;
        };
        open.set(menu.matches(":popover-open").unwrap_or_default());
        if open.get() {
            place(&menu, &button);
            request_animation_frame(move || _ = stops(&menu).first().map(HtmlElement::focus));
        }
    };
    // In the capture phase, so that the button has the focus back before an item opens a dialog.
    let close_on_choice = move |event: MouseEvent| {
        if let Ok(Some(_)) = event_target::<Element>(&event).closest("[role^=menuitem]") {
            _ = menu.get().map(|menu| menu.hide_popover());
        }
    };
    let step = move |event: KeyboardEvent| {
        let stops = menu.get().map(|menu| stops(&menu)).unwrap_or_default();
        let at = stops.iter().position(|stop| *stop == event_target::<HtmlElement>(&event));
        let next = match (event.key().as_str(), at) {
            ("ArrowDown", Some(at)) => at + 1,
            ("ArrowUp", Some(at)) => at + stops.len() - 1,
            _ => return,
        };
        event.prevent_default();
        _ = stops[next % stops.len()].focus();
    };
    view! {
        <button
            node_ref=button
            type="button"
            class=class
            popovertarget=id.clone()
            aria-label=label
            aria-haspopup="menu"
            aria-expanded=move || open.get().to_string()
        >
            {trigger
                .map_or_else(|| view! { <Icon glyph=Glyph::More /> }.into_any(), |view| view.run())}
        </button>
        <div
            node_ref=menu
            id=id
            class="menu"
            class:placed=open
            popover="auto"
            role="menu"
            on:toggle=toggled
            on:click:capture=close_on_choice
            on:keydown=step
        >
            {children()}
        </div>
    }
}

fn stops(menu: &Element) -> Vec<HtmlElement> {
    let found = menu.query_selector_all(STOPS).expect("a valid selector");
    (0..found.length()).filter_map(|at| found.get(at)?.dyn_into().ok()).collect()
}

/// Below the button if there is room, and growing towards the middle of the window.
fn place(menu: &HtmlElement, button: &Element) {
    let Some(page) = document().document_element() else { return };
    let (width, height) = (f64::from(menu.offset_width()), f64::from(menu.offset_height()));
    let (page_width, page_height) =
        (f64::from(page.client_width()), f64::from(page.client_height()));
    let button = button.get_bounding_client_rect();
    let left =
        if button.left() < page_width / 2.0 { button.left() } else { button.right() - width };
    let below = button.bottom() + GAP;
    let top = if below + height < page_height { below } else { button.top() - GAP - height };
    let (left, top) = (left.min(page_width - width - GAP).max(GAP), top.max(GAP));
    _ = menu.set_attribute("style", &format!("left:{left}px;top:{top}px"));
}

/// Give it `on:click`.
#[component(transparent)]
pub fn MenuItem(
    #[prop(optional)] icon: Option<Glyph>,
    #[prop(optional)] danger: bool,
    #[prop(optional, into)] disabled: Signal<bool>,
    #[prop(optional, into)] needs: Option<Permission>,
    children: Children,
) -> impl IntoView {
    let refusal = refusal(needs);
    view! {
        <button
            type="button"
            role="menuitem"
            class:danger=danger
            disabled=move || disabled.get() || refusal.read().is_some()
            title=refusal
        >
            {icon.map(|glyph| view! { <Icon glyph /> })}
            {untrack(children)}
        </button>
    }
}

#[component]
pub fn MenuLink(
    #[prop(into)] href: Signal<String>,
    #[prop(optional)] icon: Option<Glyph>,
    children: Children,
) -> impl IntoView {
    view! {
        <a role="menuitem" href=href>
            {icon.map(|glyph| view! { <Icon glyph /> })}
            {children()}
        </a>
    }
}
