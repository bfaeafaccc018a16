//! Builds the console (WebAssembly, styles, fonts and the editor) for the binary to embed, so that
//! plain `cargo build` and `cargo install` give the whole product.

#[path = "build/bundle.rs"]
mod bundle;
#[path = "build/npm.rs"]
mod npm;
#[path = "build/styles.rs"]
mod styles;
#[path = "build/wasm.rs"]
mod wasm;

use std::{env, error::Error, fs, path::PathBuf};

use bundle::Bundle;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

const INPUTS: [&str; 6] = ["app", "frontend", "crates/api", "style", "Cargo.toml", "Cargo.lock"];

struct Build {
    /// The repository.
    root: PathBuf,
    /// A target directory of the console's own, since the outer build has locked its one.
    work: PathBuf,
    out: PathBuf,
    release: bool,
}

fn main() {
    if let Err(error) = build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // OUT_DIR is <target>/<profile>/build/<package>/out.
    let target = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target directory")?;
    let build = Build {
        root: PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join(".."),
        work: target.join("console"),
        release: env::var("PROFILE")? == "release",
        out,
    };
    for input in INPUTS {
        println!("cargo::rerun-if-changed=../{input}");
    }

    let mut bundle = Bundle::new(&build);
    let packages = npm::Packages::install(&build)?;
    let editor = bundle.add("editor.js", &packages.bundle_editor(&build)?)?;
    let styles = styles::add(&build, &packages, &mut bundle)?;
    drop(packages);
    let (script, wasm) = wasm::add(&build, &mut bundle)?;
    let mut add_icon =
        |name| bundle.add(name, &fs::read(build.root.join("app/assets").join(name))?);
    let urls = [
        ("favicon", add_icon("favicon.svg")?),
        ("production_favicon", add_icon("favicon-production.svg")?),
        ("stylesheet", styles.stylesheet),
        ("font", styles.main_font),
        ("script", script),
        ("wasm", wasm),
        ("editor", editor),
    ];
    bundle.write_index(&urls)
}
