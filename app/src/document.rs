//! The HTML around the console, which only the server renders.

use leptos::{nonce::use_nonce, prelude::*};
use leptos_meta::MetaTags;

use crate::{
    App,
    client::{PageData, Preload},
};

/// Where the server offers the console's files.
#[derive(Debug, Clone, Copy)]
pub struct AssetUrls {
    pub stylesheet: &'static str,
    pub font: &'static str,
    pub script: &'static str,
    pub wasm: &'static str,
    pub editor: &'static str,
    pub favicon: &'static str,
    pub production_favicon: &'static str,
}

/// Hydrates the page, and then sends any form that the user submitted meanwhile.
fn boot_script(AssetUrls { script, wasm, .. }: AssetUrls) -> String {
    format!(
        "let early; const hold = (event) => early = event.target; addEventListener('submit', hold);\
         const app = await import('{script}'); await app.default({{ module_or_path: '{wasm}' }});\
         removeEventListener('submit', hold); app.hydrate(); setTimeout(() => early?.requestSubmit());"
    )
}

#[component]
pub fn Document(assets: AssetUrls, preload: Preload) -> impl IntoView {
    let (theme, data) = preload.read(|page| (page.preferences.theme, page.to_script()));
    view! {
        <!DOCTYPE html>
        <html lang="en" data-theme=theme.as_str()>
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <meta name="editor-script" content=assets.editor />
                <link
                    rel="icon"
                    href=assets.favicon
                    data-dev=assets.favicon
                    data-prod=assets.production_favicon
                />
                <link rel="stylesheet" href=assets.stylesheet />
                <link rel="preload" href=assets.font r#as="font" crossorigin="" />
                <script type="application/json" id=PageData::ELEMENT inner_html=data></script>
                <script type="module" nonce=use_nonce() inner_html=boot_script(assets)></script>
                <MetaTags />
            </head>
            <body>
                <App preload />
            </body>
        </html>
    }
}
