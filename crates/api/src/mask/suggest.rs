//! Telling from a column's name, comment or values that it holds something personal.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::MaskMethod;
use crate::{
    table::{Column, ColumnType},
    words::keywords,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MaskSuggestion {
    pub table: String,
    pub column: String,
    pub holds: Sensitive,
    pub method: MaskMethod,
    /// Such as "Its name suggests e-mail addresses."
    pub reason: String,
}

keywords! {
    Sensitive as "a kind of personal data" {
        Email = "email",
        Phone = "phone",
        Id = "id",
    }
}

/// Last words of a name that make it a fact about the value, as in `email_type`.
const QUALIFIERS: &[&str] =
    &["type", "count", "cnt", "flag", "status", "verified", "brand", "model", "os", "at", "time"];

impl Sensitive {
    fn plural(self) -> &'static str {
        match self {
            Self::Email => "e-mail addresses",
            Self::Phone => "phone numbers",
            Self::Id => "people's ids or card numbers",
        }
    }

    #[rustfmt::skip]
    fn clues(self) -> &'static [&'static str] {
        match self {
            Self::Email => &["email", "emails", "mail", "emailaddress", "邮箱", "邮件"],
            Self::Phone => &[
                "phone", "telephone", "tel", "mobile", "cellphone", "phonenumber", "msisdn", "fax",
                "手机号", "电话",
            ],
            Self::Id => &[
                "ssn", "social security", "passport", "idcard", "id card", "id number", "id no",
                "national id", "identity card", "identity number", "tax id", "citizen id",
                "license number", "licence number", "card number", "card no", "credit card", "iban",
                "身份证", "护照", "银行卡",
            ],
        }
    }

    /// English clues match whole words, and Chinese ones any part.
    fn named_in(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let words = Vec::from_iter(text.split(|c: char| !c.is_ascii_alphabetic()));
        if words.last().is_some_and(|last| QUALIFIERS.contains(last)) {
            return None;
        }
        let spaced = format!(" {} ", words.join(" "));
        let has = |clue: &&str| match clue.is_ascii() {
            true => spaced.contains(&format!(" {clue} ")),
            false => text.contains(clue),
        };
        Self::ALL.iter().copied().find(|kind| kind.clues().iter().any(has))
    }

    fn of_value(value: &str) -> Option<Self> {
        let value = value.trim();
        if let Some((user, host)) = value.split_once('@') {
            let is_address = !user.is_empty() && host.contains('.') && !value.contains([' ', '/']);
            return is_address.then_some(Self::Email);
        }
        let shape =
            String::from_iter(value.chars().map(|c| if c.is_ascii_digit() { '9' } else { c }));
        let digits = shape.matches('9').count();
        let is_dialled = shape.chars().all(|c| "9+-() ".contains(c)) && (10..=15).contains(&digits);
        match shape.as_str() {
            "999-99-9999" | "999999999999999999" | "99999999999999999X" => Some(Self::Id),
            "9999 9999 9999 9999" | "9999-9999-9999-9999" => Some(Self::Id),
            "999-999-9999" => Some(Self::Phone),
            "99999999999" if value.starts_with('1') => Some(Self::Phone),
            _ => (is_dialled && shape.starts_with(['+', '('])).then_some(Self::Phone),
        }
    }
}

impl MaskSuggestion {
    /// `values` are some of the column's, or none.
    pub fn of(table: &str, column: &Column, values: &[&str]) -> Option<Self> {
        let is_most = |kind: &Sensitive| {
            let like = values.iter().filter(|it| Sensitive::of_value(it) == Some(*kind));
            column.column_type.is_text() && like.count() * 2 > values.len()
        };
        let (holds, clue) = [
            (Sensitive::ALL.iter().copied().find(is_most), "values look like"),
            (Sensitive::named_in(&column.name), "name suggests"),
            (Sensitive::named_in(&column.comment), "comment suggests"),
        ]
        .into_iter()
        .find_map(|(kind, clue)| Some((kind?, clue)))?;
        let ends = MaskMethod::KeepEnds { first: 3, last: 4 };
        let method = match &column.column_type {
            text if holds == Sensitive::Phone && ends.fits(text) => ends,
            other if MaskMethod::Hash.fits(other) => MaskMethod::Hash,
            ColumnType::Decimal { .. } | ColumnType::Json => MaskMethod::Null,
            nested if nested.is_nested() => MaskMethod::Null,
            _ => return None,
        };
        let reason = format!("Its {clue} {}.", holds.plural());
        Some(Self { table: table.into(), column: column.name.clone(), holds, method, reason })
    }
}

#[cfg(test)]
mod tests {
    use super::{Sensitive::*, *};

    #[test]
    fn names_and_values_point_to_personal_columns() {
        for (name, values, expected) in [
            ("user_email2", &[][..], Some(Email)),
            ("mobile_no", &[], Some(Phone)),
            ("id_card", &[], Some(Id)),
            ("hotel", &[], None),
            ("email_status", &[], None),
            ("order_id", &["1001", "1002"], None),
            ("day", &["2027-01-04"], None),
            ("contact", &["ann@example.com", "bo@example.org", "none"], Some(Email)),
            ("contact", &["+44 20 7946 0000", "13812345678"], Some(Phone)),
            ("code", &["078-05-1120"], Some(Id)),
        ] {
            let found = MaskSuggestion::of("t", &Column::new(name, ColumnType::String), values);
            assert_eq!(found.map(|it| it.holds), expected, "{name} {values:?}");
        }
    }
}
