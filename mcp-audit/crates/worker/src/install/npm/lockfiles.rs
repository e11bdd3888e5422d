//! Installs a project from its lockfile, with the package manager that wrote it. None of the project's code runs.

use std::sync::LazyLock;

use mcp_audit_model::layout::{APP, Furnishing, PROJECT, TMP};
use mcp_audit_model::program::Command;
use mcp_audit_targets::sources::Sources;
use regex::{Captures, Regex};
use serde_json::json;

use super::commands::{npm, registries};
use crate::install::failure::{Failure, tool_failure};
use crate::install::sandbox::FetchSandbox;
use crate::install::unpack::shell;

/// In the order in which they are believed, unless `packageManager` says whose it is. Bun's cannot be used.
const NAMES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("npm-shrinkwrap.json", "npm"),
    ("package-lock.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

pub(super) struct Lockfile {
    pub name: &'static str,
    manager: &'static str,
    text: String,
}

impl Lockfile {
    /// `chosen` is the project's `packageManager`, if it has one.
    pub(super) async fn find(sandbox: &mut impl FetchSandbox, chosen: &str) -> Result<Option<Self>, Failure> {
        let mut names = NAMES;
        names.sort_by_key(|(_, manager)| !chosen.starts_with(manager));
        for (name, manager) in names {
            if let Some(bytes) = sandbox.read(&format!("{PROJECT}/{name}")).await? {
                return Ok(Some(Self { name, manager, text: String::from_utf8_lossy(&bytes).into() }));
            }
        }
        Ok(None)
    }

    pub(super) fn is_usable(&self) -> bool {
        self.manager != "bun"
    }

    /// `with_tools` also installs what only building needs.
    pub(super) async fn install(
        &self,
        sandbox: &mut impl FetchSandbox,
        sources: &Sources,
        with_tools: bool,
    ) -> Result<(), Failure> {
        let (manager, command) = match self.manager {
            "pnpm" => self.pnpm(sources, with_tools),
            "yarn" if self.text.contains("\n__metadata:") => self.yarn(sandbox, sources).await?,
            "yarn" => self.classic_yarn(sandbox, sources, with_tools).await?,
            _ => {
                let dev = if with_tools { "--include=dev" } else { "--omit=dev" };
                return npm(sandbox, sources, PROJECT, &["ci", "--legacy-peer-deps", dev]).await.map(drop);
            }
        };
        // Beside the project, where a build script finds it too.
        npm(sandbox, sources, APP, &["install", "--", manager]).await?;
        let mut output = sandbox.run(&command).await?;
        if output.succeeded() {
            return Ok(());
        }
        output.stderr.splice(..0, std::mem::take(&mut output.stdout));
        let summary = format!(
            "{0} cannot install it from its {1}; run `{0} install` in the project",
            self.manager, self.name
        );
        Err(tool_failure(sandbox, summary, &output))
    }

    fn pnpm(&self, sources: &Sources, with_tools: bool) -> (&'static str, Command) {
        let version = self
            .text
            .split_once("lockfileVersion:")
            .map(|(_, rest)| rest.trim_start_matches([' ', '\'', '"']));
        let manager = match version.and_then(|version| version.get(..2)) {
            Some("5.") => "pnpm@7",
            Some("6.") => "pnpm@8",
            _ => "pnpm@10",
        };
        let mut command =
            run("pnpm", &["install", "--frozen-lockfile", "--ignore-scripts", "--ignore-pnpmfile"]);
        let settings = [
            "manage-package-manager-versions=false",
            "package-manager-strict=false",
            "update-notifier=false",
            "package-import-method=copy",
            "script-shell=/bin/false",
            &format!("store-dir={TMP}/store"),
        ];
        command.args.extend(settings.map(|setting| format!("--config.{setting}")));
        command.args.extend(registries(sources).map(|option| option.replacen("--", "--config.", 1)));
        command.args.extend((!with_tools).then(|| "--prod".into()));
        (manager, command)
    }

    /// Its lockfile has whole addresses. Their hashes hold them to the same files at the user's own registries.
    async fn classic_yarn(
        &self,
        sandbox: &mut impl FetchSandbox,
        sources: &Sources,
        with_tools: bool,
    ) -> Result<(&'static str, Command), Failure> {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"resolved "https?://[^"]*?/(((@[^/"]+)/)?[^/"@]+/-/)"#).expect("a valid pattern")
        });
        let text = ADDRESS.replace_all(&self.text, |found: &Captures| {
            let registry =
                found.get(3).and_then(|scope| sources.others.get(scope.as_str())).or(sources.effective());
            registry.map_or(found[0].into(), |registry| format!("resolved \"{registry}{}", &found[1]))
        });
        sandbox
            .furnish(&[Furnishing::file(format!("{PROJECT}/yarn.lock"), text.into_owned(), 0o644)])
            .await?;
        let options = [
            "--frozen-lockfile",
            "--ignore-scripts",
            "--ignore-engines",
            "--non-interactive",
            "--no-default-rc",
        ];
        let mut command = run("yarn", &[&["install"], &options[..]].concat());
        command.args.push(format!("--production={}", !with_tools));
        Ok(("yarn@1", command))
    }

    async fn yarn(
        &self,
        sandbox: &mut impl FetchSandbox,
        sources: &Sources,
    ) -> Result<(&'static str, Command), Failure> {
        let refusal = "a dependency uses yarn's exec: protocol, which runs code while it is fetched";
        let search = r#"! grep -rqE --include=package.json --include=yarn.lock '@exec:|: *"exec:' "$1""#;
        shell(sandbox, refusal, search, &[PROJECT]).await?;
        let server = |url| json!({ "npmRegistryServer": url });
        let scopes =
            sources.others.iter().map(|(scope, url)| (scope.trim_start_matches('@').to_owned(), server(url)));
        let hosts = sources.others.values().chain(sources.effective()).filter_map(|url| url.host_str());
        let settings = json!({
            "nodeLinker": "node-modules",
            "enableScripts": false,
            "enableTelemetry": false,
            "npmRegistryServer": sources.effective(),
            "npmScopes": serde_json::Map::from_iter(scopes),
            "unsafeHttpWhitelist": Vec::from_iter(hosts),
            "globalFolder": format!("{TMP}/store"),
        });
        // The project's own, which may name plug-ins, is never packed.
        sandbox
            .furnish(&[Furnishing::file(format!("{PROJECT}/.yarnrc.yml"), settings.to_string(), 0o644)])
            .await?;
        let is_current =
            !["version: 4\n", "version: 5\n", "version: 6\n"].iter().any(|old| self.text.contains(old));
        let manager = if is_current { "@yarnpkg/cli-dist@4" } else { "@yarnpkg/cli-dist@3" };
        Ok((manager, run("yarn", &["install", "--immutable", "--mode=skip-build"])))
    }
}

fn run(manager: &str, args: &[&str]) -> Command {
    let program = format!("{APP}/node_modules/.bin/{manager}");
    // A project may name a yarn of its own, which would be its code.
    let env = [("YARN_IGNORE_PATH", "1"), ("SKIP_YARN_COREPACK_CHECK", "1"), ("CI", "true")];
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    Command { env, ..Command::new(PROJECT, &[&[program.as_str()], args].concat()) }
}
