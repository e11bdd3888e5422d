//! What a manifest, or an entry of the allow-list, approves.

use std::rc::Rc;

use mcp_audit_model::manifest::{Access, Privilege};
use mcp_audit_targets::watch::{
    AllowEntry, AllowList, Container, ContainerFilter, Glob, HostRule, InvalidHost,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    Check,
    Read,
    Change,
}

impl From<Access> for Use {
    fn from(access: Access) -> Self {
        match access {
            Access::Check => Self::Check,
            _ if access.changes() => Self::Change,
            _ => Self::Read,
        }
    }
}

#[derive(Default)]
pub(super) struct Rules {
    pub hosts: Vec<HostRule>,
    /// Names that may be resolved, and not contacted.
    pub lookups: Vec<HostRule>,
    pub sockets: Vec<Glob>,
    pub files: Vec<(Glob, Use)>,
    pub programs: Vec<Glob>,
    pub privileges: Vec<Privilege>,
    /// A tool runs what it is given, so any program may run, and open any file.
    pub runs_commands: bool,
}

/// The operator's rules, each for some containers or for all.
#[derive(Default)]
pub(super) struct AllowRules(Vec<(ContainerFilter, Rc<Rules>)>);

impl AllowRules {
    pub(super) fn new(list: &AllowList) -> Result<Self, InvalidHost> {
        let compile = |entry: &AllowEntry| {
            let read = entry.read.iter().map(|path| (Glob::new(path), Use::Read));
            let rules = Rules {
                hosts: entry.host_rules()?,
                sockets: entry.sockets().map(Glob::new).collect(),
                files: read.chain(entry.write.iter().map(|path| (Glob::new(path), Use::Change))).collect(),
                programs: entry.programs.iter().map(|program| Glob::new(program)).collect(),
                ..Rules::default()
            };
            Ok((ContainerFilter::new(&entry.containers, &entry.images), Rc::new(rules)))
        };
        list.entries().iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn of(&self, container: &Container) -> impl Iterator<Item = Rc<Rules>> {
        let Container { id, name, image, .. } = container;
        let applies = |filter: &ContainerFilter| filter.is_empty() || filter.matches(id, name, image);
        self.0.iter().filter(move |(filter, _)| applies(filter)).map(|(_, rules)| rules.clone())
    }
}
