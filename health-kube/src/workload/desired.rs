//! All that the objects of one `SlurmController` are made from.

use super::config::Config;
use super::owner::Owner;
use crate::crd::SlurmControllerSpec;
use crate::options::WorkloadOptions;

#[derive(Clone)]
pub struct Workload<'a> {
    pub owner: Owner<'a>,
    pub spec: &'a SlurmControllerSpec,
    pub options: &'a WorkloadOptions,
    pub config: Config,
    /// Changes when the config or a key needs a new pod.
    pub start: String,
    pub claim_name: String,
}
