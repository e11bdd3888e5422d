//! Targets and registries that are named by a URL. None may hold a secret, since lists and outputs repeat it.

use std::net::IpAddr;

use mcp_audit_model::reach::Reach;
use url::{Host, Url};

use super::Target;
use super::error::{InputError, Result, mention};
use super::pattern::pattern;
use super::secrets::{self, Name};

const GIT_SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];
/// npm's short names for the big git hosts.
const GIT_HOSTS: [(&str, &str); 3] =
    [("github", "github.com"), ("gitlab", "gitlab.com"), ("bitbucket", "bitbucket.org")];

// What git would take as an option, a range or a pattern is no reference.
pattern!(REFERENCE, r"^[A-Za-z0-9_@][A-Za-z0-9_@+/.-]{0,254}$");
pattern!(FOLDER, r"^[A-Za-z0-9_@][A-Za-z0-9_@. -]*(/[A-Za-z0-9_@][A-Za-z0-9_@. -]*)*$");
// `git@host:path`, with or without `ssh://`. A number after the colon is a port.
pattern!(LIKE_SCP, r"^(?:ssh://)?([\w.-]+@[\w.-]+):([^0-9/].*)$");
pattern!(SHA256, r"^[0-9a-f]{64}$");
pattern!(
    REGISTRY_NAME,
    r"^([A-Za-z0-9][A-Za-z0-9.-]*/[A-Za-z0-9_][A-Za-z0-9._-]*)(?:@([^\s/.][^\s/]{0,254}))?$"
);

/// Whether it is written as only a repository is.
pub(super) fn is_git(text: &str) -> bool {
    let prefix = text.split_once(':').map_or("", |(prefix, _)| prefix);
    ["git+", "git://", "git@"].iter().any(|start| text.starts_with(start))
        || GIT_HOSTS.iter().any(|(short, _)| *short == prefix)
}

/// `git+URL#REF`, and the ways in which npm and uv write the same.
pub(super) fn git(text: &str) -> Result<Target> {
    let refused = |cause: &str| InputError::new(format!("this repository {cause}"));
    let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
    let address = address.strip_prefix("git+").unwrap_or(address);
    let hosted = GIT_HOSTS.iter().find_map(|(short, host)| {
        Some(format!("https://{host}/{}", address.strip_prefix(short)?.strip_prefix(':')?))
    });
    let address = hosted.unwrap_or_else(|| LIKE_SCP.replace(address, "ssh://$1/$2").into());
    let url = Url::parse(&address).ok().filter(|url| {
        GIT_SCHEMES.contains(&url.scheme())
            && url.path().len() > 1
            && !url.host_str().unwrap_or(url.username()).starts_with('-')
    });
    let mut url = url.ok_or_else(|| refused("has no address; write git+https://HOST/PATH#REF"))?;
    if url.password().is_some()
        || url.query().is_some()
        || url.scheme() != "ssh" && !url.username().is_empty()
    {
        return Err(refused("has credentials in its address; leave them to git's credential helper"));
    }
    let (mut reference, mut folder) = (None, None);
    // Python's tools put the reference after an `@`.
    let path = url.path().to_owned();
    if let Some((repository, name)) = path.rsplit_once('@').filter(|(before, _)| !before.ends_with('/')) {
        url.set_path(repository);
        reference = Some(name);
    }
    for part in fragment.split('&').flat_map(|part| part.split("::")).filter(|part| !part.is_empty()) {
        match part.split_once(['=', ':']) {
            Some(("subdirectory" | "path", path)) => folder = Some(path.trim_matches('/')),
            Some(("egg", _)) => {}
            _ => reference = Some(part),
        }
    }
    if reference.is_some_and(|name| !REFERENCE.is_match(name) || name.contains("..")) {
        return Err(refused("has no branch, tag or commit after its `#`; name one"));
    }
    if folder.is_some_and(|path| !FOLDER.is_match(path)) {
        return Err(refused("has a `subdirectory` that is no plain path inside it"));
    }
    Ok(Target::Git { url: url.into(), reference: reference.map(Into::into), folder: folder.map(Into::into) })
}

/// `URL[#sha256=DIGEST]`.
pub(super) fn bundle(text: &str) -> Result<Target> {
    let (address, sha256) = text.split_once("#sha256=").map_or((text, None), |(url, hex)| (url, Some(hex)));
    let sha256 = sha256.map(str::to_ascii_lowercase);
    if sha256.as_ref().is_some_and(|hex| !SHA256.is_match(hex)) {
        return Err(InputError::new("a bundle's SHA-256 is 64 hexadecimal digits"));
    }
    let url = web(address, "a bundle")?;
    if holds_secret(&url) {
        return Err(InputError::new(
            "this bundle's address seems to hold a secret; download it, and name the file",
        ));
    }
    Ok(Target::Bundle { url: url.into(), sha256 })
}

pub(super) fn archive(text: &str) -> Result<Target> {
    Ok(Target::Archive { url: plain(text, "an archive")? })
}

/// `NAME[@VERSION]`, where a name is such as `com.example/server`.
pub(super) fn in_registry(text: &str) -> Result<Target> {
    let parts = REGISTRY_NAME.captures(text).ok_or_else(|| {
        let cure = "write registry:NAME or registry:NAME@VERSION, with a name such as com.example/server";
        InputError::new(format!("{} is not a name in the MCP registry; {cure}", mention(text)))
    })?;
    let version = parts.get(2).map(|version| version.as_str()).filter(|version| *version != "latest");
    Ok(Target::Registry { name: parts[1].into(), version: version.map(Into::into) })
}

