//! Reads the config files, and keeps a node's own copy of them.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flurm_core::config::{Config, ConfigError, MAX_FILE_BYTES, Source};
use flurm_core::ports::{PortError, PortResult};
use flurm_systemd::{Layout, trust};

use crate::error::LoadError;
use crate::requester::is_root;

pub(crate) const CLUSTERS_INI: &str = "clusters.ini";
pub(crate) const FLURM_TOML: &str = "flurm.toml";

/// The bytes of both files, as they were at one moment.
pub(crate) struct ConfigFiles {
    dir: PathBuf,
    clusters_ini: Vec<u8>,
    flurm_toml: Option<Vec<u8>>,
}

/// A config, with the files that it was read from.
pub(crate) type Loaded = Result<(Config, ConfigFiles), LoadError>;

impl ConfigFiles {
    /// The config to act on. Root refuses one that others can change.
    pub(crate) fn load_trusted(dir: &Path) -> Loaded {
        for name in [CLUSTERS_INI, FLURM_TOML] {
            if is_root()
                && let Some(untrusted) = trust::examine(&dir.join(name), &[])?
            {
                return Err(untrusted.into());
            }
        }
        let files = Self::read(dir)?;
        Ok((with_vetted_clients(files.parse(|source| source)?), files))
    }

    /// Like [`Self::load_trusted`], but gives up on a file server that hangs.
    pub(crate) fn load_trusted_in_time(dir: &Path) -> Loaded {
        let owned = dir.to_owned();
        flurm_systemd::within_deadline(dir, move || Self::load_trusted(&owned))?
    }

    /// The config whoever may have written it. None of the programs that it names may be run.
    pub(crate) fn load_untrusted(dir: &Path) -> Loaded {
        let files = Self::read(dir)?;
        Ok((files.parse(|source| source)?, files))
    }

    /// The node's own copy. It must open whichever release kept it, or a loan could never end.
    pub(crate) fn load_kept(layout: &Layout) -> Loaded {
        let files = Self::read(&kept_dir(layout))?;
        Ok((with_vetted_clients(files.parse(|source| source.already_accepted())?), files))
    }

    /// Saves the node's own copy, which stands in whenever the site's files cannot be used.
    pub(crate) fn keep(&self, layout: &Layout) -> PortResult<()> {
        let dir = kept_dir(layout);
        let keep = |name: &str, bytes: &[u8]| match fs::read(dir.join(name)) {
            Ok(kept) if kept == bytes => Ok(()),
            _ => flurm_systemd::write_atomically(&dir.join(name), bytes),
        };
        keep(CLUSTERS_INI, &self.clusters_ini)?;
        // flurm.toml may hold a secret, such as a token in a command.
        fs::set_permissions(&dir, Permissions::from_mode(0o700)).map_err(|error| {
            PortError::Refused(format!("cannot protect {}: {error}", dir.display()))
        })?;
        keep(FLURM_TOML, self.flurm_toml.as_deref().unwrap_or_default())
    }

    /// Refuses a flurm.toml that has vanished since the node kept its copy. It is probably being
    /// replaced, and acting on it would take the firewall off an open node.
    pub(crate) fn require_settings(&self, layout: &Layout) -> Result<(), LoadError> {
        let kept = kept_dir(layout).join(FLURM_TOML);
        let had_settings = kept.metadata().is_ok_and(|file| file.len() > 0);
        if had_settings && self.flurm_toml.as_ref().is_none_or(Vec::is_empty) {
            return Err(LoadError::SettingsGone(self.dir.join(FLURM_TOML)));
        }
        Ok(())
    }

    fn read(dir: &Path) -> Result<Self, LoadError> {
        let path = dir.join(CLUSTERS_INI);
        let clusters_ini = read_if_there(&path)?.ok_or(LoadError::Missing(path))?;
        let flurm_toml = read_if_there(&dir.join(FLURM_TOML))?;
        Ok(Self { dir: dir.to_owned(), clusters_ini, flurm_toml })
    }

    fn parse(&self, mark: fn(Source<'_>) -> Source<'_>) -> Result<Config, ConfigError> {
        let [ini, toml] =
            [CLUSTERS_INI, FLURM_TOML].map(|name| self.dir.join(name).display().to_string());
        Config::parse(
            mark(Source::new(&ini, &self.clusters_ini)),
            self.flurm_toml.as_ref().map(|bytes| mark(Source::new(&toml, bytes))),
        )
    }
}

fn kept_dir(layout: &Layout) -> PathBuf {
    layout.state_dir().join("config")
}

fn with_vetted_clients(mut config: Config) -> Config {
    config.vet_clients(|cluster| trust::require_clients(cluster).err().map(|it| it.to_string()));
    config
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>, LoadError> {
    let mut bytes = Vec::new();
    // One byte more than is allowed, so that the parser sees that the file is too large.
    match File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(cause) => Err(LoadError::Unreadable { path: path.to_owned(), cause }),
    }
}
