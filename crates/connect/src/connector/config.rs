//! A connector's settings: one struct gives their type, their defaults and their form.

use std::collections::BTreeMap;

use headrace_api::{
    Problem, Result, Secret,
    connector::{Condition, FormField, FormValue, FormValues, Input},
    source::TlsMode,
    words::either,
};

const MAX_VALUE_BYTES: usize = 64 << 10;

/// Made by `config!`.
pub trait Config: Default + Send + Sync + 'static {
    fn form() -> Vec<FormField>;
    /// Sets the field of that name. A problem says what its value has to be.
    fn set(&mut self, name: &str, value: &FormValue) -> Result<(), String>;
    fn values(&self) -> FormValues;

    /// Takes the settings that are given, and refuses an unknown, unfit or missing one by name.
    fn read(values: &FormValues) -> Result<Self> {
        let (form, mut config) = (Self::form(), Self::default());
        for (name, value) in values {
            let Some(field) = form.iter().find(|field| field.name == *name) else {
                let known = form.iter().map(|field| field.name.as_str());
                let shown: String = name.chars().take(64).collect();
                let problem = Problem::invalid(format!("There is no setting `{shown}`."));
                return Err(problem.fix("Remove it.").suggest(name, known).field(shown));
            };
            let refuse =
                |needed| Problem::invalid(format!("`{name}` must be {needed}.")).field(name);
            if size(value) > MAX_VALUE_BYTES {
                return Err(refuse("at most 64 KiB".into()));
            }
            if field.applies(&form, values) {
                config.set(name, value).map_err(refuse)?;
            }
        }
        let values = config.values();
        let is_missing = |field: &&FormField| {
            field.required && field.applies(&form, &values) && !values.contains_key(&field.name)
        };
        match form.iter().find(is_missing) {
            Some(FormField { name, label, .. }) => {
                Err(Problem::invalid(format!("{label} is missing."))
                    .fix(format!("Fill it in. Its name in JSON and in commands is `{name}`."))
                    .field(name))
            }
            None => Ok(config),
        }
    }

    /// The values that everyone may see, and the secret ones.
    fn split(&self) -> (FormValues, BTreeMap<String, Secret>) {
        let (mut open, mut secrets) = (self.values(), BTreeMap::new());
        for field in Self::form().into_iter().filter(|field| field.input == Input::Secret) {
            if let Some(FormValue::Text(secret)) = open.remove(&field.name) {
                secrets.insert(field.name, secret.into());
            }
        }
        (open, secrets)
    }
}

/// Refuses a setting whose condition fails, for whoever gave it expects it to count.
pub fn check_all_apply(form: &[FormField], values: &FormValues) -> Result<()> {
    for field in form.iter().filter(|field| !field.applies(form, values)) {
        if let Some(Condition { field: other, values: wanted }) = &field.when
            && field.value(values) != field.default.as_ref()
        {
            let (name, wanted) = (&field.name, either(wanted.iter().map(|it| format!("`{it}`"))));
            return Err(Problem::invalid(format!(
                "`{name}` counts only if `{other}` is {wanted}."
            ))
            .fix(format!("Set `{other}`, or remove `{name}`."))
            .field(other));
        }
    }
    Ok(())
}

fn size(value: &FormValue) -> usize {
    match value {
        FormValue::Text(text) => text.len(),
        FormValue::List(texts) => texts.iter().map(|text| text.len() + 1).sum(),
        FormValue::Flag(_) | FormValue::Number(_) => 0,
    }
}

/// The type of a setting. Any may come as text, as it does from a command line.
pub trait Setting: Sized {
    fn input() -> Input;
    fn read(value: &FormValue) -> Result<Self, String>;
    /// Absent if it is blank.
    fn value(&self) -> Option<FormValue>;
}

pub fn text(value: &FormValue) -> Result<String, String> {
    match value {
        FormValue::Text(text) => Ok(text.trim().into()),
        FormValue::Number(number) => Ok(number.to_string()),
        FormValue::Flag(flag) => Ok(flag.to_string()),
        FormValue::List(_) => Err("one value, not a list".into()),
    }
}

fn unless_blank(text: &str) -> Option<FormValue> {
    (!text.is_empty()).then(|| FormValue::Text(text.into()))
}

impl Setting for String {
    fn input() -> Input {
        Input::Text
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        text(value)
    }

