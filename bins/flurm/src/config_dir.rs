//! `--config-dir`, which every command has.

use std::path::PathBuf;

use flurm_site::ConfigDir;

#[derive(Debug, clap::Args)]
pub(crate) struct ConfigDirArgument {
    /// The directory of clusters.ini and flurm.toml [env: FLURM_CONFIG_DIR] [default: /opt/flurm/etc]
    #[arg(long, global = true, value_name = "DIR")]
    config_dir: Option<PathBuf>,
}

impl ConfigDirArgument {
    pub(crate) fn get(&self) -> ConfigDir {
        self.config_dir.as_ref().map_or_else(ConfigDir::default, ConfigDir::at)
    }
}
