//! Which of a list's keys each kind of target has a use for. Any other is refused, since it would change nothing.

use super::error::{InputError, Result};
use super::{Install, ServerSpec, Target};

/// How a server gets its code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Node,
    Python,
    /// An image, or a bundle that holds all that it needs.
    Prebuilt,
}

impl Install {
    pub(crate) fn check(&self, kind: Kind) -> Result<()> {
        let has_resolver = |of_uv: bool| self.resolver.iter().any(|option| option.contains('=') == of_uv);
        let of_npm = [("scopes", !self.scopes.is_empty()), ("resolver", has_resolver(false))];
        let of_uv = [
            ("indexes", !self.indexes.is_empty()),
            ("extras", !self.extras.is_empty()),
            ("resolver", has_resolver(true)),
        ];
        let of_both = [("registry", self.registry.is_some()), ("with", !self.with.is_empty())];
        let python = [("python", self.python.is_some())];
        match kind {
            Kind::Node => refuse(&[&of_uv[..], &python].concat(), "a Node package"),
            Kind::Python => refuse(&of_npm, "a Python package"),
            Kind::Prebuilt => {
                refuse(&[&of_npm[..], &of_uv, &of_both].concat(), "a server that is not installed")
            }
        }
    }
}

impl ServerSpec {
    /// Refuses what its target alone shows to be useless. A project's language is known only later.
    pub fn check(&self) -> Result<()> {
        let Self { target, install, .. } = self;
        let may_be_bundle = match target {
            Target::Local { path } => !path.is_dir(),
            other => matches!(other, Target::Bundle { .. } | Target::Registry { .. }),
        };
        let is_remote = matches!(target, Target::Remote { .. });
        let keys = [
            ("user_config", !may_be_bundle && !install.user_config.is_empty()),
            ("headers", !is_remote && !self.headers.is_empty()),
            ("python", (is_remote || matches!(target, Target::Oci { .. })) && install.python.is_some()),
        ];
        refuse(&keys, "this kind of target")?;
        let launching = [
            ("as_of", self.as_of.is_some()),
            ("bin`, `script` or `module", self.entry.is_some()),
            ("args", !self.args.is_empty()),
            ("files", !self.files.is_empty()),
            ("transport", self.listens.is_some()),
            ("setup", !self.setup.is_empty()),
            ("arguments", !self.arguments.is_empty()),
        ];
        match target {
            Target::Npm { .. } => install.check(Kind::Node),
            Target::Pypi { .. } => install.check(Kind::Python),
            Target::Oci { .. } => install.check(Kind::Prebuilt),
            Target::Remote { .. } => refuse(&launching, "a remote server").and(install.check(Kind::Prebuilt)),
            _ => Ok(()),
        }
    }
}

fn refuse(keys: &[(&str, bool)], what: &str) -> Result<()> {
    match keys.iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) => {
            Err(InputError::new(format!("`{key}` as given does not apply to {what}; remove it")))
        }
        None => Ok(()),
    }
}
