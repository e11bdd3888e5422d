//! Which containers and cgroups the operator has asked to have watched.

use std::collections::HashMap;
use std::path::{Component, Path};
use std::str::FromStr;

use mcp_audit_common::CGROUP_PATH_BYTES;
use mcp_audit_targets::watch::{Container, ContainerFilter, Glob};

use crate::sandbox::cgroup;

/// A container is selected if anything here matches it.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    filter: ContainerFilter,
    labels: Vec<LabelChoice>,
    pods: Vec<Glob>,
    namespaces: Vec<Glob>,
    pub(super) cgroups: Vec<CgroupChoice>,
}

impl Selection {
    pub fn new(
        containers: &[String],
        images: &[String],
        labels: Vec<LabelChoice>,
        cgroups: Vec<CgroupChoice>,
    ) -> Self {
        Self { filter: ContainerFilter::new(containers, images), labels, cgroups, ..Self::default() }
    }

    /// Also the containers of these pods, each `NAME` or `NAMESPACE/NAME`, and of these namespaces.
    pub fn with_pods(self, pods: &[String], namespaces: &[String]) -> Self {
        let [pods, namespaces] =
            [pods, namespaces].map(|names| names.iter().map(|name| Glob::new(name)).collect());
        Self { pods, namespaces, ..self }
    }

    pub(super) fn needs_engine(&self) -> bool {
        !(self.filter.is_empty()
            && self.labels.is_empty()
            && self.pods.is_empty()
            && self.namespaces.is_empty())
    }

    pub(super) fn has_images(&self) -> bool {
        self.filter.has_images()
    }

    /// A pod's labels count as each of its containers'.
    pub(super) fn selects(&self, container: &Container, labels: &HashMap<String, String>) -> bool {
        let Container { id, name, image, pod, .. } = container;
        let has = |LabelChoice { key, value }: &LabelChoice| {
            let mut found = labels.get(key).into_iter().chain(pod.labels.get(key));
            found.any(|found| value.as_ref().is_none_or(|value| value == found))
        };
        let any =
            |globs: &[Glob], name: &str| !name.is_empty() && globs.iter().any(|glob| glob.matches(name));
        self.filter.matches(id, name, image)
            || self.labels.iter().any(has)
            || any(&self.namespaces, &pod.namespace)
            || any(&self.pods, &pod.name)
            || (!pod.namespace.is_empty() && any(&self.pods, &format!("{}/{}", pod.namespace, pod.name)))
    }
}

/// `KEY` or `KEY=VALUE`.
#[derive(Debug, Clone)]
pub struct LabelChoice {
    key: String,
    value: Option<String>,
}

impl FromStr for LabelChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) =
            text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value.into())));
        (!key.is_empty()).then(|| Self { key: key.into(), value }).ok_or("write a label as KEY or KEY=VALUE")
    }
}

/// A cgroup, or with a final `/*` each of its children.
#[derive(Debug, Clone)]
pub struct CgroupChoice {
    /// From the root of the hierarchy, with a slash first.
    pub(super) path: String,
    pub(super) children: bool,
}

impl CgroupChoice {
    pub(super) fn selects(&self, path: &str) -> bool {
        if self.children {
            Path::new(path).parent() == Some(Path::new(&self.path))
        } else {
            path == self.path
        }
    }
}

impl FromStr for CgroupChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (folder, children) = text.strip_suffix("/*").map_or((text, false), |parent| (parent, true));
        let (folder, mount) = (Path::new(folder), cgroup::unified().map_err(|error| error.to_string())?);
        let inside = folder.strip_prefix(&mount).unwrap_or(folder);
        let mut path = String::new();
        for component in inside.components() {
            match component {
                Component::Normal(name) => path += &format!("/{}", name.display()),
                Component::ParentDir => return Err("write the cgroup's path without `..`".into()),
                _ => {}
            }
        }
        match path.len() {
            0 => Err("the root cgroup holds mcp-audit itself; name one under it".into()),
            length if length >= CGROUP_PATH_BYTES - 1 => {
                Err(format!("a cgroup's path may have {} bytes", CGROUP_PATH_BYTES - 2))
            }
            _ => Ok(Self { path, children }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_takes_names_ids_images_and_labels() {
        let selection = Selection::new(
            &["mcp-*", "0123456789ab", "abc"].map(String::from),
            &["node", "host.test/team/*"].map(String::from),
            vec!["tier=mcp".parse().unwrap()],
            Vec::new(),
        );
        let selects = |id, name, image, tier: &str| {
            let labels = [("tier".into(), tier.into())].into();
            selection.selects(&Container::listed(id, name, image, &labels), &labels)
        };
        assert!(
            selects("", "mcp-a", "", "")
                && selects("0123456789abcd", "", "", "")
                && selects("", "", "", "mcp")
        );
        assert!(
            selects("", "", "docker.io/library/node:22", "") && selects("", "", "host.test/team/a/b:1", "")
        );
        assert!(!selects("abcdef", "my-mcp-a", "nodemon:1", "web"));
    }
}
