//! A job's steps: DataX's `dx_` transformers, and ours in the same style.

use serde_json::{Value, json};

use super::{
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{Comparison, Step},
};

/// Adds those under `transformer`, if there are any.
pub fn read(holder: &mut Fields, steps: &mut Vec<Step>) -> Result<()> {
    for item in holder.list("transformer", |item| Ok(item.clone()))? {
        item.becomes(format!("steps.{}", steps.len()));
        let mut transformer = item.fields()?;
        let name = transformer.required("name")?;
        let mut parameters = transformer.inner("parameter")?;
        steps.push(step(&name, &mut parameters)?);
        parameters.finish().and(transformer.finish())?;
    }
    Ok(())
}

fn step(name: &Json, parameters: &mut Fields) -> Result<Step> {
    Ok(match name.word()?.as_str() {
        "filter" => Step::Filter { condition: parameters.read("condition", Json::template)? },
        "replace" => {
            let regex = parameters.read("regex", Json::flag)?;
            // In a regular expression and its replacement, `$` has a meaning of its own.
            let text = |it: &Json| if regex { it.text().map(Into::into) } else { it.template() };
            let column = parameters.read("column", Json::name)?;
            let (find, with) = (parameters.read("find", text)?, parameters.read("with", text)?);
            Step::Replace { column, find, with, regex }
        }
        "compute" => Step::Compute {
            name: parameters.read("name", Json::name)?,
            expression: parameters.read("expression", Json::template)?,
        },
        "mask" => {
            let (column, method) =
                (parameters.read("column", Json::name)?, parameters.required("method")?);
            let unknown = |_| method.unsupported_choice("Use hash, keep-ends:3,4, redact or null.");
            Step::Mask { column, method: method.text()?.parse().map_err(unknown)? }
        }
        "dx_substr" => {
            let (column, [start, length]) = paras(parameters, "a start and a length")?;
            Step::DxSubstr { column, start: start.whole_number()?, length: length.whole_number()? }
        }
        "dx_pad" => {
            let (column, [side, length, filler]) =
                paras(parameters, "l or r, a length and a filler")?;
            let (side, length) = (side.keyword()?, length.whole_number()?);
            Step::DxPad { column, side, length, filler: filler.setting()? }
        }
        "dx_replace" => {
            let (column, [start, length, with]) =
                paras(parameters, "a start, a length and a text")?;
            let (start, length) = (start.whole_number()?, length.whole_number()?);
            Step::DxReplace { column, start, length, with: with.template()? }
        }
        "dx_filter" => {
            let (column, [operator, value]) = paras(parameters, "an operator and a value")?;
            let comparison =
                if operator.word()? == "==" { Comparison::Equal } else { operator.keyword()? };
            Step::DxFilter { column, comparison, value: value.template()? }
        }
        "dx_digest" => {
            let (column, [digest, case]) = paras(parameters, "md5 or sha1, and a case")?;
            let upper_case = match case.word()?.as_str() {
                "touppercase" => true,
                "tolowercase" => false,
                _ => return Err(case.unsupported_choice("Use toUpperCase or toLowerCase.")),
            };
            Step::DxDigest { column, digest: digest.keyword()?, upper_case }
        }
        "dx_groovy" => {
            return Err(name.unsupported_choice("Write it as SQL, in `compute` or `filter`."));
        }
        _ => {
            return Err(name.unsupported_choice(
                "Use filter, replace, compute, mask, dx_substr, dx_pad, dx_replace, dx_filter or dx_digest.",
            ));
        }
    })
}

/// The column's index, and exactly the `paras` that `what` describes.
fn paras<'a, const N: usize>(
    parameters: &mut Fields<'a>,
    what: &str,
) -> Result<(u32, [Json<'a>; N])> {
    let column = parameters.required("columnIndex")?.whole_number()?;
    let list = parameters.required("paras")?;
    let refusal = |_| list.refuse(&format!("must list {N} values")).fix(format!("Give {what}."));
    Ok((column, list.items().try_into().map_err(refusal)?))
}

pub fn render(step: &Step) -> Value {
    let mut keys = Keys::default();
    let mut dx = |name, column: &u32, paras: &[Value]| {
        keys.set("columnIndex", *column);
        keys.set("paras", paras);
        name
    };
    let number = |number: &u32| Value::from(number.to_string());
    let name = match step {
        Step::Filter { condition } => {
            keys.set("condition", text::template(condition));
            "filter"
        }
        Step::Replace { column, find, with, regex } => {
            let spell = |text: &str| if *regex { text.into() } else { text::template(text) };
            keys.set("column", text::name(column));
            keys.set("find", spell(find));
            keys.set("with", spell(with));
            keys.unless("regex", *regex, false);
            "replace"
        }
        Step::Compute { name, expression } => {
            keys.set("name", text::name(name));
            keys.set("expression", text::template(expression));
            "compute"
        }
        Step::Mask { column, method } => {
            keys.set("column", text::name(column));
            keys.set("method", method.to_string());
            "mask"
        }
        Step::DxSubstr { column, start, length } => {
            dx("dx_substr", column, &[number(start), number(length)])
        }
        Step::DxPad { column, side, length, filler } => {
            dx("dx_pad", column, &[side.as_str().into(), number(length), text::setting(filler)])
        }
        Step::DxReplace { column, start, length, with } => {
            dx("dx_replace", column, &[number(start), number(length), text::template(with)])
        }
        Step::DxFilter { column, comparison, value } => {
            dx("dx_filter", column, &[comparison.as_str().into(), text::template(value)])
        }
        Step::DxDigest { column, digest, upper_case } => {
            let case = if *upper_case { "toUpperCase" } else { "toLowerCase" };
            dx("dx_digest", column, &[digest.as_str().into(), case.into()])
        }
    };
    json!({"name": name, "parameter": Value::from(keys)})
}
