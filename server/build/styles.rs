//! The one stylesheet, and its fonts.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{Build, Result, bundle::Bundle, npm::Packages};

const FONTS: [&str; 2] = ["inter", "jetbrains-mono"];
const SUBSETS: [&str; 2] = ["latin-ext", "latin"];
/// These come first, so that each page's own rules can override them.
const FOUNDATION: [&str; 3] = ["tokens.css", "base.css", "ui"];

pub struct StyleUrls {
    pub stylesheet: String,
    /// The font that every page needs.
    pub main_font: String,
}

pub fn add(build: &Build, packages: &Packages, bundle: &mut Bundle) -> Result<StyleUrls> {
    let (mut css, mut main_font) = (String::new(), String::new());
    for font in FONTS {
        let package = packages.path("@fontsource-variable").join(font);
        let faces = fs::read_to_string(package.join("wght.css"))?;
        for subset in SUBSETS {
            let name = format!("{font}-{subset}-wght-normal.woff2");
            let url = bundle.add(&name, &fs::read(package.join("files").join(&name))?)?;
            let face = faces.split_inclusive('}').find(|face| face.contains(&name));
            let face = face.ok_or_else(|| format!("The package of {font} declares no {name}."))?;
            css += &face.replace(&format!("./files/{name}"), &url);
            if (font, subset) == ("inter", "latin") {
                main_font = url;
            }
        }
    }

    let folder = build.root.join("style");
    let mut files = stylesheets_in(&folder)?;
    files.sort_by_cached_key(|file| {
        let rank = FOUNDATION.iter().position(|first| file.starts_with(folder.join(first)));
        (rank.unwrap_or(FOUNDATION.len()), file.clone())
    });
    for file in files {
        css += &fs::read_to_string(file)?;
    }
    Ok(StyleUrls { stylesheet: bundle.add("console.css", css.as_bytes())?, main_font })
}

fn stylesheets_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(stylesheets_in(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "css") {
            files.push(path);
        }
    }
    Ok(files)
}
