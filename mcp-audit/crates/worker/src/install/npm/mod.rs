//! npm packages.

mod entry;
mod tools;
mod tree;

use mcp_audit_model::choices::Release;
use mcp_audit_model::layout::{APP, Furnishing};
use mcp_audit_model::program::Command;
use mcp_audit_targets::package::{ARCHIVE, DOWNLOADS, Installed, Order, Package};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, Target};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::tools::Tools;
use super::cutoff::cutoff;
use super::failure::{Failure, tool_failure};
use super::sandbox::FetchSandbox;

/// `--ignore-scripts` alone still lets npm run `prepare` for git and folder dependencies, so it also gets
/// no git and no shell.
const NO_CODE: [&str; 3] = ["--ignore-scripts", "--git=/bin/false", "--script-shell=/bin/false"];
const PLAINLY: [&str; 6] = [
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
    "--logs-max=0",
    "--fetch-retry-mintimeout=1000",
    "--fetch-retry-maxtimeout=5000",
];

pub(super) async fn fetch(
    sandbox: &mut impl FetchSandbox,
    order: &Order,
    sources: &mut Sources,
) -> Result<Installed, Failure> {
    let tools = prepare(sandbox, sources).await?;
    let mut server = order.package.server();
    let mut wanted = match &order.package {
        Package::Local(_) => format!("{}@file:{ARCHIVE}", server.name),
        Package::Published(_) => format!("{}@{}", server.name, server.version),
    };
    let mut before = None;
    // A local project has not been released, so its day is today.
    match (order.as_of, &order.package) {
        (Some(AsOf::Release), Package::Published(Target::Npm { name, .. })) => {
            let release = resolve(sandbox, sources, name, &wanted).await?;
            wanted = format!("{name}@{}", release.version);
            before = Some(cutoff(AsOf::Release, release.published)?);
        }
        (Some(date @ AsOf::Date(_)), _) => before = Some(cutoff(date, None)?),
        _ => {}
    }
    let before = before.map(|moment| format!("--before={moment}"));
    npm(sandbox, sources, &[&["install"], before.as_deref().as_slice(), &["--", &wanted]].concat()).await?;

    let package_path = format!("{APP}/node_modules/{}", server.name);
    let mut packages = tree::read(sandbox).await?;
    let at = packages.iter().position(|package| package.path == package_path);
    let root = packages
        .remove(at.ok_or_else(|| Failure::fetch("npm did not install it; it may be for another platform"))?);
    if matches!(order.package, Package::Published(_)) {
        server.version.clone_from(&root.version);
        server.integrity.clone_from(&root.integrity);
    }
    let entry = entry::command(sandbox, &root, order.entry.as_ref()).await?;
    let entry = entry.map_err(|summary| Failure::no_entry_point(&server, summary))?;
    let dependencies = packages
        .iter()
        .map(|each| (each.name.clone(), each.version.clone(), each.integrity.clone()))
        .collect();
    packages.push(root);
    Ok(Installed {
        server,
        package_path,
        entry,
        runtime: format!("node {}", tools.major),
        scripts: tree::scripts(&packages, &tools),
        dependencies,
        ..Installed::default()
    })
}

pub(super) async fn releases(
    sandbox: &mut impl FetchSandbox,
    name: &str,
    sources: &mut Sources,
) -> Result<Vec<Release>, Failure> {
    prepare(sandbox, sources).await?;
    list(sandbox, sources, name).await
}

/// Makes `/app` a project, and opens the way to the registries.
async fn prepare(sandbox: &mut impl FetchSandbox, sources: &mut Sources) -> Result<Tools, Failure> {
    sandbox
        .furnish(&[Furnishing::file(format!("{APP}/package.json"), "{\"private\": true}\n", 0o644)])
        .await?;
    let question =
        r#"node --version && command -v node && readlink -f "$(command -v npm)" && npm config get registry"#;
    let output = sandbox.run(&Command::new(APP, &["sh", "-c", question])).await?;
    let said = String::from_utf8_lossy(&output.stdout);
    let [version, node, npm, registry] = said.lines().collect::<Vec<_>>()[..] else {
        let summary = "Node and npm do not run in the sandbox; an --image must have both";
        return Err(tool_failure(sandbox, summary.into(), &output));
    };
    let major = version.trim_start_matches('v').split('.').next().unwrap_or(version);
    sources.built_in = sources.address(registry).ok();
    sandbox.allow(sources);
    Ok(Tools { major: major.into(), node: node.into(), npm: npm.into() })
}

async fn list(
    sandbox: &mut impl FetchSandbox,
    sources: &Sources,
    name: &str,
) -> Result<Vec<Release>, Failure> {
    let about: Value = view(sandbox, sources, &[name, "name", "versions", "time"]).await?;
    let about = about.as_array().and_then(|each| each.last()).unwrap_or(&about);
    let release = |version: &str| Release {
        version: version.into(),
        published: about["time"][version].as_str().and_then(|time| time.parse().ok()),
    };
    Ok(strings(&about["versions"]).map(release).collect())
}

/// The release that a version, range or tag stands for.
async fn resolve(
    sandbox: &mut impl FetchSandbox,
    sources: &Sources,
    name: &str,
    wanted: &str,
) -> Result<Release, Failure> {
    let matching: Value = view(sandbox, sources, &[wanted, "version"]).await?;
    let newest = list(sandbox, sources, name)
        .await?
        .into_iter()
        .rfind(|each| strings(&matching).any(|one| one == each.version));
    newest.ok_or_else(|| Failure::fetch(format!("the registry has no {wanted}; check the version")))
}

/// npm writes a list of one as the item alone.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

async fn view<T: DeserializeOwned + Default>(
    sandbox: &mut impl FetchSandbox,
    sources: &Sources,
    words: &[&str],
) -> Result<T, Failure> {
    let stdout = npm(sandbox, sources, &[&["view", "--json", "--"], words].concat()).await?;
    Ok(serde_json::from_slice(&stdout).unwrap_or_default())
}

async fn npm(sandbox: &mut impl FetchSandbox, sources: &Sources, words: &[&str]) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new(APP, &[&["npm"][..], &NO_CODE, &PLAINLY].concat());
    command.args.push(format!("--cache={DOWNLOADS}"));
    command.args.extend(sources.main.iter().map(|url| format!("--registry={url}")));
    command.args.extend(sources.others.iter().map(|(scope, url)| format!("--{scope}:registry={url}")));
    // A version that was published a minute ago must not hide behind a cached list.
    command.args.extend([&["--prefer-online"], words].concat().into_iter().map(String::from));
    command.env.insert("NODE_COMPILE_CACHE".into(), format!("{DOWNLOADS}/compiled"));
    let output = sandbox.run(&command).await?;
    if output.succeeded() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let known = [
        ("code E404", "the registry does not have it, or a dependency; check the name and version"),
        (
            "code ETARGET",
            "the registry has no such version of it or of a dependency; check the version and --as-of",
        ),
        ("code E401", "the registry wants credentials; run `npm login`"),
        ("code E403", "a download was refused"),
        ("/bin/false", "it depends on a git repository, and only registries can be reached"),
    ];
    let cause = known.into_iter().find(|(sign, _)| stderr.contains(sign)).map(|(_, cause)| cause.to_owned());
    Err(tool_failure(sandbox, cause.unwrap_or_else(|| format!("npm {}", output.ending())), &output))
}
