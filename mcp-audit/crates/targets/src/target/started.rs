//! A server as its client really starts it, with the user's own paths and secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::error::{InputError, Result};
use super::launch::{self, Command, Host, Launch};
use super::scrub::{fill_in, is_of_the_host};
use super::{ServerSpec, invoking_user_home};

/// It has no `Debug`, so that it cannot be printed.
pub struct Started {
    /// The package, with no arguments or variables.
    pub spec: ServerSpec,
    pub args: Vec<String>,
    /// Without those that describe the user's machine.
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
}

impl Started {
    /// A target with its arguments, or else a command such as `npx -y NAME`. References are filled in from our variables.
    pub fn read(target: Option<&str>, words: &[String], folder: &Path) -> Result<Self> {
        let own = ["mcp-audit", "run"].into_iter().chain(target).chain(["--"]).map(String::from);
        let command = Command { words: own.chain(words.to_vec()).collect(), ..Command::default() };
        let host = Host { home: invoking_user_home(), project: folder.into() };
        let launch = launch::resolve(command, &host).map_err(|refusal| refusal.error)?;
        Self::new(launch, &host, |name| std::env::var(name).ok())
    }

    pub(super) fn new(
        launch: Launch,
        host: &Host,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let Launch { target, entry, args, env, extras, install, as_of, .. } = launch;
        if let Some(extra) = extras.first() {
            return Err(InputError::new(format!("no manifest approves {extra}; take that out of its entry")));
        }
        let folder = std::path::absolute(&host.project).unwrap_or_default();
        let value = |name: &str| match name {
            "HOME" => host.home.as_ref().map(|home| home.display().to_string()),
            "WORK" => Some(folder.display().to_string()),
            name => variable(name),
        };
        let args = args.iter().map(|arg| fill_in(arg, value)).collect();
        let env = env.into_iter().filter(|(name, _)| !is_of_the_host(name));
        let env = env.map(|(name, text)| (name, fill_in(&text, value))).collect();
        Ok(Self { spec: ServerSpec { entry, install, as_of, ..target.into() }, args, env, folder })
    }
}
