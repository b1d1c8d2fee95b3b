//! Files and directories that appear complete or not at all.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::{Result, reject, with_path};

/// A buffered file that defers its first error to [`finish`](Self::finish). The zip writer would
/// otherwise retry when it is dropped, and print the failure to standard error.
pub(crate) struct Sink {
    file: BufWriter<File>,
    position: u64,
    length: u64,
    error: Option<io::Error>,
}

impl Sink {
    fn attempt<T>(&mut self, operation: impl FnOnce(&mut BufWriter<File>) -> io::Result<T>) {
        if self.error.is_none() {
            self.error = operation(&mut self.file).err();
        }
    }

    fn finish(mut self) -> Result<()> {
        self.attempt(|file| file.flush().and_then(|()| file.get_ref().sync_data()));
        self.error.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes));
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Sink {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.length.saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        self.attempt(|file| file.seek(SeekFrom::Start(position)));
        self.position = position;
        Ok(position)
    }
}

pub(crate) type WriteContent<'a> = &'a mut dyn FnMut(&mut Sink) -> Result<()>;

/// Writes `file` and waits until it is on disk.
pub(crate) fn fill_file(file: File, write_content: WriteContent) -> Result<()> {
    let file = BufWriter::with_capacity(1 << 16, file);
    let mut sink = Sink { file, position: 0, length: 0, error: None };
    write_content(&mut sink)?;
    sink.finish()
}

/// Writes a temporary file beside `path`, and then renames it.
pub(crate) fn write_file(path: &Path, write_content: WriteContent) -> Result<()> {
    with_path(path, || {
        let path = resolve_destination(path, false)?;
        let (file, temporary) = create_temporary_file(&path)?;
        fill_file(file, write_content)?;
        Ok(fs::rename(&temporary.0, &path)?)
    })
}

/// Writes a temporary directory beside `path`, and then renames it. In an existing directory, its
/// files take the place of those that satisfy `is_replaced`.
///
/// An existing directory keeps its identity, as it may be a shell's working directory: it is
/// exchanged with the new one, updated under the temporary name, and exchanged back.
pub(crate) fn write_directory(
    path: &Path,
    is_replaced: &dyn Fn(&Path) -> bool,
    write_files: &dyn Fn(&Path) -> Result<()>,
) -> Result<()> {
    let path = resolve_destination(path, true)?;
    let temporary = TemporaryPath::beside(&path);
    fs::create_dir(&temporary.0)?;
    if !path.exists() {
        write_files(&temporary.0)?;
        return Ok(fs::rename(&temporary.0, &path)?);
    }
    fs::set_permissions(&temporary.0, path.metadata()?.permissions())?;
    write_files(&temporary.0)?;
    exchange_paths(&temporary.0, &path)?;
    for entry in fs::read_dir(&temporary.0)? {
        Some(entry?.path()).filter(|file| is_replaced(file)).map_or(Ok(()), fs::remove_file)?;
    }
    for entry in fs::read_dir(&path)? {
        let entry = entry?;
        let link = temporary.0.join(entry.file_name());
        fs::hard_link(entry.path(), &link).or_else(|_| fs::copy(entry.path(), &link).map(drop))?;
    }
    Ok(exchange_paths(&temporary.0, &path)?)
}

/// Atomic where the system and the file system support it.
fn exchange_paths(first: &Path, second: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let third = first.with_extension("old");
    fs::rename(second, &third)?;
    if let Err(error) = fs::rename(first, second) {
        return fs::rename(&third, second).and(Err(error));
    }
    fs::rename(&third, first)
}

pub(crate) fn get_parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Resolves symbolic links in `path`, and checks that whatever exists there may be replaced.
pub(crate) fn resolve_destination(path: &Path, is_directory: bool) -> Result<PathBuf> {
    // Without the final separator, which would hide a file of the same name.
    let path = path.components().as_path();
    if !get_parent(path).is_dir() {
        reject!("the directory {} does not exist", get_parent(path).display());
    }
    let Ok(existing) = path.metadata() else { return Ok(path.to_owned()) };
    match is_directory {
        true if !existing.is_dir() => reject!("it exists, and is not a directory"),
        false if !existing.is_file() => reject!("it exists, and is not a plain file"),
        _ if is_read_only(path) => reject!("it exists, and is read-only"),
        _ => Ok(fs::canonicalize(path)?),
    }
}

/// A rename needs no permission on the file that it replaces, so this is checked separately.
pub(crate) fn is_read_only(path: &Path) -> bool {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    path.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
        || path.is_file() && File::options().write(true).open(path).is_err_and(is_denied)
}

/// A file beside `path`, with its permissions or else those of any new file.
pub(crate) fn create_temporary_file(path: &Path) -> Result<(File, TemporaryPath)> {
    let temporary = TemporaryPath::beside(path);
    let file = File::create_new(&temporary.0)?;
    if let Some(existing) = path.metadata().ok().filter(fs::Metadata::is_file) {
        file.set_permissions(existing.permissions())?;
    }
    Ok((file, temporary))
}

/// A random hidden name. Whatever has that name is removed on drop.
pub(crate) struct TemporaryPath(PathBuf);

impl TemporaryPath {
    fn beside(path: &Path) -> Self {
        // Forked processes share the hasher's keys.
        let random = RandomState::new().hash_one(std::process::id());
        Self(get_parent(path).join(format!(".partial-{random:016x}")))
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        drop(fs::remove_file(&self.0).or_else(|_| fs::remove_dir_all(&self.0)));
    }
}
