//! The parts that pages are made of. Their looks are in `style/`.
//!
//! A component that takes `on:` or `attr:` from its caller has to be `transparent`. Otherwise it is
//! an `AnyView`, and Leptos keeps the old listeners of one that it redraws in place.

mod badge;
mod bound;
mod button;
mod choice;
mod column_ticks;
mod confirm;
mod dialog;
mod form;
mod group;
mod icon;
mod input;
mod loaded;
mod markup;
mod menu;
mod page;
mod paging;
mod problem;
mod progress;
mod route;
mod sample;
mod settings_form;
mod settled;
mod steps;
mod time;
mod toast;
mod url_state;
mod workspace;
mod zone;

pub use badge::{Badge, EnvBadge, StateBadge, StateIcon, Tone, state_glyph, state_label};
pub use bound::Bound;
pub use button::{Button, CopyButton, IconButton, LinkButton, Variant, copy_text};
pub use choice::{Segmented, Tabs};
pub use column_ticks::ColumnTicks;
pub use confirm::{ConfirmDialog, Dependents};
pub use dialog::{Dialog, DialogActions};
pub use form::{Field, Fields, Form, FormActions, unique_id};
pub use group::{GroupField, provide_group, use_group};
pub use icon::{Glyph, Icon};
pub use input::{Checkbox, Select, TextArea, TextInput};
pub use loaded::{Live, Loaded, Skeleton};
pub use markup::WindowTitle;
pub use menu::{Menu, MenuItem, MenuLink};
pub use page::{Card, Empty, PageHeader};
pub use paging::{Pager, Paging};
pub use problem::{Notice, ProblemBox, Prose};
pub use progress::ProgressBar;
pub use route::{use_go, use_param};
pub use sample::{ColumnHeading, MaskedValue, SampleTable, Value, changed_value};
pub use settings_form::{SettingsForm, settings_in_words};
pub use settled::use_settled;
pub use steps::StepButton;
pub use time::{
    ClockTime, Deadline, RelativeTime, browser_now, local_time, provide_clock, use_every, use_now,
};
pub use toast::{Toasts, toast};
pub use url_state::{UrlState, use_url_state};
pub use workspace::{WorkspaceContext, use_connectors, use_workspace, workspace_href};
pub use zone::{Zone, use_zone};
