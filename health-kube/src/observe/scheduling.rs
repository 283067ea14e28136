//! Whether another node would take the pod: by labels and taints, but not by free resources.

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration,
};

use crate::roster::OpenNode;

/// `reach` selects the nodes that can mount the state.
pub(super) fn is_spare(
    name: &str,
    node: &OpenNode,
    pod: &PodSpec,
    reach: Option<&NodeSelector>,
) -> bool {
    let affinity = pod.affinity.as_ref().and_then(|affinity| {
        affinity
            .node_affinity
            .as_ref()?
            .required_during_scheduling_ignored_during_execution
            .as_ref()
    });
    let repels = |taint: &Taint| taint.effect != "PreferNoSchedule" && !tolerates(pod, taint);
    pod.node_name.as_deref() != Some(name)
        && !node.taints.iter().any(repels)
        && pod.node_selector.iter().flatten().all(|(key, value)| node.label(key) == Some(value))
        && affinity.into_iter().chain(reach).all(|selector| selects(selector, name, node))
}

pub(super) fn tolerates(pod: &PodSpec, taint: &Taint) -> bool {
    let covers = |field: &Option<String>, wanted: &str| {
        field.as_deref().is_none_or(|text| text.is_empty() || text == wanted)
    };
    pod.tolerations.iter().flatten().any(|each: &Toleration| {
        let any_value = each.operator.as_deref() == Some("Exists");
        let same_value = each
            .value
            .iter()
            .flat_map(|v| v.bytes())
            .eq(taint.value.iter().flat_map(|v| v.bytes()));
        covers(&each.key, &taint.key)
            && covers(&each.effect, &taint.effect)
            && (any_value || same_value)
    })
}

fn selects(selector: &NodeSelector, name: &str, node: &OpenNode) -> bool {
    selector.node_selector_terms.iter().any(|term: &NodeSelectorTerm| {
        let mut labels = term.match_expressions.iter().flatten();
        let mut fields = term.match_fields.iter().flatten();
        labels.all(|rule| meets(rule, node.label(&rule.key)))
            && fields.all(|rule| meets(rule, Some(name)))
    })
}

fn meets(rule: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let is_listed = values.iter().any(|listed| Some(&**listed) == value);
    let number = |text: Option<&str>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first().map(|first| &**first)));
    match &*rule.operator {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn spare(node_spec: Value, mut pod: Value) -> bool {
        let node = json!({
            "metadata": {"name": "n2", "labels": {"zone": "a", "cores": "8"}},
            "spec": node_spec,
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        pod["containers"] = json!([]);
        let (node, pod) = (OpenNode::of(from_value(node).unwrap()), from_value(pod).unwrap());
        node.is_some_and(|node| is_spare("n2", &node, &pod, None))
    }

    #[test]
    fn a_node_selector_must_match_whole_labels() {
        let selected = |labels| spare(json!({}), json!({"nodeSelector": labels}));
        assert!(selected(json!({"zone": "a", "cores": "8"})));
        for labels in [json!({"zone": "b"}), json!({"zone": ""}), json!({"zon": "e=a"})] {
            assert!(!selected(labels));
        }
    }

    #[test]
    fn the_pods_own_node_and_a_cordoned_one_are_not_spare() {
        assert!(spare(json!({}), json!({"nodeName": "n1"})));
        assert!(!spare(json!({}), json!({"nodeName": "n2"})));
        assert!(!spare(json!({"unschedulable": true}), json!({})));
    }

    #[test]
    fn a_taint_repels_unless_it_is_tolerated() {
        let tainted = json!({"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]});
        for (toleration, tolerated) in [
            (json!({"operator": "Exists"}), true),
            (json!({"key": "gpu", "value": "yes"}), true),
            (json!({"key": "gpu"}), false),
            (json!({"key": "other", "operator": "Exists"}), false),
            (json!({"operator": "Exists", "effect": "NoExecute"}), false),
        ] {
            let pod = json!({"tolerations": [toleration]});
            assert_eq!(spare(tainted.clone(), pod), tolerated, "{toleration}");
        }
    }

    #[test]
    fn required_affinity_counts() {
        for (key, operator, value, met) in [
            ("zone", "In", "a", true),
            ("zone", "NotIn", "a", false),
            ("rack", "NotIn", "a", true),
            ("rack", "Exists", "", false),
            ("cores", "Gt", "10", false),
        ] {
            let rule = json!({"key": key, "operator": operator, "values": [value]});
            let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
            let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
            assert_eq!(spare(json!({}), json!({"affinity": {"nodeAffinity": affinity}})), met);
        }
    }
}
