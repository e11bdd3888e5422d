//! A target as a registry knows it: by ecosystem, name and version.

use mcp_audit_model::manifest::{Ecosystem, Server};

use super::Target;

const COMMIT_LENGTH: usize = 40;

pub struct Published {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// A version, a range or a tag.
    pub version: Option<String>,
}

impl Published {
    pub fn of(target: &Target) -> Option<Self> {
        let (ecosystem, name, version) = match target {
            Target::Npm { name, version } => (Ecosystem::Npm, name.as_str(), version.as_deref()),
            Target::Pypi { name, version, .. } => {
                (Ecosystem::Pypi, name.as_str(), version.as_deref().map(|it| it.trim_start_matches('=')))
            }
            Target::Oci { image } => {
                let (name, version) = name_and_version(image);
                (Ecosystem::Oci, name, version)
            }
            Target::Git { url, reference, folder } => {
                let repository = name_in(url);
                let name = [Some(repository.trim_end_matches(".git")), folder.as_deref()];
                let name = Vec::from_iter(name.into_iter().flatten()).join("/");
                return Some(Self { ecosystem: Ecosystem::Git, name, version: reference.clone() });
            }
            Target::Remote { url } => {
                // Parameters often choose the tools. None is a secret, or the address would have been refused.
                let query = url.split('#').next().and_then(|url| url.find('?').map(|at| &url[at..]));
                let name = name_in(url) + query.unwrap_or_default();
                return Some(Self { ecosystem: Ecosystem::Remote, name, version: None });
            }
            Target::Registry { name, version } => (Ecosystem::Registry, name.as_str(), version.as_deref()),
            Target::Local { .. } | Target::Bundle { .. } | Target::Archive { .. } => return None,
        };
        Some(Self { ecosystem, name: name.into(), version: version.map(String::from) })
    }

    /// Whether it can stand for this server: only an exact version rules out the others.
    pub fn may_be(&self, server: &Server) -> bool {
        let exact = |version: &&String| match self.ecosystem {
            Ecosystem::Npm => semver::Version::parse(version).is_ok(),
            Ecosystem::Pypi => !version.contains(['<', '>', '~', '!', '*']),
            Ecosystem::Git => version.len() == COMMIT_LENGTH,
            _ => true,
        };
        (self.ecosystem, &self.name) == (server.ecosystem, &server.name)
            && self.version.as_ref().filter(exact).is_none_or(|version| *version == server.version)
    }
}

/// An address as `HOST[:PORT]/PATH`. Of a path on this machine only the last part is kept.
fn name_in(address: &str) -> String {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let rest = rest.split(['?', '#']).next().unwrap_or(rest).trim_end_matches('/');
    match rest.split_once('@').filter(|(user, _)| !user.contains('/')) {
        Some((_, rest)) => rest.into(),
        None if rest.starts_with('/') => {
            rest.trim_end_matches("/.git").rsplit('/').next().unwrap_or(rest).into()
        }
        None => rest.into(),
    }
}

/// An image's name, and its tag or digest.
pub fn split_image(reference: &str) -> (&str, &str) {
    let (name, version) = name_and_version(reference);
    (name, version.unwrap_or("latest"))
}

fn name_and_version(reference: &str) -> (&str, Option<&str>) {
    let tagged = || reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    reference.split_once('@').or_else(tagged).map_or((reference, None), |(name, tag)| (name, Some(tag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_servers_parameters_are_part_of_its_name() {
        let target = "remote:https://mcp.test/mcp/?tools=all&key=${KEY}#top".parse().unwrap();
        assert_eq!(Published::of(&target).unwrap().name, "mcp.test/mcp?tools=all&key=${KEY}");
    }

    #[test]
    fn a_port_is_not_a_tag() {
        assert_eq!(split_image("host.test:5000/a/b"), ("host.test:5000/a/b", "latest"));
        assert_eq!(split_image("host.test:5000/a/b:1.2"), ("host.test:5000/a/b", "1.2"));
        assert_eq!(split_image("a@sha256:00"), ("a", "sha256:00"));
    }
}
