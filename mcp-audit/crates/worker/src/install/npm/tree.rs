//! The packages that npm installed, and the scripts that it would have run for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mcp_audit_model::layout::{APP, PROJECT, WORK};
use mcp_audit_model::manifest::InstallScript;
use mcp_audit_model::program::Command;
use mcp_audit_targets::package::Script;
use serde::Deserialize;
use serde_json::Value;

use super::tools::Tools;
use crate::install::failure::Failure;
use crate::install::sandbox::FetchSandbox;
use crate::install::unpack::shell;

/// npm runs each of these for every package before it goes on to the next.
const HOOKS: [&str; 3] = ["preinstall", "install", "postinstall"];

#[derive(Debug, Clone, Default)]
pub(super) struct NpmPackage {
    pub path: String,
    pub name: String,
    pub version: String,
    pub integrity: String,
    /// Its `package.json`, as on disk. The registry's copy can differ, and hide a script.
    pub description: Value,
    pub has_gyp_file: bool,
}

#[derive(Deserialize)]
struct Lockfile {
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Locked {
    name: Option<String>,
    version: String,
    integrity: String,
    link: bool,
}

/// The deepest first, as near to "dependencies before dependants" as npm's own order.
pub(super) async fn read(sandbox: &mut impl FetchSandbox) -> Result<Vec<NpmPackage>, Failure> {
    let lockfile = sandbox.read(&format!("{APP}/node_modules/.package-lock.json")).await?.unwrap_or_default();
    let lockfile: Lockfile = serde_json::from_slice(&lockfile)
        .map_err(|_| Failure::fetch("npm left no list of what it installed; use npm 7 or later"))?;
    let mut packages = Vec::new();
    for (place, locked) in lockfile.packages.into_iter().filter(|(_, locked)| !locked.link) {
        packages.push(NpmPackage {
            name: locked
                .name
                .unwrap_or_else(|| place.rsplit("node_modules/").next().unwrap_or(&place).into()),
            version: locked.version,
            integrity: locked.integrity,
            ..NpmPackage::read(sandbox, format!("{APP}/{place}")).await?
        });
    }
    packages.sort_by_key(|package| Reverse(package.path.matches("/node_modules/").count()));
    Ok(packages)
}

/// Every package in a project's folder, whoever installed it: the dependencies, deepest first, and its own.
pub(super) async fn find(
    sandbox: &mut impl FetchSandbox,
) -> Result<(Vec<NpmPackage>, Vec<NpmPackage>), Failure> {
    // Package managers differ in the hashes that they keep, and a bundle has none, so the files themselves are hashed.
    let script = include_str!("packages.js");
    let listing =
        shell(sandbox, "its packages cannot be listed", r#"node -e "$1" "$2""#, &[script, PROJECT]).await?;
    let mut folders: Vec<_> = listing.lines().filter_map(|line| line.split_once(' ')).collect();
    folders.sort_by_key(|&(_, folder)| (Reverse(folder.matches("/node_modules/").count()), folder));
    let (mut dependencies, mut own) = (Vec::new(), Vec::new());
    for (integrity, folder) in folders {
        match folder.rsplit_once("/node_modules/").map(|(_, name)| name) {
            None => own.push(NpmPackage::read(sandbox, folder.into()).await?),
            Some(name)
                if name.matches('/').count() == usize::from(name.starts_with('@'))
                    && !name.starts_with('.') =>
            {
                let package = NpmPackage::read(sandbox, folder.into()).await?;
                dependencies.push(NpmPackage { integrity: integrity.into(), ..package });
            }
            Some(_) => {}
        }
    }
    Ok((dependencies, own))
}

pub(super) fn dependencies(packages: &[NpmPackage]) -> BTreeSet<(String, String, String)> {
    packages.iter().map(|each| (each.name.clone(), each.version.clone(), each.integrity.clone())).collect()
}

pub(super) fn scripts(packages: &[NpmPackage], tools: &Tools) -> Vec<Script> {
    HOOKS
        .iter()
        .flat_map(|hook| packages.iter().filter_map(move |package| package.script(hook, tools)))
        .collect()
}

impl NpmPackage {
    /// As its own `package.json` has it.
    pub(super) async fn read(sandbox: &mut impl FetchSandbox, path: String) -> Result<Self, Failure> {
        let file = sandbox.read(&format!("{path}/package.json")).await?.unwrap_or_default();
        let description: Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&file).0).unwrap_or_default();
        let [name, version] =
            ["name", "version"].map(|key| description[key].as_str().unwrap_or_default().to_owned());
        let has_gyp_file = sandbox.read(&format!("{path}/binding.gyp")).await?.is_some();
        Ok(Self { path, name, version, integrity: String::new(), description, has_gyp_file })
    }

