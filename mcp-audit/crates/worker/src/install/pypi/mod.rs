//! Python packages. `fetch.py` does the work, in the fetching sandbox, with Python's own readers and uv.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::choices::Release;
use mcp_audit_model::layout::{APP, Furnishing, PROJECT, TMP, WORK};
use mcp_audit_model::manifest::{Gap, GapCode, InstallScript, Server};
use mcp_audit_model::program::Command;
use mcp_audit_model::protocol::NEEDS_PYTHON;
use mcp_audit_targets::package::{ARCHIVE, DOWNLOADS, Installed, Order, Package, Script};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, Entry, Target};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cutoff::{RELEASE_SLACK, cutoff};
use super::failure::{Failure, tool_failure};
use super::sandbox::FetchSandbox;
use super::unpack::{shell, unpack};

const HELPERS: [(&str, &str); 4] = [
    ("locks.py", include_str!("locks.py")),
    ("fetch.py", include_str!("fetch.py")),
    ("index.py", include_str!("index.py")),
    ("project.py", include_str!("project.py")),
];
const BUILD: &str = include_str!("build.py");
const UV_SETTINGS: [(&str, &str); 5] = [
    ("UV_NO_CONFIG", "1"),
    ("UV_NO_PROGRESS", "1"),
    ("UV_PYTHON_DOWNLOADS", "never"),
    ("UV_LINK_MODE", "copy"),
    ("UV_COMPILE_BYTECODE", "0"),
];

/// What `fetch.py` installed.
#[derive(Debug, Default, Deserialize)]
struct Found {
    version: String,
    integrity: String,
    /// The interpreter that the environment is made from.
    python: String,
    site: String,
    /// The package's source tree, if it came as one.
    source: Option<String>,
    /// Its console scripts, and the module of each.
    scripts: BTreeMap<String, String>,
    /// Its packages that have a `__main__.py`.
    modules: Vec<String>,
    dependencies: BTreeSet<(String, String, String)>,
    trust_stores: Vec<String>,
    builds: Vec<Build>,
    lockfile: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Build {
    package: String,
    folder: String,
    environment: String,
    backend: String,
    backend_path: Vec<String>,
}

pub(super) async fn fetch(
    sandbox: &mut impl FetchSandbox,
    order: &Order,
    sources: &mut Sources,
) -> Result<Installed, Failure> {
    let runtime = prepare(sandbox, sources).await?;
    let mut server = order.package.server();
    if let Some(entry) = order.prebuilt.clone() {
        unpack(sandbox).await?;
        let stores =
            shell(sandbox, "it cannot be listed", r#"find "$1" -name cacert.pem -type f"#, &[PROJECT])
                .await?;
        let (package_path, trust_stores) = (PROJECT.into(), stores.lines().map(String::from).collect());
        return Ok(Installed { server, package_path, entry, runtime, trust_stores, ..Installed::default() });
    }
    let (archive, extras, version) = match &order.package {
        Package::Published(Target::Pypi { extras, version, .. }) => {
            (None, [&extras[..], &order.install.extras].concat().join(","), version.clone())
        }
        _ => (Some(ARCHIVE), order.install.extras.join(","), Some(server.version.clone())),
    };
    let request = json!({
        "job": "fetch",
        "name": server.name,
        "extras": if extras.is_empty() { extras } else { format!("[{extras}]") },
        "version": version.unwrap_or_default(),
        "archive": archive,
        "member": order.member,
        "with": order.install.with,
        "pins": order.pins,
        "resolver": order.install.resolver,
        "locked": order.keeps_lockfile(),
        "script": if let Some(Entry::Script(script)) = &order.entry { Some(script) } else { None },
        "before": order.as_of.and_then(|as_of| cutoff(as_of, None).ok()),
        "slack_seconds": (order.as_of == Some(AsOf::Release)).then_some(RELEASE_SLACK.as_secs()),
    });
    let found: Found = ask(sandbox, sources, request).await?;
    if archive.is_none() {
        server = Server { version: found.version.clone(), integrity: found.integrity.clone(), ..server };
    }
    let (words, package_path) = found
        .entry(&server.name, order.entry.as_ref())
        .map_err(|why| Failure::no_entry_point(&server, why))?;
    let env = [("PATH", format!("{APP}/venv/bin:$PATH")), ("VIRTUAL_ENV", format!("{APP}/venv"))];
    let entry = Command {
        args: words,
        env: env.map(|(name, value)| (name.into(), value)).into(),
        folder: WORK.into(),
    };
    let scripts = found.builds.iter().map(|build| build.script(&found.python)).collect();
    let Found { dependencies, trust_stores, lockfile, .. } = found;
    Ok(Installed {
        server,
        package_path,
        entry,
        runtime,
        scripts,
        dependencies,
        trust_stores,
        lockfile,
        ..Installed::default()
    })
}

pub(super) async fn releases(
    sandbox: &mut impl FetchSandbox,
    name: &str,
    sources: &mut Sources,
) -> Result<Vec<Release>, Failure> {
    prepare(sandbox, sources).await?;
    ask(sandbox, sources, json!({ "job": "releases", "name": name })).await
}

fn command(args: &[&str]) -> Command {
    Command {
        env: UV_SETTINGS.map(|(name, value)| (name.into(), value.into())).into(),
        ..Command::new(TMP, args)
    }
}

/// Places the helpers, opens the way to the indexes, and returns the runtime's name.
async fn prepare(sandbox: &mut impl FetchSandbox, sources: &mut Sources) -> Result<String, Failure> {
    sandbox
        .furnish(&HELPERS.map(|(name, text)| Furnishing::file(format!("{TMP}/helpers/{name}"), text, 0o644)))
        .await?;
    let question =
        "python3 --version && uv pip compile --no-header --emit-index-url --python python3 - </dev/null";
    let output = sandbox.run(&command(&["sh", "-c", question])).await?;
    let said = String::from_utf8_lossy(&output.stdout);
    let [_, version, "--index-url", index, ..] = said.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(tool_failure(
            sandbox,
            "Python and uv do not run in the sandbox; an --image must have both".into(),
            &output,
        ));
    };
    sources.built_in = sources.address(index).ok();
    sandbox.allow(sources);
    Ok(format!("python {}", version.rsplit_once('.').map_or(version, |(minor, _)| minor)))
}

async fn ask<T: DeserializeOwned>(
    sandbox: &mut impl FetchSandbox,
    sources: &Sources,
    mut request: Value,
) -> Result<T, Failure> {
    request["indexes"] = json!(sources.others.values().chain(sources.effective()).collect::<Vec<_>>());
    let mut helper = command(&["python3", "-E", "-s", "-B", "helpers/fetch.py", &request.to_string()]);
    helper.env.insert("UV_CACHE_DIR".into(), DOWNLOADS.into());
    let output = sandbox.run(&helper).await?;
    let answer = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| Err(format!("the installer {}", output.ending())));
    answer.map_err(|summary: String| {
        let stderr = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        let minor = stderr.split_once("does not satisfy Python>=3.").and_then(|(_, rest)| rest.get(..2));
        match minor {
            Some(minor) => {
                let gap = Gap::new(GapCode::FetchFailed, format!("it needs Python 3.{minor} or later"));
                gap.about(format!("{NEEDS_PYTHON}3.{minor}")).into()
            }
            None => tool_failure(sandbox, summary, &output),
        }
    })
}

