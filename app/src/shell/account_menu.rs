//! The user's own corner of the top bar.

use headrace_api::account::SignOut;
use leptos::prelude::*;

use super::{
    preferences::{Theme, use_preferences},
    use_session,
};
use crate::{
    client::{set_signing_out, use_action},
    editor::forget_drafts,
    ui::{Dialog, Glyph, Icon, Menu, MenuItem, MenuLink, ProblemBox},
};

#[component]
pub(super) fn AccountMenu() -> impl IntoView {
    let user = use_session().user.get_untracked();
    let preferences = use_preferences();
    // A fresh page, so that nothing of this user's stays in memory.
    let sign_out = use_action::<SignOut>(|_| {
        forget_drafts();
        _ = window().location().assign("/login");
    });
    let leave = move || {
        set_signing_out(true);
        sign_out.send(SignOut {});
    };
    Effect::new(move || {
        if sign_out.problem().read().is_some() {
            set_signing_out(false);
        }
    });
    let initial = user.name.chars().take(1).collect::<String>();
    let trigger = move || view! { <span class="avatar">{initial.clone()}</span> };
    let theme_item = move |theme, glyph, label: &'static str| {
        let chosen = move || preferences.read().theme == theme;
        view! {
            <button
                type="button"
                role="menuitemradio"
                aria-checked=move || chosen().to_string()
                on:click=move |_| preferences.write().theme = theme
            >
                <Icon glyph />
                <span class="truncate">{label}</span>
                <Show when=chosen>
                    <Icon glyph=Glyph::Check />
                </Show>
            </button>
        }
    };
    let admin_links = || {
        view! {
            <MenuLink href="/admin/users" icon=Glyph::Users>
                "Users"
            </MenuLink>
            <MenuLink href="/admin/usage" icon=Glyph::Bars>
                "Usage"
            </MenuLink>
            <MenuLink href="/admin/audit" icon=Glyph::Log>
                "Audit log"
            </MenuLink>
        }
    };
    view! {
        <Menu label=format!("Account: {}", user.name) class="button ghost square" trigger>
            <p class="menu-heading">"Signed in as " <strong>{user.name}</strong></p>
            <MenuLink href="/account" icon=Glyph::User>
                "Account"
            </MenuLink>
            {user.admin.then(admin_links)}
            <hr />
            {theme_item(Theme::System, Glyph::Monitor, "System theme")}
            {theme_item(Theme::Light, Glyph::Sun, "Light")}
            {theme_item(Theme::Dark, Glyph::Moon, "Dark")}
            <hr />
            <MenuItem icon=Glyph::SignOut on:click=move |_| leave()>
                "Sign out"
            </MenuItem>
        </Menu>
        <Show when=move || sign_out.problem().read().is_some()>
            <Dialog title="You are still signed in" on_close=move || sign_out.clear()>
                <ProblemBox problem=sign_out.problem() on_retry=leave />
            </Dialog>
        </Show>
    }
    .into_any()
}