    fn value(&self) -> Option<FormValue> {
        unless_blank(self)
    }
}

impl Setting for Secret {
    fn input() -> Input {
        Input::Secret
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        match value {
            FormValue::Text(untrimmed) => Ok(untrimmed.into()),
            other => text(other).map(Into::into),
        }
    }

    fn value(&self) -> Option<FormValue> {
        unless_blank(self.expose())
    }
}

impl Setting for bool {
    fn input() -> Input {
        Input::Flag
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        text(value)?.to_lowercase().parse().map_err(|_| "true or false".into())
    }

    fn value(&self) -> Option<FormValue> {
        Some(FormValue::Flag(*self))
    }
}

impl Setting for u32 {
    fn input() -> Input {
        Input::Number
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        text(value)?.parse().map_err(|_| "a whole number, from 0 and not too large".into())
    }

    fn value(&self) -> Option<FormValue> {
        Some(FormValue::Number((*self).into()))
    }
}

impl Setting for Option<u32> {
    fn input() -> Input {
        Input::Number
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        if text(value)?.is_empty() { Ok(None) } else { u32::read(value).map(Some) }
    }

    fn value(&self) -> Option<FormValue> {
        self.as_ref()?.value()
    }
}

/// As text, its items stand on lines of their own.
impl Setting for Vec<String> {
    fn input() -> Input {
        Input::List
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        let items = match value {
            FormValue::List(items) => items.clone(),
            other => text(other)?.lines().map(Into::into).collect(),
        };
        Ok(items.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect())
    }

    fn value(&self) -> Option<FormValue> {
        (!self.is_empty()).then(|| FormValue::List(self.clone()))
    }
}

/// An enum whose variants a form offers. Made by `choices!`.
pub trait Choices: Copy + PartialEq + 'static {
    /// Each with its value and its label.
    const CHOICES: &[(Self, &str, &str)];
}

impl<T: Choices> Setting for T {
    fn input() -> Input {
        let choice = |&(_, value, label): &(T, &str, &str)| headrace_api::connector::Choice {
            value: value.into(),
            label: label.into(),
        };
        Input::Choice(T::CHOICES.iter().map(choice).collect())
    }

    fn read(value: &FormValue) -> Result<Self, String> {
        let word = text(value)?.to_lowercase();
        let found = T::CHOICES.iter().find(|(_, value, _)| *value == word);
        found
            .map(|it| it.0)
            .ok_or_else(|| either(T::CHOICES.iter().map(|it| format!("`{}`", it.1))))
    }

    fn value(&self) -> Option<FormValue> {
        T::CHOICES.iter().find(|it| it.0 == *self).and_then(|it| unless_blank(it.1))
    }
}

/// Without `preferred`, which only a protocol that negotiates its encryption has.
impl Choices for TlsMode {
    const CHOICES: &[(Self, &str, &str)] = &[
        (Self::VerifyIdentity, "verify_identity", "Verify the certificate and the host name"),
        (Self::Required, "required", "Encrypt, without checking the certificate"),
        (Self::Disabled, "disabled", "Disabled"),
    ];
}

/// What `#[form(…)]` can say of a field after its label.
pub struct Described(pub FormField);

impl Described {
    pub fn new<T: Setting>(name: &str, label: &str, help: &[&str], default: &T) -> Self {
        Self(FormField {
            name: name.into(),
            label: label.into(),
            help: help.concat().trim().into(),
            input: T::input(),
            default: default.value(),
            example: String::new(),
            required: false,
            multiline: false,
            advanced: false,
            when: None,
        })
    }

    pub fn required(self) -> Self {
        Self(FormField { required: true, ..self.0 })
    }

    pub fn multiline(self) -> Self {
        Self(FormField { multiline: true, ..self.0 })
    }

    pub fn advanced(self) -> Self {
        Self(FormField { advanced: true, ..self.0 })
    }

    pub fn example(self, example: &str) -> Self {
        Self(FormField { example: example.into(), ..self.0 })
    }

    /// While the condition fails, the field is hidden and keeps its default.
    pub fn when(self, field: &str, values: &[&str]) -> Self {
        let values = values.iter().map(|&value| value.into()).collect();
        Self(FormField { when: Some(Condition { field: field.into(), values }), ..self.0 })
    }
}

