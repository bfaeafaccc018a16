//! Files that users send: first as nameless uploads, then taken by one run or kept under a name.

use std::{
    io,
    path::{Path, PathBuf},
};

use headrace_api::{
    Done, Env, Problem, ProblemKind, Result, Uuid,
    job::{Storage, StoredFile},
    problem::OrInternal,
    sync::{FileReader, Reader, Store},
    upload::{
        Attachment, DeleteFile, ListFileDependents, ListFiles, MAX_ATTACHMENTS, SaveFile,
        SavedFile, check_file_name,
    },
    words::grouped,
    workspace::Dependent,
};
use tokio::{fs, task::spawn_blocking};

use crate::{
    Control,
    access::{Permit, Scope},
    dependents,
    store::{Db, now},
    sync::Setting,
    usage::quota,
};

pub(crate) fn incoming(storage: &Storage) -> PathBuf {
    storage.root.join("uploads")
}

pub(crate) fn saved(storage: &Storage) -> PathBuf {
    storage.root.join("files")
}

/// Where an upload lies. Its name says whose it is, so nobody else can use it.
pub fn path_of(control: &Control, permit: &Permit, env: Env, upload: Uuid) -> PathBuf {
    let (workspace, user) = (permit.workspace.id, permit.actor.id);
    incoming(&control.settings.storage).join(format!("{workspace}_{env}_{user}_{upload}"))
}

fn unknown(upload: Uuid) -> Problem {
    Problem::not_found("upload", upload).fix("Send the file again: an upload is used once.")
}

/// The caller's uploads that a job is to read.
pub(crate) async fn attached(
    control: &Control,
    permit: &Permit,
    env: Env,
    files: Option<Vec<Attachment>>,
) -> Result<Option<Vec<StoredFile>>> {
    let Some(files) = files else { return Ok(None) };
    if files.len() > MAX_ATTACHMENTS {
        let message = format!("A job is sent at most {} files.", grouped(MAX_ATTACHMENTS as u64));
        return Err(Problem::new(ProblemKind::TooLarge, message).field("files"));
    }
    let locate = |Attachment { name, upload }| {
        (upload, StoredFile { name, path: path_of(control, permit, env, upload) })
    };
    let files: Vec<_> = files.into_iter().map(locate).collect();
    let check = |(upload, file): (Uuid, StoredFile)| {
        if file.path.exists() { Ok(file) } else { Err(unknown(upload).field("files")) }
    };
    let check_all = move || files.into_iter().map(check).collect::<Result<_>>();
    spawn_blocking(check_all).await.or_internal()?.map(Some)
}

/// Moves uploads into a job's own folder, which is removed when the job ends.
pub(crate) async fn hand_over(files: Vec<StoredFile>, folder: PathBuf) -> Result<Vec<StoredFile>> {
    let move_all = move || {
        std::fs::create_dir_all(&folder)?;
        let take = |(index, StoredFile { name, path: from })| {
            let path = folder.join(format!("upload-{index}"));
            std::fs::rename(from, &path).map(|()| StoredFile { name, path })
        };
        files.into_iter().enumerate().map(take).collect::<io::Result<_>>()
    };
    spawn_blocking(move_all).await.or_internal()?.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => Problem::invalid("An upload is used twice.").field("files"),
        _ => Problem::internal(cause),
    })
}

/// The saved files that a reader names, each once.
pub(crate) async fn matching(
    setting: &Setting<'_>,
    db: &mut Db,
    reader: &FileReader,
) -> Result<Vec<StoredFile>> {
    let files = all(db, &setting.permit.workspace, setting.env).await?;
    let names = || files.iter().map(|(_, file)| file.name.as_str());
    let patterns: Vec<_> = reader.paths.iter().map(|path| pattern(path)).collect();
    for (path, matches) in reader.paths.iter().zip(&patterns) {
        if !reader.allow_no_match && !names().any(matches) {
            let env = setting.env.label();
            return Err(Problem::invalid(format!("No file uploaded to {env} matches `{path}`."))
                .fix("Upload it under Files, or with `headrace file add`.")
                .suggest(path, names())
                .field("paths"));
        }
    }
    let folder = saved(&setting.control.settings.storage);
    let named = files.iter().filter(|(_, file)| patterns.iter().any(|matches| matches(&file.name)));
    let stored = |(id, file): &(Uuid, SavedFile)| StoredFile {
        name: file.name.clone(),
        path: folder.join(id.to_string()),
    };
    Ok(named.map(stored).collect())
}

/// Only `*` and `?` are special.
fn pattern(path: &str) -> impl Fn(&str) -> bool + Send + Sync + use<> {
    let mut text = path.trim().replace('[', "[[]");
    while text.contains("**") {
        text = text.replace("**", "*");
    }
    let pattern = glob::Pattern::new(&text).unwrap_or_default();
    move |name| pattern.matches(name)
}