    /// The folders of the programs that it may run by name, each followed by a colon.
    pub(super) fn program_folders(&self) -> String {
        let folders = Path::new(&self.path).ancestors().take_while(|folder| folder.starts_with(APP));
        let folders = folders.filter(|folder| !folder.ends_with("node_modules"));
        folders.map(|folder| format!("{}/node_modules/.bin:", folder.display())).collect()
    }

    pub(super) fn script(&self, hook: &str, tools: &Tools) -> Option<Script> {
        let written =
            |hook: &str| self.description["scripts"][hook].as_str().filter(|text| !text.trim().is_empty());
        let builds =
            self.has_gyp_file && written("preinstall").is_none() && self.description["gypfile"] != false;
        let text = written(hook).or((hook == "install" && builds).then_some("node-gyp rebuild"))?;

        let bins = self.program_folders();
        let bundled = format!("{}/node_modules", tools.npm.trim_end_matches("/bin/npm-cli.js"));
        let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let env = [
            ("PATH", format!("{bins}{bundled}/@npmcli/run-script/lib/node-gyp-bin:$PATH")),
            ("npm_config_node_gyp", format!("{bundled}/node-gyp/bin/node-gyp.js")),
            ("npm_execpath", tools.npm.clone()),
            ("npm_node_execpath", tools.node.clone()),
            ("INIT_CWD", WORK.into()),
            ("npm_command", "install".into()),
            ("npm_config_local_prefix", APP.into()),
            ("npm_config_user_agent", format!("npm/10 node/v{} linux {processor}", tools.major)),
            ("npm_lifecycle_event", hook.into()),
            ("npm_lifecycle_script", text.into()),
            ("npm_package_json", format!("{}/package.json", self.path)),
            ("npm_package_name", self.name.clone()),
            ("npm_package_version", self.version.clone()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Some(Script {
            script: InstallScript { package: self.name.clone(), hook: hook.into(), command: text.into() },
            command: Command { env, ..Command::new(&self.path, &["sh", "-c", text]) },
            then: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn package(name: &str, description: Value, has_gyp_file: bool) -> NpmPackage {
        NpmPackage {
            path: format!("/app/node_modules/{name}"),
            name: name.into(),
            description,
            has_gyp_file,
            ..Default::default()
        }
    }

    #[test]
    fn hooks_run_in_npms_order_and_a_gyp_file_is_a_script() {
        let packages = [
            package("native", json!({}), true),
            package("prebuilt", json!({ "gypfile": false }), true),
            package(
                "root",
                json!({ "scripts": { "postinstall": "b", "preinstall": "a", "prepare": "no" } }),
                false,
            ),
        ];
        let found: Vec<_> = scripts(&packages, &Tools::default())
            .into_iter()
            .map(|each| (each.script.package, each.script.command))
            .collect();
        let expected = [("root", "a"), ("native", "node-gyp rebuild"), ("root", "b")];
        assert_eq!(found, expected.map(|(package, command)| (package.into(), command.into())));
    }
}
