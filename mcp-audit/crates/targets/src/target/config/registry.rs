//! The MCP registry's `server.json`, in its present spelling and its first one.

use std::path::Path;

use mcp_audit_model::manifest::Transport;

use super::SkipKind;
use super::found::Found;
use crate::target::document::Node;
use crate::target::error::{Result, mention};
use crate::target::launch::{self, Command, Host, Launch, Refusal};
use crate::target::list::transport;
use crate::target::pattern::pattern;
use crate::target::scrub::placeholder;
use crate::target::secrets::Name;
use crate::target::{Listens, Target, addresses, parse};

pattern!(ADDRESS, r"^\w+://[^/]*?(?::(?<port>[0-9]+))?(?<path>/[A-Za-z0-9/_-]{0,32})?$");

/// The fields of a package, in capitals. Each is honoured, or only describes it.
const FIELDS: &str = "REGISTRY_TYPE REGISTRY_NAME REGISTRY_BASE_URL IDENTIFIER NAME VERSION FILE_SHA256 RUNTIME_HINT \
    TRANSPORT RUNTIME_ARGUMENTS PACKAGE_ARGUMENTS ENVIRONMENT_VARIABLES DESCRIPTION TITLE META SCHEMA";
const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// An entry for each package and remote, or none if `root` is neither a `server.json` nor a registry's list of them.
pub(super) fn entries(root: &Node, home: Option<&Path>) -> Vec<Found> {
    let listed = root.all("servers").flat_map(Node::items);
    listed.chain([root]).flat_map(|item| entries_of(item, home)).collect()
}

fn entries_of(item: &Node, home: Option<&Path>) -> Vec<Found> {
    // The registry's API wraps it.
    let wrapped = item.all("server").next();
    let server = wrapped.unwrap_or(item);
    let Ok(Some(name)) = server.string("name") else { return Vec::new() };
    let host = || Host { home: home.map(Into::into), project: ".".into() };
    let found = |node: &Node, launch| Found {
        name: name.clone(),
        line: node.line,
        host: host(),
        launch,
        entry: None,
    };
    let statuses = item.all("_meta").flat_map(|meta| meta.all(OFFICIAL)).flat_map(|it| it.all("status"));
    if statuses.filter_map(|status| status.text().ok()).any(|status| status == "deleted") {
        return vec![found(server, Err(Refusal::new(SkipKind::Disabled, "the registry has withdrawn it")))];
    }
    let packages =
        server.all("packages").flat_map(Node::items).map(|node| found(node, package(node, &host())));
    let remotes = server.all("remotes").flat_map(Node::items).map(|node| {
        found(node, Err(Refusal::remote(&node.string("url").ok().flatten().unwrap_or_default())))
    });
    let mut all: Vec<_> = packages.chain(remotes).collect();
    if all.is_empty() && wrapped.is_some() {
        all.push(found(server, Err(Refusal::new(SkipKind::Disabled, "it names no package and no address"))));
    }
    all
}

/// The value of a field, whose name was once written with underscores.
fn field<'a>(node: &'a Node, key: &str) -> Result<Option<&'a Node>> {
    Ok(node.get(key)?.or(node.get(&Name::of(key).as_str().to_lowercase())?))
}

fn text(node: &Node, key: &str) -> Result<Option<String>> {
    Ok(field(node, key)?.map(Node::text).transpose()?.filter(|text| !text.is_empty()))
}

fn list<'a>(node: &'a Node, key: &str) -> Result<&'a [Node]> {
    Ok(field(node, key)?.map_or(&[], Node::items))
}

fn is(node: &Node, key: &str) -> Result<bool> {
    Ok(text(node, key)?.is_some_and(|flag| flag == "true"))
}

