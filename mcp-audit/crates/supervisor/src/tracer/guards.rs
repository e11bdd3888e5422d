//! Gives the cgroup programs each cgroup's rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use aya::maps::lpm_trie::Key;
use aya::maps::{self, Array, LpmTrie, MapData};
use mcp_audit_common::{ANY_PORT, Destination, Guard, NO_PORT, NameHash, Ports, SERVERS, mode, range};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::evidence::Time;
use mcp_audit_model::watch::Permits;

use super::TracerError;
use super::layouts::{ADMITTED_LIMIT, Bytes};
use super::probes::{Probes, failure};
use super::slot::Slot;

/// How many entries each map has, for all cgroups together.
pub(super) const SIZES: [(&str, u32); 4] =
    [("GUARDS", SERVERS), ("RANGES", 1 << 17), ("NAMES", 1 << 17), ("ADMITTED", ADMITTED_LIMIT)];
const DNS_PORT: u16 = 53;
/// How long connections wait for their rules. It outlasts any wait for an engine, and matters once the agent has died.
const DELAY_LIMIT: Duration = Duration::from_secs(150);

/// The keys that one cgroup's rules were put under.
#[derive(Default)]
struct Installed {
    policy: u32,
    ranges: Vec<Key<Bytes<Destination>>>,
    names: Vec<u64>,
    names_digest: u64,
    /// The rules that hold until these are applied.
    replaced: Option<Box<Installed>>,
}

pub struct Guards {
    is_on: bool,
    seeds: [u64; 2],
    guards: Array<MapData, Bytes<Guard>>,
    ranges: LpmTrie<MapData, Bytes<Destination>, u32>,
    names: maps::HashMap<MapData, u64, Ports>,
    admitted: maps::HashMap<MapData, Bytes<Destination>, u8>,
    installed: HashMap<Slot, Installed>,
    last_policy: u32,
    /// Whether the kernel may have admitted addresses for a policy that is gone.
    has_leftovers: bool,
}

impl Guards {
    pub(super) fn open(probes: &mut Probes, is_on: bool) -> Result<Self, TracerError> {
        Ok(Self {
            is_on,
            seeds: probes.seeds,
            guards: probes.take_map("GUARDS")?,
            ranges: probes.take_map("RANGES")?,
            names: probes.take_map("NAMES")?,
            admitted: probes.take_map("ADMITTED")?,
            installed: HashMap::new(),
            last_policy: 0,
            has_leftovers: false,
        })
    }

    /// Keeps a cgroup's connections waiting, for as long as it takes to find its rules.
    pub fn delay(&mut self, slot: Slot) {
        self.set(slot, mode::PENDING);
    }

    /// Puts rules in place, without applying them yet. If that fails, those that it has stay as they are.
    pub fn install(&mut self, slot: Slot, permits: &Permits) -> Result<(), TracerError> {
        self.last_policy += 1;
        let mut new = Installed {
            policy: self.last_policy,
            names_digest: digest_of_names(permits),
            ..Installed::default()
        };
        if let Err(error) = self.write(&mut new, permits) {
            self.erase(new);
            return Err(error);
        }
        new.replaced = self.installed.remove(&slot).map(Box::new);
        self.installed.insert(slot, new);
        Ok(())
    }

    fn write(&mut self, installed: &mut Installed, permits: &Permits) -> Result<(), TracerError> {
        let policy = installed.policy;
        let ranges = permits.ranges.iter().map(|&(network, port)| (network, port, range::APPROVED));
        let resolvers = permits.resolvers.iter().map(|&address| (address.into(), DNS_PORT, range::RESOLVER));
        for (network, port, why) in ranges.chain(resolvers) {
            let bits = u32::from(128 - network.max_prefix_len() + network.prefix_len());
            let key = Key::new(Destination::HEAD_BITS + bits, Bytes::new(policy, network.network(), port));
            installed.ranges.push(key);
            self.ranges.insert(&key, why, 0).map_err(failure("allow a range of addresses"))?;
        }
        let mut names = BTreeMap::<u64, Vec<u32>>::new();
        for (name, port) in &permits.names {
            names.entry(hash(self.seeds, policy, name)).or_default().push((*port).into());
        }
        for (key, mut ports) in names {
            // Sorted, "any port" is never among those that do not fit.
            const { assert!(ANY_PORT == 0) };
            ports.sort_unstable();
            ports.dedup();
            let ports: Ports = std::array::from_fn(|index| ports.get(index).copied().unwrap_or(NO_PORT));
            installed.names.push(key);
            self.names.insert(key, ports, 0).map_err(failure("allow a host name"))?;
        }
        Ok(())
    }

