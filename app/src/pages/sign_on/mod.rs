//! The identity provider, and what its groups give.

mod groups;
mod provider;

use groups::Groups;
use headrace_api::sign_on::GetSignOn;
use leptos::prelude::*;
use provider::ProviderCard;

use crate::{
    client::use_load,
    ui::{Live, PageHeader},
};

#[component]
pub fn SignOnPage() -> impl IntoView {
    let loader = use_load(|| GetSignOn {});
    let on_change = Callback::new(move |()| loader.refetch());
    view! {
        <div class="page narrow">
            <PageHeader
                title="Single sign-on"
                description="People sign in at your OpenID Connect provider, and their groups give them roles."
            />
            <Live of=loader let:sign_on>
                <ProviderCard sign_on on_change />
                <Groups sign_on on_change />
            </Live>
        </div>
    }
    .into_any()
}
