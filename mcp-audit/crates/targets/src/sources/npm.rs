//! npm's configuration: its registries from npm itself, and their credentials from its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::Result;
use data_encoding::BASE64;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::invoker;
use crate::sources::Sources;
use crate::target::{Install, workspace};

pub(super) fn configure(sources: &mut Sources) -> Result<()> {
    // Without npm there is no configuration of it, and the sandbox's npm knows its own default.
    let Some(npm) = invoker::which("npm") else { return Ok(()) };
    let config: BTreeMap<String, Value> =
        serde_json::from_str(&invoker::ask(npm, &["config", "list", "--json"])?)?;
    let text = |name: &str| config.get(name)?.as_str().filter(|text| !text.is_empty());

    // npm prints no credentials, and masks those inside addresses. Later entries win.
    let project = env::current_dir()?
        .ancestors()
        .find(|folder| folder.join("package.json").exists())
        .map(PathBuf::from);
    let files = [text("globalconfig"), text("userconfig")].into_iter().flatten().map(PathBuf::from);
    let files =
        files.chain([project.unwrap_or_default().join(".npmrc")]).filter_map(|path| fs::read(path).ok());
    let mut written: BTreeMap<String, String> =
        files.flat_map(|file| parse(&String::from_utf8_lossy(&file))).collect();
    written.extend(env::vars_os().filter_map(|(name, value)| setting(name.to_str()?, value.to_str()?)));
    let address = |name: &str| match text(name) {
        Some(shown) if !shown.contains("***") => Some(shown),
        _ => written.get(name).map(String::as_str).filter(|text| text.contains("://")),
    };

    sources.authorizations = authorizations(&written);
    sources.main = address("registry").map(|text| sources.address(text)).transpose()?;
    for name in config.keys().chain(written.keys()) {
        if let Some((scope, text)) = name.strip_suffix(":registry").zip(address(name)) {
            let url = sources.address(text)?;
            sources.others.insert(scope.into(), url);
        }
    }
    sources.proxy = address("https-proxy").or(address("proxy")).map(String::from).or(sources.proxy.take());
    let list = |name: &str| match config.get(name) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).map(String::from).collect(),
        _ => Vec::from_iter(text(name).map(String::from)),
    };
    sources.no_proxy =
        Some(list("noproxy").join(",")).filter(|hosts| !hosts.is_empty()).or(sources.no_proxy.take());
    sources.certificates.extend(list("ca"));
    sources.insecure = config.get("strict-ssl") == Some(&Value::Bool(false));
    text("cafile").into_iter().for_each(|path| sources.trust_file(path));
    Ok(())
}

/// Adds the registries that a project's own `.npmrc` names, unless `install` names others. Its workspace is looked
/// for no higher than `top`.
pub fn add_project_registries(folder: &Path, top: &Path, install: &mut Install) {
    let folder = folder.canonicalize().unwrap_or(folder.into());
    let file =
        workspace::root_of(&folder).filter(|root| root.starts_with(top)).unwrap_or(&folder).join(".npmrc");
    let text = file.is_file().then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    // The project may be a stranger's, and must not have the user's variables put into an address.
    let text = String::from_utf8_lossy(&text).replace("${", "{");
    for (name, address) in parse(&text) {
        match name.strip_suffix(":registry") {
            Some(scope) if scope.starts_with('@') => {
                _ = install.scopes.entry(scope.into()).or_insert(address)
            }
            _ if name == "registry" => _ = install.registry.get_or_insert(address),
            _ => {}
        }
    }
}

/// The setting that an `npm_config_` variable makes.
fn setting(variable: &str, value: &str) -> Option<(String, String)> {
    let (start, name) = variable.split_at_checked("npm_config_".len())?;
    let name = if name.starts_with("//") { name.into() } else { name.to_lowercase().replace('_', "-") };
    start.eq_ignore_ascii_case("npm_config_").then(|| (name, value.into()))
}

/// The settings in an `.npmrc`, with `${VARIABLE}` filled in.
fn parse(text: &str) -> Vec<(String, String)> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([^}?]+)\??\}").expect("a valid pattern"));
    let fill = |text: &str| {
        let bare = text.trim().trim_matches(['"', '\'']);
        VARIABLE.replace_all(bare, |found: &Captures| env::var(&found[1]).unwrap_or_default()).into_owned()
    };
    let lines =
        text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with([';', '#']));
    lines.filter_map(|line| line.split_once('=')).map(|(name, value)| (fill(name), fill(value))).collect()
}

/// The `Authorization` header for each `//host/path/` that has credentials.
fn authorizations(settings: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let header = |prefix: &str| {
        let get = |key: &str| settings.get(&format!("{prefix}:{key}")).filter(|value| !value.is_empty());
        let pair = || {
            Some(
                [get("username")?.as_bytes(), b":", &BASE64.decode(get("_password")?.as_bytes()).ok()?]
                    .concat(),
            )
        };
        let basic = || get("_auth").cloned().or_else(|| Some(BASE64.encode(&pair()?)));
        get("_authToken")
            .map(|token| format!("Bearer {token}"))
            .or_else(|| Some(format!("Basic {}", basic()?)))
    };
    let prefixes =
        settings.keys().filter(|name| name.starts_with("//")).filter_map(|name| name.rsplit_once(':'));
    prefixes
        .filter_map(|(prefix, _)| Some((format!("{}/", prefix.trim_end_matches('/')), header(prefix)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_credentials_gives_a_header() {
        let file = "\u{feff}//a.test/:_authToken = \"t0ken\"\r\n; //x.test/:_authToken=no\n//b.test:8443/npm:_auth=dTpw\n\
                    //c.test/:username=u\n//c.test/:_password=cA==\n//d.test/:_authToken=${MCP_AUDIT_UNSET}\n";
        let expected = [
            ("//a.test/", "Bearer t0ken"),
            ("//b.test:8443/npm/", "Basic dTpw"),
            ("//c.test/", "Basic dTpw"),
        ];
        assert_eq!(
            authorizations(&parse(file).into_iter().collect()),
            expected.map(|(prefix, header)| (prefix.into(), header.into())).into()
        );
    }
}
