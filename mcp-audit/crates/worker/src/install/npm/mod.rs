//! npm packages.

mod commands;
mod entry;
mod lockfiles;
mod project;
mod tools;
mod tree;

use mcp_audit_model::choices::Release;
use mcp_audit_model::layout::{APP, Furnishing};
use mcp_audit_model::program::Command;
use mcp_audit_targets::package::{ARCHIVE, Installed, Order, Package};
use mcp_audit_targets::sources::Sources;
use mcp_audit_targets::target::{AsOf, Target};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::commands::npm;
use self::tools::Tools;
use super::cutoff::cutoff;
use super::failure::{Failure, tool_failure};
use super::sandbox::FetchSandbox;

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
        (Some(date @ (AsOf::Date(_) | AsOf::Moment(_))), _) => before = Some(cutoff(date, None)?),
        _ => {}
    }
    let before = before.map(|moment| format!("--before={moment}"));
    let options = Vec::from_iter(before.iter().chain(&order.install.resolver).map(String::as_str));
    if let Some(installed) = project::install(sandbox, order, sources, &tools, &options).await? {
        return Ok(installed);
    }
    if !order.pins.is_empty() {
        sandbox.furnish(&[Furnishing::file(format!("{APP}/package.json"), pinning(order), 0o644)]).await?;
    }
    let packages = Vec::from_iter([&wanted].into_iter().chain(&order.install.with).map(String::as_str));
    npm(sandbox, sources, APP, &[&["install"], &options[..], &["--"], &packages].concat()).await?;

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
    let dependencies = tree::dependencies(&packages);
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

/// A `package.json` that gives each range the highest pinned version in it. npm takes the first rule that fits.
fn pinning(order: &Order) -> String {
    let own = order.package.server().name;
    let is_asked_for = |name: &str| {
        name == own || order.install.with.iter().any(|it| it == name || it.starts_with(&format!("{name}@")))
    };
    let mut rules = Vec::new();
    for (name, versions) in order.pins.iter().filter(|(name, _)| !is_asked_for(name)) {
        let mut versions: Vec<_> = versions.iter().filter_map(|it| semver::Version::parse(it).ok()).collect();
        versions.sort();
        let rule = |version| format!("{}: \"{version}\"", Value::from(format!("{name}@{version}")));
        rules.extend(versions.into_iter().rev().map(rule));
    }
    format!("{{\"private\": true, \"overrides\": {{{}}}}}\n", rules.join(", "))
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
    let stdout = npm(sandbox, sources, APP, &[&["view", "--json", "--"], words].concat()).await?;
    Ok(serde_json::from_slice(&stdout).unwrap_or_default())
}
