//! uvx and `pipx run`, and the options that all of uv's commands share.

use super::command::{Command, Host, Step};
use super::launchers::launcher;
use super::options::{Grammar, Options};
use super::refusal::Refusal;
use super::{packages, shell};
use crate::target::pattern::pattern;
use crate::target::{Entry, Target, install, parse};

/// In each, the first lines are honoured and the last change nothing.
pub(super) const UV: Grammar = Grammar {
    valued: "--from -w --with --with-editable --with-requirements -p --python --directory --project --package \
        --env-file --extra --index --default-index -i --index-url --extra-index-url --index-strategy \
        --prerelease --resolution --fork-strategy --exclude-newer \
        --refresh-package --reinstall-package --cache-dir --color --link-mode --python-preference --keyring-provider",
    switches: "-m --module -s --script --no-project --no-sync --pre \
        -q --quiet -v --verbose -n --no-cache --isolated --refresh --reinstall --native-tls --system-certs \
        --no-progress --no-env-file --managed-python --no-managed-python --no-python-downloads --frozen \
        --locked --dev --no-dev --no-editable --active --exact --compile-bytecode -U --upgrade",
};
const POETRY: Grammar = Grammar {
    valued: "-C --directory -P --project",
    switches: "-q --quiet -v --verbose -n --no-interaction --ansi --no-ansi --no-plugins --no-cache",
};
const PIPX: Grammar = Grammar {
    valued: "--spec --python --with -i --index-url --pip-args",
    switches: "-q --quiet -v --verbose --no-cache --fetch-missing-python",
};
const PIP: Grammar = Grammar {
    valued: "-i --index-url --extra-index-url --timeout --default-timeout --retries --cache-dir",
    switches: "--pre -q --quiet -U --upgrade --no-cache-dir --disable-pip-version-check --no-input",
};
/// uv's variables that have no option, and change nothing. They are written without their `UV_`.
const HARMLESS_VARIABLES: &str = "http-* concurrent-* tool-dir tool-bin-dir python-install-dir python-downloads \
    project-environment system-python lock-timeout threadpool-size use-io-uring";
const RESOLVER: &str = "--prerelease --resolution --index-strategy --fork-strategy";

pattern!(ANY_PYTHON, r"^(c?python)?3?$");
pattern!(VERSIONED_PYTHON, r"/(python3\.[0-9]+)$");
// `NAME[EXTRAS] @ SOURCE`.
pattern!(NAMED_SOURCE, r"^[\w.-]+ *(?:\[([\w., -]*)\])? *@ *([a-z+]+://.*|[./].*)$");

pub(super) fn uvx(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = read_uv(&mut command, host)?;
    from_index(command, &options, options.last("--from"), host)
}

/// pip takes the best version from any index, where uv keeps to the first that has the name.
pub(super) fn pipx(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = PIPX.read(&command.words)?;
    let mut pip = PIP.read(&shell::split(options.last("--pip-args").unwrap_or_default())?)?;
    PIP.add_variables(&mut pip, &command.env, "pip-", "")?;
    pip.rest.iter().for_each(|package| packages::add_package(&mut command, package));
    honour(&pip, &mut command)?;
    honour(&options, &mut command)?;
    if !command.install.indexes.is_empty() {
        command.install.resolver.push("--index-strategy=unsafe-best-match".into());
    }
    from_index(command, &options, options.last("--spec"), host)
}

/// Reads uv's options and variables, and honours those that say how packages are installed.
pub(super) fn read_uv(command: &mut Command, host: &Host) -> Result<Options, Refusal> {
    let mut options = UV.read(&command.words)?;
    UV.add_variables(&mut options, &command.env, "uv-", HARMLESS_VARIABLES)?;
    if let Some(folder) = options.last("--directory") {
        command.folder = Some(command.locate(folder, host));
    }
    options.all("--env-file").for_each(|file| command.load_env_file(file, host));
    honour(&options, command)?;
    Ok(options)
}

