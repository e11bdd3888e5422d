//! Makes a phase's facts short enough to read, and bounds their number.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Access, Facts, FileFact, Gap, Outcome, Phase, RequestShape};

use super::{Account, Fact, Noise, gaps};

/// More files than this in one folder, touched in the same way, are written `folder/*`.
const SIBLING_LIMIT: usize = 24;
/// More entries than this under one folder are written `folder/**`.
const SUBTREE_LIMIT: usize = 48;
/// The most facts of one kind in a phase.
const FACT_LIMIT: usize = 1000;
/// The most field names of one kind, and the most destinations, in a request's shape.
const NAME_LIMIT: usize = 500;
/// Folders whose contents are another program's bookkeeping, named by digests.
const STORES: [&str; 2] = ["/.git/", "/_cacache/"];

const PROCESSES: &str = "/proc/{pid}/";

/// Says which facts are only steps towards others among these: a failed try along `PATH` for a
/// program that was then found, and the lookup of a host that was then contacted.
pub(super) fn superseded(facts: &mut dyn Iterator<Item = &Fact>) -> impl Fn(&Fact) -> Option<Noise> + use<> {
    let (mut programs, mut hosts) = (BTreeSet::new(), BTreeSet::new());
    for fact in facts {
        match fact {
            Fact::Program(run) if run.outcome == Outcome::Allowed => {
                programs.insert(super::normalize::bare_name(&run.program));
            }
            Fact::Contact(contact) => drop(hosts.insert(contact.host.clone())),
            _ => {}
        }
    }
    move |fact| match fact {
        Fact::Program(run) if run.outcome != Outcome::Allowed && programs.contains(&run.program) => {
            Some(Noise::PathSearch)
        }
        Fact::Lookup(lookup) if hosts.contains(&lookup.host) => Some(Noise::ContactedName),
        _ => None,
    }
}

/// Gathers a phase's facts. Each gap says that a limit cost some of them.
pub fn gather(phase: &Phase, seen: BTreeSet<Fact>) -> (Facts, Vec<Gap>) {
    gather_counted(phase, seen.into_iter().map(|fact| (fact, 0)).collect(), &mut Account::default())
}

/// The same, for facts that each account for some observations.
pub(super) fn gather_counted(
    phase: &Phase,
    mut seen: BTreeMap<Fact, u64>,
    account: &mut Account,
) -> (Facts, Vec<Gap>) {
    let mut leave_out = |seen: &mut BTreeMap<Fact, u64>, rule_for: &dyn Fn(&Fact) -> Option<Noise>| {
        seen.retain(|fact, count| rule_for(fact).inspect(|rule| account.leave_out(*rule, *count)).is_none());
    };
    let superseded = superseded(&mut seen.keys());
    leave_out(&mut seen, &|fact| superseded(fact).or_else(|| clean_up(phase, fact)));
    let implied = implied(&mut seen.keys());
    leave_out(&mut seen, &implied);
    let (facts, cut) = shorten(seen.keys().cloned());
    for (fact, count) in &seen {
        if is_cut(fact, &facts, &cut) { account.lose(*count) } else { account.facts += count }
    }
    (facts, cut.into_iter().map(|kind| gaps::limit(kind).during(phase.clone())).collect())
}

fn clean_up(phase: &Phase, fact: &Fact) -> Option<Noise> {
    let Fact::File(file) = fact else { return None };
    let deletes = file.access == Access::Delete && file.path.starts_with("$TMP/") && file.sensitive.is_none();
    (deletes && *phase == Phase::Shutdown).then_some(Noise::CleanUp)
}

/// Whether a limit may have cost this fact. One that was merged into a longer list that was then cut counts as cut.
fn is_cut(fact: &Fact, kept: &Facts, cut: &[&str]) -> bool {
    match fact {
        Fact::File(file) => cut.contains(&"files") && !kept.files.contains(file),
        Fact::Request(request) => {
            cut.iter().any(|kind| kind.starts_with("request")) && !kept.requests.contains(request)
        }
        Fact::Contact(contact) => !kept.network.contains(contact),
        Fact::Lookup(lookup) => !kept.lookups.contains(lookup),
        Fact::Listening(contact) => !kept.listening.contains(contact),
        Fact::Program(program) => !kept.programs.contains(program),
        Fact::Flow(flow) => !kept.flows.contains(flow),
        Fact::Privileged(_) | Fact::ClientRequest(_) | Fact::Folded(_) => false,
    }
}

/// The facts as a manifest lists them, and the kinds that a limit cut short.
fn shorten(seen: impl Iterator<Item = Fact>) -> (Facts, Vec<&'static str>) {
    let mut facts = Facts::default();
    seen.for_each(|fact| _ = fact.add_to(&mut facts));
    facts.files = collapse(facts.files);
    let (requests, names_cut) = merge(facts.requests);
    facts.requests = requests;
    let mut programs = BTreeSet::new();
    let cuts = [
        ("request fields", names_cut),
        ("files", cap(&mut facts.files, FACT_LIMIT, |file| file.sensitive.is_some())),
        (
            "hosts",
            cap(&mut facts.network, FACT_LIMIT, |_| false) | cap(&mut facts.lookups, FACT_LIMIT, |_| false),
        ),
        ("listening ports", cap(&mut facts.listening, FACT_LIMIT, |_| false)),
        ("requests", cap(&mut facts.requests, FACT_LIMIT, |request| !request.destinations.is_empty())),
        ("programs", cap(&mut facts.programs, FACT_LIMIT, |run| programs.insert(run.program.clone()))),
        ("flows", cap(&mut facts.flows, FACT_LIMIT, |flow| flow.channel.is_network() && !flow.own)),
    ];
    (facts, cuts.into_iter().filter_map(|(kind, cut)| cut.then_some(kind)).collect())
}