impl Found {
    /// The command, and the package's folder. The program is the one that `uvx` runs, or the obvious one.
    fn entry(&self, package: &str, wanted: Option<&Entry>) -> Result<(Vec<String>, String), String> {
        let python = format!("{APP}/venv/bin/python");
        let folder = |module: &str| format!("{}/{}", self.site, module.split('.').next().unwrap_or(module));
        let module = |module: &str| (vec![python.clone(), "-m".into(), module.into()], folder(module));
        let only = |fits: &dyn Fn(&str) -> bool| {
            let plain = |script: &str| script.to_lowercase().replace(['_', '.'], "-");
            let fitting: Vec<_> = self.scripts.iter().filter(|(script, _)| fits(&plain(script))).collect();
            let (script, target) =
                *fitting.first().filter(|(_, first)| fitting.iter().all(|(_, each)| each == first))?;
            Some((vec![python.clone(), format!("{APP}/venv/bin/{script}")], folder(target)))
        };
        let names = self.scripts.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        match wanted {
            Some(Entry::Module(name)) => Ok(module(name)),
            Some(Entry::Script(file)) => {
                let root = self.source.as_ref().unwrap_or(&self.site);
                Ok((vec![python.clone(), format!("{root}/{file}")], root.clone()))
            }
            // It may be a dependency's program, as in `uv run fastmcp`.
            Some(Entry::Bin(name)) => {
                let own = self.scripts.get(name).map(|target| folder(target));
                Ok((
                    vec![format!("{APP}/venv/bin/{name}")],
                    own.or(self.source.clone()).unwrap_or(folder(package)),
                ))
            }
            None if self.scripts.is_empty() => match &self.modules[..] {
                [name] => Ok(module(name)),
                _ => {
                    Err("it has no console script; name a `module`, `script` or `bin` in mcp-audit.toml"
                        .into())
                }
            },
            None => only(&|script| script == package)
                .or_else(|| only(&|_| true))
                .or_else(|| only(&|script| script.contains("mcp")))
                .or_else(|| only(&|script| package.starts_with(&format!("{script}-"))))
                .ok_or(format!("it has several programs ({names}); choose one with `bin` in mcp-audit.toml")),
        }
    }
}

impl Build {
    fn script(&self, python: &str) -> Script {
        let Self { package, folder, environment, backend, backend_path } = self;
        let wheels = format!("{environment}/wheels");
        let mut build =
            Command::new(folder, &[&format!("{environment}/bin/python"), "-c", BUILD, &wheels, backend]);
        build.args.extend_from_slice(backend_path);
        build.env.insert("PATH".into(), format!("{environment}/bin:$PATH"));
        // By prefix, since asking the environment's own Python anything would run its `.pth` files untraced.
        let unpack = "uv pip install --offline --no-cache --no-index --no-deps --reinstall --prefix=\"$1\" --python=\"$2\" \"$3\"/*.whl";
        Script {
            script: InstallScript {
                package: package.clone(),
                hook: "build".into(),
                command: backend.clone(),
            },
            command: build,
            then: Some(command(&["sh", "-c", unpack, "sh", &format!("{APP}/venv"), python, &wheels])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(scripts: &[(&str, &str)]) -> Result<(Vec<String>, String), String> {
        let scripts = scripts.iter().map(|&(script, module)| (script.into(), module.into())).collect();
        Found { scripts, site: "/site".into(), modules: vec!["lab".into()], ..Found::default() }
            .entry("lab-tool", None)
    }

    #[test]
    fn the_program_is_the_one_named_after_the_package() {
        let (words, folder) = entry(&[("lab.tool", "lab.tool.server"), ("setup", "lab.setup")]).unwrap();
        assert_eq!((words[1].as_str(), folder.as_str()), ("/app/venv/bin/lab.tool", "/site/lab"));
        assert_eq!(entry(&[]).unwrap().0[1..], ["-m", "lab"]);
        assert!(entry(&[("a", "x"), ("b", "y")]).unwrap_err().contains("several programs (a, b)"));
    }
}
