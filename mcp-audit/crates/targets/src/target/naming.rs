//! Which server an entry of a list stands for, and whether that can change with no edit of the list.

use std::fs;

use mcp_audit_model::manifest::{Ecosystem, Server};

use super::error::{InputError, Result, mention, nearest};
use super::{Published, ServerSpec, Target};

/// The most entries that an error names.
const NAMED: usize = 8;

impl Target {
    /// Whether it names one exact release. What is on this machine counts, since it changes only by an edit.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Npm { version, .. } | Self::Registry { version, .. } => version
                .as_ref()
                .is_some_and(|it| semver::Version::parse(it.trim_start_matches(['=', 'v'])).is_ok()),
            Self::Pypi { version, .. } => version
                .iter()
                .flat_map(|it| it.split(','))
                .any(|it| it.starts_with("==") && !it.contains('*')),
            Self::Oci { image } => image.contains('@'),
            Self::Git { reference, .. } => reference
                .as_ref()
                .is_some_and(|it| matches!(it.len(), 40 | 64) && it.bytes().all(|c| c.is_ascii_hexdigit())),
            Self::Bundle { sha256, .. } => sha256.is_some(),
            Self::Local { .. } => true,
            Self::Archive { .. } | Self::Remote { .. } => false,
        }
    }

    fn local_name(&self) -> Option<String> {
        let Self::Local { path } = self else { return None };
        let described =
            fs::read(path.join("package.json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let name = described.and_then(|it: serde_json::Value| Some(it["name"].as_str()?.to_owned()));
        name.or_else(|| Some(path.file_stem()?.to_str()?.into()))
    }
}

impl ServerSpec {
    /// Whether a manifest of this server may have come from this entry.
    pub fn describes(&self, server: &Server) -> bool {
        let same_package = match self.target.local_name() {
            Some(name) => server.ecosystem == Ecosystem::Local && name == server.name,
            None => Published::of(&self.target).is_some_and(|wanted| wanted.may_be(server)),
        };
        same_package && self.id == server.id
    }

    /// `TARGET[~ID]`, which no other entry of its list has.
    pub fn label(&self) -> String {
        self.id.iter().fold(self.target.to_string(), |target, id| format!("{target}~{id}"))
    }

    /// What else a user may call it.
    fn names(&self) -> Vec<String> {
        let published = Published::of(&self.target).map(|it| (it.ecosystem, it.name));
        let package = published.or_else(|| Some((Ecosystem::Local, self.target.local_name()?)));
        let names = package.into_iter().flat_map(|(ecosystem, name)| [format!("{ecosystem}:{name}"), name]);
        let mut names: Vec<_> = names.chain([self.target.to_string()]).collect();
        if let Some(id) = &self.id {
            let with_id: Vec<_> = names.iter().map(|name| format!("{name}~{id}")).collect();
            names.extend(with_id.into_iter().chain([id.clone()]));
        }
        names
    }
}

/// The places in `specs` of the entries that the user named, in the list's order.
pub fn select(specs: &[ServerSpec], wanted: &[String]) -> Result<Vec<usize>> {
    let names: Vec<_> = specs.iter().map(ServerSpec::names).collect();
    let labels: Vec<_> = specs.iter().map(ServerSpec::label).collect();
    let some = |places: &[usize]| {
        let more = if places.len() > NAMED { ", …" } else { "" };
        Vec::from_iter(places.iter().take(NAMED).map(|place| labels[*place].as_str())).join(", ") + more
    };
    let find = |name: &String| {
        let exact = labels.iter().position(|label| label == name);
        let matching = || Vec::from_iter((0..specs.len()).filter(|place| names[*place].contains(name)));
        let cause = match exact.map_or_else(matching, |place| vec![place]).as_slice() {
            [place] => return Ok(*place),
            [] => match nearest(name, &Vec::from_iter(names.iter().flatten().map(String::as_str))) {
                Some(near) => format!("is not in the list; did you mean `{near}`?"),
                None => format!("is not in the list, which has {}", some(&Vec::from_iter(0..specs.len()))),
            },
            several => format!("is in the list more than once; name one of {}", some(several)),
        };
        Err(InputError::new(format!("{} {cause}", mention(name))))
    };
    let mut places = wanted.iter().map(find).collect::<Result<Vec<_>>>()?;
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_release_is_pinned() {
        let (digest, commit) = (format!("oci:a@sha256:{}", "0".repeat(64)), "0".repeat(40));
        let repository = |reference: &str| format!("git+https://git.example/a#{reference}");
        for text in [
            "npm:a@1.2.3",
            "npm:a@=1.2.3-rc.1",
            "pypi:a==1.2",
            "pypi:a@1",
            &digest,
            &repository(&commit),
            ".",
        ] {
            assert!(text.parse::<Target>().unwrap().is_pinned(), "{text}");
        }
        let floating =
            ["npm:a", "npm:a@1.2", "npm:a@^1.2.3", "npm:a@next", "pypi:a>=1", "pypi:a==1.*", "oci:a:1.2"];
        for text in floating.into_iter().chain([&*repository("v1"), "remote:https://a.example/mcp"]) {
            assert!(!text.parse::<Target>().unwrap().is_pinned(), "{text}");
        }
    }

    #[test]
    fn an_entry_is_named_by_its_package_its_target_or_its_id() {
        let entries = [("npm:orders@1.0.0", None), ("npm:orders@1.0.0", Some("eu")), ("pypi:clock==2", None)];
        let specs = entries.map(|(target, id)| ServerSpec {
            id: id.map(String::from),
            ..target.parse::<Target>().unwrap().into()
        });
        let select = |name: &str| select(&specs, &[name.into()]).map_err(|error| error.to_string());
        for (name, place) in
            [("npm:orders@1.0.0", 0), ("eu", 1), ("orders~eu", 1), ("clock", 2), ("pypi:clock", 2)]
        {
            assert_eq!(select(name), Ok(vec![place]), "{name}");
        }
        assert!(select("orders").unwrap_err().ends_with("one of npm:orders@1.0.0, npm:orders@1.0.0~eu"));
        assert!(select("clok").unwrap_err().ends_with("did you mean `clock`?"));
    }
}
