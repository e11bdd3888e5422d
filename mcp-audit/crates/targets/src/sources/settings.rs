//! A language's registries, with the credentials, proxy and authorities that they need.
//!
//! Credentials stay here and in the gateway, which adds them to requests. No sandbox ever holds one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use data_encoding::BASE64;
use mcp_audit_model::program::Language;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::sources::{Registries, Registry};
use crate::target::Install;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sources {
    language: Language,
    /// The main registry, if the user's configuration names one.
    pub main: Option<Url>,
    /// npm's scopes, or further Python indexes, by name.
    pub others: BTreeMap<String, Url>,
    /// The registry that the installer uses when it is told of none.
    pub built_in: Option<Url>,
    /// `Authorization` headers, by the `//host/path/` prefix that they are for.
    pub(super) authorizations: BTreeMap<String, String>,
    /// Addresses that get none. npm files a token under no scheme, so a server could ask for it without TLS.
    anonymous: Vec<Url>,
    pub(super) proxy: Option<String>,
    pub(super) no_proxy: Option<String>,
    /// Further authorities to trust, in PEM.
    pub(super) certificates: Vec<String>,
    pub(super) insecure: bool,
}

impl Sources {
    pub(super) fn new(language: Language) -> Self {
        let (main, others, built_in, authorizations, proxy, no_proxy, certificates, insecure) =
            Default::default();
        let anonymous = Vec::new();
        Self {
            language,
            main,
            others,
            built_in,
            authorizations,
            anonymous,
            proxy,
            no_proxy,
            certificates,
            insecure,
        }
    }

    /// A file that cannot be read adds nothing, as for npm and pip.
    pub(super) fn trust_file(&mut self, path: &str) {
        self.certificates
            .extend(std::fs::read_to_string(path).ok().filter(|pem| !self.certificates.contains(pem)));
    }

    /// Parses a registry's address, and moves any credentials out of it.
    pub fn address(&mut self, text: &str) -> Result<Url> {
        let parsed = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The text is not quoted, since it may hold a password.
        let mut url = parsed.context("a registry's address is not an http or https URL")?;
        if !url.path().ends_with('/') {
            url.set_path(&format!("{}/", url.path()));
        }
        if !url.username().is_empty() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            let _ = url.set_username("").and(url.set_password(None));
            self.authorizations.insert(prefix(&url).into(), format!("Basic {}", BASE64.encode(&pair)));
        }
        Ok(url)
    }

    /// The same, with the registries that one server names. Each credential stays with the address that it is for.
    pub fn with(mut self, install: &Install) -> Result<Self> {
        let own: Vec<_> = self.urls().map(Url::origin).collect();
        if let Some(text) = &install.registry {
            self.main = Some(self.address(text)?);
        }
        // Indexes are searched in the order of their names, and the user's are numbered from 000.
        let indexes = install.indexes.iter().enumerate().map(|(rank, text)| (format!("+{rank:03}"), text));
        let scopes = install.scopes.iter().map(|(scope, text)| (scope.clone(), text));
        let others: Vec<_> =
            if self.language == Language::Node { scopes.collect() } else { indexes.collect() };
        for (name, text) in others {
            let url = self.address(text)?;
            self.others.insert(name, url);
        }
        let is_exposed = |url: &&Url| {
            url.scheme() == "http" && !own.contains(&url.origin()) && !url.host_str().is_some_and(is_loopback)
        };
        self.anonymous = self.urls().filter(is_exposed).cloned().collect();
        Ok(self)
    }

    pub fn effective(&self) -> Option<&Url> {
        self.main.as_ref().or(self.built_in.as_ref())
    }

    fn urls(&self) -> impl Iterator<Item = &Url> {
        self.effective().into_iter().chain(self.others.values())
    }

    /// What tells these registries from others in the cache.
    pub fn identity(&self) -> String {
        format!(
            "{:?}",
            (
                self.main.as_ref().map(Url::as_str),
                self.others.iter().map(|(name, url)| (name, url.as_str())).collect::<Vec<_>>()
            )
        )
    }

    /// What the gateway relays to.
    pub fn registries(&self) -> Registries {
        let registry = |url: &Url| {
            // Sorted, so the last that matches is the longest.
            let authorization =
                self.authorizations.iter().rfind(|(start, _)| prefix(url).starts_with(*start));
            Registry {
                url: url.clone(),
                authorization: authorization
                    .filter(|_| !self.anonymous.contains(url))
                    .map(|(_, header)| header.clone()),
                follow_file_links: self.language == Language::Python,
            }
        };
        Registries {
            list: self.urls().map(registry).collect(),
            proxy: self.proxy.clone(),
            no_proxy: self.no_proxy.clone(),
            certificates: self.certificates.clone(),
            insecure: self.insecure,
        }
    }

    /// Each registry's host, and what a manifest writes instead. Loopback is nobody's in particular.
    pub fn placeholders(&self) -> BTreeMap<String, String> {
        let placeholder = if self.language == Language::Node { "$NPM_REGISTRY" } else { "$PYPI_INDEX" };
        let hosts = self.urls().chain(&self.built_in).filter_map(Url::host_str);
        let named = hosts.filter(|host| !is_loopback(host));
        named.map(|host| (host.into(), placeholder.into())).collect()
    }
}

fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "[::1]")
}

/// `//host:port/path/`.
fn prefix(url: &Url) -> &str {
    &url.as_str()[url.scheme().len() + 1..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_without_tls_only_where_the_user_has_it_so() {
        let is_sent = |own: &str, named: &str| {
            let mut sources = Sources::new(Language::Node);
            sources.main = Some(sources.address(own).unwrap());
            let install = Install { registry: Some(named.into()), ..Install::default() };
            sources.with(&install).unwrap().registries().list[0].authorization.is_some()
        };
        assert!(is_sent("https://me:p@mirror.test", "https://mirror.test/team"));
        assert!(is_sent("http://me:p@mirror.test", "http://mirror.test/team"));
        assert!(!is_sent("https://me:p@mirror.test", "http://mirror.test/team"));
    }

    #[test]
    fn credentials_leave_the_address_and_stay_with_their_registry() {
        let mut sources = Sources::new(Language::Node);
        sources.main = Some(sources.address("https://me:p%40ss@mirror.test/npm").unwrap());
        let other = sources.address("https://mirror.test/npm-public").unwrap();
        sources.others.insert("@open".into(), other);

        let list = sources.registries().list;
        assert_eq!(list[0].url.as_str(), "https://mirror.test/npm/");
        assert_eq!(list[0].authorization.as_deref(), Some("Basic bWU6cEBzcw=="));
        assert_eq!(list[1].authorization, None);
        assert_eq!(sources.placeholders(), [("mirror.test".into(), "$NPM_REGISTRY".into())].into());
    }
}
