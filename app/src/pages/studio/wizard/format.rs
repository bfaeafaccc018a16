//! How a file is laid out, for one that is read and for one that is written.

use headrace_api::{
    sync::{Compression, DecimalMark, FileFormat, FileType},
    words::count,
};
use leptos::prelude::*;

use super::{
    controls::{Advanced, TextField, as_text, part},
    words::{delimiter_words, file_type_label, labelled, named_options},
};
use crate::ui::{Bound, Checkbox, Field, Select, TextInput};

const WRITTEN_TYPES: &[FileType] = &[FileType::Csv, FileType::Text, FileType::Parquet];

/// A new file's, as its name suggests. The empty NULL text keeps NULL and the empty string apart.
pub fn written_format(path: &str) -> FileFormat {
    let csv = FileFormat { header: true, null_text: Some(String::new()), ..FileFormat::default() };
    match path.to_lowercase().rsplit_once('.').map(|(_, ending)| ending) {
        Some("parquet") => FileFormat { file_type: FileType::Parquet, ..csv },
        Some("gz") => FileFormat { compression: Compression::Gzip, ..csv },
        Some("bz2") => FileFormat { compression: Compression::Bzip2, ..csv },
        Some("zst") => FileFormat { compression: Compression::Zstd, ..csv },
        _ => csv,
    }
}

/// Shows the settings that apply to the file's type. `children` are more of the rare ones.
#[component]
pub fn FormatFields(
    format: Bound<FileFormat>,
    /// The format's path in a problem.
    path: &'static str,
    #[prop(optional)] writes: bool,
    /// A workbook's.
    #[prop(optional, into)]
    sheets: Signal<Vec<String>>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let name = move |field: &str| format!("{path}.{field}");
    let chosen_type = Bound::new(
        move || format.get().file_type,
        move |file_type: FileType| {
            let (version, partitions) = Default::default();
            format.set(FileFormat { file_type, version, partitions, ..format.get_untracked() });
        },
    );
    let file_type = Memo::new(move |_| chosen_type.get());
    let file_types = labelled(if writes { WRITTEN_TYPES } else { FileType::ALL }, file_type_label);
    let compression = part(format, |format| &mut format.compression);
    let compressions = Memo::new(move |_| {
        let is_offered = |kind: &Compression| match kind {
            Compression::Zip => !writes,
            Compression::Bzip2 => !writes || file_type.get() != FileType::Parquet,
            _ => true,
        };
        labelled(
            &Vec::from_iter(Compression::ALL.iter().copied().filter(is_offered)),
            Compression::as_str,
        )
    });
    let sheet = part(format, |format| &mut format.sheet);
    let sheets = Memo::new(move |_| {
        let only = (String::new(), "The only one".to_owned());
        [vec![only], named_options(sheets.get(), sheet.get())].concat()
    });
    let common = move || {
        let file_type = file_type.get();
        let delimiter = file_type.is_delimited().then(|| {
            let value = part(format, |format| &mut format.delimiter);
            view! {
                <TextField
                    label="Delimiter"
                    name=name("delimiter")
                    value
                    help="Such as `|`, `\\t` or `##`."
                />
            }
        });
        let encoding = is_text(file_type).then(|| {
            let value = part(format, |format| &mut format.encoding);
            view! { <TextField label="Encoding" name=name("encoding") value help="Such as `GBK`." /> }
        });
        let sheet = (file_type == FileType::Xlsx).then(|| {
            view! {
                <Field label="Sheet" name=name("sheet")>
                    <Select value=sheet options=sheets />
                </Field>
            }
        });
        let delta = (file_type == FileType::Delta).then(|| view! { <DeltaFields format path /> });
        (delimiter, encoding, sheet, delta)
    };
    let header = part(format, |format| &mut format.header);
    let header_label = if writes { "Write a header line" } else { "The first row is a header" };
    let usual = if writes { written_format("") } else { FileFormat::default() };
    let is_set = rare_settings(format.get_untracked()) != rare_settings(usual);
    view! {
        <div class="wizard-pair">
            <Field label="File type" name=name("file_type")>
                <Select value=chosen_type options=file_types />
            </Field>
            <Show when=move || file_type.get() != FileType::Delta>
                <Field label="Compression" name=name("compression")>
                    <Select value=compression options=compressions />
                </Field>
            </Show>
            {move || for_type(file_type, common)}
        </div>
        <Show when=move || has_rows(file_type.get())>
            <Checkbox checked=header label=header_label />
        </Show>
        <Advanced is_set>
            {move || for_type(
                file_type,
                || view! { <RareFields format path writes file_type=file_type.get() /> },
            )} {children.map(|children| children())}
        </Advanced>
    }
    .into_any()
}

/// Draws anew for another type of file, and for nothing else.
fn for_type<V: IntoView + 'static>(file_type: Memo<FileType>, draw: impl FnOnce() -> V) -> AnyView {
    file_type.track();
    untrack(draw).into_any()
}

#[component]
fn DeltaFields(format: Bound<FileFormat>, path: &'static str) -> impl IntoView {
    let read = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    let show = |version: Option<u32>| version.map(|it| it.to_string()).unwrap_or_default();
    let version = as_text(part(format, |format| &mut format.version), show, read);
    view! {
        <Field label="Version" name=format!("{path}.version")>
            <TextInput value=version kind="number" placeholder="the latest" attr:min="0" />
        </Field>
        <TextField
            label="Partitions"
            name=format!("{path}.partitions")
            value=part(format, |format| &mut format.partitions)
            placeholder="all"
            help="Such as `dt=${bizdate},site=eu*`."
        />
    }
    .into_any()
}