pub(super) fn remote(text: &str) -> Result<Target> {
    let url = web(text, "a remote server")?;
    if holds_secret(&url) {
        let cure = "write `${NAME}` in its place, and give --env NAME=VALUE";
        return Err(InputError::new(format!("this remote server's address seems to hold a secret; {cure}")));
    }
    Ok(Target::Remote { url: text.into() })
}

/// A configuration's address, without the parameters that may be secrets.
pub(super) fn remote_without_secrets(text: &str) -> Result<Target> {
    let Ok(mut url) = Url::parse(text) else { return remote(text) };
    let harmless = |(name, value): &(String, String)| !value.contains(['$', '{']) && !is_secret(name, value);
    let kept: Vec<_> = url.query_pairs().into_owned().filter(harmless).collect();
    url.set_query(None);
    if !kept.is_empty() {
        url.query_pairs_mut().extend_pairs(kept);
    }
    // A configuration may be a stranger's, and must not choose which of the user's variables is sent.
    if url.as_str().contains(['$', '{', '<']) || ["%7B", "%3C"].iter().any(|mark| url.path().contains(mark)) {
        return Err(InputError::new("a variable stands in its address; name it as remote:URL"));
    }
    remote(url.as_str())
}

fn holds_secret(url: &Url) -> bool {
    secrets::holds_token(url.path()) || url.query_pairs().any(|(name, value)| is_secret(&name, &value))
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_variable = value.starts_with("${") && value.ends_with('}');
    !is_variable && (Name::of(name).is_secret() || secrets::holds_token(value))
}

/// Whether, as far as its spelling tells, an address is on this machine or a private network.
pub(super) fn is_private(address: &str) -> bool {
    pattern!(LOCAL_NAME, r"^[^.]*$|\.(localhost|local|localdomain|internal|lan|home\.arpa)$");
    let is_public = |address: IpAddr| Reach::default().permits(None, address, &[]);
    match Url::parse(address).ok().as_ref().and_then(Url::host) {
        Some(Host::Domain(name)) => LOCAL_NAME.is_match(name.trim_end_matches('.')),
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        None => true,
    }
}

/// The address of an npm registry or a Python index.
pub(super) fn registry(text: &str) -> Result<String> {
    plain(text, "a registry")
}

fn plain(text: &str, what: &str) -> Result<String> {
    if text.contains("{canary:") {
        return Err(InputError::new(format!(
            "a variable stands in the address of {what}; write the address out"
        )));
    }
    let url = web(text, what)?;
    if url.query().is_some() || secrets::holds_token(url.path()) {
        let cure = "leave credentials to npm's or uv's own settings";
        return Err(InputError::new(format!("the address of {what} seems to hold a secret; {cure}")));
    }
    Ok(text.trim().into())
}

fn web(text: &str, what: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| InputError::new(format!("the address of {what} is not an http or https URL")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(InputError::new(format!("the address of {what} holds credentials; take them out")));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_repository_reads_as_one() {
        for (written, meant) in [
            ("git+https://git.test/a/b.git#v1", "git+https://git.test/a/b.git#v1"),
            (
                "git+https://git.test/a/b@fix/x#subdirectory=src/c&egg=c",
                "git+https://git.test/a/b#fix/x&subdirectory=src/c",
            ),
            ("github:a/b#main::path:c", "git+https://github.com/a/b#main&subdirectory=c"),
            ("git@git.test:a/b.git", "git+ssh://git@git.test/a/b.git"),
            ("git+ssh://git@git.test:2222/a/b", "git+ssh://git@git.test:2222/a/b"),
            ("git://git.test/@a/b", "git+git://git.test/@a/b"),
        ] {
            let target = git(written).unwrap();
            assert_eq!((target.to_string().as_str(), meant.parse()), (meant, Ok(target.clone())));
        }
    }

    #[test]
    fn what_could_run_a_program_or_leak_a_secret_is_refused() {
        for written in [
            "git+ext::sh -c swordfish",
            "git+ssh://-oProxyCommand=swordfish/a",
            "git+https://git.test/a#--upload-pack=swordfish",
            "git+https://git.test/a#subdirectory=../swordfish",
            "git+https://git.test/a#semver:^1",
            "git+https://swordfish@git.test/a",
            "remote:https://mcp.test/?api_key=swordfish",
            "remote:file:///swordfish",
            "mcpb:https://ann:swordfish@files.test/a.mcpb",
            "mcpb:https://files.test/a.mcpb?token=swordfish",
            "registry:../swordfish=",
        ] {
            assert!(!written.parse::<Target>().unwrap_err().cause.contains("swordfish"), "{written}");
        }
        assert!("remote:https://mcp.test/${ID}/mcp?api_key=${KEY}".parse::<Target>().is_ok());
    }

    #[test]
    fn a_configurations_address_loses_its_secrets_and_gets_no_variable() {
        let read = |text| remote_without_secrets(text).map(|target| target.to_string()).ok();
        let cleaned = read("https://mcp.test/mcp?key=swordfish&mode=fast&team=${HOME}");
        assert_eq!(cleaned.as_deref(), Some("remote:https://mcp.test/mcp?mode=fast"));
        assert_eq!(read("https://mcp.test/${AWS_SECRET_ACCESS_KEY}"), None);
    }
}
