//! Picks containers by name, id or image.

use super::container::short_image;
use crate::permits::Glob;
use crate::target::split_image;

/// The fewest digits of an id that select a container, so that a name is never taken for one.
const SHORT_ID: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct ContainerFilter {
    containers: Vec<Glob>,
    images: Vec<Glob>,
}

impl ContainerFilter {
    pub fn new(containers: &[String], images: &[String]) -> Self {
        let containers = containers.iter().map(|name| Glob::new(name)).collect();
        let images = images.iter().map(|image| Glob::new(&short_image(image).replace('*', "**"))).collect();
        Self { containers, images }
    }

    pub fn is_empty(&self) -> bool {
        self.containers.is_empty() && self.images.is_empty()
    }

    pub fn has_images(&self) -> bool {
        !self.images.is_empty()
    }

    pub fn matches(&self, id: &str, name: &str, image: &str) -> bool {
        let is_id = |glob: &Glob| matches!(glob, Glob::Exact(start) if start.len() >= SHORT_ID && id.starts_with(start));
        let image = short_image(image);
        let (repository, tag) = split_image(image);
        let spellings = [image, repository, &format!("{repository}:{tag}")];
        self.containers.iter().any(|glob| glob.matches(name) || is_id(glob))
            || self.images.iter().any(|glob| spellings.iter().any(|spelling| glob.matches(spelling)))
    }
}
