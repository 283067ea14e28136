//! Finds and reads the config files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flurm_core::config::{Config, ConfigError, MAX_FILE_BYTES, Source};
use flurm_core::ports::PortError;
use flurm_systemd::trust;

pub(crate) const DEFAULT_DIR: &str = "/opt/flurm/etc";
pub(crate) const CLUSTERS_INI: &str = "clusters.ini";
pub(crate) const FLURM_TOML: &str = "flurm.toml";

#[derive(Debug, clap::Args)]
pub(crate) struct ConfigDir {
    /// The directory of clusters.ini and flurm.toml [env: FLURM_CONFIG_DIR] [default: /opt/flurm/etc]
    #[arg(long, global = true, value_name = "DIR")]
    config_dir: Option<PathBuf>,
}

impl ConfigDir {
    /// The directory that the caller chose, by flag or environment.
    pub(crate) fn chosen(&self) -> Option<PathBuf> {
        let from_environment =
            || std::env::var_os("FLURM_CONFIG_DIR").filter(|dir| !dir.is_empty());
        self.config_dir.clone().or_else(|| from_environment().map(PathBuf::from))
    }

    /// The config, for a command that users may run through sudo.
    pub(crate) fn load_for_user(&self) -> Result<Config, ConfigError> {
        self.refuse_choice_under_sudo()?;
        Ok(ConfigFiles::load_trusted(&self.chosen().unwrap_or_else(|| DEFAULT_DIR.into()))?.0)
    }

    /// The config holds the policy and names programs that root runs.
    pub(crate) fn refuse_choice_under_sudo(&self) -> Result<(), ConfigError> {
        let is_chosen = self.chosen().is_some_and(|dir| dir != Path::new(DEFAULT_DIR));
        if is_chosen && crate::requester::sudo_user().is_some() {
            return Err(ConfigError::new(format!(
                "under sudo the config is always that in {DEFAULT_DIR}: leave out --config-dir and \
                 FLURM_CONFIG_DIR, or unset SUDO_USER in a root shell"
            )));
        }
        Ok(())
    }
}

/// The bytes of both files, as they were at one moment.
pub(crate) struct ConfigFiles {
    dir: PathBuf,
    pub(crate) clusters_ini: Vec<u8>,
    pub(crate) flurm_toml: Option<Vec<u8>>,
}

impl ConfigFiles {
    /// The config to act on. Root refuses one that others can change.
    pub(crate) fn load_trusted(dir: &Path) -> Result<(Config, Self), ConfigError> {
        let refusal = |error: PortError| ConfigError::new(error.to_string());
        let require = |name| trust::require(&dir.join(name), &[]);
        [CLUSTERS_INI, FLURM_TOML].into_iter().try_for_each(require).map_err(refusal)?;
        let files = Self::read(dir)?;
        Ok((with_vetted_clients(files.parse()?), files))
    }

    /// The node's own copy. It must open whichever release kept it, or a loan could never end.
    pub(crate) fn load_kept(dir: &Path) -> Result<(Config, Self), ConfigError> {
        let files = Self::read(dir)?;
        Ok((with_vetted_clients(files.parse_as(|source| source.proven())?), files))
    }

    /// The files whoever may have written them, for showing or checking only.
    pub(crate) fn read(dir: &Path) -> Result<Self, ConfigError> {
        let clusters_ini = read_if_there(&dir.join(CLUSTERS_INI))?.ok_or_else(|| {
            let path = dir.join(CLUSTERS_INI);
            ConfigError::new(format!(
                "{} does not exist: create it, or name its directory with --config-dir",
                path.display()
            ))
        })?;
        Ok(Self {
            dir: dir.to_owned(),
            clusters_ini,
            flurm_toml: read_if_there(&dir.join(FLURM_TOML))?,
        })
    }

    pub(crate) fn parse(&self) -> Result<Config, ConfigError> {
        self.parse_as(|source| source)
    }

    fn parse_as(&self, mark: fn(Source<'_>) -> Source<'_>) -> Result<Config, ConfigError> {
        let [ini, toml] =
            [CLUSTERS_INI, FLURM_TOML].map(|name| self.dir.join(name).display().to_string());
        Config::parse(
            mark(Source::new(&ini, &self.clusters_ini)),
            self.flurm_toml.as_ref().map(|bytes| mark(Source::new(&toml, bytes))),
        )
    }
}

fn with_vetted_clients(mut config: Config) -> Config {
    config.vet_clients(|cluster| trust::require_clients(cluster).err().map(|it| it.to_string()));
    config
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>, ConfigError> {
    let mut bytes = Vec::new();
    // One byte more than is allowed, so that the parser sees that the file is too large.
    match File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(ConfigError::new(format!("cannot read {}: {error}", path.display()))),
    }
}
