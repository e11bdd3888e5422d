//! Attaches the programs that see a cgroup's packets and connects.
//!
//! They go on a folder above the followed cgroups, so that a new one is covered from the start. There they
//! let the traffic of every cgroup that is not followed pass unread.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use aya::Ebpf;
use aya::programs::links::FdLink;
use aya::programs::{CgroupAttachMode, CgroupSkb, CgroupSkbAttachType, CgroupSockAddr, Program};
use mcp_audit_model::evidence::Time;

use super::error::Cause;
use super::probes::failure;
use super::{TracerError, cgroup_id};

const PACKETS: [&str; 2] = ["packet_in", "packet_out"];
const CALLS: [&str; 4] = ["connect_v4", "connect_v6", "send_v4", "send_v6"];
/// A link takes no flags, and always shares its cgroup with other programs.
const AS_LINK: CgroupAttachMode = CgroupAttachMode::Single;

pub(super) struct Taps {
    programs: Vec<&'static str>,
    attached: Vec<Tap>,
    /// Where links are pinned, if they are to outlive us.
    pins: Option<PathBuf>,
}

struct Tap {
    folder: PathBuf,
    id: u64,
    since: Time,
    _links: Vec<FdLink>,
}

impl Taps {
    pub(super) fn load(object: &mut Ebpf, guards: bool, pins: Option<PathBuf>) -> Result<Self, TracerError> {
        let programs: Vec<_> = PACKETS.into_iter().chain(CALLS.into_iter().filter(|_| guards)).collect();
        for name in &programs {
            let loaded = match program(object, name) {
                Program::CgroupSkb(program) => program.load(),
                other => <&mut CgroupSockAddr>::try_from(other).and_then(CgroupSockAddr::load),
            };
            loaded.map_err(failure(format!("load the cgroup program {name}")))?;
        }
        Ok(Self { programs, attached: Vec::new(), pins })
    }

    /// Since when a folder has been covered, which is now if it was not.
    pub(super) fn cover(&mut self, object: &mut Ebpf, folder: &Path) -> Result<Time, TracerError> {
        if let Some(tap) = self.attached.iter().find(|tap| folder.starts_with(&tap.folder) && tap.is_there())
        {
            return Ok(tap.since);
        }
        let opened = cgroup_id(folder).and_then(|id| Ok((id, File::open(folder)?)));
        let (id, cgroup) = opened.map_err(|cause| TracerError::Cgroup { path: folder.into(), cause })?;
        let links = self.programs.iter().map(|name| {
            attach(program(object, name), &cgroup, self.pin(id, name))
                .map_err(failure(format!("attach {name} to {}", folder.display())))
        });
        let tap =
            Tap { _links: links.collect::<Result<_, _>>()?, folder: folder.into(), id, since: Time::now() };
        let since = tap.since;
        self.attached.push(tap);
        Ok(since)
    }

    pub(super) fn tidy(&mut self) {
        for gone in self.attached.extract_if(.., |tap| !tap.is_there()).collect::<Vec<_>>() {
            // The kernel has detached it already, and what stays is removed with its folder.
            self.programs
                .iter()
                .filter_map(|name| self.pin(gone.id, name))
                .for_each(|pin| drop(fs::remove_file(pin)));
        }
    }

    fn pin(&self, cgroup: u64, program: &str) -> Option<PathBuf> {
        self.pins.as_ref().map(|folder| folder.join(format!("{cgroup}-{program}")))
    }
}

impl Tap {
    fn is_there(&self) -> bool {
        cgroup_id(&self.folder).is_ok_and(|id| id == self.id)
    }
}

fn program<'a>(object: &'a mut Ebpf, name: &str) -> &'a mut Program {
    object.program_mut(name).expect("the object has this program")
}

fn attach(program: &mut Program, cgroup: &File, pin: Option<PathBuf>) -> Result<FdLink, Cause> {
    let link: FdLink = if let Ok(program) = <&mut CgroupSkb>::try_from(&mut *program) {
        let side = program.expected_attach_type().unwrap_or(CgroupSkbAttachType::Egress);
        let link = program.attach(cgroup, side, AS_LINK)?;
        program.take_link(link)?.try_into()?
    } else {
        let program = <&mut CgroupSockAddr>::try_from(program)?;
        let link = program.attach(cgroup, AS_LINK)?;
        program.take_link(link)?.try_into()?
    };
    Ok(match pin {
        Some(path) => link.pin(path)?.into(),
        None => link,
    })
}