    /// Applies the installed rules. In a dry run, refusals are only reported.
    pub fn apply(&mut self, slot: Slot, dry_run: bool) {
        self.set(slot, if dry_run { mode::DRY_RUN } else { mode::ENFORCE });
        if let Some(replaced) = self.installed.get_mut(&slot).and_then(|installed| installed.replaced.take())
        {
            self.erase(*replaced);
        }
    }

    /// Allows an address, as the kernel does by itself for an answer that comes after the rules.
    pub fn admit(&mut self, slot: Slot, address: IpAddr, port: u16) {
        if let Some(installed) = self.installed.get(&slot) {
            note(self.admitted.insert(Bytes::new(installed.policy, address, port), 1, 0));
        }
    }

    /// Lets a cgroup connect anywhere.
    pub fn lift(&mut self, slot: Slot) {
        let installed = self.installed.remove(&slot);
        self.set(slot, mode::OPEN);
        installed.into_iter().for_each(|installed| self.erase(installed));
    }

    fn erase(&mut self, Installed { ranges, names, replaced, .. }: Installed) {
        // A range that was listed twice is gone the second time, and the last key may not have fitted.
        ranges.iter().for_each(|key| drop(self.ranges.remove(key)));
        names.iter().for_each(|key| drop(self.names.remove(key)));
        replaced.into_iter().for_each(|replaced| self.erase(*replaced));
        self.has_leftovers = true;
    }

    pub(super) fn tidy(&mut self) {
        if std::mem::take(&mut self.has_leftovers) {
            let live: HashSet<u32> = self.installed.values().map(|installed| installed.policy).collect();
            let keys = self.admitted.keys().take(ADMITTED_LIMIT as usize).flatten();
            let dead: Vec<_> = keys.filter(|key| !live.contains(&key.0.policy)).collect();
            dead.iter().for_each(|key| note(self.admitted.remove(key)));
        }
    }

    fn set(&mut self, slot: Slot, mode: u32) {
        if self.is_on {
            let (policy, names) = self.installed.get(&slot).map_or((0, 0), |it| (it.policy, it.names_digest));
            let Time(until) = Time::now().after(DELAY_LIMIT);
            note(self.guards.set(slot.0, Bytes(Guard { mode, policy, until, names }), 0));
        }
    }
}

/// For changes that a map of this kind and size cannot refuse.
fn note(result: Result<(), maps::MapError>) {
    if let Err(error) = result {
        log::debug!("cannot change a map of rules: {error}");
    }
}

/// It is the same in every run, unlike the keys of the names.
pub(super) fn digest_of_names(permits: &Permits) -> u64 {
    let names: BTreeSet<String> =
        permits.names.iter().map(|(name, port)| format!("{name} {port}\n")).collect();
    u64::from_str_radix(&sha256(String::from_iter(names).as_bytes())[..16], 16).expect("a digest is in hex")
}

fn hash(seeds: [u64; 2], policy: u32, name: &str) -> u64 {
    let parent = name.strip_prefix("*.");
    let mut hash = NameHash::new(seeds, policy, parent.is_some());
    for label in parent.unwrap_or(name).split('.').chain([""]) {
        hash.add(label.len() as u8);
        label.bytes().for_each(|byte| hash.add(byte));
    }
    hash.value
}
