//! Finding the objects that a path matches.

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use headrace_api::{Problem, Result};
use object_store::{
    ObjectMeta, ObjectStoreExt,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
};

use super::{Bucket, errors::status};
use crate::store::{
    pattern::{Pattern, has_wildcards},
    source::check_count,
};

const LOOKUPS_AT_ONCE: usize = 16;

impl Bucket {
    /// In the order of their keys.
    pub(super) async fn matches(&self, path: &str) -> Result<Vec<ObjectMeta>> {
        let (key, path) = (self.key(path)?, path.trim_start_matches('/'));
        let may_be_file = !has_wildcards(path) && !path.is_empty() && !path.ends_with('/');
        if may_be_file && let Some(file) = self.look_up(key).await? {
            return Ok(vec![file]);
        }
        let pattern = Pattern::new(path)?;
        let (mut listed, mut matches) =
            (self.list(&pattern.fixed_start(), pattern.is_flat()), Vec::new());
        while let Some(object) = listed.try_next().await? {
            let rest = self.path_of(&object).and_then(|path| path.strip_prefix(&pattern.folder));
            if rest.is_some_and(|rest| pattern.matches(rest)) {
                matches.push(object);
                check_count(matches.len())?;
            }
        }
        // The client drops the `/` that ends a folder's marker, so it looks like an empty file.
        let unless_marker = |object: ObjectMeta| async {
            if object.size > 0 { Ok(Some(object)) } else { self.look_up(object.location).await }
        };
        let files = stream::iter(matches).map(unless_marker).buffered(LOOKUPS_AT_ONCE);
        Ok(files.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub(super) async fn look_up(&self, key: Path) -> Result<Option<ObjectMeta>> {
        match self.wait(self.client.head(&key)).await? {
            Ok(object) => Ok(Some(object)),
            Err(error) if status(&error) == Some(404) => Ok(None),
            Err(error) => Err(self.problem(&error, &format!("find `{key}`"))),
        }
    }

    /// The objects whose paths start with this text. If `flat`, those with no `/` after it.
    pub(super) fn list(&self, start: &str, flat: bool) -> BoxStream<'_, Result<ObjectMeta>> {
        let prefix = format!("{}{start}", self.root);
        let first =
            PaginatedListOptions { delimiter: flat.then_some("/".into()), ..Default::default() };
        let pages = stream::try_unfold(Some(first), move |options| {
            let prefix = prefix.clone();
            async move {
                let Some(options) = options else { return Ok::<_, Problem>(None) };
                let page = self.client.list_paginated(Some(&prefix), options.clone());
                let page = self.wait(page).await?;
                let page = page.map_err(|e| self.problem(&e, &format!("list `{prefix}*`")))?;
                let token = page.page_token.filter(|token| !token.is_empty());
                let next = token.map(|at| PaginatedListOptions { page_token: Some(at), ..options });
                Ok(Some((stream::iter(page.result.objects).map(Ok), next)))
            }
        });
        pages.try_flatten().boxed()
    }
}
