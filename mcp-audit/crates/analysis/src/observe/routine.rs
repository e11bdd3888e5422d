//! What every process does just to run, which a manifest folds into a word.

use std::sync::LazyLock;

use mcp_audit_model::manifest::{Access, Outcome};
use regex::Regex;

use super::normalize::{file_name, regex};

/// Loading the language runtime, and its libraries, locale, certificates and resolver settings.
pub(super) const RUNTIME: &str = "runtime";
/// Loading the package and its dependencies, and searching for them.
pub(super) const MODULES: &str = "modules";

/// Reads that load code, whatever came of them.
static MODULE_READS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^/app(/|$)",
        r"/(node_modules|site-packages|dist-packages|__pycache__|\.node_modules|\.node_libraries)(/|$)",
    ])
});

/// Reads that the C library, the language runtime and common programs make for themselves.
static RUNTIME_READS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^/(usr|lib|lib32|lib64|bin|sbin|sys|opt/runtime|opt/yarn[^/]*)(/|$)",
        r"^/dev(/(null|zero|u?random|tty|std(in|out|err)|ptmx|pts/.*|fd/.*))?$",
        r"^/proc/(self|thread-self|sys)(/|$)",
        r"^/proc/(meminfo|cpuinfo|stat|version(_signature)?|filesystems|mounts|uptime|loadavg|cgroups)$",
        r"^/etc/(ld\.so\.|ld-musl|ssl(/certs|/openssl|/cert\.pem|$)|pki/|ca-certificates|gnutls/|gcrypt/|crypto-policies/)",
        r"^/etc/(localtime|timezone|locale\.|default/locale|mime\.types|(os|lsb)-release|debian_version|alpine-release)",
        r"^/etc/(resolv\.conf|hosts|host\.conf|nsswitch\.conf|gai\.conf|services|protocols|netsvc\.conf|svc\.conf)$",
        r"^/etc/(group|gitconfig|gitattributes|inputrc|terminfo/.*|python[0-9.]*/.*|alternatives/.*|fonts/.*)$",
        r"^/etc/(profile|profile\.d(/.*)?|bash\.bashrc|(httpd|apache2?)(/conf)?/mime\.types)$",
        r"^/run/systemd/",
    ])
});

/// Files that a runtime looks for in every folder, or along a search path.
static SEARCHES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"/(package\.json|pyvenv\.cfg|pybuilddir\.txt|python[0-9.]*\._pth|python[0-9]+\.zip|openssl\.cnf)$",
        // OpenSSL looks under the prefix that it was built for.
        r"/ssl/(certs(/[0-9a-f]{8}\.[0-9]+)?|cert\.pem)$",
        r"/lib[^/]*\.so(\.[0-9.]+)?$",
        r"/\.local/lib/python",
        // Python looks for the source of code that was compiled from a string.
        r"/<[^/]*>$",
    ])
});

/// Writes that store nothing, or only what the runtime compiled, and that come and go with its version.
static RUNTIME_WRITES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^/dev/(null|zero|tty|std(out|err)|ptmx|pts/[0-9]+|fd/[0-9]+)$",
        r"^/proc/(self|thread-self)/(task/[0-9]+/)?(comm|fd/[0-9]+)$",
        r"/__pycache__(/[^/]+\.pyc(\.[0-9]+)?)?$",
        r"^/tmp/node-compile-cache(/v[0-9][^/]*(/[0-9a-f]{8}(\.\w{6})?)?)?$",
    ])
});

fn any_of(patterns: &[&str]) -> Regex {
    regex(&patterns.join("|"))
}

/// The word that stands for this access, if it is routine. `in_package` says that the path is under `$PACKAGE`.
pub(super) fn word(
    path: &str,
    access: Access,
    outcome: Outcome,
    in_package: impl Fn() -> bool,
) -> Option<&'static str> {
    // A pipe or a socket, opened again through /proc/self/fd.
    if !path.starts_with('/') {
        return Some(RUNTIME);
    }
    if access.changes() {
        return RUNTIME_WRITES.is_match(path).then_some(RUNTIME);
    }
    if file_name(path).starts_with(".env") {
        return None;
    }
    if RUNTIME_READS.is_match(path) || RUNTIME_WRITES.is_match(path) {
        return Some(RUNTIME);
    }
    let searched = outcome != Outcome::Allowed && SEARCHES.is_match(path);
    (searched || MODULE_READS.is_match(path) || in_package()).then_some(MODULES)
}
