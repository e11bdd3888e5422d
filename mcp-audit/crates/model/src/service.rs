//! The real services that an audit can give a server, if the host has them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    Postgres,
    Mysql,
    Redis,
    Chromium,
}

/// The program of each service that there is, by its path in a sandbox.
pub type Services = BTreeMap<Service, String>;

impl Service {
    pub const ALL: [Self; 4] = [Self::Postgres, Self::Mysql, Self::Redis, Self::Chromium];

    pub fn name(self) -> &'static str {
        ["postgres", "mysql", "redis", "chromium"][self as usize]
    }

    /// Where a database usually listens.
    pub fn port(self) -> Option<u16> {
        [5432, 3306, 6379].get(self as usize).copied()
    }

    /// The Debian package that supplies it.
    pub fn package(self) -> &'static str {
        ["postgresql", "mariadb-server-core", "redis-server", "chromium"][self as usize]
    }
}
