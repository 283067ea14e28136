//! The log of events: a line of JSON for each entry, only ever added to. This is a stored format.
//!
//! Beside it lies the ledger as of some line. That only saves time, and may be deleted.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flurm_core::Timestamp;
use flurm_core::balance::{Entry, Ledger};
use flurm_core::ports::{PortError, PortResult};
use flurm_os::Access;
use flurm_systemd::Layout;
use serde::{Deserialize, Serialize};

use crate::site::Site;
use crate::warning::Warning;

const VERSION: u32 = 1;
/// How much of the log's end a saved ledger keeps, to know that log again.
const MARK_BYTES: u64 = 128;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    #[serde(flatten)]
    entry: T,
}

#[derive(Deserialize)]
struct Unread {}

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    release: String,
    length: u64,
    mark: Vec<u8>,
    ledger: T,
}

pub(super) struct EventLog {
    path: PathBuf,
    file: File,
    /// How much of it the saved ledger covers.
    saved_length: Option<u64>,
}

fn path(site: &Site) -> PathBuf {
    site.config
        .balance()
        .log
        .clone()
        .unwrap_or_else(|| Layout::live().state_dir().join("events.jsonl"))
}

pub(super) fn missing(site: &Site) -> PortError {
    let path = path(site);
    PortError::Refused(format!(
        "there is no {}: ask on the host that runs flurm-reserve balance",
        path.display()
    ))
}

fn cannot(what: &str, path: &Path) -> impl Fn(io::Error) -> PortError + use<> {
    let subject = format!("cannot {what} {}", path.display());
    move |error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            PortError::Refused(format!("{subject}: {error}; use sudo"))
        }
        _ => PortError::Refused(format!("{subject}: {error}")),
    }
}

impl EventLog {
    /// Opens it for reading, if there is one.
    pub(super) fn open(site: &Site) -> PortResult<Option<Self>> {
        let path = path(site);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Ok(Some(Self {
                file: file.map_err(cannot("read", &path))?,
                path,
                saved_length: None,
            })),
        }
    }

    /// Opens it for one pass, which has it alone.
    pub(super) fn lock(site: &Site) -> PortResult<Self> {
        let path = path(site);
        Ok(Self { file: flurm_systemd::lock(&path)?, path, saved_length: None })
    }

    pub(super) fn ledger(&mut self, warn: &mut impl FnMut(Warning)) -> PortResult<Ledger> {
        let saved = fs::read(self.ledger_path()).ok();
        let saved = saved.and_then(|bytes| serde_json::from_slice::<Saved<Ledger>>(&bytes).ok());
        let saved = saved.filter(|it| {
            it.release == env!("CARGO_PKG_VERSION")
                && self.mark(it.length).is_ok_and(|mark| mark == it.mark)
        });
        self.saved_length = saved.as_ref().map(|it| it.length);
        let mut ledger = saved.map(|it| it.ledger).unwrap_or_default();
        self.replay(self.saved_length.unwrap_or(0), |entry| ledger.apply(entry), warn)?;
        Ok(ledger)
    }

    /// Gives `take` each entry from this byte on. A power cut may have left half a line.
    pub(super) fn replay(
        &mut self,
        from: u64,
        mut take: impl FnMut(&Entry),
        warn: &mut impl FnMut(Warning),
    ) -> PortResult<()> {
        let (failed, mut damaged) = (cannot("read", &self.path), 0);
        self.file.seek(SeekFrom::Start(from)).map_err(&failed)?;
        for line in BufReader::new(&self.file).split(b'\n') {
            let line = line.map_err(&failed)?;
            match serde_json::from_slice::<Line<Entry>>(&line) {
                Ok(Line { version: ..=VERSION, entry }) => take(&entry),
                _ if serde_json::from_slice::<Line<Unread>>(&line)
                    .is_ok_and(|it| it.version > VERSION) =>
                {
                    let path = self.path.display();
                    return Err(PortError::Refused(format!(
                        "{path} was written by a later release: upgrade Flurm"
                    )));
                }
                _ => damaged += 1,
            }
        }
        if damaged > 0 {
            warn(Warning::DamagedLog(self.path.clone(), damaged));
        }
        Ok(())
    }

    pub(super) fn append(&mut self, entries: &[Entry]) -> PortResult<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let write = || {
            let is_torn = self.mark(self.length()?)?.last().is_some_and(|last| *last != b'\n');
            let mut bytes = Vec::from_iter(is_torn.then_some(b'\n'));
            for entry in entries {
                serde_json::to_writer(&mut bytes, &Line { version: VERSION, entry })?;
                bytes.push(b'\n');
            }
            (&self.file).write_all(&bytes)?;
            self.file.sync_data()
        };
        write().map_err(cannot("write", &self.path))
    }

    /// Saves the ledger that follows from the whole log.
    pub(super) fn save(&self, ledger: &Ledger) -> PortResult<()> {
        let write = || {
            let (length, release) = (self.length()?, env!("CARGO_PKG_VERSION").to_owned());
            if self.saved_length == Some(length) {
                return Ok(());
            }
            let bytes =
                serde_json::to_vec(&Saved { release, length, mark: self.mark(length)?, ledger })?;
            flurm_os::replace_file(&self.ledger_path(), &bytes, Access::PRIVATE)
        };
        write().map_err(cannot("write", &self.ledger_path()))
    }

    /// Notes that a pass has run, also if it had nothing to add.
    pub(super) fn touch(&self) -> PortResult<()> {
        self.file.set_modified(SystemTime::now()).map_err(cannot("write", &self.path))
    }

    pub(super) fn last_pass(&self) -> PortResult<Timestamp> {
        let modified = self.file.metadata().and_then(|it| it.modified());
        modified.map(Timestamp::from).map_err(cannot("read", &self.path))
    }

    fn ledger_path(&self) -> PathBuf {
        self.path.with_extension("ledger")
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// The last bytes before `end`.
    fn mark(&self, end: u64) -> io::Result<Vec<u8>> {
        let start = end.saturating_sub(MARK_BYTES);
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut bytes, start).map(|()| bytes)
    }
}
