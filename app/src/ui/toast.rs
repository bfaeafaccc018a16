//! Brief confirmations. A failure never goes here: it stays where it happened.

use std::{sync::LazyLock, time::Duration};

use leptos::prelude::*;

use super::{Glyph, Icon, Prose, unique_id};

const SHOWN_FOR: Duration = Duration::from_secs(4);

#[derive(Clone)]
struct Toast {
    id: String,
    text: String,
}

static TOASTS: LazyLock<ArcRwSignal<Vec<Toast>>> = LazyLock::new(ArcRwSignal::default);

/// Confirms that something is done. For event handlers and effects.
pub fn toast(text: impl Into<String>) {
    TOASTS.write().push(Toast { id: unique_id(), text: text.into() });
    set_timeout(|| _ = TOASTS.write().remove(0), SHOWN_FOR);
}

#[component]
pub fn Toasts() -> impl IntoView {
    view! {
        <div class="toasts" aria-live="polite">
            <For each=|| TOASTS.get() key=|toast| toast.id.clone() let:toast>
                <div class="toast">
                    <Icon glyph=Glyph::Succeeded />
                    <p>
                        <Prose text=toast.text />
                    </p>
                </div>
            </For>
        </div>
    }
}
