//! A file for the textfile collector of Prometheus' node exporter.

use std::path::Path;

use flurm_core::ports::{PortError, PortResult};
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

pub(crate) fn write(path: &Path, registry: &Registry) -> PortResult<()> {
    let mut text = String::new();
    encode(&mut text, registry)
        .map_err(|error| PortError::Refused(format!("cannot encode the metrics: {error}")))?;
    flurm_systemd::write_atomically(path, text.as_bytes())
}
