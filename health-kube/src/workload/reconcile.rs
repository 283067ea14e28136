//! One pass: makes the objects as the spec says.
//!
//! Nothing is created until all is in order. From then on, a change that cannot be made holds up no
//! other.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::scheduling::v1::PriorityClass;

use super::desired::Workload;
use super::intake::Intake;
use super::objects::WriteMode;
use super::outcome::Outcome;
use super::pass::Pass;
use super::problem::Problem;
use super::progress::Progress;
use super::render::applied_spec;
use super::restore;
use super::store::Store;
use super::writer::Writer;
use crate::clock::now;

pub async fn converge(pass: &Pass<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let result = converge_into(pass, &mut outcome).await;
    outcome.note(result);
    outcome
}

async fn converge_into(pass: &Pass<'_>, outcome: &mut Outcome) -> Result<(), Problem> {
    let Pass { objects, options, owner, spec, .. } = *pass;
    let set = pass.find_own::<StatefulSet>(owner.name).await?;
    let service = objects.get::<Service>(owner.name).await?.filter(|it| owner.owns(it));
    let address = service.as_ref().and_then(|service| service.spec.as_ref()?.cluster_ip.as_deref());
    let pods = pass.pods().await?;
    let pod = pods.slurmctld();

    let intake = Intake::read(pass, pod.as_ref(), address).await?;
    let mut store = Store::open(pass).await?;
    let mut rollout = store.rollout(set.as_ref()).map_or_else(|| intake.begin(), Ok)?;
    if spec.size == 0 {
        rollout.suspend();
    }
    rollout.judge(pod.as_ref(), &intake.start_conditions(), now().wall);
    // Asked first, so that a hold which runs out during this pass still gets another.
    let holds_an_edit = intake.holds_an_edit(&rollout);
    outcome.problems = intake.update(&mut rollout).await;

    for class in [&options.priority_class, &options.placeholder_priority_class] {
        if !objects.is_in_cluster::<PriorityClass>(class).await? {
            return Err(Problem::PriorityClassMissing(class.clone()));
        }
    }
    let mut spec = spec.clone();
    let applied_restore =
        set.as_ref().and_then(applied_spec).and_then(|applied| applied.guard.restore);
    if let Err(problem) = restore::check(pass, pod.as_ref(), applied_restore.as_ref()).await {
        outcome.problems.insert(0, problem);
        spec.guard.restore = applied_restore;
    }
    let (config, start) = (intake.config(&rollout.live.files)?, rollout.record.start.clone());
    let claim_name = owner.claim_name(&spec.storage);
    let mut workload = Workload { owner, spec: &spec, options, config, start, claim_name };
    let writer = Writer { pass, set: set.as_ref(), pod: pod.as_ref(), pods: &pods, address };
    if set.is_none() {
        let mut trial_run = Outcome::default();
        writer.write(&mut workload, WriteMode::DryRun, &mut trial_run).await;
        trial_run.problems.into_iter().next().map_or(Ok(()), Err)?;
    }
    // Before the StatefulSet, so that no new pod finds the old files.
    store.save(&rollout).await?;
    writer.write(&mut workload, WriteMode::Store, outcome).await;

    let was_reached = outcome.note(intake.reconfigure(&mut rollout).await).is_some();
    let is_a_change = rollout.good.is_some() || holds_an_edit;
    outcome.trial = rollout.stage().filter(|_| is_a_change && spec.size > 0);
    let serves = pod.as_ref().is_some_and(|pod| pod.started);
    outcome.is_waiting = holds_an_edit || (was_reached && rollout.stage().is_some() && serves);
    store.save(&rollout).await
}

/// Also removes the pods that are in the way.
pub async fn survey(pass: &Pass<'_>) -> Result<Progress, Problem> {
    let set = pass.objects.get::<StatefulSet>(pass.owner.name).await?;
    let pods = pass.pods().await?;
    let progress = Progress::of(set.filter(|set| pass.owner.owns(set)).as_ref(), &pods);
    for pod in &progress.in_the_way {
        // It may be gone already, and the next pass looks again.
        _ = pass.objects.delete_pod(pod).await;
    }
    Ok(progress)
}
