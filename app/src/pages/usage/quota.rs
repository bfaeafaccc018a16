//! The storage quota: how much of it is used, the warning, and setting it.

use headrace_api::{
    usage::{GetStorageUse, SetQuota, StorageUse, WARNING_PERCENT, parse_quota},
    words::size,
};
use leptos::prelude::*;

use crate::{
    client::{Loader, use_action, use_load},
    shell::use_session,
    ui::{
        Button, Card, Dialog, DialogActions, Field, Form, Glyph, Loaded, Notice, ProgressBar,
        TextInput, Tone, Variant, toast, use_workspace,
    },
};

fn use_storage() -> Loader<StorageUse> {
    let workspace = use_workspace();
    use_load(move || GetStorageUse { workspace: workspace.name() })
}

fn notice(storage: StorageUse) -> Option<AnyView> {
    let text = storage.warning()?;
    Some(view! { <Notice tone=Tone::Warn glyph=Glyph::Warning text /> }.into_any())
}

/// Shows nothing unless the workspace is nearly full.
#[component]
pub fn StorageWarning() -> impl IntoView {
    let storage = use_storage();
    move || notice(storage.get()?)
}

#[component]
pub(super) fn StorageCard() -> impl IntoView {
    let (workspace, storage, is_open) = (use_workspace(), use_storage(), RwSignal::new(false));
    let is_admin = use_session().user.get_untracked().admin;
    let refusal = (!is_admin).then_some("This needs an admin of the installation.");
    let actions = move || {
        view! {
            <Button small=true disabled=!is_admin on:click=move |_| is_open.set(true)>
                <span title=refusal>"Set the quota"</span>
            </Button>
        }
    };
    let dialog = move || {
        let quota = is_open.get().then(|| storage.get_untracked())??.quota;
        let on_close = Callback::new(move |()| is_open.set(false));
        let on_done = Callback::new(move |()| storage.refetch());
        Some(view! { <QuotaDialog name=workspace.name() quota on_done on_close /> })
    };
    view! {
        <Card
            title="Storage"
            description="The present rows of both environments' tables, and uploaded files."
            actions
        >
            <div class="card-body usage-storage">
                <Loaded of=storage let:storage>
                    {gauge(storage)}
                </Loaded>
            </div>
        </Card>
        {dialog}
    }
    .into_any()
}

fn gauge(storage: StorageUse) -> AnyView {
    let text = match storage.quota {
        Some(quota) => format!("{} of {}", size(storage.bytes), size(quota)),
        None => format!("{}, with no quota", size(storage.bytes)),
    };
    let bar = storage.quota.map(|quota| {
        let share = Signal::stored(Some((storage.bytes as f64 / quota as f64).min(1.0)));
        view! { <ProgressBar label="Share of the quota" share /> }
    });
    view! {
        <strong>{text}</strong>
        {bar}
        {notice(storage)}
    }
    .into_any()
}

#[component]
pub(super) fn QuotaDialog(
    /// The workspace's.
    name: String,
    quota: Option<u64>,
    on_done: Callback<()>,
    on_close: Callback<()>,
) -> impl IntoView {
    let title = format!("Storage quota of {name}");
    // Saving it unchanged must not round it.
    let exact = |bytes| match size(bytes) {
        rounded if parse_quota(&rounded) == Ok(bytes) => rounded,
        _ => format!("{bytes} B"),
    };
    let typed = RwSignal::new(quota.map(exact).unwrap_or_default());
    let save = use_action::<SetQuota>(move |storage| {
        toast(storage.quota.map_or("Lifted the quota.".into(), |quota| {
            format!("Set the quota to {}.", size(quota))
        }));
        on_done.run(());
        on_close.run(());
    });
    let submit = move || {
        let (name, text) = (name.clone(), typed.get());
        let bytes = (!text.trim().is_empty()).then(|| parse_quota(&text)).transpose();
        save.try_send(bytes.map(|bytes| SetQuota { name, bytes }));
    };
    let help = format!(
        "Leave it empty for none. Its members are warned at {WARNING_PERCENT}%. A write that would \
         go past it is refused and streams wait, while deletes and drops go on."
    );
    view! {
        <Dialog title on_close>
            <Form on_submit=submit problem=save.problem()>
                <Field label="Quota" name="bytes" help>
                    <TextInput value=typed placeholder="500 GB" />
                </Field>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=save.pending()>
                        "Save"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}
