//! The three clusters.

/// The clusters, by their sections in clusters.ini.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    /// It has `main`.
    Offline,
    /// It has `beamline1`, `beamline2` and `xyz`.
    Online,
    /// It has `overflow`.
    Spare,
}

impl Section {
    /// All three, in the order of the file.
    pub const ALL: [Self; 3] = [Self::Offline, Self::Online, Self::Spare];
}
