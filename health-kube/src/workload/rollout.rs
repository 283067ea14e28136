//! Which config slurmctld is given, and which it falls back on.
//!
//! The pod never mounts the user's ConfigMap or Secrets, only our copy. A new config is on trial
//! until slurmctld has answered on it. Should slurmctld exit first, the last good one comes back.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::bundle::{Bundle, Files, Part};
use super::json::hash;
use super::slurmctld::Slurmctld;

/// As long as the startup probe waits.
const PATIENCE_MINUTES: i64 = 30;
/// Some settings are fatal only once slurmctld's threads have started.
const SETTLING: TimeDelta = TimeDelta::seconds(5);
/// How long an edit waits for a slurmctld that is silent on its first config.
const FIRST_ANSWER: TimeDelta = TimeDelta::seconds(30);
const MAX_REJECTIONS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    /// What the pod mounts.
    pub live: Bundle,
    /// The last that slurmctld answered on.
    pub good: Option<Bundle>,
    pub record: Record,
}

/// Stored with the live copy, and so always in step with it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// In the pod's template, so that a change replaces the pod.
    pub start: String,
    pub trial: Option<Trial>,
    #[serde(default)]
    rejections: Vec<Rejection>,
    /// The stored good config is that of another cluster, and nothing to fall back on.
    #[serde(default)]
    pub good_is_void: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub stage: TrialStage,
    /// The container that had last exited when the trial began.
    earlier_exit: Option<String>,
    running_since: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum TrialStage {
    /// A new pod is to start on the config.
    Start,
    /// The running slurmctld is to be told, once it has the files.
    Reconfigure,
    /// It has been told, and is to answer.
    Load,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Rejection {
    of: String,
    why: String,
}

/// A hash of what decides, besides the config, whether slurmctld starts. A change lifts a rejection.
pub struct StartConditions(pub String);

impl Rollout {
    pub fn first(live: Bundle) -> Self {
        let mut rollout = Self { live: live.clone(), good: None, record: Record::default() };
        rollout.try_out(live, TrialStage::Start, None);
        rollout
    }

    /// For a slurmctld that already runs on `good`.
    pub fn settled(good: Bundle, start: String) -> Self {
        Self { live: good.clone(), good: Some(good), record: Record { start, ..Record::default() } }
    }

    pub fn stage(&self) -> Option<TrialStage> {
        self.record.trial.as_ref().map(|trial| trial.stage)
    }

    /// Whether this is a pod that the live config is meant for, and not one on its way out.
    pub fn is_for(&self, pod: &Slurmctld) -> bool {
        pod.start == self.record.start && !pod.terminating
    }

    /// Whether slurmctld runs on a first config, which may be about to become the good one. It
    /// writes its cluster's name to the volume before it answers.
    pub fn is_settling_first(&self, pod: Option<&Slurmctld>, now: DateTime<Utc>) -> bool {
        let first = self.record.trial.as_ref().filter(|_| self.good.is_none());
        let Some((trial, pod)) = first.zip(pod.filter(|pod| self.is_for(pod))) else {
            return false;
        };
        let is_new = trial.running_since.is_some_and(|since| now - since < FIRST_ANSWER);
        let may_answer = is_new && pod.running_since.is_some() && pod.failure.is_none();
        trial.stage == TrialStage::Start && (pod.started || may_answer)
    }

    /// `stage` is [`TrialStage::Start`] or [`TrialStage::Reconfigure`].
    pub fn try_out(&mut self, bundle: Bundle, stage: TrialStage, pod: Option<&Slurmctld>) {
        self.live = bundle;
        if stage == TrialStage::Start {
            self.replace_pod();
        }
        let earlier_exit = pod.and_then(|pod| Some(pod.failure.as_ref()?.container.clone()));
        self.record.trial = Some(Trial { stage, earlier_exit, running_since: None });
    }

    pub fn advance_to(&mut self, stage: TrialStage) {
        self.record.trial.iter_mut().for_each(|trial| trial.stage = stage);
    }

    pub fn accept(&mut self) {
        self.good = Some(self.live.clone());
        self.record.good_is_void = false;
        self.record.trial = None;
    }

    pub fn forget_good(&mut self) {
        (self.good, self.record.good_is_void) = (None, true);
    }

    /// Ends the trial, if the pod's status shows how it went.
    pub fn judge(
        &mut self,
        pod: Option<&Slurmctld>,
        conditions: &StartConditions,
        now: DateTime<Utc>,
    ) {
        let pod = pod.filter(|pod| self.is_for(pod));
        let Some(trial) = &mut self.record.trial else { return };
        let Some(pod) = pod else { return };
        let failure = pod.failure.as_ref().filter(|failure| !failure.is_the_guards);
        let failure = failure.filter(|it| Some(&it.container) != trial.earlier_exit.as_ref());
        if pod.running_since.is_some() {
            trial.running_since.get_or_insert(now);
        }
        let waited = trial.running_since.map_or(0, |since| (now - since).num_minutes());
        let has_settled = pod.running_since.is_some_and(|since| now - since >= SETTLING);
        if trial.stage == TrialStage::Start && pod.started && has_settled {
            self.accept();
        } else if let Some(failure) = failure {
            self.fall_back(failure.words.clone(), conditions);
        } else if waited >= PATIENCE_MINUTES {
            self.fall_back(format!("no answer in {PATIENCE_MINUTES} minutes"), conditions);
        }
    }

    /// Time without a pod does not count against the config.
    pub fn suspend(&mut self) {
        self.record.trial.iter_mut().for_each(|trial| trial.running_since = None);
    }

    pub fn reject(&mut self, part: &Files, why: String, conditions: &StartConditions) {
        let rejections = &mut self.record.rejections;
        rejections.insert(0, Rejection { of: fingerprint(part, conditions), why });
        rejections.truncate(MAX_REJECTIONS);
    }

    /// Slurm's words, if it has failed on these files or keys.
    pub fn rejection_of(&self, part: &Files, conditions: &StartConditions) -> Option<&str> {
        let wanted = fingerprint(part, conditions);
        self.record.rejections.iter().find(|each| each.of == wanted).map(|each| &*each.why)
    }

    fn fall_back(&mut self, why: String, conditions: &StartConditions) {
        let Some(good) = self.good.clone().filter(|good| *good != self.live) else { return };
        let blamed = if good.files == self.live.files { Part::Keys } else { Part::Files };
        let failed = std::mem::replace(&mut self.live, good);
        self.reject(failed.part(blamed), why, conditions);
        // A new pod, since the kubelet holds a failed container back and is slow to renew its files.
        self.replace_pod();
        self.record.trial = None;
    }

    fn replace_pod(&mut self) {
        self.record.start = hash(json!([self.record.start, self.live.revision()]));
    }
}

fn fingerprint(part: &Files, conditions: &StartConditions) -> String {
    hash(json!([part, conditions.0]))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::super::slurmctld::Failure;
    use super::*;

    const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn bundle(conf: &str, key: &str) -> Bundle {
        let one = |name: &str, text: &str| Files::from([(name.into(), ByteString(text.into()))]);
        Bundle { files: one("slurm.conf", conf), keys: one("munge.key", key) }
    }

    fn pod(rollout: &Rollout, failed: Option<&str>) -> Slurmctld {
        let failure = failed.map(|id| Failure {
            container: id.into(),
            words: "fatal: no".into(),
            is_the_guards: false,
        });
        let start = rollout.record.start.clone();
        Slurmctld { start, failure, running_since: Some(NOW), ..Slurmctld::default() }
    }

    fn conditions() -> StartConditions {
        StartConditions("image".into())
    }

    #[test]
    fn only_an_exit_during_the_trial_brings_the_good_config_back() {
        let (good, bad) = (bundle("good", "k"), bundle("bad", "k"));
        let mut rollout = Rollout::settled(good.clone(), "0".into());
        let crashed_before = pod(&rollout, Some("old"));
        rollout.try_out(bad.clone(), TrialStage::Reconfigure, Some(&crashed_before));
        rollout.judge(Some(&crashed_before), &conditions(), NOW);
        assert_eq!((&rollout.live, &*rollout.record.start), (&bad, "0"));

        rollout.judge(Some(&pod(&rollout, Some("new"))), &conditions(), NOW);
        assert_eq!((&rollout.live, rollout.stage()), (&good, None));
        assert_ne!(rollout.record.start, "0");
        assert_eq!(rollout.rejection_of(&bad.files, &conditions()), Some("fatal: no"));
        assert_eq!(rollout.rejection_of(&bad.keys, &conditions()), None);
        assert_eq!(rollout.rejection_of(&bad.files, &StartConditions("newer".into())), None);
    }

    #[test]
    fn the_old_pod_proves_nothing_about_a_config_that_needs_a_new_one() {
        let mut rollout = Rollout::settled(bundle("c", "old"), "0".into());
        let old = Slurmctld { started: true, ..pod(&rollout, None) };
        rollout.try_out(bundle("c", "new"), TrialStage::Start, Some(&old));
        rollout.judge(Some(&old), &conditions(), NOW + SETTLING);
        assert_eq!(rollout.stage(), Some(TrialStage::Start));

        let new = Slurmctld { started: true, ..pod(&rollout, None) };
        rollout.judge(Some(&new), &conditions(), NOW + SETTLING);
        assert_eq!((rollout.stage(), rollout.good), (None, Some(bundle("c", "new"))));
    }

    #[test]
    fn a_first_config_is_waited_for_only_while_slurmctld_may_serve_on_it() {
        let mut rollout = Rollout::first(bundle("c", "k"));
        let (silent, failed) = (pod(&rollout, None), pod(&rollout, Some("1")));
        let serving = Slurmctld { started: true, ..pod(&rollout, None) };
        rollout.judge(Some(&silent), &conditions(), NOW);
        assert!(rollout.is_settling_first(Some(&silent), NOW));
        assert!(!rollout.is_settling_first(Some(&failed), NOW));
        assert!(!rollout.is_settling_first(Some(&silent), NOW + FIRST_ANSWER));
        assert!(rollout.is_settling_first(Some(&serving), NOW + FIRST_ANSWER));

        rollout.judge(Some(&serving), &conditions(), NOW + SETTLING);
        assert!(!rollout.is_settling_first(Some(&serving), NOW + SETTLING));
    }

    #[test]
    fn a_key_on_which_slurmctld_never_answers_is_given_up() {
        let (good, bad) = (bundle("c", "old"), bundle("c", "new"));
        let mut rollout = Rollout::settled(good.clone(), "0".into());
        rollout.try_out(bad.clone(), TrialStage::Start, None);
        let silent = pod(&rollout, None);
        for (minutes, live) in [(600, &bad), (629, &bad), (630, &good)] {
            rollout.judge(Some(&silent), &conditions(), NOW + TimeDelta::minutes(minutes));
            assert_eq!(&rollout.live, live);
        }
        assert!(rollout.rejection_of(&bad.keys, &conditions()).is_some());
    }
}
