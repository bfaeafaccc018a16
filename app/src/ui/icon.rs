//! Line icons on a 16px grid.

use leptos::prelude::*;

macro_rules! glyphs {
    ($($name:ident $path:literal)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Glyph { $($name),+ }

        impl Glyph {
            /// The `d` of an SVG path, to be stroked and not filled.
            pub fn path(self) -> &'static str {
                match self { $(Self::$name => $path),+ }
            }
        }
    };
}

glyphs! {
    ArrowDown "M8 3v10M4 9l4 4 4-4"
    ArrowLeft "M13 8H3M7 4 3 8l4 4"
    ArrowRight "M3 8h10M9 4l4 4-4 4"
    ArrowUp "M8 13V3M4 7l4-4 4 4"
    Check "m3 8.5 3.2 3.2L13 4.8"
    ChevronDown "m4 6 4 4 4-4"
    ChevronLeft "m10 4-4 4 4 4"
    ChevronRight "m6 4 4 4-4 4"
    Clock "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3.2l2 1.3"
    Code "M5 4.5 1.8 8 5 11.5M11 4.5 14.2 8 11 11.5M9 3 7 13"
    Copy "M7 6h6a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1H7a1 1 0 0 1-1-1V7a1 1 0 0 1 1-1zM3.5 10H3a1 1 0 0 1-1-1V3a1 1 0 0 1 1-1h6a1 1 0 0 1 1 1v.5"
    Database "M2.5 4c0-1.1 2.5-2 5.5-2s5.5.9 5.5 2-2.5 2-5.5 2-5.5-.9-5.5-2zv8c0 1.1 2.5 2 5.5 2s5.5-.9 5.5-2V4M2.5 8c0 1.1 2.5 2 5.5 2s5.5-.9 5.5-2"
    Download "M8 2v8M4.8 7 8 10.2 11.2 7M2.5 11v1.5a1 1 0 0 0 1 1h9a1 1 0 0 0 1-1V11"
    Edit "m2.5 13.5.7-3.2 7.6-7.6a1.2 1.2 0 0 1 1.7 0l.8.8a1.2 1.2 0 0 1 0 1.7l-7.6 7.6zM9.5 4 12 6.5"
    Failed "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM6 6l4 4M10 6l-4 4"
    Fit "M2.5 6V3.5a1 1 0 0 1 1-1H6M10 2.5h2.5a1 1 0 0 1 1 1V6M13.5 10v2.5a1 1 0 0 1-1 1H10M6 13.5H3.5a1 1 0 0 1-1-1V10"
    Globe "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM2 8h12M8 2c-3.2 3.2-3.2 8.8 0 12M8 2c3.2 3.2 3.2 8.8 0 12"
    Home "M2.5 7 8 2.3 13.5 7v5.5a1 1 0 0 1-1 1H10V9.5H6v4H3.5a1 1 0 0 1-1-1z"
    Info "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 7.5V11M8 5.2v.1"
    Key "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.2 8.8 13.5 2.5M11.5 4.5l2 2M9.5 6.5 11 8"
    List "M6 4h8M6 8h8M6 12h8M2.5 4h.1M2.5 8h.1M2.5 12h.1"
    Lock "M4 7h8a1 1 0 0 1 1 1v5a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1zM5.3 7V4.7a2.7 2.7 0 0 1 5.4 0V7"
    Log "M2.5 3.5h11M2.5 6.5h7M2.5 9.5h11M2.5 12.5h5"
    Menu "M2.5 4h11M2.5 8h11M2.5 12h11"
    Monitor "M3 3h10a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1V4a1 1 0 0 1 1-1zM8 11v2.5M5.5 13.5h5"
    Moon "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.8 4.8 0 0 0 7.1 7.1z"
    More "M3 7.5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1zM8 7.5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1zM13 7.5a.5.5 0 1 0 0 1 .5.5 0 0 0 0-1z"
    Play "M4.5 2.8v10.4L13 8z"
    Plug "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14"
    Plus "M8 3v10M3 8h10"
    Query "M3 2.5h10a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1zM5 6l2 2-2 2M8.8 10.2H11"
    Refresh "M13.3 9.5A5.5 5.5 0 1 1 12.8 5.3M13.3 2.3v3.3H10"
    Running "M14 8a6 6 0 1 1-6-6"
    Runs "M1.8 8h2.7l2-5 3 10 2-5h2.7"
    Search "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2"
    Settings "M2 4.5h6.2M11.8 4.5H14M2 11.5h2.2M7.8 11.5H14M10 2.7a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6zM6 9.7a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6z"
    Shield "M8 2 3 3.8V8c0 3 2.2 5 5 6 2.8-1 5-3 5-6V3.8z"
    Sidebar "M3 2.5h10a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1zM6 2.5v11"
    SignOut "M6 13.5H3.5a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1H6M6.5 8H14M11 5l3 3-3 3"
    Skipped "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM3.8 12.2l8.4-8.4"
    Sparkle "M8 2c.5 3.5 2.5 5.5 6 6-3.5.5-5.5 2.5-6 6-.5-3.5-2.5-5.5-6-6 3.5-.5 5.5-2.5 6-6z"
    Start "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3z"
    Stop "M4.5 3.5h7a1 1 0 0 1 1 1v7a1 1 0 0 1-1 1h-7a1 1 0 0 1-1-1v-7a1 1 0 0 1 1-1z"
    Stopped "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM6.5 6.5h3v3h-3z"
    Succeeded "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM5.5 8.2l1.8 1.8 3.3-3.7"
    Sun "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM8 1.8v1M8 13.2v1M1.8 8h1M13.2 8h1M3.6 3.6l.7.7M11.7 11.7l.7.7M3.6 12.4l.7-.7M11.7 4.3l.7-.7"
    Sync "M2.5 5.2h10.5M10.5 2.5l2.7 2.7-2.7 2.7M13.5 10.8H3M5.5 8.1l-2.7 2.7 2.7 2.7"
    Table "M3 2.5h10a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1zM2 6.2h12M2 9.8h12M6.2 6.2v7.3"
    Tidy "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z"
    Trash "M2.5 4.3h11M6 4.3V2.5h4v1.8M3.8 4.3l.6 8.3a1 1 0 0 0 1 .9h5.2a1 1 0 0 0 1-.9l.6-8.3M6.7 7v4M9.3 7v4"
    UpDown "m5 6 3-3 3 3M5 10l3 3 3-3"
    Upload "M8 10.2v-8M4.8 5.4 8 2.2l3.2 3.2M2.5 11v1.5a1 1 0 0 0 1 1h9a1 1 0 0 0 1-1V11"
    User "M8 2.5a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM3 13.5c.4-2 2.3-3.2 5-3.2s4.6 1.2 5 3.2"
    Users "M6 3a2.4 2.4 0 1 0 0 4.8A2.4 2.4 0 0 0 6 3zM1.8 13c.3-1.8 1.9-2.9 4.2-2.9s3.9 1.1 4.2 2.9M10.7 3.2a2.4 2.4 0 0 1 0 4.4M12.2 10.4c1.1.5 1.8 1.4 2 2.6"
    Warning "M7.1 2.9 1.9 12a1 1 0 0 0 .9 1.5h10.4a1 1 0 0 0 .9-1.5L8.9 2.9a1 1 0 0 0-1.8 0zM8 6.5v2.7M8 11.3v.1"
    Workflow "M1.8 6.2h3.6v3.6H1.8zM10.6 2.2h3.6v3.6h-3.6zM10.6 10.2h3.6v3.6h-3.6zM5.4 8H8M10.6 4H9a1 1 0 0 0-1 1v6a1 1 0 0 0 1 1h1.6"
    Wrap "M2.5 3.5h11M2.5 7.5h8.7a2.3 2.3 0 0 1 0 4.6H8.5M10 10.3l-1.8 1.8 1.8 1.8M2.5 12h3"
    X "m4 4 8 8M12 4l-8 8"
    ZoomIn "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2M5.2 7h3.6M7 5.2v3.6"
    ZoomOut "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2M5.2 7h3.6"
}

/// Decoration: the text beside it, or its button's label, carries the meaning.
#[component]
pub fn Icon(#[prop(into)] glyph: Signal<Glyph>) -> impl IntoView {
    view! {
        <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path d=move || glyph.get().path() />
        </svg>
    }
}
