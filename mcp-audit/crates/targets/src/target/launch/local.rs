//! Commands that run code on this machine: a script, a module or a project's program.

use std::fs;
use std::path::{Path, PathBuf};

use super::command::{Command, Host, Step, existing};
use super::distributions;
use super::launchers::launcher;
use super::options::Grammar;
use super::packages;
use super::refusal::Refusal;
use super::uvx::{self, UV};
use crate::target::error::mention;
use crate::target::parse::normalised;
use crate::target::pattern::pattern;
use crate::target::{Entry, Target, document, workspace};

/// Node's, and those of tsx, Bun and Deno. The later ones tune or confine the runtime, and load no code.
const NODE: Grammar = Grammar {
    valued: "-r --require --import --loader --experimental-loader -e --eval -p --print --env-file \
        --env-file-if-exists --cwd --disable-warning --title",
    switches: "--no-warnings --no-deprecation --trace-* --enable-source-maps --max-* --stack-* --expose-gc \
        --inspect --watch --use-system-ca --use-openssl-ca --dns-result-order --unhandled-rejections \
        --experimental-strip-types --experimental-transform-types --experimental-modules --experimental-fetch \
        --experimental-vm-modules --experimental-sqlite --experimental-specifier-resolution --no-experimental-* \
        --esm --transpile-only -T --no-cache --silent --bun --hot -A --allow-* --deny-* -q --quiet --no-check \
        --unstable* --node-modules-dir",
};
const PYTHON: Grammar =
    Grammar { valued: "-m -c -X -W", switches: "-u -B -O -E -I -s -P -q -b -3* --no-banner" };
pub(super) const NODE_PROJECT: &str = "package.json";
pub(super) const PYTHON_PROJECT: &str = "pyproject.toml";

