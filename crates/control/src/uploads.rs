//! Files that users send: first as nameless uploads, then taken by one run or kept under a name.

use std::collections::HashMap;

use headrace_api::{
    Done, Env, Problem, ProblemKind, Result, Uuid,
    job::{JobFile, StoredFile},
    sync::{FileReader, Reader, Store},
    upload::{
        Attachment, DeleteFile, ListFileDependents, ListFiles, MAX_ATTACHMENTS, SaveFile,
        SavedFile, Upload, check_file_name,
    },
    words::grouped,
    workspace::Dependent,
};

use crate::{
    Control,
    access::{Permit, Scope},
    dependents,
    files::with_kept,
    store::{Db, Statement, now},
    sync::Setting,
    usage::quota,
};

/// The uploads of a workspace, an environment and a user that nothing has taken.
const UNTAKEN: &str =
    "FROM uploads WHERE workspace_id = $1 AND env = $2 AND user_id = $3 AND run_id IS NULL";

/// Call it before the bytes get their name, or upkeep may remove them.
pub async fn note(control: &Control, permit: &Permit, env: Env, upload: &Upload) -> Result<()> {
    let mut db = control.store.write_unsynced().await?;
    sql!(
        "INSERT INTO uploads (id, workspace_id, env, user_id, bytes, sent_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
        upload.id,
        permit.workspace.id,
        env,
        permit.actor.id,
        upload.bytes,
        now(),
    )
    .run(&mut db)
    .await?;
    db.commit().await
}

fn stored(control: &Control, name: String, id: Uuid, bytes: u64) -> StoredFile {
    let path = JobFile::Upload(id).path(&control.settings.storage);
    StoredFile { name, id, bytes, path, ..StoredFile::default() }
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
    let own = sql!("SELECT id, bytes {UNTAKEN}", permit.workspace.id, env, permit.actor.id);
    let db = &mut *control.store.read().await?;
    let own = own.all(db, |row| Ok((row.get("id")?, row.get("bytes")?))).await?;
    let own: HashMap<Uuid, u64> = own.into_iter().collect();
    let locate = |Attachment { name, upload }| match own.get(&upload) {
        Some(&bytes) => Ok(stored(control, name, upload, bytes)),
        None => Err(unknown(upload).field("files")),
    };
    files.into_iter().map(locate).collect::<Result<_>>().map(Some)
}

/// Gives uploads to a run. Upkeep removes them once it has ended.
pub(crate) async fn hand_over(db: &mut Db, files: &[StoredFile], run: Uuid) -> Result<()> {
    let (ids, mut taken) = (Vec::from_iter(files.iter().map(|file| file.id)), 0);
    let take = format!("UPDATE uploads SET run_id = '{run}' WHERE run_id IS NULL AND id");
    for statement in Statement::among(&take, &ids) {
        taken += statement.run(db).await?;
    }
    if taken < ids.len() as u64 {
        return Err(Problem::invalid("An upload is used twice.").field("files"));
    }
    Ok(())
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
    let named = files.iter().filter(|(_, file)| patterns.iter().any(|matches| matches(&file.name)));
    Ok(named
        .map(|(id, file)| stored(setting.control, file.name.clone(), *id, file.bytes))
        .collect())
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
    let (scope, user) = (&permit.workspace, permit.actor.id);
    let gone = || unknown(upload).field("upload");
    let own = sql!("SELECT bytes {UNTAKEN} AND id = $4", scope.id, env, user, upload);
    let bytes: u64 = own.value(&mut *control.store.read().await?).await?.ok_or_else(gone)?;
    let file = JobFile::Upload(upload);
    // A power cut, or a restore, may have left the row without all its bytes.
    let secured = with_kept(&control, move |kept| match kept.size(&file)? == Some(bytes) {
        true => kept.secure(&file).map(Some),
        false => Ok(None),
    });
    secured.await?.ok_or_else(gone)?;

    let mut db = control.store.write().await?;
    if sql!("DELETE {UNTAKEN} AND id = $4", scope.id, env, user, upload).run(&mut db).await? == 0 {
        return Err(gone());
    }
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
    db.commit().await?;
    Ok(saved_file)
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
