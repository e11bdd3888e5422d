//! Which containers and cgroups the operator has asked to have watched.

use std::collections::HashMap;
use std::path::{Component, Path};
use std::str::FromStr;

use mcp_audit_common::CGROUP_PATH_BYTES;
use mcp_audit_supervisor::sandbox::cgroup;
use mcp_audit_targets::target::split_image;

use super::container::short_image;
use super::pattern::Glob;

/// The fewest digits of an id that select a container, so that a name is never taken for one.
const SHORT_ID: usize = 12;

/// A container is selected if anything here matches it.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    containers: Vec<Glob>,
    images: Vec<Glob>,
    labels: Vec<LabelChoice>,
    pub(super) cgroups: Vec<CgroupChoice>,
}

impl Selection {
    pub fn new(
        containers: &[String],
        images: &[String],
        labels: Vec<LabelChoice>,
        cgroups: Vec<CgroupChoice>,
    ) -> Self {
        let containers = containers.iter().map(|name| Glob::new(name)).collect();
        let images = images.iter().map(|image| Glob::new(&short_image(image).replace('*', "**"))).collect();
        Self { containers, images, labels, cgroups }
    }

    pub(super) fn needs_engine(&self) -> bool {
        !(self.containers.is_empty() && self.images.is_empty() && self.labels.is_empty())
    }

    pub(super) fn has_images(&self) -> bool {
        !self.images.is_empty()
    }

    pub(super) fn selects(
        &self,
        id: &str,
        name: &str,
        image: &str,
        labels: &HashMap<String, String>,
    ) -> bool {
        let is_id = |glob: &Glob| matches!(glob, Glob::Exact(start) if start.len() >= SHORT_ID && id.starts_with(start));
        let image = short_image(image);
        let (repository, tag) = split_image(image);
        let spellings = [image, repository, &format!("{repository}:{tag}")];
        let has = |LabelChoice { key, value }: &LabelChoice| {
            labels.get(key).is_some_and(|found| value.as_ref().is_none_or(|value| value == found))
        };
        self.containers.iter().any(|glob| glob.matches(name) || is_id(glob))
            || self.images.iter().any(|glob| spellings.iter().any(|spelling| glob.matches(spelling)))
            || self.labels.iter().any(has)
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
