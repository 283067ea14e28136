//! The node ledger, in a ConfigMap that no resource owns, so that it outlives them all.

use health_core::Ledger;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};

use crate::api::{ApiError, Result, call};
use crate::context::Context;

const NAME: &str = "slurm-health-node-ledger";
const KEY: &str = "ledger.v1.json";

/// The ledger, and the version to give to [`write`].
pub(crate) async fn read(context: &Context) -> Result<(Ledger, Option<String>)> {
    let maps = context.within::<ConfigMap>(&context.home);
    let Some(map) = call("get configmaps", maps.get_opt(NAME)).await? else {
        return Ok((Ledger::default(), None));
    };
    let text = map.data.as_ref().and_then(|data| data.get(KEY));
    let ledger = text.and_then(|text| serde_json::from_str(text).ok());
    Ok((ledger.unwrap_or_else(Ledger::unreadable), map.metadata.resource_version))
}

pub(crate) async fn write(
    context: &Context,
    ledger: &Ledger,
    resource_version: Option<String>,
) -> Result<()> {
    let text = serde_json::to_string_pretty(ledger)
        .map_err(|error| ApiError::Invalid { what: "write the ledger", why: error.to_string() })?;
    let map = ConfigMap {
        metadata: ObjectMeta { name: Some(NAME.into()), resource_version, ..Default::default() },
        data: Some([(KEY.to_owned(), text)].into()),
        ..ConfigMap::default()
    };
    let (maps, params) = (context.within::<ConfigMap>(&context.home), PostParams::default());
    match map.metadata.resource_version {
        Some(_) => call("update configmaps", maps.replace(NAME, &params, &map)).await?,
        None => call("create configmaps", maps.create(&params, &map)).await?,
    };
    Ok(())
}
