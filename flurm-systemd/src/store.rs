//! The state directory, which keeps room for itself on a full disk.

use std::io::ErrorKind;
use std::path::PathBuf;

use flurm_core::ports::{PortError, PortResult, Store};
use flurm_os::Access;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Layout;
use crate::files::{self, cannot};

const SPARE_BYTES: usize = 256 * 1024;
const RECORD_VERSION: u32 = 1;

/// The node's state, in `/var/lib/flurm/state.json`. A diskless node has it in `/run/flurm`.
#[derive(Clone, Debug)]
pub struct StateFile {
    path: PathBuf,
}

impl StateFile {
    /// The state of this host.
    pub fn new(layout: &Layout) -> Self {
        Self::of_node(layout, "state.json")
    }

    pub(crate) fn of_node(layout: &Layout, name: &str) -> Self {
        Self { path: layout.node_dir().join(name) }
    }

    pub(crate) fn named(layout: &Layout, name: &str) -> Self {
        Self { path: layout.state_dir().join(name) }
    }

    /// Reads one of this crate's own records.
    pub(crate) fn load_record<T: DeserializeOwned>(&self) -> PortResult<Option<T>> {
        let Some(bytes) = self.load()? else { return Ok(None) };
        let refuse = |why: String| PortError::Refused(format!("{} {why}", self.path.display()));
        let damaged = |error| refuse(format!("is damaged ({error}): restore it, or remove it"));
        let header: Versioned<Unread> = serde_json::from_slice(&bytes).map_err(damaged)?;
        if header.version > RECORD_VERSION {
            return Err(refuse("was written by a later release: upgrade Flurm".into()));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
    }

    pub(crate) fn save_record<T: Serialize>(&self, record: &T) -> PortResult<()> {
        let bytes = serde_json::to_vec_pretty(&Versioned { version: RECORD_VERSION, record });
        self.save(&bytes.map_err(|error| cannot("write", &self.path)(error.into()))?)
    }
}

impl Store for StateFile {
    fn load(&self) -> PortResult<Option<Vec<u8>>> {
        files::read(&self.path)
    }

    fn save(&self, bytes: &[u8]) -> PortResult<()> {
        let spare = self.path.with_file_name("spare");
        let write = || files::write(&self.path, bytes, Access::PUBLIC);
        match write() {
            Err(error) if error.kind() == ErrorKind::StorageFull => {
                files::remove(&spare)?;
                write()
            }
            Ok(()) if !files::exists(&spare) => {
                // On a disk that is still nearly full this fails, and leaves nothing behind.
                let _ = files::write(&spare, &incompressible(SPARE_BYTES), Access::PRIVATE);
                Ok(())
            }
            written => written,
        }
        .map_err(cannot("write", &self.path))
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

#[derive(Deserialize)]
struct Unread {}

/// Zeroes would take no room on a file system that compresses.
fn incompressible(count: usize) -> Vec<u8> {
    let next = |seed: &u32| Some(seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(1), next).map(|seed| seed.to_be_bytes()[0]).take(count).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Asserts that a golden record opens, and is written back as it was.
    pub(crate) fn is_written_as<T: Serialize + DeserializeOwned>(golden: &str) {
        let root = tempfile::tempdir().unwrap();
        let file = StateFile::named(&Layout::under(root.path()), "record.json");
        file.save(golden.as_bytes()).unwrap();
        file.save_record(&file.load_record::<T>().unwrap().unwrap()).unwrap();
        assert_eq!(String::from_utf8(file.load().unwrap().unwrap()).unwrap(), golden.trim_end());
    }

    #[test]
    fn an_installation_keeps_its_format() {
        is_written_as::<crate::Installation>(include_str!("../tests/golden/installation-v1.json"));
    }

    #[test]
    fn a_record_of_a_later_release_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let file = StateFile::named(&Layout::under(root.path()), "record.json");
        file.save_record(&BTreeMap::from([("count", 7)])).unwrap();
        assert_eq!(file.load_record::<BTreeMap<String, u32>>().unwrap().unwrap()["count"], 7);

        file.save(br#"{"version": 2, "count": "many"}"#).unwrap();
        let error = file.load_record::<BTreeMap<String, u32>>().unwrap_err();
        assert!(error.to_string().ends_with("upgrade Flurm"), "{error}");
    }
}
