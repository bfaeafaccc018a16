//! Modal dialogs.

use leptos::{context::Provider, html, prelude::*};
use send_wrapper::SendWrapper;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::{Button, Glyph, IconButton};

#[derive(Clone, Copy)]
struct Close(Callback<()>);

/// Open for as long as it is rendered, so `on_close` has to stop rendering it:
/// `{move || open.get().then(|| view! { <Dialog title="…" on_close=move || open.set(false)>… })}`.
#[component]
pub fn Dialog(
    #[prop(into)] title: Signal<String>,
    #[prop(into)] on_close: Callback<()>,
    /// 760px rather than 480px.
    #[prop(optional)]
    wide: bool,
    children: Children,
) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    Effect::new(move || {
        let Some(dialog) = dialog.get() else { return };
        let opener = SendWrapper::new(document().active_element());
        _ = dialog.show_modal();
        // One further down would scroll the dialog's start out of view.
        if let Ok(Some(first)) = dialog.query_selector(".dialog-body :is(input, textarea):enabled")
            && first.get_bounding_client_rect().bottom()
                < dialog.get_bounding_client_rect().bottom()
        {
            _ = first.unchecked_into::<HtmlElement>().focus();
        }
        on_cleanup(move || {
            request_animation_frame(move || {
                let nothing_focused =
                    document().active_element() == document().body().map(Into::into);
                if let (true, Some(opener)) = (nothing_focused, opener.take()) {
                    _ = opener.unchecked_into::<HtmlElement>().focus();
                }
            });
        });
    });
    view! {
        <dialog
            node_ref=dialog
            class="dialog"
            class:wide=wide
            aria-label=title
            on:close=move |_| _ = on_close.try_run(())
        >
            <header>
                <h2>{title}</h2>
                <IconButton
                    icon=Glyph::X
                    label="Close"
                    small=true
                    on:click=move |_| on_close.run(())
                />
            </header>
            <div class="dialog-body">
                <Provider value=Close(on_close)>{children()}</Provider>
            </div>
        </dialog>
    }
}

/// Cancel, and then the dialog's own buttons.
#[component]
pub fn DialogActions(children: Children) -> impl IntoView {
    let Close(close) = expect_context();
    view! {
        <div class="form-actions">
            <Button on:click=move |_| close.run(())>"Cancel"</Button>
            {children()}
        </div>
    }
}
