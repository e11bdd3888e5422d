//! A comparison made short enough to review: one line for what many tools share.

use std::collections::BTreeMap;

use mcp_audit_model::manifest::Phase;
use mcp_audit_model::text::count;

use super::{Change, Direction, Edit, Kind};

/// The fewest changes that become one line.
const FOLDED_FROM: usize = 3;
/// What is counted in [`gains`], in its order.
const COUNTED: [(Kind, &str); 10] = [
    (Kind::Finding, "finding"),
    (Kind::Recipient, "fixed recipient"),
    (Kind::Flow, "credential flow"),
    (Kind::InstallScript, "install script"),
    (Kind::Host, "host"),
    (Kind::Lookup, "look-up"),
    (Kind::Program, "program"),
    (Kind::SensitivePath, "sensitive path"),
    (Kind::Listener, "listening port"),
    (Kind::Tool, "tool"),
];

/// Such as "1 finding, 2 hosts, 12 tools". It holds none of the server's text.
pub(crate) fn gains(changes: &[Change]) -> Option<String> {
    let gained = || changes.iter().filter(|change| change.direction == Direction::Gained && !change.familiar);
    let numbers = COUNTED.map(|(kind, noun)| (gained().filter(|change| change.kind == kind).count(), noun));
    let parts: Vec<_> = numbers.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The changes in their order, with those that differ only in their tool as one.
pub(crate) fn folded(changes: &[Change]) -> Vec<Change> {
    let mut groups: Vec<Vec<&Change>> = Vec::new();
    let mut places = BTreeMap::new();
    for change in changes {
        let next = groups.len();
        let place = likeness(change).map_or(next, |key| *places.entry(key).or_insert(next));
        groups.resize_with(next.max(place + 1), Vec::new);
        groups[place].push(change);
    }
    let fold = |group: Vec<&Change>| match group.len() {
        FOLDED_FROM.. => vec![as_one(&group)],
        _ => group.into_iter().cloned().collect(),
    };
    groups.into_iter().flat_map(fold).collect()
}

fn is_offer(change: &Change) -> bool {
    change.kind == Kind::Tool
        && matches!(change.appears.unwrap_or(change.direction), Direction::Gained | Direction::Lost)
}

/// All that a change of one tool says, but for the tool's name and the words that stayed.
fn likeness(change: &Change) -> Option<impl Ord> {
    let [Phase::Tool(tool)] = change.phases.as_slice() else { return None };
    let names_its_tool = matches!(change.kind, Kind::Finding | Kind::Tool) && !tool.is_empty();
    let summary = match names_its_tool {
        _ if is_offer(change) => Vec::new(),
        true => change.summary.split(tool.as_str()).collect(),
        false => vec![change.summary.as_str()],
    };
    let edits = change.words.iter().filter(|words| words.edit != Edit::Same);
    let edits: Vec<_> = edits.map(|words| (words.edit == Edit::Added, &words.text)).collect();
    let class = (change.direction, change.severity, change.kind, change.code, change.notable);
    Some((class, change.remark(), summary, &change.details, edits))
}

fn as_one(group: &[&Change]) -> Change {
    let first = group[0];
    let mut phases: Vec<_> = group.iter().flat_map(|change| change.phases.iter().cloned()).collect();
    phases.dedup();
    let tools = count(phases.len(), "tool");
    if !is_offer(first) {
        return Change { summary: format!("{} (alike in {tools})", first.summary), phases, ..first.clone() };
    }
    let details = group.iter().map(|change| change.summary.replacen("offers the tool ", "", 1)).collect();
    Change { summary: format!("offers {tools}"), details, phases, ..first.clone() }
}
