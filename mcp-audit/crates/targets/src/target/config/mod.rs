//! The servers in clients' configurations, and in the MCP registry's `server.json`.

mod client;
mod file;
mod found;
mod outcome;
mod registry;
#[cfg(test)]
mod tests;
mod wrapping;

use std::collections::{HashMap, HashSet};
use std::mem;
use std::path::Path;

use self::found::Found;
use super::document::{self, Syntax};
use super::error::{InputError, Result};
use super::launch::{Launch, Refusal};
use super::list::SERVER_LIMIT;
use super::pattern::pattern;
use super::{LIST_FILE, Published, ServerSpec, Target, addresses, invoking_user_home, scrub, secrets};

pub(super) use outcome::shown;
pub use outcome::{Config, Origin, SkipKind, Skipped};
pub use wrapping::{Change, ClientEntry, ClientFile};

/// The longest `id` that is made from an entry's name, leaving room for a number.
const ID_LIMIT: usize = 48;

const NOT_SENT: &str = "it gets no headers, and no parameter of its address that may be a secret";

pattern!(NOT_IN_ID, r"[^a-z0-9]+");

/// Reads one file. A bad entry is listed as skipped; a file that names no server is an error.
pub fn read_config(path: &Path) -> Result<Config> {
    let mut reader = Reader::default();
    reader.add_file(path, invoking_user_home().as_deref()).map_err(|error| error.in_file(path))?;
    let config = reader.config;
    if config.servers.is_empty() && config.skipped.is_empty() {
        let cause = "it names no MCP server under mcpServers, servers, context_servers, mcp_servers, mcp, extensions or packages";
        return Err(InputError::new(cause).in_file(path));
    }
    Ok(config.with_ids())
}

/// Reads several files as one. A file that cannot be read is listed as skipped.
pub fn read_configs(paths: &[impl AsRef<Path>]) -> Config {
    let mut reader = Reader::default();
    let home = invoking_user_home();
    for path in paths.iter().map(AsRef::as_ref) {
        if let Err(InputError { line, cause, .. }) = reader.add_file(path, home.as_deref()) {
            let name = "the whole file".into();
            reader.config.skipped.push(Skipped {
                remote: None,
                name,
                path: path.into(),
                line,
                kind: SkipKind::Malformed,
                reason: cause,
            });
        }
    }
    reader.config.with_ids()
}

/// Adds a reply of the MCP registry at `address` to `config`, and returns the cursor of the next page.
///
/// Anyone may publish there, so an entry may name no local path, and no address that is more private, or has a weaker
/// scheme, than the registry's own.
pub fn read_registry_page(config: &mut Config, address: &str, reply: &[u8]) -> Result<Option<String>> {
    let root = document::parse(&String::from_utf8_lossy(reply), Syntax::Json)?;
    if root.all("servers").chain(root.all("server")).chain(root.all("metadata")).next().is_none() {
        return Err(InputError::new("its reply has no `servers`; is that an MCP registry's address?"));
    }
    let is_allowed = |url: &str| {
        (url.starts_with("https://") || url.starts_with("http://") && address.starts_with("http://"))
            && (!addresses::is_private(url) || addresses::is_private(address))
    };
    let is_public = |target: &Target| match target {
        Target::Local { .. } => false,
        Target::Git { url, .. }
        | Target::Bundle { url, .. }
        | Target::Archive { url }
        | Target::Remote { url } => is_allowed(url),
        // As for Docker, the first part of an image's name is a host only if it looks like one.
        Target::Oci { image } => image
            .split_once('/')
            .filter(|(host, _)| host.contains(['.', ':']) || *host == "localhost")
            .is_none_or(|(host, _)| is_allowed(&format!("https://{host}"))),
        _ => true,
    };
    let mut reader = Reader { config: mem::take(config), ..Reader::default() };
    for mut found in registry::entries(&root, None) {
        match &mut found.launch {
            Ok(Launch { target, install, .. }) => {
                let mut registries =
                    install.registry.iter().chain(install.scopes.values()).chain(&install.indexes);
                if !is_public(target) || !registries.all(|url| is_allowed(url)) {
                    found.launch = Err(Refusal::unsupported(
                        "it names a local path, a private host, or an address without https",
                    ));
                }
            }
            Err(refusal) => drop(refusal.remote.take_if(|target| !is_public(target))),
        }
        reader.add(Found { line: None, ..found }, Path::new("registry"));
    }
    *config = reader.config;
    let cursors = root.all("metadata").flat_map(|it| it.all("nextCursor").chain(it.all("next_cursor")));
    Ok(cursors.filter_map(|cursor| cursor.text().ok()).find(|cursor| !cursor.is_empty()))
}

