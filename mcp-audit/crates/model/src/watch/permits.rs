//! The rules that the kernel enforces on a watched container.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Enforcement {
    Off,
    DryRun,
    On,
}

/// Where a cgroup may connect. A port of 0 is any port.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permits {
    #[serde(with = "ranges_as_text")]
    pub ranges: Vec<(IpNet, u16)>,
    /// Names whose addresses are allowed once they have been looked up. `*.` first stands for all beneath one.
    pub names: Vec<(String, u16)>,
    /// Whose answers are believed.
    pub resolvers: Vec<IpAddr>,
}

mod ranges_as_text {
    use ipnet::IpNet;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(ranges: &[(IpNet, u16)], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(ranges.iter().map(|(range, port)| (range.to_string(), port)))
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<(IpNet, u16)>, D::Error> {
        let parse = |(range, port): (String, u16)| Ok((range.parse().map_err(D::Error::custom)?, port));
        Vec::deserialize(from)?.into_iter().map(parse).collect()
    }
}
