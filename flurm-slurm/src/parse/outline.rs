//! `sinfo --Node`, for one node

use flurm_core::slurm::{CLEARED_REASON, NodeRecord};

use super::node::gres;
use super::{list, timestamp};

/// Ends each column. Free text may hold line breaks, and anything else that can be typed.
const END: char = '\u{1f}';
const COLUMNS: [&str; 13] = [
    "NodeList",
    "PartitionName",
    "StateComplete",
    "Features",
    "features_act",
    "Gres",
    "NodeAddr",
    "Port",
    "Version",
    "TimeStamp",
    "Reason",
    "Comment",
    "Extra",
];

pub(crate) fn outline_format() -> String {
    COLUMNS.map(|column| format!("{column}:{END}")).join(",")
}

/// There is a row for each of the node's partitions.
pub(crate) fn outline(text: &str) -> Result<Option<NodeRecord>, &str> {
    let cells: Vec<_> = text.trim_end_matches('\n').split_terminator(END).collect();
    let (rows, []) = cells.as_chunks::<{ COLUMNS.len() }>() else { return Err(text) };
    let Some(
        &[
            name,
            _,
            state,
            features,
            active,
            resources,
            address,
            port,
            version,
            time,
            reason,
            comment,
            extra,
        ],
    ) = rows.first()
    else {
        return Ok(None);
    };
    let mut node = NodeRecord::new(name.parse().or(Err(text))?);
    node.partitions = rows.iter().map(|row| row[1].to_owned()).collect();
    node.state = state.split('+').map(str::to_ascii_uppercase).collect();
    node.features = list(Some(features));
    let active = list(Some(active));
    node.inactive_features =
        node.features.iter().filter(|it| !active.contains(it)).cloned().collect();
    node.gres = gres(Some(resources));
    node.address = Some(address.to_owned());
    node.port = port.parse().ok();
    node.version = (version != "N/A").then(|| version.to_owned());
    node.reason_time = timestamp(time);
    // The word for no reason is also the reason that Flurm leaves, which has a time.
    let has_reason = reason != CLEARED_REASON || node.reason_time.is_some();
    node.reason = has_reason.then(|| reason.trim_end().to_owned());
    let filled =
        |text: &str| Some(text.trim()).filter(|it| !["", "(null)"].contains(it)).map(str::to_owned);
    (node.comment, node.extra) = (filled(comment), filled(extra));
    Ok(Some(node))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<NodeRecord> {
        outline(&text.replace('|', &END.to_string())).unwrap()
    }

    #[test]
    fn rows_are_one_record_and_free_text_stays_text() {
        let rest =
            "idle+drain|a,b|a|gpu:2(S:0,1)|10.0.0.1|6819|24.11.5|17|two\nlines|(null)|x=1|\n";
        let node = read(&format!("n1|main|{rest}n1|short|{rest}")).unwrap();
        assert_eq!(
            (&node.partitions, &node.gres),
            (&vec!["main".into(), "short".into()], &vec!["gpu:2".into()])
        );
        assert_eq!((node.site_drain(), node.port), (Some("two\nlines"), Some(6819)));
        assert_eq!(
            (node.comment, node.extra, node.inactive_features),
            (None, Some("x=1".into()), vec!["b".into()])
        );
        assert_eq!(read(""), None);
        assert!(outline("n1 idle\n").is_err());
    }

    #[test]
    fn no_reason_is_told_from_the_reason_none() {
        let reason = |time| read(&format!("n1|p|idle|||||1|N/A|{time}|none|||\n")).unwrap().reason;
        assert_eq!((reason("Unknown"), reason("17")), (None, Some("none".into())));
    }
}
