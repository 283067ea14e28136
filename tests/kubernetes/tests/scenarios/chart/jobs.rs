//! What users were promised, to compare with what Slurm has and with what was reported lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use kubernetes_lab::{Site, wait_for};

/// Every job that `sbatch` acknowledged. Each has a name of its own, since an id may be reused.
#[derive(Default)]
pub struct Receipts {
    batches: AtomicU32,
    ids_by_name: Mutex<BTreeMap<String, u64>>,
}

impl Receipts {
    /// Submits held jobs in quick succession, and gives the ids of those that were acknowledged.
    pub fn submit(&self, site: &Site, count: u32) -> Vec<u64> {
        let batch = self.batches.fetch_add(1, Ordering::Relaxed);
        let script = format!(
            "for n in $(seq {count}); do name=job-{batch}-$n
                 id=$(timeout 20 sbatch --parsable --hold -J $name --wrap \"echo $name\") || break
                 echo $name $id
             done"
        );
        let acknowledged = pairs(&site.client(&script).unwrap_or_default());
        self.ids_by_name.lock().unwrap().extend(acknowledged.clone());
        acknowledged.into_iter().map(|(_, id)| id).collect()
    }

    pub fn count(&self) -> usize {
        self.ids_by_name.lock().unwrap().len()
    }

    /// The acknowledged jobs that Slurm no longer has.
    pub fn missing(&self, site: &Site) -> BTreeSet<u64> {
        let promised = self.ids_by_name.lock().unwrap().clone();
        let queue = wait_for("squeue answers", || site.client("squeue -h -o '%j %i'").ok());
        let present: BTreeMap<_, _> = pairs(&queue).into_iter().collect();
        let gone = promised.iter().filter(|(name, id)| present.get(*name) != Some(id));
        gone.map(|(_, id)| *id).collect()
    }

    /// The ids that were given to two jobs.
    pub fn reused(&self) -> BTreeSet<u64> {
        let mut seen = BTreeSet::new();
        self.ids_by_name.lock().unwrap().values().copied().filter(|id| !seen.insert(*id)).collect()
    }
}

fn pairs(lines: &str) -> Vec<(String, u64)> {
    let split = lines.lines().filter_map(|line| line.split_once(' '));
    split.map(|(name, id)| (name.to_owned(), id.parse().unwrap())).collect()
}

/// The ids that the status names as lost.
pub fn reported_lost(site: &Site) -> BTreeSet<u64> {
    let status = site.status();
    let losses = status["lostJobs"]["recent"].as_array().into_iter().flatten();
    let ranges = losses.flat_map(|loss| loss["ids"].as_str().unwrap().split(','));
    let expand = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<u64>().unwrap()..=last.parse().unwrap()
    };
    ranges.flat_map(expand).collect()
}
