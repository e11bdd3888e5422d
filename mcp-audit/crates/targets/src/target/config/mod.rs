//! The servers in clients' configurations, and in the MCP registry's `server.json`.

mod client;
mod found;
mod outcome;
mod registry;
#[cfg(test)]
mod tests;

use std::mem;
use std::path::Path;

use self::found::Found;
use super::document::{self, Node, Syntax};
use super::error::{InputError, Result};
use super::launch::Refusal;
use super::list::SERVER_LIMIT;
use super::pattern::pattern;
use super::{LIST_FILE, ServerSpec, Target, invoking_user_home, scrub, secrets};

pub(super) use outcome::shown;
pub use outcome::{Config, Origin, SkipKind, Skipped};

/// The longest `id` that is made from an entry's name, leaving room for a number.
const ID_LIMIT: usize = 48;

pattern!(TOML, r#"(?m)^\s*\[+[A-Za-z_][^\n,]*\]\s*(#.*)?$"#);
pattern!(YAML, r"(?m)^mcpServers:\s*(#.*)?$");
pattern!(NOT_IN_ID, r"[^a-z0-9]+");

/// Reads one file. A bad entry is listed as skipped; a file that names no server is an error.
pub fn read_config(path: &Path) -> Result<Config> {
    let mut config = Config::default();
    config.add_file(path, invoking_user_home().as_deref()).map_err(|error| error.in_file(path))?;
    if config.servers.is_empty() && config.skipped.is_empty() {
        let cause =
            "it names no MCP server under mcpServers, servers, context_servers, mcp_servers or packages";
        return Err(InputError::new(cause).in_file(path));
    }
    Ok(config.with_ids())
}

/// Reads several files as one. A file that cannot be read is listed as skipped.
pub fn read_configs(paths: &[impl AsRef<Path>]) -> Config {
    let mut config = Config::default();
    let home = invoking_user_home();
    for path in paths.iter().map(AsRef::as_ref) {
        if let Err(InputError { line, cause, .. }) = config.add_file(path, home.as_deref()) {
            let name = "the whole file".into();
            config.skipped.push(Skipped {
                name,
                path: path.into(),
                line,
                kind: SkipKind::Malformed,
                reason: cause,
            });
        }
    }
    config.with_ids()
}

/// Whether a project's file names servers, and so may hold real secrets and must stay out of a sandbox.
pub fn is_configuration(path: &Path) -> bool {
    pattern!(
        SECTION,
        r"mcpServers|mcp_servers|context_servers|mcp\.servers|\[\[server\]\]|(?s:\Wservers\W.*\Wcommand\W)"
    );
    pattern!(DATA, r"\.(jsonc?|toml|ya?ml|code-workspace)(\.\w+|~)?$");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let may_be = DATA.is_match(&name) && !["package.json", "pyproject.toml"].contains(&&*name);
    name == LIST_FILE || (may_be && document::read_text(path).is_ok_and(|text| SECTION.is_match(&text)))
}

fn parse(path: &Path) -> Result<Node> {
    let text = document::read_text(path)?;
    let syntax = match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => Syntax::Toml,
        Some("yaml" | "yml") => Syntax::Yaml,
        Some("json" | "jsonc") => Syntax::Json,
        _ if TOML.is_match(&text) => Syntax::Toml,
        _ if YAML.is_match(&text) => Syntax::Yaml,
        _ => Syntax::Json,
    };
    let root = document::parse(&text, syntax)?;
    if root.all("server").flat_map(Node::items).any(|server| server.all("target").next().is_some()) {
        return Err(InputError::new("this is a list, not a client's configuration; pass it with --list"));
    }
    Ok(root)
}

impl Config {
    fn add_file(&mut self, path: &Path, home: Option<&Path>) -> Result<()> {
        let root = parse(path)?;
        let mut entries = registry::entries(&root, home);
        if entries.is_empty() {
            entries = client::entries(&root, path, home);
        }
        if entries.len() > SERVER_LIMIT {
            return Err(InputError::new(format!("it names more than {SERVER_LIMIT} servers; split it")));
        }
        entries.into_iter().for_each(|found| self.add(found, path));
        Ok(())
    }

    fn add(&mut self, Found { name, line, host, launch }: Found, path: &Path) {
        let name = if secrets::holds_token(&name) || name.contains("://") { "server".into() } else { name };
        let skipped =
            |line, kind, reason| Skipped { name: name.clone(), path: path.into(), line, kind, reason };
        let mut launch = match launch {
            Ok(launch) => launch,
            Err(Refusal { kind, error }) => {
                return self.skipped.push(skipped(error.line.or(line), kind, error.cause));
            }
        };
        let extras = mem::take(&mut launch.extras);
        if !extras.is_empty() {
            let reason = format!("the server is audited without {}", extras.join(" and "));
            self.skipped.push(skipped(line, SkipKind::Partly, reason));
        }
        let (spec, notes) = scrub::scrub(launch, &host);
        match self.servers.iter().position(|other| *other == spec) {
            Some(first) => self.origins[first].repeats.push((name, path.into())),
            None => {
                self.servers.push(spec);
                self.origins.push(Origin { name, path: path.into(), line, notes, repeats: Vec::new() });
            }
        }
    }

    /// Names the entries that might otherwise share a manifest.
    fn with_ids(mut self) -> Self {
        let packages: Vec<_> = self.servers.iter().map(package).collect();
        let mut taken = Vec::new();
        for ((spec, origin), package) in self.servers.iter_mut().zip(&self.origins).zip(&packages) {
            if packages.iter().filter(|other| *other == package).count() > 1 {
                let name: String =
                    NOT_IN_ID.replace_all(&origin.name.to_lowercase(), "-").chars().take(ID_LIMIT).collect();
                let base = Some(name.trim_matches('-')).filter(|base| !base.is_empty()).unwrap_or("server");
                let id = scrub::unused(base, "-", |id| taken.contains(&(package, id.to_owned())));
                taken.push((package, id.clone()));
                spec.id = Some(id);
            }
        }
        self
    }
}

/// What decides a manifest's folder. Two versions may resolve to one, and two folders may hold one name.
fn package(spec: &ServerSpec) -> String {
    match &spec.target {
        Target::Npm { name, .. } => format!("npm:{name}"),
        Target::Pypi { name, .. } => format!("pypi:{name}"),
        Target::Oci { image } => {
            image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or(image).into()
        }
        Target::Local { .. } => String::new(),
    }
}
