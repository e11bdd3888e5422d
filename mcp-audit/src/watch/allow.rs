//! What the operator approves beyond the manifests.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::approval::{Rules, Use};
use super::container::Container;
use super::pattern::Glob;
use super::select::Selection;

const FILE_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    allow: Vec<Entry>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    containers: Vec<String>,
    images: Vec<String>,
    hosts: Vec<String>,
    read: Vec<String>,
    write: Vec<String>,
    programs: Vec<String>,
}

/// Rules, each for some containers or for all.
#[derive(Default)]
pub struct AllowList(Vec<(Selection, Rc<Rules>)>);

impl AllowList {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let about = path.metadata()?;
            ensure!(about.is_file() && about.len() <= FILE_BYTES, "it must be a file of at most 1 MiB");
            Self::parse(&std::fs::read_to_string(path)?)
        };
        read().with_context(|| format!("cannot use the allow-list {}", path.display()))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let entry = |entry: Entry| {
            let mut rules = Rules::default();
            for host in &entry.hosts {
                match host.strip_prefix("unix:") {
                    Some(path) => rules.sockets.push(Glob::new(path)),
                    None => rules.hosts.push(host.parse()?),
                }
            }
            for (paths, what) in [(&entry.read, Use::Read), (&entry.write, Use::Change)] {
                for path in paths {
                    ensure!(
                        path.starts_with(['/', '$', '*']),
                        "{path:?} is no path; start it with /, $HOME, $WORK or **"
                    );
                    rules.files.push((Glob::new(path), what));
                }
            }
            rules.programs.extend(entry.programs.iter().map(|program| Glob::new(program)));
            Ok((Selection::new(&entry.containers, &entry.images, Vec::new(), Vec::new()), Rc::new(rules)))
        };
        toml::from_str::<File>(text)?.allow.into_iter().map(entry).collect::<Result<_>>().map(Self)
    }

    pub(super) fn rules_of(&self, container: &Container) -> impl Iterator<Item = Rc<Rules>> {
        let Container { id, name, image, .. } = container;
        let applies =
            |scope: &Selection| !scope.needs_engine() || scope.selects(id, name, image, &Default::default());
        self.0.iter().filter(move |(scope, _)| applies(scope)).map(|(_, rules)| rules.clone())
    }
}
