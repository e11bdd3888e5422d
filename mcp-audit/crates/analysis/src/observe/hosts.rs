//! What kind of place a host is.

use std::net::IpAddr;

use mcp_audit_model::evidence::MARKS;
use mcp_audit_model::layout::HOST_NAME;

/// Public suffixes whose subdomains all belong to one company's API, not to its customers.
const ONE_OPERATOR: &[&str] = &["googleapis.com", "githubusercontent.com"];

/// Whether a host is the machine itself.
pub fn is_local(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost") || host == HOST_NAME,
    }
}

/// Whether we made the host up, for an argument or a setting.
pub fn is_invented(host: &str) -> bool {
    domain(host).strip_suffix(".example").is_some_and(|name| MARKS.contains(&name))
}

/// The registrable domain, or the host itself if it has none.
pub fn domain(host: &str) -> &str {
    if host.parse::<IpAddr>().is_ok() {
        return host;
    }
    let suffix = psl::suffix_str(host).filter(|suffix| ONE_OPERATOR.contains(suffix));
    suffix.or_else(|| psl::domain_str(host)).unwrap_or(host)
}
