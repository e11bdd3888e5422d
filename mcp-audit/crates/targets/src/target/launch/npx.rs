//! npx, and the launchers that are written as it is.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::{Command, Host, Step, existing};
use super::local::{self, NODE_PROJECT};
use super::options::{Grammar, Options};
use super::refusal::Refusal;
use super::{packages, shell};
use crate::target::document::read_text;
use crate::target::error::InputError;
use crate::target::pattern::pattern;
use crate::target::{AsOf, Entry, Target, install, parse};

const NPX: Grammar = Grammar {
    valued: "-p --package -c --call --registry --@*:registry --before --node-options --prefix \
        --cache --loglevel --logs-dir --logs-max --fetch-* --maxsockets --allow-build --reporter",
    switches: "--no --no-install --offline --legacy-peer-deps -f --force --bun \
        -y --yes -q --quiet -s --silent --verbose --prefer-online --prefer-offline --ignore-existing --no-cache \
        --ignore-scripts --fund --no-fund --audit --no-audit --update-notifier --no-update-notifier \
        --progress --no-progress --color --no-color",
};
/// `npx tsx server.ts` is about the script.
const RUNNERS: [&str; 5] = ["tsx", "ts-node", "node", "bun", "cross-env"];

// npm takes `OWNER/REPOSITORY` for GitHub's, and a page of one of these hosts for its repository.
pattern!(ON_GITHUB, r"^\w[\w.-]*/[\w.-]+(#.*)?$");
pattern!(HOSTED, r"^https://(github\.com|gitlab\.com|bitbucket\.org)/[\w.-]+/[\w.-]+(#.*)?$");

pub(super) fn npx(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let mut options = NPX.read(&command.words)?;
    NPX.add_variables(&mut options, &command.env, "npm-config-", "")?;
    if let Some(call) = options.last("-c --call") {
        options.rest = shell::split(call)?;
    }
    if let Some(preloads) = options.last("--node-options") {
        command.env.insert("NODE_OPTIONS".into(), preloads.into());
    }
    if let Some(prefix) = options.last("--prefix") {
        command.folder = Some(command.locate(prefix, host));
    }
    command.notes.extend(options.is_on("--bun").then(|| local::with_node("Bun")));
    let (operand, args) = options.operand("package")?;
    let package = options.all("-p --package").next();
    let tool = operand.split('@').next().unwrap_or_default();
    let is_tool = |package: &str| {
        package.split('@').next().is_some_and(|name| RUNNERS.contains(&name) || name == "typescript")
    };
    if RUNNERS.contains(&tool) && options.all("-p --package").all(is_tool) {
        command
            .extras
            .extend(options.last("--registry").map(|_| format!("the {tool} that its own registry has")));
        return Ok(command.then([vec![tool.into()], args].concat()));
    }
    let written = package.unwrap_or(operand);
    let written = match written {
        _ if HOSTED.is_match(written) => &format!("git+{written}"),
        _ if ON_GITHUB.is_match(written) && !written.ends_with(".tgz") => &format!("github:{written}"),
        _ => written,
    };
    let target = packages::target(written, parse::npm, &mut command, host)?;
    let entry = package.map(|_| Entry::Bin(operand.into()));
    if let Some(copy) = own_copy(&target, entry.is_none(), &command, host) {
        command.notes.push("the project has a copy of its own, which npx runs, and which is audited".into());
        return match copy {
            OwnCopy::Package(path, own) => {
                command.runs(Target::Local { path }, entry.or(own), args).map(Step::Runs)
            }
            OwnCopy::Program(file) => local::script(command, file, NODE_PROJECT, args, host),
        };
    }
    if options.is_on("--no --no-install --offline") && !matches!(target, Target::Local { .. }) {
        return Err(Refusal::unsupported(
            "it runs only a copy that is installed already, and the project has none; name that copy's folder as a target",
        ));
    }
    honour(&options, &mut command)?;
    packages::published(command, target, entry, args)
}

/// Unlike npx, npm takes the first `--` for itself.
pub(super) fn npm_exec(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let operand = command.words.len() - NPX.read(&command.words)?.rest.len();
    if command.words.get(operand + 1).is_some_and(|word| word == "--") {
        command.words.remove(operand + 1);
    }
    npx(command, host)
}

fn honour(options: &Options, command: &mut Command) -> Result<(), Refusal> {
    options.all("-p --package").skip(1).for_each(|package| packages::add_package(command, package));
    command.install.registry = options.last("--registry").map(packages::registry).transpose()?;
    for (option, address) in options.named("--@*:registry") {
        let scope = install::scope(option[2..].trim_end_matches(":registry"))?;
        command.install.scopes.insert(scope, packages::registry(address)?);
    }
    for (names, option) in [("--legacy-peer-deps", "--legacy-peer-deps"), ("-f --force", "--force")] {
        command.install.resolver.extend(options.is_on(names).then(|| option.into()));
    }
    command.as_of = options.last("--before").map(before).transpose()?;
    Ok(())
}

/// To npm a date is the start of that day, in UTC.
fn before(text: &str) -> Result<AsOf, InputError> {
    format!("{text}T00:00:00Z").parse().map(AsOf::Moment).or_else(|_| text.parse())
}

enum OwnCopy {
    /// A package's folder, and which of its programs is meant.
    Package(PathBuf, Option<Entry>),
    /// The file that a link in `.bin` leads to.
    Program(PathBuf),
}

/// What npx finds before it asks a registry: the project's own program, an installed program, or the package.
fn own_copy(target: &Target, is_program: bool, command: &Command, host: &Host) -> Option<OwnCopy> {
    let Target::Npm { name, version } = target else { return None };
    // A tag, `latest` included, is asked of the registry.
    if command.words.iter().any(|word| *word == format!("{name}@latest")) {
        return None;
    }
    let here = existing(&command.locate(".", host)).ok()?;
    let project =
        here.ancestors().find(|it| it.join(NODE_PROJECT).is_file() || it.join("node_modules").is_dir())?;
    if is_program && version.is_none() {
        let own = description(project);
        if own["bin"].get(name).is_some() || own["bin"].is_string() && own["name"] == **name {
            return Some(OwnCopy::Package(project.into(), Some(Entry::Bin(name.clone()))));
        }
        let links = project.ancestors().map(|folder| folder.join("node_modules/.bin").join(name));
        if let Some(link) =
            links.filter(|link| link.is_symlink()).find_map(|link| fs::canonicalize(link).ok())
        {
            return Some(OwnCopy::Program(link));
        }
    }
    let folder = existing(&project.join("node_modules").join(name)).ok()?;
    let installed = semver::Version::parse(description(&folder)["version"].as_str()?).ok()?;
    let fits = |range: &String| match semver::Version::parse(range) {
        Ok(exact) => exact == installed,
        Err(_) => semver::VersionReq::parse(range).is_ok_and(|range| range.matches(&installed)),
    };
    version.as_ref().is_none_or(fits).then_some(OwnCopy::Package(folder, None))
}

fn description(folder: &Path) -> serde_json::Value {
    let file = Some(folder.join(NODE_PROJECT)).filter(|file| file.is_file());
    file.and_then(|file| serde_json::from_str(&read_text(&file).ok()?).ok()).unwrap_or_default()
}
