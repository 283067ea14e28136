//! A state directory as a gzipped tar archive.
//!
//! slurmctld replaces its state files whole, and writes a job's files before it saves the job. So
//! the state files as they were opened, and the jobs' files read after that, fit together.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, Header};
use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::lost_jobs::LOST_JOBS;
use crate::state_dir::{CLUSTER_NAME, JOB_STATE};

/// A snapshot that is being written, and refuses to outgrow its room.
pub struct Draft {
    file: NamedTempFile,
    /// `None` once a write has not fitted.
    room: Option<u64>,
}

impl Draft {
    pub fn new(file: NamedTempFile, room: u64) -> Self {
        Self { file, room: Some(room) }
    }

    pub fn is_full(&self) -> bool {
        self.room.is_none()
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.and_then(|room| room.checked_sub(bytes.len() as u64));
        if self.is_full() {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// An output that can be closed before tar and gzip, as they are dropped, write their endings.
struct Abortable<W>(Option<W>);

impl<W: Write> Write for Abortable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.as_mut().ok_or(ErrorKind::BrokenPipe)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.as_mut().ok_or(ErrorKind::BrokenPipe)?.flush()
    }
}

/// After an error, what has been written does not pass for a whole archive.
pub fn pack(state: &Path, output: impl Write) -> Result<()> {
    let state_files = open_state_files(state)?;
    let output = Abortable(Some(BufWriter::new(output)));
    let mut archive = Builder::new(GzEncoder::new(output, Compression::fast()));
    let appended = append_state(&mut archive, state, state_files);
    if appended.is_err() {
        archive.get_mut().get_mut().0 = None;
    }
    let finished = appended.and_then(|()| archive.into_inner()?.finish()?.flush());
    finished.context("take a snapshot of", state)
}

fn append_state(
    archive: &mut Builder<impl Write>,
    state: &Path,
    state_files: Vec<(PathBuf, File)>,
) -> io::Result<()> {
    for (name, file) in state_files {
        append_file(archive, &name, file)?;
    }
    for entry in state.read_dir()? {
        let entry = entry?;
        let is_tree = optional(entry.file_type())?.is_some_and(|kind| !kind.is_file());
        if is_tree && entry.file_name() != LOST_JOBS {
            append_tree(archive, state, entry.file_name().as_ref())?;
        }
    }
    // A takeover moves the state, and every job not yet read would have looked purged.
    match state.try_exists()? {
        true => Ok(()),
        false => Err(io::Error::other("a guard has started meanwhile; try again")),
    }
}

/// Looks again if a save has renamed a file between the listing and the opening.
fn open_state_files(state: &Path) -> Result<Vec<(PathBuf, File)>> {
    let open_all = || {
        let mut opened = Vec::new();
        for entry in state.read_dir()? {
            let entry = entry?;
            let name = PathBuf::from(entry.file_name());
            if entry.file_type()?.is_file() && name.extension().is_none_or(|it| it != "new") {
                opened.push((name, File::open(entry.path())?));
            }
        }
        Ok(opened)
    };
    let settled = (0..10).find_map(|_| optional(open_all()).transpose());
    settled.unwrap_or_else(open_all).context("open the files of", state)
}

/// Leaves out what slurmctld purges meanwhile.
fn append_tree(archive: &mut Builder<impl Write>, state: &Path, name: &Path) -> io::Result<()> {
    let path = state.join(name);
    let Some(metadata) = optional(path.symlink_metadata())? else { return Ok(()) };
    let mut header = Header::new_gnu();
    header.set_metadata(&metadata);
    if metadata.is_dir() {
        archive.append_data(&mut header, name, io::empty())?;
        for entry in optional(path.read_dir())?.into_iter().flatten() {
            append_tree(archive, state, &name.join(entry?.file_name()))?;
        }
    } else if metadata.is_symlink() {
        archive.append_link(&mut header, name, path.read_link()?)?;
    } else if let Some(file) = metadata.is_file().then(|| optional(File::open(&path))) {
        file?.map_or(Ok(()), |file| append_file(archive, name, file))?;
    }
    Ok(())
}

fn append_file(archive: &mut Builder<impl Write>, name: &Path, file: File) -> io::Result<()> {
    let (metadata, mut header) = (file.metadata()?, Header::new_gnu());
    header.set_metadata(&metadata);
    let mut contents = file.take(metadata.len());
    archive.append_data(&mut header, name, &mut contents)?;
    match contents.limit() {
        0 => Ok(()),
        _ => Err(io::Error::other(format!("{} shrank while it was read", name.display()))),
    }
}

/// Reads it all, and so checks gzip's checksum.
pub fn verify(input: impl Read) -> Result<()> {
    let read = || {
        let (mut archive, mut is_state) = (Archive::new(GzDecoder::new(input)), false);
        for entry in archive.entries()? {
            let name = entry?.path()?.into_owned();
            let name = name.strip_prefix(".").unwrap_or(&name);
            is_state |= [CLUSTER_NAME, JOB_STATE].map(Path::new).contains(&name);
        }
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        Ok(is_state)
    };
    read().map_err(Error::NotASnapshot)?.then_some(()).ok_or(Error::NoStateInArchive)
}

/// `dir` must exist. Nothing is written outside it.
pub fn unpack(input: impl Read, dir: &Path) -> Result<()> {
    let mut archive = Archive::new(GzDecoder::new(input));
    archive.set_preserve_ownerships(rustix::process::geteuid().is_root());
    archive.unpack(dir).context("unpack a snapshot into", dir)?;
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(Error::NotASnapshot)?;
    // The terms of another volume mean nothing here.
    match files::exists(&dir.join(LOST_JOBS))? {
        true => std::fs::remove_dir_all(dir.join(LOST_JOBS)).context("remove", dir.join(LOST_JOBS)),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Moves the state away at its first write, as a guard does that starts.
    struct Takeover(PathBuf, Vec<u8>);

    impl Write for Takeover {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            optional(fs::rename(&self.0, self.0.with_extension("moved")))?;
            self.1.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn an_export_that_a_takeover_cuts_short_fails_and_cannot_be_imported() {
        let dir = tempfile::tempdir().unwrap();
        let state = dir.path().join("state");
        fs::create_dir_all(state.join("hash.1")).unwrap();
        fs::write(state.join(JOB_STATE), "jobs").unwrap();
        let mut noise = Vec::new();
        File::open("/dev/urandom").unwrap().take(1 << 20).read_to_end(&mut noise).unwrap();
        for name in ["hash.1/a", "hash.1/b"] {
            fs::write(state.join(name), &noise).unwrap();
        }

        let mut output = Takeover(state.clone(), Vec::new());
        assert!(pack(&state, &mut output).unwrap_err().to_string().contains("try again"));
        assert!(matches!(verify(&output.1[..]), Err(Error::NotASnapshot(_))));
    }
}