pattern!(pub(super) NODE_SCRIPT, r"\.[cm]?[jt]s$");
// Loaders that only make the project's own code run.
pattern!(OWN_LOADER, r"^(tsx|ts-node|dotenv|source-map-support)(/|$)");
// A `package.json` that only sets the kind of module, as in a build's folder, is not a project's.
pattern!(DESCRIBES_PACKAGE, r#""(name|dependencies)""#);

pub(super) fn node(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = NODE.read(&command.words)?;
    if options.last("-e --eval -p --print").is_some() {
        return Err(inline_code());
    }
    if let Some(folder) = options.last("--cwd") {
        command.folder = Some(command.locate(folder, host));
    }
    options.all("--env-file --env-file-if-exists").for_each(|file| command.load_env_file(file, host));
    let loaded = options
        .all("-r --require --import --loader --experimental-loader")
        .filter(|name| !OWN_LOADER.is_match(name));
    command.extras.extend(loaded.map(|_| "the code that Node loads first".to_owned()));
    let (operand, args) = options.operand("script")?;
    if let Some(package) = operand.strip_prefix("npm:") {
        return Ok(command.then([vec!["npx".into(), package.into()], args].concat()));
    }
    let path = command.locate(operand, host);
    // Node tries the name with its extension too.
    let path =
        existing(&path).or_else(|error| existing(&path.with_added_extension("js")).map_err(|_| error))?;
    script(command, path, NODE_PROJECT, args, host)
}

pub(super) fn python(command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = PYTHON.read_until("-m -c", &command.words)?;
    if options.last("-c").is_some() {
        return Err(inline_code());
    }
    match options.last("-m") {
        Some(tool @ ("uv" | "pipx")) => Ok(command.then([vec![tool.into()], options.rest.clone()].concat())),
        Some(name) => module(command, name, options.rest.clone(), host),
        None => {
            let (operand, args) = options.operand("script")?;
            // `mcp run` takes `FILE:OBJECT`.
            let file = operand.rsplit_once(".py:").map_or(operand.into(), |(stem, _)| format!("{stem}.py"));
            let path = existing(&command.locate(&file, host))?;
            script(command, path, PYTHON_PROJECT, args, host)
        }
    }
}

/// A note for a command that names another runtime.
pub(super) fn with_node(runtime: &str) -> String {
    format!("it is run with Node, not {runtime}")
}

fn inline_code() -> Refusal {
    Refusal::unsupported("its code is written into the command; save it as a script, and audit that")
}

/// `uv run`, whose options may stand on either side of `run`.
pub(super) fn uv(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let before = UV.read(&command.words)?.rest;
    let at = command.words.len() - before.len();
    match before.first().map(String::as_str) {
        Some("run") => drop(command.words.remove(at)),
        Some("tool") if before.get(1).is_some_and(|word| word == "run") => {
            command.words.drain(at..at + 2);
            return uvx::uvx(command, host);
        }
        _ => return Err(Refusal::unsupported("its command runs no program; name the server as a target")),
    }
    let options = uvx::read_uv(&mut command, host)?;
    if let Some(folder) =
        options.last("--project").map(|it| command.locate(it, host)).or(command.folder.take())
    {
        command.folder = Some(existing(&folder)?);
    }
    if let Some(name) = options.last("--package") {
        let member = workspace::python_member(&command.locate(".", host), &normalised(name));
        command.folder =
            Some(member.ok_or_else(|| Refusal::unsupported("its workspace has no such --package"))?);
    }
    command.install.ignores_lockfile = options.is_on("-U --upgrade --no-project");
    if options.is_on("--frozen --locked") {
        // These keep to the lockfile, whatever else is said about choosing versions.
        (command.as_of, command.install.resolver) = Default::default();
    }
    command.extras.extend(
        options.is_on("--no-sync").then(|| "the packages that --no-sync leaves in its environment".into()),
    );
    let (operand, args) = options.operand("program")?;
    let names_operand = |package: &&str| {
        normalised(package.split(['=', '@', '[', '<', '>']).next().unwrap_or_default()) == normalised(operand)
    };
    let is_launcher = launcher(&options.rest).is_some();
    // In a project, `--with` only adds to the project's own packages.
    let is_alone = !is_launcher
        && (options.is_on("--no-project")
            || existing(&command.locate(".", host))
                .ok()
                .and_then(|it| project_of(&it, PYTHON_PROJECT, host))
                .is_none());
    if let Some(package) = uvx::with(&options).into_iter().find(names_operand).filter(|_| is_alone) {
        return uvx::from_index(command, &options, Some(package), host);
    }
    uvx::with(&options).into_iter().for_each(|package| packages::add_package(&mut command, package));
    if options.last("-m --module").is_some() {
        module(command, operand, args, host)
    } else if is_launcher {
        Ok(command.then(options.rest.clone()))
    } else if operand.ends_with(".py") {
        Ok(command.then([vec!["python".into()], options.rest.clone()].concat()))
    } else {
        let folder = existing(&command.locate(".", host))?;
        let path = project_of(&folder, PYTHON_PROJECT, host).ok_or_else(|| {
            Refusal::unsupported(format!("{} has no {PYTHON_PROJECT}", mention(&folder.to_string_lossy())))
        })?;
        command.runs(Target::Local { path }, Some(Entry::Bin(operand.into())), args).map(Step::Runs)
    }
}

/// A module of a project, or of an installed package. A package is never guessed from a module's name.
fn module(command: Command, name: &str, args: Vec<String>, host: &Host) -> Result<Step, Refusal> {
    let entry = Entry::Module(name.into()).checked()?;
    let top = name.split('.').next().unwrap_or_default();
    let search = command.env.get("PYTHONPATH").into_iter().flat_map(|paths| paths.split(':')).chain(["."]);
    // The project of `PROJECT/.venv/bin/python`.
    let owner = command.launcher.as_deref().and_then(|python| python.ancestors().nth(3)).map(Path::to_owned);
    let folders = search.map(|folder| command.locate(folder, host)).chain(owner);
    let holds_it = |folder: &PathBuf| {
        [top, &format!("{top}.py"), &format!("src/{top}")].iter().any(|name| folder.join(name).exists())
    };
    let project = folders
        .filter(holds_it)
        .find_map(|folder| project_of(&existing(&folder).ok()?, PYTHON_PROJECT, host));
    let package = || distributions::package_of_module(top, command.launcher.as_deref(), host);
    let Some(target) = project.map(|path| Target::Local { path }).or_else(package) else {
        return Err(Refusal::unsupported(format!(
            "no package on this machine holds the module {top}; if it is the one of that name, audit pypi:{}",
            normalised(top)
        )));
    };
    command.runs(target, Some(entry), args).map(Step::Runs)
}

/// The project that a script belongs to, or the script alone if it has none.
pub(super) fn script(
    command: Command,
    path: PathBuf,
    marker: &str,
    args: Vec<String>,
    host: &Host,
) -> Result<Step, Refusal> {
    let project = match project_of(&path, marker, host) {
        Some(project) => project,
        None if NODE_SCRIPT.is_match(&path.to_string_lossy())
            || path.extension().is_some_and(|end| end == "py") =>
        {
            path.clone()
        }
        // A configuration may be a stranger's, and must not get any file that it likes copied into a sandbox.
        None => {
            return Err(Refusal::unsupported(format!("what it runs is not a script, and has no {marker}")));
        }
    };
    let inside = path.strip_prefix(&project).ok().filter(|inside| !inside.as_os_str().is_empty());
    let entry = inside.map(|inside| Entry::Script(inside.to_string_lossy().into()));
    command.runs(Target::Local { path: project }, entry, args).map(Step::Runs)
}

/// The nearest folder with a `marker`. A stray one never makes the home, or a folder above it, a project.
fn project_of(path: &Path, marker: &str, host: &Host) -> Option<PathBuf> {
    let home = host.home.as_deref().and_then(|home| fs::canonicalize(home).ok()).unwrap_or_default();
    let describes = |file: PathBuf| {
        file.is_file()
            && (marker != NODE_PROJECT
                || document::read_text(&file).is_ok_and(|text| DESCRIBES_PACKAGE.is_match(&text)))
    };
    let mut folders =
        path.ancestors().take_while(|folder| !home.starts_with(folder) && folder.parent().is_some());
    folders.find(|folder| describes(folder.join(marker))).map(Path::to_owned)
}