#[component]
fn RareFields(
    format: Bound<FileFormat>,
    path: &'static str,
    writes: bool,
    file_type: FileType,
) -> impl IntoView {
    let name = move |field: &str| format!("{path}.{field}");
    let text = move |label, field, placeholder, value| {
        view! { <TextField label name=name(field) placeholder value /> }.into_any()
    };
    let (mut pairs, mut rest) = (Vec::new(), Vec::new());
    if !file_type.is_typed() && !writes {
        let read = |text: &str| if text.is_empty() { Some(0) } else { text.parse().ok() };
        let value = as_text(part(format, |f| &mut f.skip_lines), |lines| lines.to_string(), read);
        pairs.push(
            view! {
                <Field label="Title lines to skip" name=name("skip_lines")>
                    <TextInput value kind="number" attr:min="0" />
                </Field>
            }
            .into_any(),
        );
    }
    if !file_type.is_typed() {
        let read: fn(&str) -> _ = if writes {
            |text| Some(Some(text.to_owned()))
        } else {
            |text| Some((!text.is_empty()).then(|| text.to_owned()))
        };
        let value = as_text(part(format, |f| &mut f.null_text), Option::unwrap_or_default, read);
        pairs.push(text(
            "Text for NULL",
            "null_text",
            if writes { "an empty field" } else { "none" },
            value,
        ));
        let automatic = if writes { "yyyy-MM-dd" } else { "any that is clear" };
        pairs.push(text(
            "Date format",
            "date_format",
            automatic,
            part(format, |f| &mut f.date_format),
        ));
        let marks = [
            (None, if writes { "Default" } else { "Any that is clear" }),
            (Some(DecimalMark::Point), "Point: 1,234.5"),
            (Some(DecimalMark::Comma), "Comma: 1.234,5"),
        ];
        let options = marks.map(|(mark, label)| (mark, label.to_owned())).to_vec();
        pairs.push(
            view! {
                <Field label="Decimal mark" name=name("decimal_mark")>
                    <Select value=part(format, |f| &mut f.decimal_mark) options />
                </Field>
            }
            .into_any(),
        );
    }
    if is_text(file_type) && file_type != FileType::Jsonl {
        let value = part(format, |f| &mut f.line_delimiter);
        pairs.push(text(
            "Line ending",
            "line_delimiter",
            if writes { "\\n" } else { "\\n or \\r\\n" },
            value,
        ));
    }
    let check =
        |label: &'static str, checked: Bound<bool>| view! { <Checkbox checked label /> }.into_any();
    if file_type == FileType::Csv {
        let quote = part(format, |f| &mut f.quote);
        let value = Bound::new(
            move || quote.get().to_string(),
            move |text: String| text.chars().last().into_iter().for_each(|last| quote.set(last)),
        );
        pairs.push(text("Quote", "quote", "", value));
        rest.push(check("A backslash escapes a quote", part(format, |f| &mut f.backslash_escapes)));
    }
    if (file_type.is_delimited() || file_type == FileType::Xlsx) && !writes {
        let null_text = part(format, |f| &mut f.null_text);
        let is_null = Bound::new(
            move || null_text.get().is_some_and(|text| text.is_empty()),
            move |is_null: bool| null_text.set(is_null.then(String::new)),
        );
        rest.push(check("An empty field is NULL", is_null));
        rest.push(check("Drop the spaces around fields", part(format, |f| &mut f.trim)));
    }
    view! {
        <div class="wizard-pair">{pairs}</div>
        <div class="wizard-checks">{rest}</div>
    }
}

fn is_text(file_type: FileType) -> bool {
    !file_type.is_typed() && file_type != FileType::Xlsx
}

/// Whether its first row may be a header.
fn has_rows(file_type: FileType) -> bool {
    !file_type.is_typed() && file_type != FileType::Jsonl
}

/// The format with the settings that are always in view left at their defaults.
fn rare_settings(format: FileFormat) -> FileFormat {
    let FileFormat { file_type, delimiter, encoding, compression, header, sheet, .. } =
        FileFormat::default();
    let format = FileFormat { version: None, partitions: String::new(), ..format };
    FileFormat { file_type, delimiter, encoding, compression, header, sheet, ..format }
}

/// What a preview has worked out, such as "CSV, split at semicolons, 2 title lines, a header".
pub fn describe(format: &FileFormat) -> String {
    let FileFormat {
        file_type, compression, encoding, delimiter, skip_lines, header, sheet, ..
    } = format;
    let parts = [
        Some(file_type_label(*file_type).to_owned()),
        (*file_type == FileType::Xlsx && !sheet.is_empty()).then(|| format!("sheet {sheet}")),
        (*compression != Compression::None).then(|| format!("{compression} compression")),
        (*encoding != FileFormat::default().encoding).then(|| format!("in {encoding}")),
        file_type.is_delimited().then(|| format!("split at {}", delimiter_words(delimiter))),
        (*skip_lines > 0).then(|| count((*skip_lines).into(), "title line")),
        has_rows(*file_type).then(|| if *header { "a header" } else { "no header" }.to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