/// Keeps `limit` items, the important ones first, and says whether any were dropped.
fn cap<T: Ord>(set: &mut BTreeSet<T>, limit: usize, is_important: impl FnMut(&T) -> bool) -> bool {
    if set.len() <= limit {
        return false;
    }
    let (first, rest): (Vec<_>, Vec<_>) = std::mem::take(set).into_iter().partition(is_important);
    set.extend(first.into_iter().chain(rest).take(limit));
    true
}

/// One shape for each endpoint, with every field that any of its requests had.
fn merge(requests: BTreeSet<RequestShape>) -> (BTreeSet<RequestShape>, bool) {
    let mut merged = BTreeMap::<_, RequestShape>::new();
    for request in requests {
        let key =
            (request.method.clone(), request.host.clone(), request.path.clone(), request.origin.clone());
        let Some(shape) = merged.get_mut(&key) else {
            merged.insert(key, request);
            continue;
        };
        shape.query.extend(request.query);
        shape.headers.extend(request.headers);
        shape.body.extend(request.body);
        shape.destinations.extend(request.destinations);
        for (argument, fields) in request.arguments {
            shape.arguments.entry(argument).or_default().extend(fields);
        }
    }
    let mut cut = false;
    for shape in merged.values_mut() {
        for names in [&mut shape.query, &mut shape.headers, &mut shape.body] {
            cut |= cap(names, NAME_LIMIT, |_| false);
        }
        cut |= cap(&mut shape.destinations, NAME_LIMIT, |_| false);
    }
    (merged.into_values().collect(), cut)
}

/// Making a folder goes without saying when something was put in it, and so does a change that missed in a store
/// that was changed: whether a digest's folder is there already is chance.
fn implied(facts: &mut dyn Iterator<Item = &Fact>) -> impl Fn(&Fact) -> Option<Noise> + use<> {
    let changed = |fact: &Fact| match fact {
        Fact::File(file) if file.access.changes() && file.outcome == Outcome::Allowed => {
            Some(file.path.clone())
        }
        _ => None,
    };
    let changed: BTreeSet<_> = facts.filter_map(changed).collect();
    move |fact| {
        let is_filled = |folder: &str| {
            let inside = format!("{folder}/");
            changed.range(inside.clone()..).next().is_some_and(|path| path.starts_with(&inside))
        };
        let Fact::File(file @ FileFact { sensitive: None, .. }) = fact else { return None };
        let is_implied = match file.outcome {
            Outcome::Allowed => file.access == Access::Mkdir && is_filled(&file.path),
            Outcome::Denied => false,
            _ => file.access.changes() && store_of(&file.path).is_some_and(is_filled),
        };
        is_implied.then_some(Noise::ImpliedChange)
    }
}

/// Writes big sets of files as patterns. A sensitive file always keeps its own line.
fn collapse(files: BTreeSet<FileFact>) -> BTreeSet<FileFact> {
    let mut kept = BTreeSet::new();
    let mut alike = BTreeMap::<FileFact, BTreeSet<String>>::new();
    for mut file in files {
        if file.sensitive.is_some() {
            kept.insert(file);
        } else {
            let path = std::mem::take(&mut file.path);
            let path = if file.access.changes() { path } else { as_survey(path) };
            alike.entry(file).or_default().insert(path);
        }
    }
    for (kind, paths) in alike {
        kept.extend(
            patterns(&Vec::from_iter(paths), 0).into_iter().map(|path| FileFact { path, ..kind.clone() }),
        );
    }
    kept
}

fn store_of(path: &str) -> Option<&str> {
    STORES.iter().find_map(|store| path.find(store).map(|start| &path[..start + store.len() - 1]))
}

/// Which files are read in a folder that we named, or in another process's, depends on what is there.
fn as_survey(path: String) -> String {
    let named = path.find("{arg:").and_then(|start| path[start..].find("}/").map(|end| start + end + 2));
    match named.or_else(|| path.starts_with(PROCESSES).then_some(PROCESSES.len())) {
        Some(end) => format!("{}**", &path[..end]),
        None => path,
    }
}

/// Patterns for paths that share their first `start` bytes, which end with a slash unless they are none.
fn patterns<P: AsRef<str>>(paths: &[P], start: usize) -> Vec<String> {
    let folder = &paths[0].as_ref()[..start];
    if STORES.iter().any(|store| folder.ends_with(store)) {
        return vec![format!("{folder}**")];
    }
    let mut leaves = Vec::new();
    let mut subfolders = BTreeMap::<&str, Vec<&str>>::new();
    for path in paths.iter().map(AsRef::as_ref) {
        match path[start..].find('/') {
            Some(slash) if paths.len() > 1 || STORES.iter().any(|store| path.contains(store)) => {
                subfolders.entry(&path[..=start + slash]).or_default().push(path);
            }
            _ => leaves.push(path.to_owned()),
        }
    }
    // `/*` and `/**` would say nothing.
    let may_collapse = start > 1;
    if may_collapse && leaves.len() > SIBLING_LIMIT {
        leaves = vec![format!("{folder}*")];
    }
    leaves.extend(subfolders.iter().flat_map(|(subfolder, paths)| patterns(paths, subfolder.len())));
    if may_collapse && leaves.len() > SUBTREE_LIMIT { vec![format!("{folder}**")] } else { leaves }
}