/// Whether a project's file names servers, and so may hold real secrets and must stay out of a sandbox.
pub fn is_configuration(path: &Path) -> bool {
    pattern!(
        SECTION,
        r"mcpServers|mcp_servers|context_servers|mcp\.servers|\[\[server\]\]|(?s:\W(servers|mcp)\W.*\Wcommand\W|extensions:.*\Wcmd:)"
    );
    pattern!(DATA, r"\.(jsonc?|toml|ya?ml|code-workspace)(\.\w+|~)?$");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let may_be = DATA.is_match(&name) && !["package.json", "pyproject.toml"].contains(&&*name);
    name == LIST_FILE || (may_be && document::read_text(path).is_ok_and(|text| SECTION.is_match(&text)))
}

#[derive(Default)]
struct Reader {
    config: Config,
    /// Where in `config` each server is.
    places: HashMap<String, usize>,
}

impl Reader {
    fn add_file(&mut self, path: &Path, home: Option<&Path>) -> Result<()> {
        let root = file::parse(path)?;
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

    fn add(&mut self, Found { name, line, host, launch, .. }: Found, path: &Path) {
        let name = if secrets::holds_token(&name) || name.contains("://") { "server".into() } else { name };
        let skipped = |line, kind, reason| Skipped {
            name: name.clone(),
            path: path.into(),
            line,
            kind,
            reason,
            remote: None,
        };
        let mut launch = match launch {
            Ok(launch) => launch,
            Err(Refusal { kind, error, remote }) => {
                let remote = remote.map(|target| *target);
                return self
                    .config
                    .skipped
                    .push(Skipped { remote, ..skipped(error.line.or(line), kind, error.cause) });
            }
        };
        let extras = mem::take(&mut launch.extras);
        if !extras.is_empty() {
            let reason = format!("the server is audited without {}", extras.join(" and "));
            self.config.skipped.push(skipped(line, SkipKind::Partly, reason));
        }
        let (spec, notes) = scrub::scrub(launch, &host);
        self.add_server(spec, Origin { name, path: path.into(), line, notes, repeats: Vec::new() });
    }

    fn add_server(&mut self, spec: ServerSpec, origin: Origin) {
        let Config { servers, origins, .. } = &mut self.config;
        // Only secrets are left out of this, and a configuration gives none.
        let place = *self.places.entry(format!("{spec:?}")).or_insert(servers.len());
        match origins.get_mut(place) {
            Some(first) => first.repeats.push((origin.name, origin.path)),
            None => {
                servers.push(spec);
                origins.push(origin);
            }
        }
    }
}

impl Config {
    /// Makes targets of the entries that are reached by URL. None is sent its headers, which may be secrets.
    pub fn with_remote_servers(mut self) -> Self {
        let skipped = mem::take(&mut self.skipped);
        let mut reader = Reader { config: self, ..Reader::default() };
        for entry in skipped {
            match entry {
                Skipped { remote: Some(target), name, path, line, .. } => {
                    reader.add_server(
                        target.into(),
                        Origin { name, path, line, notes: vec![NOT_SENT.into()], repeats: Vec::new() },
                    );
                }
                other => reader.config.skipped.push(other),
            }
        }
        reader.config.with_ids()
    }

    /// Names the entries that might otherwise share a manifest.
    pub fn with_ids(mut self) -> Self {
        let packages: Vec<_> = self.servers.iter().map(package).collect();
        let mut sharers = HashMap::<_, usize>::new();
        packages.iter().for_each(|package| *sharers.entry(package).or_default() += 1);
        let (mut taken, mut numbers) = (HashSet::new(), HashMap::<_, usize>::new());
        for ((spec, origin), package) in self.servers.iter_mut().zip(&self.origins).zip(&packages) {
            if sharers[package] > 1 {
                let name: String =
                    NOT_IN_ID.replace_all(&origin.name.to_lowercase(), "-").chars().take(ID_LIMIT).collect();
                let base = Some(name.trim_matches('-')).filter(|base| !base.is_empty()).unwrap_or("server");
                let (mut id, number) =
                    (base.to_owned(), numbers.entry((package, base.to_owned())).or_insert(1));
                while !taken.insert((package, id.clone())) {
                    *number += 1;
                    id = format!("{base}-{number}");
                }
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
        other => Published::of(other).map(|it| format!("{}:{}", it.ecosystem, it.name)).unwrap_or_default(),
    }
}
