//! The frame of the pages outside any workspace.

use leptos::prelude::*;
use leptos_router::{components::Outlet, hooks::use_location};

use super::{
    frame::{Frame, Place, Section},
    use_session,
};
use crate::ui::Glyph;

const SECTIONS: [(&str, Glyph, &str); 8] = [
    ("Workspaces", Glyph::Tidy, "/"),
    ("Account", Glyph::User, "/account"),
    ("Users", Glyph::Users, "/admin/users"),
    ("Resource groups", Glyph::Monitor, "/admin/groups"),
    ("Single sign-on", Glyph::Key, "/admin/sign-on"),
    ("Outbound rules", Glyph::Globe, "/admin/outbound"),
    ("Usage", Glyph::Bars, "/admin/usage"),
    ("Audit log", Glyph::Log, "/admin/audit"),
];

#[component]
pub fn HomeLayout() -> impl IntoView {
    let admin = use_session().user.get_untracked().admin;
    let sections = SECTIONS
        .into_iter()
        .filter(|(_, _, href)| admin || !href.starts_with("/admin"))
        .map(|(label, glyph, href)| Section { label, glyph, href: href.into(), failures: 0.into() })
        .collect::<Vec<_>>();
    let path = use_location().pathname;
    let place = Memo::new(move |_| {
        let found = SECTIONS.iter().rfind(|(_, _, href)| path.read().starts_with(href));
        Place { section: found.unwrap_or(&SECTIONS[0]).0, object: None }
    });
    view! {
        <Frame sections place switches=|| view! { <span class="wordmark">"Headrace"</span> }>
            <Outlet />
        </Frame>
    }
    .into_any()
}
