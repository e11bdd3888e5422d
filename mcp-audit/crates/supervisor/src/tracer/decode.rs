//! Turns the probes' records into events.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use mcp_audit_common::{Header, kind, mark};
use mcp_audit_model::evidence::{
    Action, Address, Event, Exec, FileId, Losses, SocketOperation, Stream, Time,
};
use mcp_audit_model::manifest::{Access, Outcome, Privilege, SocketKind};

use super::architecture;
use super::calls::Meaning;
use super::text::{Text, resolve};

/// Module loaders check thousands of paths in these folders, and nothing sensitive is kept there.
const MODULE_FOLDERS: [&str; 2] = ["/node_modules/", "/site-packages/"];

pub(super) struct Record<'a> {
    pub header: Header,
    /// The header and the text.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    pub(super) fn first(bytes: &'a [u8]) -> Option<Self> {
        let head = bytes.get(..size_of::<Header>())?;
        // SAFETY: the slice is as long as a header, which holds only integers.
        let header = unsafe { head.as_ptr().cast::<Header>().read_unaligned() };
        Some(Self { header, bytes: bytes.get(..head.len() + header.length as usize)? })
    }

    pub(super) fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::first(bytes).inspect(|record| bytes = &bytes[record.bytes.len()..]))
    }

    pub(super) fn text(&self) -> Text<'a> {
        Text::new(&self.bytes[size_of::<Header>()..])
    }

    /// Emits what happened, and says whether any of it was cut.
    pub(super) fn events(&self, mut emit: impl FnMut(Event)) -> bool {
        let (Header { time, pid, .. }, mut text, outcome) = (self.header, self.text(), self.outcome());
        self.actions(&mut text, |action| emit(Event { time: Time(time), pid, action, outcome }));
        text.cut || self.is_marked(mark::ARGUMENTS_CUT)
    }

    pub(super) fn is_about_a_file(&self) -> bool {
        matches!(self.meaning(), Some(Meaning::Open { .. } | Meaning::File(_) | Meaning::Symlink))
    }

    fn meaning(&self) -> Option<Meaning> {
        let call = architecture::by_number().get(usize::from(self.header.call))?.as_ref();
        call.filter(|_| self.header.kind == kind::CALL).map(|call| call.meaning)
    }

    fn is_marked(&self, mark: u8) -> bool {
        self.header.marks & mark != 0
    }

    fn outcome(&self) -> Outcome {
        match (self.header.error as i32, self.meaning()) {
            (0, _) | (libc::EINPROGRESS | libc::EALREADY | libc::EISCONN, Some(Meaning::Socket(_))) => {
                Outcome::Allowed
            }
            // `readlink` and `getxattr` found the file, and it is no link or has no such attribute.
            (libc::EINVAL | libc::ENODATA, Some(Meaning::File(Access::Check))) => Outcome::Allowed,
            (libc::EPERM | libc::EACCES | libc::EROFS | libc::ENOSYS, _) => Outcome::Denied,
            (_, Some(Meaning::Privileged(_))) => Outcome::Failed,
            (libc::ENOENT | libc::ENOTDIR, _) => Outcome::Missing,
            _ => Outcome::Failed,
        }
    }

    /// What was done: usually one thing, but an open can both read and write.
    fn actions(&self, text: &mut Text, mut emit: impl FnMut(Action)) {
        let file = |path, access, to| Action::File { path, access, id: None, to };
        match (self.header.kind, self.meaning()) {
            (kind::FORK, _) => emit(Action::Fork { child: self.header.first }),
            (kind::EXIT, _) => emit(Action::Exit),
            (kind::EXEC, _) => emit(Action::Exec(self.exec(text))),
            (kind::FOREIGN, _) => emit(Action::Privileged(Privilege::ForeignSyscall)),
            (_, Some(Meaning::Privileged(privilege))) => emit(Action::Privileged(privilege)),
            (_, Some(Meaning::FailedExec)) => emit(Action::Exec(self.program(text.name(), text.strings()))),
            (_, Some(Meaning::Socket(operation))) => self.socket(operation, text).into_iter().for_each(emit),
            (_, Some(Meaning::Open { implied })) => {
                let (path, id) = (text.name(), self.file_id());
                for &access in self.accesses(self.header.flags as i32 | implied) {
                    emit(Action::File { path: path.clone(), access, id, to: None });
                }
            }
            (_, Some(Meaning::Symlink)) => {
                let (target, _, link) = (text.string(), text.walk(), text.name());
                emit(file(resolve(resolve(link.clone(), ".."), &target), Access::Link, Some(link)));
            }
            (_, Some(Meaning::File(access))) => {
                let path = text.name();
                if access != Access::Check || !MODULE_FOLDERS.iter().any(|folder| path.contains(folder)) {
                    emit(file(
                        path,
                        access,
                        matches!(access, Access::Rename | Access::Link).then(|| text.name()),
                    ));
                }
            }
            (_, None) => {}
        }
    }

    fn accesses(&self, flags: i32) -> &'static [Access] {
        let has = |wanted: i32| flags & wanted == wanted;
        let starts_empty = has(libc::O_TRUNC) || has(libc::O_CREAT | libc::O_EXCL) || has(libc::O_TMPFILE);
        match flags & libc::O_ACCMODE {
            // An open folder is only a handle. Listing it is a call of its own.
            _ if has(libc::O_PATH) || self.is_marked(mark::FOLDER) => &[Access::Check],
            _ if starts_empty => &[Access::Write],
            _ if has(libc::O_DIRECTORY) => &[Access::List],
            libc::O_RDONLY if !has(libc::O_CREAT) => &[Access::Read],
            libc::O_WRONLY => &[Access::Write],
            _ => &[Access::Read, Access::Write],
        }
    }

    /// As `stat` would give it. The kernel keeps a device's minor number in the low 20 bits.
    fn file_id(&self) -> Option<FileId> {
        let Header { first: device, second: inode, .. } = self.header;
        (device != 0).then(|| FileId { device: libc::makedev(device >> 20, device & 0xf_ffff), inode })
    }

    fn program(&self, path: String, args: Vec<String>) -> Exec {
        let is_network = |descriptor: u8| self.is_marked(mark::NETWORK_STDIN << descriptor);
        Exec {
            path,
            image: String::new(),
            args,
            parent: self.header.first,
            stdio: [0, 1, 2]
                .map(|descriptor| if is_network(descriptor) { Stream::Network } else { Stream::Other }),
            inner_pid: self.header.second as u32,
        }
    }

    fn exec(&self, text: &mut Text) -> Exec {
        let (name, folder, image, mut args) = (text.string(), text.walk(), text.walk(), text.strings());
        let is_script = self.is_marked(mark::SCRIPT);
        // The kernel has replaced the first argument with the interpreter, its option and the script's name.
        if is_script && let Some(others) = args.iter().skip(1).position(|argument| *argument == name) {
            args.drain(..=others);
        }
        let path = match (self.is_marked(mark::BY_DESCRIPTOR), is_script) {
            (false, _) => resolve(folder, &name),
            (true, false) => image.clone(),
            // What follows `/dev/fd/N/`.
            (true, true) => resolve(folder, name.splitn(5, '/').nth(4).unwrap_or_default()),
        };
        Exec { image, ..self.program(path, args) }
    }

    fn socket(&self, operation: SocketOperation, text: &mut Text) -> Option<Action> {
        let (address, own_family) = (text.bytes(self.header.first as usize), self.header.second as i32);
        let family = match u16::from_ne_bytes(*address.first_chunk()?).into() {
            // To `connect` this means "disconnect". The others take it for the socket's own family.
            libc::AF_UNSPEC if operation != SocketOperation::Connect => own_family,
            family => family,
        };
        let address = match family {
            libc::AF_INET => inet::<4>(address, 4)?,
            libc::AF_INET6 => inet::<16>(address, 8)?,
            libc::AF_UNIX => Address::Unix(unix(&address[2..], text.walk())),
            _ => return None,
        };
        let transport = match (own_family, self.header.flags as i32) {
            (libc::AF_UNIX, _) => SocketKind::Unix,
            (_, libc::IPPROTO_TCP | libc::IPPROTO_MPTCP) => SocketKind::Tcp,
            (_, libc::IPPROTO_UDP) => SocketKind::Udp,
            _ => SocketKind::Other,
        };
        Some(Action::Socket { operation, transport, address })
    }
}

