//! A file that is being written, and waiting until such files are safe.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    mem,
    sync::{Arc, Mutex, PoisonError},
    thread::{self, JoinHandle},
};

use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, path::Path};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::waiting::{Underway, io, wait};

/// All parts but the last have exactly this size, as some stores demand.
const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 4;
const SYNCS_AT_ONCE: usize = 8;

/// The bytes that all of a process's uploads may have under way, however slow the store is.
static BUDGET: Semaphore = Semaphore::const_new(8 * PART_BYTES);

type Room = SemaphorePermit<'static>;

/// Its calls block. In a store, one that is dropped unfinished leaves nothing behind.
pub struct NewFile(Sink);

enum Sink {
    Disk(File),
    /// Absent once it has been handed to [`Syncs`].
    Store(Option<Box<Upload>>),
}

impl From<File> for NewFile {
    fn from(file: File) -> Self {
        Self(Sink::Disk(file))
    }
}

impl NewFile {
    pub(super) fn in_store(store: Arc<dyn ObjectStore>, key: Path) -> Self {
        let (rest, parts, multipart) = Default::default();
        Self(Sink::Store(Some(Box::new(Upload { store, key, rest, parts, multipart }))))
    }

    /// Returns once all of it is safe. On a disk its name is not, until the shelf is synced.
    pub fn finish(mut self) -> io::Result<()> {
        let mut syncs = Syncs::default();
        syncs.end(&mut self)?;
        syncs.finish()
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Sink::Disk(file) => file.write(bytes),
            Sink::Store(Some(upload)) => upload.write(bytes),
            Sink::Store(None) => Err(io::Error::other("the file has ended")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends full parts while the writer goes on. A file of less than one is a single request.
struct Upload {
    store: Arc<dyn ObjectStore>,
    key: Path,
    /// What has not been sent.
    rest: Vec<u8>,
    parts: VecDeque<Underway>,
    /// Never locked: the mutex only lets a writer be shared by reference.
    multipart: Mutex<Option<Box<dyn MultipartUpload>>>,
}

impl Upload {
    fn multipart(&mut self) -> &mut Option<Box<dyn MultipartUpload>> {
        self.multipart.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.rest.len() == PART_BYTES {
            self.prepare_part()?;
            let room = self.room_for_rest()?;
            self.send_rest(room);
            self.rest.reserve_exact(PART_BYTES);
        }
        let taken = bytes.len().min(PART_BYTES - self.rest.len());
        self.rest.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn room_for_rest(&self) -> io::Result<Room> {
        let bytes = self.rest.len() as u32;
        let queued = async move { BUDGET.acquire_many(bytes).await.map_err(io::Error::other) };
        BUDGET.try_acquire_many(bytes).or_else(|_| wait(queued))
    }

    fn prepare_part(&mut self) -> io::Result<()> {
        if self.multipart().is_none() {
            let (store, key) = (self.store.clone(), self.key.clone());
            *self.multipart() = Some(wait(async move { Ok(store.put_multipart(&key).await?) })?);
        }
        let oldest = self.parts.len().saturating_sub(PARTS_AT_ONCE - 1);
        self.parts.drain(..oldest).try_for_each(|part| wait(part.ended()))
    }

    fn send_rest(&mut self, room: Room) {
        let (rest, _context) = (mem::take(&mut self.rest), io().enter());
        let part = self.multipart().as_mut().expect("it has begun").put_part(rest.into());
        self.parts.push_back(Underway::start(async move {
            let _room = room;
            Ok(part.await?)
        }));
    }

    async fn complete(mut self: Box<Self>, room: Room) -> io::Result<()> {
        if self.multipart().is_none() {
            let content = mem::take(&mut self.rest);
            self.store.put(&self.key, content.into()).await?;
            return Ok(());
        }
        self.send_rest(room);
        while let Some(part) = self.parts.pop_front() {
            part.ended().await?;
        }
        self.multipart().as_mut().expect("it has begun").complete().await?;
        *self.multipart() = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(mut multipart) = self.multipart().take() else { return };
        let parts = mem::take(&mut self.parts);
        io().spawn(async move {
            // A part that arrived after the abort would be kept.
            for part in parts {
                part.ended().await.ok();
            }
            multipart.abort().await.ok();
        });
    }
}

/// Makes files safe while their writer goes on, so that little is left to wait for at the end.
#[derive(Default)]
pub(crate) struct Syncs(VecDeque<Landing>);

enum Landing {
    Disk(JoinHandle<io::Result<()>>),
    Store(Underway),
}

impl Syncs {
    /// Syncs what has been written to the file so far. An upload sees to that by itself.
    pub fn start(&mut self, file: &NewFile) -> io::Result<()> {
        let Sink::Disk(file) = &file.0 else { return Ok(()) };
        self.wait_until(SYNCS_AT_ONCE - 1)?;
        let file = file.try_clone()?;
        self.0.push_back(Landing::Disk(thread::Builder::new().spawn(move || file.sync_all())?));
        Ok(())
    }

    /// The same for a file to which nothing more is written.
    pub fn end(&mut self, file: &mut NewFile) -> io::Result<()> {
        let Sink::Store(upload) = &mut file.0 else { return self.start(file) };
        self.wait_until(SYNCS_AT_ONCE - 1)?;
        if let Some(upload) = upload.take() {
            let room = upload.room_for_rest()?;
            self.0.push_back(Landing::Store(Underway::start(upload.complete(room))));
        }
        Ok(())
    }

    /// Linux tells of a failed write only once, so every sync's outcome counts.
    pub fn finish(&mut self) -> io::Result<()> {
        self.wait_until(0)
    }

    fn wait_until(&mut self, left: usize) -> io::Result<()> {
        let oldest = self.0.len().saturating_sub(left);
        self.0.drain(..oldest).try_for_each(|landing| match landing {
            Landing::Disk(sync) => {
                sync.join().map_err(|_| io::Error::other("a sync has crashed"))?
            }
            Landing::Store(upload) => wait(upload.ended()),
        })
    }
}
