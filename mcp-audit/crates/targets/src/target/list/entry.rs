//! One `[[server]]` of `mcp-audit.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{GapCode, Phase, Transport, glossary};
use serde_json::json;

use crate::target::document::{Node, Value};
use crate::target::error::{InputError, Result, mention, unknown};
use crate::target::parse::{parse_env, target_in, variable_name};
use crate::target::pattern::pattern;
use crate::target::{Entry, EnvValue, Install, Listens, ServerSpec, ToolCall, addresses, install};

pub(super) const KEYS: [&str; 26] = [
    "target",
    "id",
    "as_of",
    "bin",
    "script",
    "module",
    "args",
    "env",
    "settings",
    "files",
    "transport",
    "port",
    "path",
    "setup",
    "arguments",
    "accept",
    "registry",
    "scopes",
    "indexes",
    "with",
    "extras",
    "python",
    "resolver",
    "lockfile",
    "user_config",
    "headers",
];

pattern!(ID, r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$");
pattern!(MODULE, r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*$");

pub(super) fn read(node: &Node, folder: &Path) -> Result<ServerSpec> {
    node.only("a key of a server", &KEYS)?;
    let target = node.read("target", |text| target_in(text, folder))?;
    let arguments = node.map("arguments")?.iter().map(|(tool, given)| Ok((tool.clone(), object(given)?)));
    Ok(ServerSpec {
        target: target.ok_or_else(|| node.fault("this server has no target; add target = \"npm:NAME\""))?,
        id: node.read("id", id)?,
        as_of: node.read("as_of", str::parse)?,
        entry: entry_point(node)?,
        args: args(node)?,
        env: environment(node)?,
        files: node.map("files")?.iter().map(file).collect::<Result<_>>()?,
        listens: listens(node)?,
        setup: node.list("setup")?.iter().map(call).collect::<Result<_>>()?,
        arguments: arguments.collect::<Result<_>>()?,
        accept: node.list("accept")?.iter().map(acceptance).collect::<Result<_>>()?,
        install: installing(node)?,
        headers: node
            .map("headers")?
            .iter()
            .map(|(name, it)| Ok((name.clone(), it.text()?)))
            .collect::<Result<_>>()?,
    })
}

fn installing(node: &Node) -> Result<Install> {
    let one = |item: &Node, read: fn(&str) -> Result<String>| {
        read(&item.text()?).map_err(|it| it.on_line(item.line))
    };
    let each = |key, read| node.list(key)?.iter().map(|item| one(item, read)).collect::<Result<_>>();
    let scope = |(scope, address): &(String, Node)| {
        Ok((
            install::scope(scope).map_err(|it| it.on_line(address.line))?,
            one(address, addresses::registry)?,
        ))
    };
    let setting = |(name, values): &(String, Node)| {
        Ok((name.clone(), values.items().iter().map(Node::text).collect::<Result<_>>()?))
    };
    let switch =
        |text: &str| text.parse::<bool>().map_err(|_| InputError::new("`lockfile` is true or false"));
    Ok(Install {
        registry: node.read("registry", addresses::registry)?,
        scopes: node.map("scopes")?.iter().map(scope).collect::<Result<_>>()?,
        indexes: each("indexes", addresses::registry)?,
        with: each("with", install::package)?,
        extras: each("extras", install::extra)?,
        python: node.read("python", install::python)?,
        resolver: each("resolver", install::resolver)?,
        ignores_lockfile: node.read("lockfile", switch)? == Some(false),
        user_config: node.map("user_config")?.iter().map(setting).collect::<Result<_>>()?,
    })
}

fn id(text: &str) -> Result<String> {
    if !ID.is_match(text) {
        return Err(InputError::new(
            "an id is part of a file's name; use up to 64 letters, digits, `-`, `_` and `.`",
        ));
    }
    Ok(text.into())
}

fn entry_point(node: &Node) -> Result<Option<Entry>> {
    let given = [
        node.read("bin", |text| Entry::Bin(text.into()).checked())?,
        node.read("script", |text| Entry::Script(text.trim_start_matches("./").into()).checked())?,
        node.read("module", |text| Entry::Module(text.into()).checked())?,
    ];
    let mut given = given.into_iter().flatten();
    match (given.next(), given.next()) {
        (entry, None) => Ok(entry),
        _ => Err(node.fault("this server has more than one of `bin`, `script` and `module`; keep one")),
    }
}

impl Entry {
    /// Refuses what an interpreter would take as a flag, and a script outside the package.
    pub(in crate::target) fn checked(self) -> Result<Self> {
        let is_word =
            |text: &str| !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control);
        let (text, wanted) = match &self {
            Self::Bin(name) if !is_word(name) || name.contains(' ') || climbs(name) => {
                (name, "a program's name; its arguments go in `args`")
            }
            Self::Script(path) if !is_word(path) || path.starts_with('/') || climbs(path) => {
                (path, "a path inside the package, such as dist/index.js")
            }
            Self::Module(name) if !MODULE.is_match(name) => {
                (name, "a Python module's name, such as my_server.main")
            }
            _ => return Ok(self),
        };
        Err(InputError::new(format!("{} is not {wanted}", mention(text))))
    }
}

fn climbs(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

fn args(node: &Node) -> Result<Vec<String>> {
    match node.get("args")? {
        Some(one @ Node { value: Value::Text(text), .. }) if text.is_empty() || text.contains(' ') => {
            Err(one.fault("`args` is a list with one argument in each string, as in [\"--port\", \"80\"]"))
        }
        _ => node.strings("args"),
    }
}

fn environment(node: &Node) -> Result<BTreeMap<String, EnvValue>> {
    let mut given = Vec::new();
    for item in node.list("env")? {
        if matches!(item.value, Value::Map(_)) {
            return Err(item.fault(
                "`env` is a list: \"NAME\" for a canary, \"NAME=VALUE\" for a real secret. \
                 Harmless values go in settings = { NAME = \"VALUE\" }",
            ));
        }
        given.push((parse_env(&item.text()?), item));
    }
    for (name, item) in node.map("settings")? {
        let value = EnvValue::Plain(item.text()?);
        given.push((variable_name(name).map(|name| (name, value)), item));
    }
    let mut env = BTreeMap::new();
    for (variable, item) in given {
        let (name, value) = variable.map_err(|error| error.on_line(item.line))?;
        if env.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(item.fault(format!("{name} is given twice, in `env` or `settings`; keep one")));
        }
    }
    Ok(env)
}

fn file((path, contents): &(String, Node)) -> Result<(String, String)> {
    let full = match path.split_once('/') {
        Some(("$HOME" | "$WORK", _)) => path.clone(),
        Some(("~", rest)) => format!("$HOME/{rest}"),
        _ => format!("$WORK/{}", path.trim_start_matches("./")),
    };
    let inside = &full["$WORK/".len()..];
    if inside.is_empty() || inside.starts_with(['/', '$']) || climbs(inside) {
        return Err(contents.fault(format!("{} is not a path under $HOME or $WORK", mention(path))));
    }
    if matches!(contents.value, Value::Map(_)) {
        return Err(contents.fault("a file is \"PATH\" = \"CONTENTS\", with both in quotes"));
    }
    Ok((full, contents.text()?))
}

fn listens(node: &Node) -> Result<Option<Listens>> {
    let port = node.read("port", |text| {
        let port = text.parse().ok().filter(|port: &u16| *port > 0);
        port.ok_or_else(|| InputError::new("a port is a number from 1 to 65535"))
    })?;
    let path =
        node.read("path", |text| match text.starts_with('/') && !text.contains(char::is_whitespace) {
            true => Ok(text.to_owned()),
            false => Err(InputError::new("`path` is the path of the server's URL, such as /mcp")),
        })?;
    match node.read("transport", transport)? {
        None | Some(Transport::Stdio) if port.is_none() && path.is_none() => Ok(None),
        None | Some(Transport::Stdio) => {
            Err(node.fault("`port` and `path` need transport = \"http\" or \"sse\""))
        }
        Some(transport) => Ok(Some(Listens { transport, port, path })),
    }
}

pub(in crate::target) fn transport(text: &str) -> Result<Transport> {
    match text.to_lowercase().replace(['-', '_', ' '], "").as_str() {
        "stdio" => Ok(Transport::Stdio),
        "http" | "streamablehttp" => Ok(Transport::Http),
        "sse" => Ok(Transport::Sse),
        _ => Err(unknown("a transport", text, &["stdio", "http", "sse"])),
    }
}

fn call(node: &Node) -> Result<ToolCall> {
    node.only("a key of a set-up call", &["tool", "arguments"])?;
    Ok(ToolCall {
        tool: node
            .string("tool")?
            .ok_or_else(|| node.fault("this call names no tool; add tool = \"NAME\""))?,
        arguments: node.get("arguments")?.map_or(Ok(json!({})), object)?,
    })
}

/// A tool's arguments: a table, or JSON in a string, which can also say `null`.
fn object(node: &Node) -> Result<serde_json::Value> {
    let value = match &node.value {
        Value::Text(text) => serde_json::from_str(text).unwrap_or_default(),
        _ => node.json(),
    };
    Some(value).filter(serde_json::Value::is_object).ok_or_else(|| {
        node.fault(
            "a tool's arguments are a table, as in TOOL = { query = \"x\" }, or a JSON object in a string",
        )
    })
}

fn acceptance(node: &Node) -> Result<Acceptance> {
    node.only("a key of an acceptance", &["code", "phase", "subject", "reason"])?;
    let lacks = |key: &str, what: &str| node.fault(format!("this acceptance has no `{key}`; add {what}"));
    let code = node.read("code", code)?.ok_or_else(|| lacks("code", "the finding's or gap's code"))?;
    let phase =
        node.read("phase", |text| text.parse::<Phase>().map_err(|error| InputError::new(error.to_string())))?;
    if phase.is_none() && serde_json::from_value::<GapCode>(json!(code)).is_err() {
        return Err(lacks("phase", "the finding's phase, such as \"startup\" or \"tool:NAME\""));
    }
    let subject =
        node.string("subject")?.ok_or_else(|| lacks("subject", "the one that `mcp-audit show` prints"))?;
    let reason = node.string("reason")?.filter(|reason| !reason.trim().is_empty());
    Ok(Acceptance {
        code,
        phase,
        subject,
        reason: reason.ok_or_else(|| lacks("reason", "why it is acceptable"))?,
    })
}

fn code(text: &str) -> Result<String> {
    let codes: Vec<_> =
        glossary::FINDINGS.iter().chain(glossary::GAPS.iter()).map(|term| term.name.as_str()).collect();
    if codes.contains(&text) {
        Ok(text.into())
    } else {
        Err(unknown("a finding's or gap's code", text, &codes))
    }
}