/// A `sockaddr_in` or `sockaddr_in6`, whose host is `LENGTH` bytes at `offset`.
fn inet<const LENGTH: usize>(address: &[u8], offset: usize) -> Option<Address>
where
    IpAddr: From<[u8; LENGTH]>,
{
    let host = IpAddr::from(*address.get(offset..)?.first_chunk()?);
    let port = u16::from_be_bytes(*address[2..].first_chunk()?);
    Some(Address::Inet(SocketAddr::new(host.to_canonical(), port)))
}

fn unix(path: &[u8], working_folder: String) -> String {
    match path {
        // A bind with no name asks the kernel to choose an abstract one.
        [] => "@".to_owned(),
        [0, name @ ..] => format!("@{}", String::from_utf8_lossy(name).trim_end_matches('\0')),
        _ => resolve(working_folder, &Text::new(path).string()),
    }
}

/// The events in `records`, oldest first, and `losses` with those that were cut added.
pub fn events(records: &[u8], mut losses: Losses) -> (Vec<Event>, Losses) {
    let (mut events, mut exited) = (Vec::new(), HashSet::new());
    for record in Record::all(records) {
        match record.header.kind {
            // Two threads that end together can each take themselves for the last.
            kind::EXIT if !exited.insert(record.header.pid) => continue,
            kind::FORK => drop(exited.remove(&record.header.first)),
            _ => {}
        }
        losses.cut += u64::from(record.events(|event| events.push(event)));
    }
    events.sort_by_key(|event| event.time);
    (events, losses)
}
