//! Making a grant.

use headrace_api::{
    Problem, Result,
    grant::{CreateGrant, Grant, Grantee, Terms},
    role::ListRoles,
    workspace::ListMembers,
};
use leptos::prelude::*;

use super::{
    Ending,
    terms::{TableField, TermsDraft, TermsFields, required},
};
use crate::{
    client::{use_action, use_load},
    ui::{
        Button, Dialog, DialogActions, Field, Form, Segmented, TextInput, Variant, unique_id,
        use_workspace,
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    User,
    Role,
    Workspace,
}

/// The grantee while it is edited.
#[derive(Clone, Copy)]
struct Holder {
    kind: RwSignal<Kind>,
    user: RwSignal<String>,
    role: RwSignal<String>,
    workspace: RwSignal<String>,
}

impl Holder {
    fn grantee(self) -> Result<Grantee> {
        let workspace = required(self.workspace, "to.workspace", "Name the workspace.");
        Ok(match self.kind.get() {
            Kind::User => Grantee::User { user: required(self.user, "to.user", "Name the user.")? },
            Kind::Role => {
                let role = required(self.role, "to.role", "Name the role.")?.parse();
                let role = role.map_err(|problem: Problem| problem.field("to.role"))?;
                Grantee::Role { role, workspace: workspace.ok() }
            }
            Kind::Workspace => Grantee::Workspace { workspace: workspace? },
        })
    }
}

#[component]
pub(super) fn GrantDialog(table: Option<String>, ending: Ending) -> impl IntoView {
    let workspace = use_workspace();
    let title = table.as_ref().map_or("New grant".into(), |it| format!("New grant on {it}"));
    let is_open_choice = table.is_none();
    let table = RwSignal::new(table.unwrap_or_default());
    let [user, role, other, reason] = [(); 4].map(|()| RwSignal::new(String::new()));
    let holder = Holder { kind: RwSignal::new(Kind::User), user, role, workspace: other };
    let draft = TermsDraft::new(Terms::default());
    let create = use_action::<CreateGrant>(move |grant: Grant| {
        ending.done.run(format!("Granted `{}` to {}.", grant.table, grant.to));
    });
    let request = move || {
        Ok(CreateGrant {
            workspace: workspace.name(),
            table: required(table, "table", "Choose a table.")?,
            to: holder.grantee()?,
            terms: draft.terms()?,
            reason: reason.get(),
        })
    };
    view! {
        <Dialog title on_close=ending.close>
            <Form on_submit=move || create.try_send(request()) problem=create.problem()>
                {is_open_choice.then(|| view! { <TableField value=table /> })}
                <HolderFields holder />
                <TermsFields draft table />
                <Field label="Reason" name="reason">
                    <TextInput value=reason placeholder="Optional" />
                </Field>
                <DialogActions>
                    <Button variant=Variant::Primary submit=true busy=create.pending()>
                        "Grant"
                    </Button>
                </DialogActions>
            </Form>
        </Dialog>
    }
    .into_any()
}

#[component]
fn HolderFields(holder: Holder) -> impl IntoView {
    let workspace = use_workspace();
    let members = use_load(move || ListMembers { workspace: workspace.name() });
    let roles = use_load(move || ListRoles { workspace: workspace.name() });
    let users =
        Signal::derive(move || members.get().into_iter().flatten().map(|it| it.user).collect());
    let roles = Signal::derive(move || {
        roles.get().into_iter().flatten().map(|it| it.role.into()).collect()
    });
    let other = move |help| name_field("Workspace", "to.workspace", help, holder.workspace, None);
    let fields = move |kind| match kind {
        Kind::User => {
            let help = "A member, or a user of another workspace.";
            name_field("User name", "to.user", help, holder.user, Some(users))
        }
        Kind::Role => {
            let help = "Everyone who has it, now or later.";
            let role = name_field("Role", "to.role", help, holder.role, Some(roles));
            view! { <div class="field-row">{role} {other("Empty for this workspace.")}</div> }
                .into_any()
        }
        Kind::Workspace => other("Its deployed nodes read the table."),
    };
    let kinds = [(Kind::User, "User"), (Kind::Role, "Role"), (Kind::Workspace, "Deployed nodes")];
    let options = kinds.map(|(kind, label)| (kind, label.to_owned())).to_vec();
    view! {
        <div class="row">
            <Segmented label="Grant to" value=holder.kind options />
        </div>
        {move || {
            let kind = holder.kind.get();
            untrack(|| fields(kind))
        }}
    }
    .into_any()
}

/// A name to type, since it may be another workspace's. Those `known` here are offered.
pub(super) fn name_field(
    label: &'static str,
    name: &'static str,
    help: &'static str,
    value: RwSignal<String>,
    known: Option<Signal<Vec<String>>>,
) -> AnyView {
    let id = unique_id();
    let option = |name: String| view! { <option value=name></option> };
    let options = move || known.map(|known| known.get().into_iter().map(option).collect_view());
    view! {
        <Field label name help>
            <TextInput value attr:list=id.clone() />
            <datalist id=id>{options}</datalist>
        </Field>
    }
    .into_any()
}
