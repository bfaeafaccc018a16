//! A password being chosen.

use headrace_api::{
    Problem, Result, Secret,
    names::{MIN_PASSWORD_CHARS, check_password},
};
use leptos::prelude::*;

use crate::ui::{Field, TextInput};

/// Typed twice, since it can't be read back.
#[derive(Clone, Copy)]
pub struct NewPassword {
    first: RwSignal<String>,
    again: RwSignal<String>,
}

impl NewPassword {
    pub fn new() -> Self {
        Self { first: RwSignal::default(), again: RwSignal::default() }
    }

    pub fn checked(self) -> Result<Secret> {
        let password = Secret::from(self.first.get());
        check_password(&password)?;
        if password.expose() != self.again.get() {
            return Err(Problem::invalid("The two passwords differ.").field("again"));
        }
        Ok(password)
    }

    pub fn clear(self) {
        self.first.set(String::new());
        self.again.set(String::new());
    }

    pub fn fields(self) -> AnyView {
        let help = format!("At least {MIN_PASSWORD_CHARS} characters.");
        view! {
            <Field label="New password" name="password" help>
                <TextInput value=self.first kind="password" autocomplete="new-password" />
            </Field>
            <Field label="Repeat password" name="again">
                <TextInput value=self.again kind="password" autocomplete="new-password" />
            </Field>
        }
        .into_any()
    }
}
