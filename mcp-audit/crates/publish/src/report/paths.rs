//! Where each file of a server lives in a site.
//!
//! Paths are always worked out from the server, so that a hostile index cannot name one outside the feed.

use mcp_audit_model::manifest::{Server, store};

pub(super) const CHANGES_PAGE: &str = "changes.html";
pub(super) const HOSTS_PAGE: &str = "hosts.html";
pub(super) const FINDINGS_PAGE: &str = "findings.html";
/// The most hosts for which one server earns a page.
pub(super) const HOST_LIMIT: usize = 200;
/// The folders of the pages by host, and by the code of a finding or a gap.
pub(super) const HOSTS: &str = "hosts";
pub(super) const FINDINGS: &str = "findings";

pub(super) fn host_path(host: &str) -> String {
    format!("{HOSTS}/{}.html", store::component(host))
}

pub(super) fn code_path(code: &str) -> String {
    format!("{FINDINGS}/{code}.html")
}

pub(super) fn manifest_path(server: &Server) -> String {
    site_path("manifests", server, "json")
}

pub(super) fn attestation_path(server: &Server) -> String {
    site_path("attestations", server, "json")
}

pub(super) fn page_path(server: &Server) -> String {
    site_path("servers", server, "html")
}

/// Where a server's file of one kind lives in a site, with `/` on every platform.
fn site_path(folder: &str, server: &Server, suffix: &str) -> String {
    let path = store::relative_path(server, suffix);
    path.iter().fold(folder.into(), |whole, part| whole + "/" + &part.to_string_lossy())
}

/// A path in the site as a relative URL. The store's own escapes are part of a file's name.
pub(super) fn href(path: &str) -> String {
    path.replace('%', "%25")
}
