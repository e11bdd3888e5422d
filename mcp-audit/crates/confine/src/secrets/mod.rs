//! The secrets among a server's settings, the stand-ins that it gets, and where each real one may go.

mod kept;
mod mask;
mod swap;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use mcp_audit_analysis::canary::Canaries;
use mcp_audit_model::manifest::{Channel, Flow};
use mcp_audit_targets::permits::{Hosts, Permits};
use mcp_audit_targets::target::secrets_in;

pub(crate) use self::kept::Secrets;
use self::kept::{Route, Secret};
pub(crate) use self::mask::Mask;
pub(crate) use self::swap::Outgoing;
use crate::grants::{Destination, Grants};
use crate::options::{NotHandedOver, Options};

/// Shorter letters or digits may be anyone's, as `admin` is.
const WORD_LENGTH: usize = 12;

impl Secrets {
    /// The same `seed` gives the same stand-ins, which a server may have stored. `is_path` knows the user's files.
    pub(crate) fn find(
        permits: Permits<'_>,
        grants: &Grants,
        options: &Options,
        is_path: impl Fn(&str) -> bool,
        seed: u64,
    ) -> Result<Self> {
        let flows = permits.phases().flat_map(|(_, facts)| &facts.flows).filter(|flow| flow.own);
        let flows_of = |name: &str| {
            let label = format!("env:{name}");
            flows.clone().filter(move |flow| flow.canary == label)
        };
        let args: Vec<_> = options.args.iter().filter(|arg| !is_path(arg)).cloned().collect();
        let env = options.env.iter().filter(|(_, value)| !is_path(value));
        let env: BTreeMap<_, _> = env.map(|(name, value)| (name.clone(), value.clone())).collect();
        let found = secrets_in(&args, &env, |name| flows_of(name).any(|flow| flow.channel.is_network()));

        let (mut secrets, mut canaries) = (Self::default(), None);
        for (name, real) in found {
            let holders = || env.iter().filter(|(_, value)| value.contains(&real));
            let is_meant = |given: &String| *given == name || holders().any(|(holder, _)| holder == given);
            if options.allowed.handed_over.iter().any(is_meant) {
                secrets.handed_over.push((name, real));
                continue;
            }
            let mut routes: Vec<_> = flows_of(&name).flat_map(|flow| routes_of(flow, grants)).collect();
            let allowed = options.allowed.secrets.iter().filter(|it| is_meant(&it.name));
            routes.extend(allowed.map(|it| Route { rule: it.rule.clone(), field: None, is_plain: false }));
            let mut around =
                args.iter().chain(holders().map(|(_, value)| value)).filter(|it| it.contains(&real));
            let is_login =
                around.any(|it| it.contains("://") && !it.contains("http://") && !it.contains("https://"));
            let is_elsewhere =
                flows_of(&name).any(|flow| matches!(flow.channel, Channel::Stream | Channel::Dns));
            if routes.is_empty() && (is_login || is_elsewhere) {
                let why = format!("{name} is not sent in an HTTP request, so no stand-in can take its place");
                bail!(NotHandedOver { name, why });
            }
            let is_all = |kind: fn(&u8) -> bool| real.as_bytes().iter().all(kind);
            if real.len() < WORD_LENGTH && (is_all(u8::is_ascii_alphabetic) || is_all(u8::is_ascii_digit)) {
                let why =
                    format!("{name} is a word or a number, which a stand-in would replace in other text too");
                bail!(NotHandedOver { name, why });
            }
            let stand_in = canaries.get_or_insert_with(|| Canaries::from_seed(seed)).give(&name);
            secrets.kept.push(Secret { name, real, stand_in, routes });
        }
        // Where one secret is a part of another, the longer is replaced first.
        secrets.kept.sort_by_key(|secret| std::cmp::Reverse(secret.real.len()));
        for name in options.allowed.secrets.iter().map(|it| &it.name).chain(&options.allowed.handed_over) {
            let is_known = is_path(name)
                || options.env.contains_key(name)
                || secrets.all().iter().any(|(known, _)| known == name);
            ensure!(is_known, "the server is given no secret called {name}; name it with --env {name} too");
        }
        Ok(secrets)
    }

    /// Each one's name and real value.
    pub(crate) fn all(&self) -> Vec<(String, String)> {
        let kept = self.kept.iter().map(|secret| (secret.name.clone(), secret.real.clone()));
        kept.chain(self.handed_over.iter().cloned()).collect()
    }

    /// An argument or a variable as the server gets it.
    pub(crate) fn disguise(&self, value: &str) -> String {
        let pairs = self.kept.iter().flat_map(|it| {
            [(it.real.clone(), it.stand_in.clone()), (swap::in_json(&it.real), it.stand_in.clone())]
        });
        String::from_utf8_lossy(&Mask::new(pairs).whole(value.as_bytes())).into_owned()
    }

    pub(crate) fn go_to(&self, place: &Destination) -> bool {
        self.kept.iter().any(|secret| secret.routes_to(place).next().is_some())
    }
}

/// A host that varies may be anyone's, so it gets no secret.
fn routes_of<'a>(flow: &'a Flow, grants: &'a Grants) -> impl Iterator<Item = Route> + 'a {
    let seen = grants.hosts.iter().filter(|grant| grant.seen_as.as_ref() == Some(&flow.to));
    let fixed = seen.filter(|grant| !matches!(grant.rule.hosts, Hosts::Any | Hosts::Beneath(_)));
    fixed.filter(|_| flow.channel == Channel::Request && flow.field.is_some()).map(|grant| Route {
        rule: grant.rule.clone(),
        field: flow.field.clone(),
        is_plain: grant.is_plain,
    })
}
