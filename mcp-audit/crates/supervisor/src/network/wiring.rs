//! Steers a namespace's traffic to the gateway's sockets. Needs root.

use std::io;
use std::net::IpAddr;
use std::os::fd::BorrowedFd;
use std::sync::{LazyLock, Mutex};

use aya::maps::SockMap;
use aya::programs::SkLookup;
use aya::{Ebpf, EbpfLoader};
use mcp_audit_model::evidence::OWN_ADDRESSES;
use mcp_audit_model::sockets::Sockets;
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::explain;

use super::{namespace, sockets};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../objects/steer.o");

/// Making a loader parses the kernel's BTF, which is slow and which this program does not need: do it once.
static LOADER: LazyLock<Mutex<EbpfLoader<'static>>> = LazyLock::new(|| {
    static OWN: ([u8; 4], [u8; 16]) = match OWN_ADDRESSES {
        [IpAddr::V4(v4), IpAddr::V6(v6)] => (v4.octets(), v6.octets()),
        _ => panic!("one own address in each family"),
    };
    let mut loader = EbpfLoader::new();
    loader.btf(None).override_global("OWN_V4", &OWN.0, true).override_global("OWN_V6", &OWN.1, true);
    Mutex::new(loader)
});

/// Whose TCP connections to loopback are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loopback {
    /// The sandbox's: its own listeners work, and other ports refuse.
    Own,
    /// The gateway's, so that a registry on the host's loopback can be fetched from.
    Steered,
}

#[derive(Debug, thiserror::Error)]
pub enum WiringError {
    #[error("cannot set up the sandbox's network namespace: {0}")]
    Namespace(#[from] io::Error),
    #[error("cannot steer the sandbox's traffic, which needs root and a kernel with sk_lookup: {0}")]
    Steering(String),
}

/// Steers until it is dropped.
pub struct Wiring {
    _program: Ebpf,
}

impl Wiring {
    /// Wires a namespace that has nothing but `lo`. Blocks for some milliseconds.
    pub fn install(netns: BorrowedFd, loopback: Loopback) -> Result<(Self, Sockets), WiringError> {
        let sockets = namespace::inside(netns, || {
            let ipv6 = namespace::enable_ipv6();
            namespace::make_everything_local(ipv6)?;
            sockets::open(ipv6)
        })?;
        let program =
            steer(netns, &sockets, loopback).map_err(|error| WiringError::Steering(explain(&*error)))?;
        Ok((Self { _program: program }, sockets))
    }
}

fn steer(
    netns: BorrowedFd,
    sockets: &Sockets,
    loopback: Loopback,
) -> Result<Ebpf, Box<dyn std::error::Error>> {
    let mut object = lock(&LOADER).load(OBJECT)?;
    let mut slots = SockMap::try_from(object.map_mut("SOCKETS").ok_or("the object has no socket map")?)?;
    slots.set(0, &sockets.tcp, 0)?;
    slots.set(1, &sockets.udp, 0)?;
    if loopback == Loopback::Steered {
        slots.set(2, &sockets.tcp, 0)?;
    }
    let program: &mut SkLookup =
        object.program_mut("steer").ok_or("the object has no program")?.try_into()?;
    program.load()?;
    program.attach(netns)?;
    Ok(object)
}