/// Declares a struct of settings. A field's doc comment is its help, and `= …` its default.
macro_rules! config {
    ($(#[$about:meta])* $name:ident {
        $(
            $(#[doc = $help:literal])*
            #[form($label:literal $(, $trait:ident $(($($argument:expr),*))?)*)]
            $field:ident: $type:ty $(= $default:expr)?
        ),* $(,)?
    }) => {
        $(#[$about])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name {
            $($(#[doc = $help])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: None$(.or(Some($default)))?.unwrap_or_default(),)* }
            }
        }

        impl $crate::connector::Config for $name {
            fn form() -> Vec<headrace_api::connector::FormField> {
                let default = Self::default();
                vec![$(
                    $crate::connector::Described::new(
                        stringify!($field), $label, &[$($help),*], &default.$field,
                    )$(.$trait($($($argument),*)?))*.0
                ),*]
            }

            fn set(
                &mut self,
                name: &str,
                value: &headrace_api::connector::FormValue,
            ) -> Result<(), String> {
                $(if name == stringify!($field) {
                    self.$field = $crate::connector::Setting::read(value)?;
                })*
                Ok(())
            }

            fn values(&self) -> headrace_api::connector::FormValues {
                let all = [$((stringify!($field), $crate::connector::Setting::value(&self.$field))),*];
                all.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
            }
        }
    };
}

/// Declares an enum for a setting. Its first variant is the default.
macro_rules! choices {
    ($(#[$about:meta])* $name:ident {
        $first:ident = $first_value:literal as $first_label:literal
        $(, $variant:ident = $value:literal as $label:literal)* $(,)?
    }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        impl $crate::connector::Choices for $name {
            const CHOICES: &[(Self, &str, &str)] = &[
                (Self::$first, $first_value, $first_label),
                $((Self::$variant, $value, $label),)*
            ];
        }
    };
}

pub(crate) use choices;
pub(crate) use config;

/// For a connector that has nothing to ask.
impl Config for () {
    fn form() -> Vec<FormField> {
        Vec::new()
    }

    fn set(&mut self, _: &str, _: &FormValue) -> Result<(), String> {
        Ok(())
    }

    fn values(&self) -> FormValues {
        FormValues::new()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    choices! {
        Login { Nobody = "nobody" as "No login", Token = "token" as "A token" }
    }

    config! {
        Example {
            /// Where it
            /// listens.
            #[form("Host", required, example("db.example.com"))]
            host: String,
            #[form("Port", advanced)]
            port: u32 = 27017,
            #[form("Login")]
            login: Login,
            #[form("Token", required, when("login", &["token"]))]
            token: Secret,
        }
    }

    fn read(values: serde_json::Value) -> Result<Example> {
        Example::read(&serde_json::from_value(values).unwrap())
    }

    #[test]
    fn the_struct_gives_the_form() {
        let form = Example::form();
        assert_eq!((&*form[0].label, &*form[0].help), ("Host", "Where it listens."));
        assert_eq!(form[1].default, Some(FormValue::Number(27017)));
        assert!(matches!(&form[2].input, Input::Choice(choices) if choices[1].value == "token"));
        assert_eq!(form[3].input, Input::Secret);
    }

    #[test]
    fn text_is_read_as_the_fields_type_and_secrets_are_split_off() {
        let given = json!({ "host": " db ", "port": "1", "login": "Token", "token": " t" });
        let (open, secrets) = read(given).unwrap().split();
        assert_eq!(json!(open), json!({ "host": "db", "port": 1, "login": "token" }));
        assert_eq!(secrets["token"].expose(), " t");
    }

    #[test]
    fn a_hidden_field_keeps_its_default() {
        assert!(read(json!({ "host": "db", "token": "stale" })).unwrap().token.is_empty());
    }

    #[test]
    fn a_fault_names_its_field() {
        for (values, field, message) in [
            (json!({ "host": " " }), "host", "Host is missing."),
            (json!({ "host": "db", "login": "token" }), "token", "Token is missing."),
            (json!({ "host": "db", "prot": 1 }), "prot", "There is no setting `prot`."),
            (
                json!({ "host": "db", "login": "x" }),
                "login",
                "`login` must be `nobody` or `token`.",
            ),
        ] {
            let problem = read(values).unwrap_err();
            assert_eq!((problem.field.as_deref(), &*problem.message), (Some(field), message));
        }
    }
}
