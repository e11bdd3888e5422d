//! Launchers that fetch a package and run it: npx, uvx and their kin.

use super::command::{Command, Host, Step, existing};
use super::launchers::{is_command, launcher};
use super::options::{Grammar, Options};
use super::refusal::{Refusal, other_registry};
use super::shell;
use crate::target::config::SkipKind;
use crate::target::error::mention;
use crate::target::pattern::pattern;
use crate::target::{Entry, Target, parse};

const NPX: Grammar = Grammar::Both {
    valued: "-p --package -c --call --registry --cache --prefix --loglevel --userconfig --node-options --shell \
        --allow-build --before",
    switches: "-y --yes --no --no-install -q --quiet -s --silent --bun --prefer-online --prefer-offline --offline \
        --ignore-existing --ignore-scripts --legacy-peer-deps --force -f --no-fund --no-audit \
        --no-update-notifier --verbose",
};
pub(super) const UV: Grammar = Grammar::Both {
    valued: "--from --spec -w --with --with-editable --with-requirements -p --python --directory -C --project \
        --package --env-file --extra --group --index --default-index -i --index-url --extra-index-url -f \
        --find-links --index-strategy -c --constraints --overrides --prerelease --resolution --exclude-newer \
        --refresh-package --reinstall-package -P --upgrade-package --cache-dir --config-file --color \
        --link-mode --python-preference --pip-args",
    switches: "-q -qq --quiet -v --verbose -n --no-cache --isolated --refresh --reinstall -U --upgrade --offline \
        --native-tls --no-progress --no-config --no-env-file --managed-python --no-managed-python --frozen \
        --locked --no-sync --no-project --no-dev --all-extras --active --exact -m --module -s --script \
        --compile-bytecode --no-python-downloads",
};
const REGISTRY_OPTIONS: &str =
    "--registry --index --default-index -i --index-url --extra-index-url --find-links";
/// Packages that only relay to the server that their arguments name, and so are launchers themselves.
const BRIDGES: [&str; 4] = ["mcp-remote", "mcp-proxy", "supergateway", "mcp-remote-client"];

pattern!(LOCAL, r"^(file:(//)?)?(?<path>(\.\.?|\$HOME|\$WORK)(/.*)?|/.+|[^:]+\.(tgz|tar\.gz|whl))$");
pattern!(SOURCE, r"^(git\+|git@|git:|github:|gitlab:|bitbucket:|https?:)|^[\w.-]+/[\w.-]+(#.*)?$| @ |@git\+");

pub(super) fn npx(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let mut options = NPX.read(&command.words)?;
    if let Some(call) = options.first("-c --call") {
        options.rest = shell::split(call)?;
    }
    let (operand, args) = options.operand("package")?;
    let package = options.first("-p --package");
    // `npx tsx server.ts` is about the script.
    let tool = operand.split('@').next().unwrap_or_default();
    if package.is_none() && ["tsx", "ts-node", "node", "bun", "cross-env"].contains(&tool) {
        return Ok(command.then([vec![tool.into()], args].concat()));
    }
    command.extras.extend(options.all("-p --package").skip(1).map(extra_package));
    let target = target(package.unwrap_or(operand), parse::npm, &command, host)?;
    let entry = package.map(|_| Entry::Bin(operand.into()));
    published(command, &options, target, entry, args)
}

/// Unlike npx, npm takes the first `--` for itself.
pub(super) fn npm_exec(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let operand = command.words.len() - NPX.read(&command.words)?.rest.len();
    if command.words.get(operand + 1).is_some_and(|word| word == "--") {
        command.words.remove(operand + 1);
    }
    npx(command, host)
}

pub(super) fn uvx(mut command: Command, host: &Host) -> Result<Step, Refusal> {
    let options = UV.read(&command.words)?;
    options.all("--env-file").for_each(|file| command.load_env_file(file, host));
    let package = options.first("--from --spec");
    from_index(command, &options, package, host)
}