fn package(node: &Node, host: &Host) -> Result<Launch, Refusal> {
    let is_known = |key: &str| FIELDS.split_whitespace().any(|known| known == Name::of(key).as_str());
    if let Some((key, _)) = node.table()?.iter().find(|(key, _)| !is_known(key)) {
        return Err(Refusal::unsupported(format!(
            "its package has the field {}, which may change what runs; name the package as a target",
            mention(key)
        )));
    }
    let target = target(node)?;
    let mut command = Command { words: arguments(node, "runtimeArguments")?, ..Command::default() };
    for variable in list(node, "environmentVariables")? {
        let name = text(variable, "name")?.ok_or_else(|| variable.fault("this variable has no `name`"))?;
        if let Some(value) = input(variable, &name, is(variable, "isSecret")?)? {
            command.set(&name, &value).map_err(|error| error.on_line(variable.line))?;
        }
    }
    let args = arguments(node, "packageArguments")?;
    let mut launch = match target {
        Target::Oci { .. } => launch::pass_into_container(command, target, args, host)?,
        Target::Bundle { .. } if command.words.is_empty() => command.runs(target, None, args)?,
        _ => {
            let operand = operand(&target, &command.words);
            command.words = [launcher(node, &target, &command.words)?, command.words, operand, args].concat();
            launch::resolve(command, host)?
        }
    };
    if let Some(base) = text(node, "registryBaseUrl")?.filter(|_| launch.install.registry.is_none()) {
        let base = addresses::registry(base.trim_end_matches('/'))?;
        launch.install.registry = match launch.target {
            Target::Npm { .. } => Some(base),
            Target::Pypi { .. } if base.ends_with("simple") => Some(base),
            Target::Pypi { .. } => Some(format!("{base}/simple")),
            _ => None,
        };
    }
    if let Some(transport) = node.get("transport")? {
        let (kind, url) = (text(transport, "type")?, text(transport, "url")?);
        launch.listens = listens(kind.as_deref().unwrap_or("stdio"), &url.unwrap_or_default())?;
    }
    Ok(launch)
}

/// The command that a client would put before the package's `options`.
fn launcher(node: &Node, target: &Target, options: &[String]) -> Result<Vec<String>, Refusal> {
    let words: &[&str] = match (target, text(node, "runtimeHint")?.as_deref()) {
        (Target::Pypi { .. }, Some("pipx")) => &["pipx", "run"],
        (Target::Npm { .. }, None | Some("npx" | "bunx" | "pnpx" | "npm")) => &["npx"],
        (Target::Pypi { .. }, None | Some("uvx" | "uv")) => &["uvx"],
        // A hint such as `node` only says what the package needs.
        (Target::Npm { .. }, _) if options.is_empty() => &["npx"],
        (Target::Pypi { .. }, _) if options.is_empty() => &["uvx"],
        _ => {
            let cause = "its runtimeArguments are for a launcher that an audit cannot repeat; name the package as a target";
            return Err(Refusal::unsupported(cause));
        }
    };
    Ok(words.iter().map(|&word| word.into()).collect())
}

/// The word after the launcher's `options`. Where they choose the package, it is only a program's name.
fn operand(target: &Target, options: &[String]) -> Vec<String> {
    let choosers = ["--from", "--spec", "-p", "--package"];
    let is_program =
        options.iter().any(|word| choosers.contains(&word.split('=').next().unwrap_or_default()));
    let whole = target.to_string();
    vec![match target {
        Target::Npm { name, .. } | Target::Pypi { name, .. } if is_program => name.clone(),
        Target::Npm { name, version: None } => format!("{name}@latest"),
        _ => whole.split_once(':').unwrap_or_default().1.into(),
    }]
}

