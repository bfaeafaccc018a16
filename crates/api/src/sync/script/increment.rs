//! `setting.increment`, which DataX and DataWorks don't have.

use super::{
    json::{Fields, Json},
    text::{self, Keys},
};
use crate::{
    Result,
    sync::{ChangedFiles, CursorRule, FilesRule, FirstRun, Increment, NewRows, WindowRule},
};

pub fn read(value: &Json) -> Result<Increment> {
    value.becomes("increment");
    let mut keys = value.fields()?;
    let increment = Increment {
        rule: rule(&mut keys)?,
        first_run: keys.read("firstRun", Json::keyword)?,
        name: keys.read("name", Json::template)?,
    };
    keys.finish().map(|()| increment)
}

fn rule(keys: &mut Fields) -> Result<NewRows> {
    const USE: &str = "Set `by` to cursor, window or files.";
    let by = keys.required("by").map_err(|problem| problem.fix(USE))?;
    Ok(match by.word()?.as_str() {
        "cursor" => NewRows::Cursor(CursorRule {
            column: keys.read("column", Json::name)?,
            overlap: keys.optional("overlap", Json::whole_number)?,
        }),
        "window" => NewRows::Window(WindowRule {
            column: keys.read("column", Json::name)?,
            from: keys.read("from", Json::template)?,
            to: keys.read("to", Json::template)?,
        }),
        "files" => NewRows::Files(FilesRule { changed: keys.read("changedFiles", Json::keyword)? }),
        _ => return Err(by.unsupported_choice(USE)),
    })
}

pub fn render(Increment { rule, first_run, name }: &Increment) -> Keys {
    let mut keys = Keys::default();
    match rule {
        NewRows::Cursor(CursorRule { column, overlap }) => {
            keys.set("by", "cursor");
            keys.text("column", column, text::name);
            keys.unless("overlap", *overlap, None);
        }
        NewRows::Window(WindowRule { column, from, to }) => {
            keys.set("by", "window");
            keys.text("column", column, text::name);
            keys.text("from", from, text::template);
            keys.text("to", to, text::template);
        }
        NewRows::Files(FilesRule { changed }) => {
            keys.set("by", "files");
            keys.unless("changedFiles", changed.as_str(), ChangedFiles::default().as_str());
        }
    }
    keys.unless("firstRun", first_run.as_str(), FirstRun::default().as_str());
    keys.text("name", name, text::template);
    keys
}
