//! The files and keys of /etc/slurm, as one value.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::json::hash;

/// Beside the files, so that a script can tell which of them the kubelet has delivered.
pub const REVISION_FILE: &str = ".revision";
pub const JWT_KEY_FILE: &str = "jwt_hs256.key";

/// Contents by file name.
pub type Files = BTreeMap<String, ByteString>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle {
    /// From the user's ConfigMap.
    pub files: Files,
    /// From the user's Secrets.
    pub keys: Files,
}

/// One half of a [`Bundle`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Part {
    Files,
    Keys,
}

impl Bundle {
    /// The reverse of [`Bundle::to_data`].
    pub fn from_data(data: &Files, key_names: &[String]) -> Self {
        let mut all = data.clone();
        all.remove(REVISION_FILE);
        let (keys, files) = all.into_iter().partition(|(name, _)| key_names.contains(name));
        Self { files, keys }
    }

    /// The `data` of a Secret.
    pub fn to_data(&self) -> Files {
        let mut all = self.files.clone();
        all.extend(self.keys.clone());
        all.insert(REVISION_FILE.to_owned(), ByteString(self.revision().into_bytes()));
        all
    }

    pub fn revision(&self) -> String {
        hash(json!([self.files, self.keys]))
    }

    pub fn part(&self, part: Part) -> &Files {
        match part {
            Part::Files => &self.files,
            Part::Keys => &self.keys,
        }
    }
}

pub fn files_of_config_map(map: &ConfigMap) -> Files {
    let texts = map.data.clone().unwrap_or_default();
    let mut files = map.binary_data.clone().unwrap_or_default();
    files.extend(texts.into_iter().map(|(name, text)| (name, ByteString(text.into_bytes()))));
    files
}

pub fn texts(files: &Files) -> BTreeMap<String, String> {
    let text = |bytes: &ByteString| String::from_utf8_lossy(&bytes.0).into_owned();
    files.iter().map(|(name, bytes)| (name.clone(), text(bytes))).collect()
}
