//! What the editor calls a job's settings.

use headrace_api::sync::{FileMode, FileType, LoadMode, WriteMode};

/// The value that a partition column starts out with.
pub const DAILY: &str = "${bizdate}";

pub fn file_type_label(file_type: FileType) -> &'static str {
    match file_type {
        FileType::Csv => "CSV",
        FileType::Text => "Plain text",
        FileType::Lines => "Whole lines",
        FileType::Jsonl => "JSON Lines",
        FileType::Parquet => "Parquet",
        FileType::Xlsx => "Excel workbook",
        FileType::Delta => "Delta table",
    }
}

/// What follows "split at".
pub fn delimiter_words(delimiter: &str) -> String {
    match delimiter {
        "," => "commas".into(),
        ";" => "semicolons".into(),
        "\t" | "\\t" => "tabs".into(),
        other => format!("“{other}”"),
    }
}

pub fn write_mode_label(mode: WriteMode) -> &'static str {
    match mode {
        WriteMode::Overwrite => "Insert Overwrite",
        WriteMode::Append => "Insert Into",
        WriteMode::Merge => "Merge by key",
    }
}

pub fn load_mode_label(mode: LoadMode) -> &'static str {
    match mode {
        LoadMode::Insert => "Insert",
        LoadMode::Replace => "Replace",
        LoadMode::Upsert => "Upsert",
    }
}

pub fn file_mode_label(mode: FileMode) -> &'static str {
    match mode {
        FileMode::Overwrite => "Replace it",
        FileMode::Append => "Keep both",
        FileMode::Refuse => "Fail",
    }
}

/// Options for a `Select` or a `Segmented`.
pub fn labelled<T: Copy>(all: &[T], label: fn(T) -> &'static str) -> Vec<(T, String)> {
    all.iter().map(|&value| (value, label(value).to_owned())).collect()
}

/// Options that are their own labels. The current value is among them even if it is gone.
pub fn named_options(mut names: Vec<String>, current: String) -> Vec<(String, String)> {
    if !current.is_empty() && !names.contains(&current) {
        names.push(current);
    }
    names.into_iter().map(|name| (name.clone(), name)).collect()
}