pub async fn list(control: Control, permit: Permit, request: ListFiles) -> Result<Vec<SavedFile>> {
    let files = all(&mut *control.store.read().await?, &permit.workspace, request.env).await?;
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

pub async fn save(control: Control, permit: Permit, request: SaveFile) -> Result<SavedFile> {
    let SaveFile { env, name, upload, confirm, .. } = request;
    check_file_name(&name)?;
    let (from, scope) = (path_of(&control, &permit, env, upload), &permit.workspace);
    let file = fs::File::open(&from).await.map_err(|_| unknown(upload).field("upload"))?;
    file.sync_all().await.or_internal()?;
    let bytes = file.metadata().await.or_internal()?.len();

    let mut db = control.store.write().await?;
    let replaced = sql!(
        "SELECT bytes FROM saved_files WHERE workspace_id = $1 AND env = $2 AND name = $3",
        scope.id,
        env,
        name
    );
    let replaced: u64 = replaced.value(&mut db).await?.unwrap_or(0);
    quota::admit(&mut db, scope.id, &name, bytes.saturating_sub(replaced)).await?;
    if remove(&mut db, scope, env, &name).await? && !confirm {
        let readers = readers_of(&mut db, scope, env, &name).await?;
        let affects = if readers.is_empty() { "" } else { ", and replacing it affects" };
        let consequence = format!("There is already a file `{name}`{affects}");
        return Err(dependents::unconfirmed(&consequence, &readers));
    }
    let saved_file =
        SavedFile { name, bytes, saved_by: permit.actor.name.clone(), saved_at: now() };
    sql!(
        "INSERT INTO saved_files (id, workspace_id, env, name, bytes, saved_by, saved_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
        upload,
        scope.id,
        env,
        saved_file.name,
        bytes,
        saved_file.saved_by,
        saved_file.saved_at,
    )
    .run(&mut db)
    .await?;
    permit.did("file.save", &saved_file.name).env(env).record(&mut db).await?;
    keep(&from, &control.settings.storage, upload).await.or_internal()?;
    db.commit().await?;
    Ok(saved_file)
}

async fn keep(upload: &Path, storage: &Storage, id: Uuid) -> io::Result<()> {
    let folder = saved(storage);
    fs::create_dir_all(&folder).await?;
    fs::rename(upload, folder.join(id.to_string())).await?;
    for folder in [&folder, &storage.root] {
        fs::File::open(folder).await?.sync_all().await?;
    }
    Ok(())
}

pub async fn list_dependents(
    control: Control,
    permit: Permit,
    request: ListFileDependents,
) -> Result<Vec<Dependent>> {
    let db = &mut *control.store.read().await?;
    readers_of(db, &permit.workspace, request.env, &request.file).await
}

async fn readers_of(db: &mut Db, scope: &Scope, env: Env, name: &str) -> Result<Vec<Dependent>> {
    dependents::nodes_in(db, scope, env, |job| {
        let Reader::File(reader) = &job.reader else { return None };
        let path = reader.paths.iter().find(|path| pattern(path)(name));
        path.filter(|_| reader.store == Store::Uploads).map(|path| format!("reads {path}"))
    })
    .await
}

pub async fn delete(control: Control, permit: Permit, request: DeleteFile) -> Result<Done> {
    let DeleteFile { env, file, .. } = request;
    let mut db = control.store.write().await?;
    if !remove(&mut db, &permit.workspace, env, &file).await? {
        let known = all(&mut db, &permit.workspace, env).await?;
        let names = known.iter().map(|(_, file)| file.name.as_str());
        return Err(Problem::not_found("file", &file).suggest(&file, names));
    }
    permit.did("file.delete", &file).env(env).record(&mut db).await?;
    db.commit().await?;
    Ok(Done {})
}

/// Tells whether there was such a file. Upkeep removes its bytes.
async fn remove(db: &mut Db, scope: &Scope, env: Env, name: &str) -> Result<bool> {
    let removal = sql!(
        "DELETE FROM saved_files WHERE workspace_id = $1 AND env = $2 AND name = $3",
        scope.id,
        env,
        name
    );
    Ok(removal.run(db).await? > 0)
}

async fn all(db: &mut Db, scope: &Scope, env: Env) -> Result<Vec<(Uuid, SavedFile)>> {
    let mut files =
        sql!("SELECT * FROM saved_files WHERE workspace_id = $1 AND env = $2", scope.id, env)
            .all(db, |row| {
                let file = SavedFile {
                    name: row.get("name")?,
                    bytes: row.get("bytes")?,
                    saved_by: row.get("saved_by")?,
                    saved_at: row.get("saved_at")?,
                };
                Ok((row.get("id")?, file))
            })
            .await?;
    files.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
    Ok(files)
}