/// Runs a Python package: `package`, or else the one that the command is named after.
pub(super) fn from_index(
    mut command: Command,
    options: &Options,
    package: Option<&str>,
    host: &Host,
) -> Result<Step, Refusal> {
    let (operand, args) = options.operand("package")?;
    let target = target(package.unwrap_or(operand), parse::pypi, &command, host)?;
    let others =
        options.all("-w --with --with-editable --with-requirements").filter(|other| Some(*other) != package);
    command.extras.extend(others.map(extra_package));
    let (entry, args) = match (package, args.as_slice()) {
        (None, _) => (None, args),
        (_, [flag, module, args @ ..]) if flag == "-m" && launcher(&options.rest).is_some() => {
            (Some(Entry::Module(module.clone())), args.to_vec())
        }
        _ if matches!(&target, Target::Pypi { name, .. } if *name == parse::normalised(operand)) => {
            (None, args)
        }
        _ => (Some(Entry::Bin(operand.into())), args),
    };
    published(command, options, target, entry, args)
}

pub(super) fn extra_package(name: &str) -> String {
    format!("the extra package {}", mention(name).replace("this value", "that it installs"))
}

fn target(
    text: &str,
    parse: fn(&str) -> crate::target::error::Result<Target>,
    command: &Command,
    host: &Host,
) -> Result<Target, Refusal> {
    if let Some(found) = LOCAL.captures(text) {
        return Ok(Target::Local { path: existing(&command.locate(&found["path"], host))? });
    }
    if SOURCE.is_match(text) {
        return Err(Refusal::unsupported(
            "it installs from a git repository or a URL; download that, and audit the copy",
        ));
    }
    if text.contains("{canary:") {
        return Err(Refusal::unsupported(
            "a variable names its package or version; name the package as a target",
        ));
    }
    Ok(parse(text)?)
}

fn published(
    command: Command,
    options: &Options,
    target: Target,
    entry: Option<Entry>,
    args: Vec<String>,
) -> Result<Step, Refusal> {
    if let Target::Npm { name, .. } | Target::Pypi { name, .. } = &target {
        if let Some(relayed) = relayed(name, &args)? {
            let mut command = command;
            command.notes.push(format!("the server behind {name} is audited, not {name} itself"));
            return Ok(command.then(relayed));
        }
        if options.first(REGISTRY_OPTIONS).is_some() {
            return Err(other_registry(&target));
        }
    }
    command.runs(target, entry, args).map(Step::Runs)
}

/// The local command behind a bridge. A bridge to a URL is a remote server.
pub(super) fn relayed(name: &str, args: &[String]) -> Result<Option<Vec<String>>, Refusal> {
    if !BRIDGES.contains(&name) {
        return Ok(None);
    }
    if let Some([_, inner]) = args.windows(2).find(|pair| pair[0] == "--stdio") {
        return shell::split(inner).map(Some);
    }
    if let Some(start) = (0..args.len()).find(|start| is_command(&args[*start..])) {
        return Ok(Some(args[start..].to_vec()));
    }
    let Some(url) = args.iter().find(|arg| arg.contains("://") || arg.starts_with("{canary:")) else {
        return Ok(None);
    };
    let cause =
        format!("{}; {name} only relays to it, and can be audited as a target of its own", remote(url));
    Err(Refusal::new(SkipKind::Remote, cause))
}

/// Says where a server is, with nothing of its URL but the host.
pub(in crate::target) fn remote(url: &str) -> String {
    let url = url::Url::parse(url).ok().filter(|url| !url.path().contains('@'));
    let host =
        url.as_ref().and_then(url::Url::host_str).filter(|host| !crate::target::secrets::holds_token(host));
    match host {
        Some("localhost" | "127.0.0.1" | "[::1]" | "0.0.0.0") => {
            "it is reached by URL on this machine, and nothing says what starts it; name its package as a target".into()
        }
        Some(host) => format!("it runs at {host}, which is not contacted"),
        None => "it runs on another machine, which is not contacted".into(),
    }
}
