//! A project that is installed where it lies: from its lockfile, in its workspace, or to be built.

use mcp_audit_model::layout::{APP, PROJECT};
use mcp_audit_model::manifest::{Gap, GapCode};
use mcp_audit_targets::package::{Installed, Order};
use mcp_audit_targets::sources::Sources;

use super::commands::npm;
use super::entry;
use super::lockfiles::Lockfile;
use super::tools::Tools;
use super::tree::{self, NpmPackage};
use crate::install::failure::Failure;
use crate::install::sandbox::FetchSandbox;
use crate::install::unpack::{shell, unpack};

/// The scripts that build a project. Only the first that it has is run.
const BUILDS: [&str; 3] = ["build", "prepare", "prepack"];

/// Nothing, for what is as well installed as a package. `options` are npm's, for a project with no lockfile.
pub(super) async fn install(
    sandbox: &mut impl FetchSandbox,
    order: &Order,
    sources: &Sources,
    tools: &Tools,
    options: &[&str],
) -> Result<Option<Installed>, Failure> {
    let (server, runtime) = (order.package.server(), format!("node {}", tools.major));
    if let Some(entry) = order.prebuilt.clone() {
        unpack(sandbox).await?;
        let dependencies = tree::dependencies(&tree::find(sandbox).await?.0);
        let package_path = PROJECT.into();
        return Ok(Some(Installed {
            server,
            package_path,
            entry,
            runtime,
            dependencies,
            ..Installed::default()
        }));
    }
    let Some(member) = &order.member else { return Ok(None) };
    unpack(sandbox).await?;
    let root = NpmPackage::read(sandbox, PROJECT.into()).await?;
    let package_path = format!("{PROJECT}/{member}").trim_end_matches('/').to_owned();
    let project =
        NpmPackage { name: server.name.clone(), ..NpmPackage::read(sandbox, package_path.clone()).await? };
    let file = entry::file(&project, order.entry.as_ref()).unwrap_or_default();
    let needs_build = BUILDS.iter().any(|hook| project.script(hook, tools).is_some())
        && !file.is_empty()
        && sandbox.read(&file).await?.is_none();
    let is_typescript = file.ends_with("ts");
    let lockfile = match order.keeps_lockfile() {
        false => None,
        true => {
            Lockfile::find(sandbox, root.description["packageManager"].as_str().unwrap_or_default()).await?
        }
    };
    if lockfile.is_none() && member.is_empty() && !needs_build && !is_typescript {
        return shell(sandbox, "it cannot be cleared away", r#"rm -r "$1""#, &[PROJECT]).await.map(|_| None);
    }

    let with_tools = needs_build || is_typescript;
    let (lockfile, unused) =
        if lockfile.as_ref().is_some_and(Lockfile::is_usable) { (lockfile, None) } else { (None, lockfile) };
    match &lockfile {
        Some(lockfile) => lockfile.install(sandbox, sources, with_tools).await?,
        None => {
            let words =
                ["install", "--no-package-lock", if with_tools { "--include=dev" } else { "--omit=dev" }];
            npm(sandbox, sources, PROJECT, &[&words, options].concat()).await?;
        }
    }
    if !order.install.with.is_empty() {
        let packages = Vec::from_iter(order.install.with.iter().map(String::as_str));
        npm(sandbox, sources, APP, &[&["install"], options, &["--"], &packages].concat()).await?;
    }

    let (mut packages, members) = tree::find(sandbox).await?;
    let dependencies = tree::dependencies(&packages);
    let mut own = Vec::new();
    add_with_its_members(&project, &members, &mut Vec::new(), &mut own);
    let builds = own.iter().filter(|_| needs_build);
    let builds: Vec<_> =
        builds.filter_map(|it| BUILDS.iter().find_map(|hook| it.script(hook, tools))).collect();
    let runner = packages.iter().find(|it| it.name == "tsx").and_then(|tsx| entry::file(tsx, None));
    packages.extend(own.into_iter().chain((!member.is_empty()).then_some(root)));
    let entry = entry::command(sandbox, &project, order.entry.as_ref()).await?;
    let mut entry = entry.map_err(|summary| Failure::no_entry_point(&server, summary))?;
    if let Some(tsx) = runner.filter(|_| is_typescript) {
        entry.args = vec!["node".into(), tsx, file];
    }
    let gap = |lockfile: Lockfile| {
        let summary =
            format!("its {} cannot be used, so its dependencies were resolved afresh", lockfile.name);
        Gap::new(GapCode::LockfileUnused, summary + "; add a lockfile of npm's, pnpm's or yarn's")
            .about(lockfile.name)
    };
    Ok(Some(Installed {
        server,
        package_path,
        entry,
        runtime,
        scripts: [tree::scripts(&packages, tools), builds].concat(),
        dependencies,
        lockfile: lockfile.map(|lockfile| lockfile.name.into()),
        gaps: Vec::from_iter(unused.map(gap)),
        ..Installed::default()
    }))
}

/// Adds `package` to `ordered`, after the `members` of its workspace that it depends on.
fn add_with_its_members(
    package: &NpmPackage,
    members: &[NpmPackage],
    seen: &mut Vec<String>,
    ordered: &mut Vec<NpmPackage>,
) {
    seen.push(package.path.clone());
    let needs = |other: &NpmPackage| {
        ["dependencies", "devDependencies"]
            .iter()
            .any(|kind| !package.description[kind][&other.name].is_null())
    };
    for member in members.iter().filter(|member| needs(member)) {
        if !seen.contains(&member.path) {
            add_with_its_members(member, members, seen, ordered);
        }
    }
    ordered.push(package.clone());
}