/// Poetry's command as uv would have it.
pub(super) fn poetry(command: Command, _: &Host) -> Result<Step, Refusal> {
    let before = POETRY.read(&command.words)?;
    let Some(("run", rest)) = before.rest.split_first().map(|(first, rest)| (first.as_str(), rest)) else {
        return Err(Refusal::unsupported("its command runs no program; name the server as a target"));
    };
    let after = POETRY.read(rest)?;
    let folders = [&before, &after].map(|options| options.last("-C --directory -P --project"));
    let folders = folders.into_iter().flatten().map(|folder| format!("--directory={folder}"));
    let words = ["uv".into(), "run".into()].into_iter().chain(folders).chain(after.rest.clone()).collect();
    Ok(command.then(words))
}

fn honour(options: &Options, command: &mut Command) -> Result<(), Refusal> {
    // An index may be written as `NAME=URL`.
    let index = |text: &str| {
        packages::registry(
            text.split_once('=').filter(|(name, _)| !name.contains('/')).map_or(text, |it| it.1),
        )
    };
    let chosen = &mut command.install;
    chosen.registry =
        options.last("--default-index -i --index-url").map(index).transpose()?.or(chosen.registry.take());
    for address in options.all("--index --extra-index-url").flat_map(str::split_whitespace) {
        chosen.indexes.push(index(address)?);
    }
    for (option, value) in options.named(RESOLVER) {
        chosen.resolver.push(install::resolver(&format!("{option}={value}"))?);
    }
    chosen.resolver.extend(options.is_on("--pre").then(|| "--prerelease=allow".into()));
    for extra in options.all("--extra") {
        chosen.extras.push(install::extra(extra)?);
    }
    if let Some(request) = options.last("-p --python").filter(|request| !ANY_PYTHON.is_match(request)) {
        let name = VERSIONED_PYTHON
            .captures(request)
            .and_then(|found| found.get(1))
            .map_or(request, |it| it.as_str());
        chosen.python = Some(install::python(name).map_err(|_| {
            Refusal::unsupported("its --python is not a version of CPython, so an audit cannot repeat it; write one such as 3.12")
        })?);
    }
    if let Some(moment) = options.last("--exclude-newer") {
        command.as_of = Some(moment.parse().map_err(|_| {
            Refusal::unsupported("its --exclude-newer is not a date or a time; name the package with --as-of")
        })?);
    }
    command.extras.extend(options.all("--with-editable --with-requirements").map(packages::extra_package));
    Ok(())
}

/// The packages that `--with` names. Outside brackets, a comma before a name separates two.
pub(super) fn with(options: &Options) -> Vec<&str> {
    pattern!(PACKAGE, r"(?:\[[^\]]*\]|,\s*[<>=!~]|[^,])+");
    options.all("-w --with").flat_map(|all| PACKAGE.find_iter(all)).map(|one| one.as_str().trim()).collect()
}

/// Runs a Python package: `package`, or else the one that the command is named after.
pub(super) fn from_index(
    mut command: Command,
    options: &Options,
    package: Option<&str>,
    host: &Host,
) -> Result<Step, Refusal> {
    let (operand, args) = options.operand("package")?;
    let mut written = package.unwrap_or(operand);
    if let Some(found) = NAMED_SOURCE.captures(written) {
        for extra in found.get(1).into_iter().flat_map(|all| all.as_str().split(',')) {
            command.install.extras.push(install::extra(extra.trim())?);
        }
        written = found.get(2).map_or(written, |source| source.as_str());
    }
    let target = packages::target(written, parse::pypi, &mut command, host)?;
    command.install.ignores_lockfile = !matches!(target, Target::Pypi { .. });
    for other in with(options).into_iter().filter(|other| Some(*other) != package) {
        packages::add_package(&mut command, other);
    }
    let program = operand.split(['@', '=']).next().unwrap_or(operand);
    let (entry, args) = match (package, args.as_slice()) {
        (None, _) => (None, args),
        (_, [flag, module, args @ ..]) if flag == "-m" && launcher(&options.rest).is_some() => {
            (Some(Entry::Module(module.clone())), args.to_vec())
        }
        _ if matches!(&target, Target::Pypi { name, .. } if *name == parse::normalised(program)) => {
            (None, args)
        }
        _ => (Some(Entry::Bin(program.into())), args),
    };
    packages::published(command, target, entry, args)
}