fn target(node: &Node) -> Result<Target, Refusal> {
    let either = |key, older| -> Result<String> {
        text(node, key)?
            .or(text(node, older)?)
            .ok_or_else(|| node.fault(format!("this package has no `{key}`")))
    };
    let (kind, name) = (either("registryType", "registryName")?, either("identifier", "name")?);
    let (version, digest) = (text(node, "version")?, text(node, "fileSha256")?);
    let base = text(node, "registryBaseUrl")?.unwrap_or_default();
    let base = base.split_once("://").map_or(&*base, |(_, rest)| rest).trim_end_matches('/');
    let has_host = name.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']));
    let is_image = ["oci", "docker"].contains(&kind.as_str());
    let name = if is_image && !has_host && !base.is_empty() { format!("{base}/{name}") } else { name };
    if digest.is_some() && kind != "mcpb" {
        return Err(Refusal::unsupported(
            "its fileSha256 can be checked only for a bundle; name the package as a target",
        ));
    }
    let with =
        |joint: &str| version.as_ref().map_or(name.clone(), |version| format!("{name}{joint}{version}"));
    let is_tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    Ok(match kind.as_str() {
        "npm" => parse::npm(&with("@"))?,
        "pypi" => parse::pypi(&with("@"))?,
        "oci" | "docker" if is_tagged => parse::oci(&name)?,
        "oci" | "docker" => parse::oci(&with(":"))?,
        "mcpb" => {
            addresses::bundle(&digest.map_or(name.clone(), |digest| format!("{name}#sha256={digest}")))?
        }
        _ => {
            return Err(Refusal::unsupported(format!(
                "mcp-audit runs npm, PyPI, OCI and MCPB packages, not {}",
                mention(&kind)
            )));
        }
    })
}

fn arguments(package: &Node, key: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in list(package, key)? {
        let flag = text(argument, "name")?
            .filter(|_| text(argument, "type").is_ok_and(|kind| kind.as_deref() != Some("positional")));
        let name = flag.clone().or(text(argument, "valueHint")?).unwrap_or_default();
        let is_switch = text(argument, "format")?.is_some_and(|format| format == "boolean");
        // With nothing that describes a value, as for Docker's `--rm`, the flag stands alone.
        let is_bare = argument.fields().iter().all(|(key, _)| ["type", "name"].contains(&key.as_str()));
        let flag = flag.map(|flag| if flag.starts_with('-') { flag } else { format!("--{flag}") });
        match (flag, input(argument, &name, false)?) {
            (Some(_), Some(value)) if is_switch && value == "false" => {}
            (Some(flag), Some(_)) if is_switch => words.push(flag),
            (Some(flag), None) if is_bare => words.push(flag),
            (flag, Some(value)) => words.extend(flag.into_iter().chain([value])),
            (_, None) => {}
        }
    }
    Ok(words)
}

/// What a user would end up giving, or nothing for an optional input with no value.
fn input(node: &Node, name: &str, is_wanted: bool) -> Result<Option<String>> {
    let is_wanted = is_wanted || is(node, "isRequired")?;
    let name = Name::of(name);
    let canary = || placeholder(if name.as_str().is_empty() { "SECRET" } else { name.as_str() });
    let variables = node.map("variables")?;
    let given = text(node, "value")?.or(text(node, "default")?);
    if is(node, "isSecret")? && variables.is_empty() {
        return Ok((is_wanted || given.is_some()).then(canary));
    }
    if let Some(mut value) = given {
        for (variable, described) in variables {
            value = value
                .replace(&format!("{{{variable}}}"), &input(described, variable, true)?.unwrap_or_default());
        }
        return Ok(Some(value));
    }
    if !is_wanted {
        return Ok(None);
    }
    let choice = list(node, "choices")?.first().map(Node::text).transpose()?;
    Ok(Some(match (choice.or(text(node, "placeholder")?), text(node, "format")?.as_deref()) {
        (Some(example), _) => example,
        (_, Some("boolean")) => "true".into(),
        (_, Some("number")) => if name.has("PORT") { "8080" } else { "1" }.into(),
        (_, format) if format == Some("filepath") || name.is_path() => {
            format!("$HOME/{}", name.as_str().to_lowercase())
        }
        _ => canary(),
    }))
}

/// Where a server listens. A port or path that is a template is left for the audit to find.
pub(super) fn listens(kind: &str, url: &str) -> Result<Option<Listens>> {
    let transport = transport(kind)?;
    let address = ADDRESS.captures(url);
    let part = |name| address.as_ref().and_then(|address| address.name(name)).map(|part| part.as_str());
    let port = part("port").and_then(|port| port.parse().ok()).filter(|port| *port > 0);
    let path = part("path").filter(|path| Name::default().allows(&path[1..])).map(Into::into);
    Ok((transport != Transport::Stdio).then_some(Listens { transport, port, path }))
}
