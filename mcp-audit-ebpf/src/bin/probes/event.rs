//! The event being built, and the filter that decides whether there is one.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, HashMap, PerCpuArray};
use aya_log_ebpf::debug;
use mcp_audit_common::{Account, Argument, Field, Header, Rule, SERVERS, TEXT_BYTES};

use crate::kernel::{self, Kernel, Task, User, errno, opaque};
use crate::pids;

/// From a followed cgroup's id to its server's account.
#[map]
pub(crate) static CGROUPS: HashMap<u64, u32> = HashMap::with_max_entries(SERVERS, 0);

#[map]
pub(crate) static ACCOUNTS: Array<Account<u64>> = Array::with_max_entries(SERVERS, BPF_F_MMAPABLE);

/// A program can be preempted, but the kernel never runs it twice at once on one CPU. So each has its own.
#[map]
static EVENTS: PerCpuArray<Event> = PerCpuArray::with_max_entries(Program::Uring as u32 + 1, 0);

#[derive(Clone, Copy)]
pub(crate) enum Program {
    Calls,
    Fork,
    Exec,
    Exit,
    Uring,
}

/// How deep a followed cgroup may be. The ones nested in it may be at any depth.
pub(crate) const CGROUP_LEVELS: i32 = 32;
pub(crate) const PATH_MAX: usize = 4096;
/// The most that one write may add to the text. The buffer has this much beyond [`TEXT_BYTES`].
pub(crate) const WRITE_BYTES: usize = 8 << 10;
pub(crate) const AT_FDCWD: i32 = -100;

/// A mount and a directory entry, as the kernel's `struct path`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub mount: Kernel,
    pub entry: Kernel,
}

#[repr(C)]
pub(crate) struct Event {
    arguments: [u64; 8],
    pub result: i64,
    pub rule: Rule,
    /// With the pid, these tell one run of one program from every other.
    pub process: [u64; 2],
    pub root: Place,
    pub working: Place,
    descriptors: Kernel,
    descriptor_count: u64,
    pub header: Header,
    pub text: [u8; TEXT_BYTES + WRITE_BYTES],
}

/// Declares a function that the verifier checks once, and not at every call. That keeps the loops in
/// them within its limits, and loading quick. Such a function takes only a nullable pointer and integers.
macro_rules! verified_once {
    ($(#[$about:meta])* $visibility:vis fn $name:ident($event:ident $(, $argument:ident: $type:ty)*) $body:block) => {
        $(#[$about])*
        #[inline(always)]
        $visibility fn $name(event: &mut $crate::event::Event $(, $argument: $type)*) {
            #[inline(always)]
            fn body($event: &mut $crate::event::Event $(, $argument: $type)*) $body

            #[inline(never)]
            #[unsafe(export_name = stringify!($name))]
            extern "C" fn global(event: *mut $crate::event::Event $(, $argument: u64)*) -> i32 {
                // SAFETY: the one caller, below, passes an exclusive reference.
                if let Some(event) = unsafe { event.as_mut() } {
                    body(event $(, $crate::kernel::Word::from_word($argument))*);
                }
                0
            }
            global(event $(, $crate::kernel::Word::to_word($argument))*);
        }
    };
}
pub(crate) use verified_once;

/// The server that the current thread belongs to.
#[inline(always)]
pub(crate) fn server() -> Option<u32> {
    // SAFETY: the helpers take no pointers.
    unsafe {
        server_of(helpers::bpf_get_current_cgroup_id(), |level| {
            helpers::bpf_get_current_ancestor_cgroup_id(level)
        })
    }
}

/// The server of a cgroup, or else of its outermost ancestor that has one.
#[inline(always)]
pub(crate) fn server_of(cgroup: u64, ancestor_at: impl Fn(i32) -> u64) -> Option<u32> {
    // SAFETY: the map's values are integers, copied at once.
    let followed = |cgroup: u64| unsafe { CGROUPS.get(cgroup).copied() };
    if let Some(server) = followed(cgroup) {
        return Some(server);
    }
    for level in 1..CGROUP_LEVELS {
        let ancestor = ancestor_at(level);
        if ancestor == 0 || ancestor == cgroup {
            break;
        }
        if let Some(server) = followed(ancestor) {
            return Some(server);
        }
    }
    None
}

#[inline(always)]
pub(crate) fn add(counter: *mut u64, amount: u64) {
    use core::intrinsics::{AtomicOrdering, atomic_xadd};
    // SAFETY: every caller passes a part of an array map, which lives as long as the program.
    unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::Relaxed }>(counter, amount) };
}

/// Adds one to a counter in the account of an event's server.
macro_rules! count {
    ($event:expr, $counter:ident) => {
        if let Some(account) = $event.account() {
            let offset = core::mem::offset_of!(mcp_audit_common::Account<u64>, $counter);
            $crate::event::add(account.wrapping_byte_add(offset).cast(), 1);
        }
    };
}
pub(crate) use count;

verified_once! {
    /// Counts a pointer that could not be read, unless the kernel did not read it either.
    pub(crate) fn unreadable(event) {
        if !matches!(event.header.error, errno::FAULT | errno::INVAL | errno::NOSYS) {
            count!(event, unreadable);
            debug!(event, target: "mcp_audit::probes", "process {}: unreadable argument of call {}", event.header.pid, event.header.call);
        }
    }
}

impl Event {
    /// Starts an event, if the current thread belongs to a server.
    #[inline(always)]
    pub(crate) fn begin(task: Task, program: Program, kind: u8) -> Option<&'static mut Self> {
        let server = server()?;
        // SAFETY: nothing else uses this program's entry on this CPU, and the epoch is one aligned word.
        let (event, epoch) = unsafe {
            let epoch = (&raw const (*ACCOUNTS.get_ptr(server)?).epoch).read_volatile();
            (&mut *EVENTS.get_ptr_mut(program as u32)?, epoch as u32)
        };
        let pid = pids::ours(Kernel::task, task.0.get(Field::TaskTgid));
        let header = &mut event.header;
        (header.server, header.epoch, header.pid, header.kind) = (server, epoch, pid, kind);
        (header.length, header.marks, header.call, header.flags) = (0, 0, 0, 0);
        (header.error, header.first, header.second) = (0, 0, 0);
        event.note_surroundings(task);
        Some(event)
    }

    /// A thread that is exiting may have lost these already, and then has no use for them.
    #[inline(always)]
    fn note_surroundings(&mut self, Task(task): Task) -> Option<()> {
        self.process = [task.follow(Field::TaskLeader)?.get(Field::TaskStart), task.get(Field::TaskExecs)];
        let folders = task.follow(Field::TaskFolders)?;
        let place =
            |mount, entry| Place { mount: Kernel(folders.get(mount)), entry: Kernel(folders.get(entry)) };
        self.root = place(Field::RootMount, Field::RootEntry);
        self.working = place(Field::WorkingMount, Field::WorkingEntry);
        let table = task.follow(Field::TaskFiles)?.follow(Field::FilesTable)?;
        self.descriptor_count = table.get::<u32>(Field::TableSize).into();
        self.descriptors = Kernel(table.get(Field::TableFiles));
        Some(())
    }

    #[inline(always)]
    pub(crate) fn set_call(&mut self, task: Task, call: u32) {
        self.header.call = call as u16;
        self.rule = kernel::rule(call).unwrap_or(Rule::IGNORE);
        task.copy_arguments(&mut self.arguments);
        self.arguments[Argument::WORKING_FOLDER.0 as usize] = AT_FDCWD as u64;
    }

    #[inline(always)]
    pub(crate) fn set_result(&mut self, task: Task, result: i64) {
        // A call that seccomp kills for leaves its own number where its result would be.
        self.result = if task.is_killed_by_seccomp() { -i64::from(errno::PERM) } else { result };
        let error = self.result.wrapping_neg() as u64;
        self.header.error = if error <= errno::MAX.into() { error as u32 } else { 0 };
    }

    #[inline(always)]
    pub(crate) fn argument(&self, argument: Argument) -> u64 {
        self.arguments[usize::from(argument.0 & 7)]
    }

    #[inline(always)]
    pub(crate) fn account(&self) -> Option<*mut Account<u64>> {
        ACCOUNTS.get_ptr_mut(self.header.server)
    }

    /// The `struct file` behind a descriptor.
    #[inline(always)]
    pub(crate) fn file(&self, descriptor: u32) -> Option<Kernel> {
        if u64::from(descriptor) >= opaque(&self.descriptor_count) {
            return None;
        }
        let file = opaque(&self.descriptors).pointer_at(u64::from(descriptor) * 8);
        (!file.is_null()).then_some(file)
    }

    /// The length of the text, in a form that the verifier can bound.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        opaque(&self.header.length) as usize & (TEXT_BYTES - 1)
    }

    /// Where the next write goes. There is room for [`WRITE_BYTES`].
    #[inline(always)]
    pub(crate) fn end(&mut self) -> *mut u8 {
        self.text.as_mut_ptr().wrapping_add(self.length())
    }

    /// Whether a whole path, and what closes a name, would still fit.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.length() < TEXT_BYTES - PATH_MAX - 512
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, byte: u8) {
        // SAFETY: `end` leaves room.
        unsafe { self.end().write(byte) };
        self.header.length += 1;
    }

    /// Appends a string and its NUL, and returns how many bytes that is, or 0 if it cannot be read.
    #[inline(always)]
    pub(crate) fn push_user_string(&mut self, string: User) -> u32 {
        // SAFETY: `end` leaves room.
        let length =
            unsafe { helpers::bpf_probe_read_user_str(self.end().cast(), PATH_MAX as u32, string.0 as _) };
        // Older kernels, 6.1 among them, count an empty string's NUL as no bytes at all.
        self.advance(if length == 0 { 1 } else { length })
    }

    /// The same for the kernel's string of at most `LIMIT` bytes.
    #[inline(always)]
    pub(crate) fn push_kernel_string<const LIMIT: usize>(&mut self, string: Kernel) -> u32 {
        // SAFETY: `end` leaves room.
        let length =
            unsafe { helpers::bpf_probe_read_kernel_str(self.end().cast(), LIMIT as u32, string.0 as _) };
        self.advance(length)
    }

    #[inline(always)]
    fn advance(&mut self, length: i64) -> u32 {
        // The maximum of 0 and the length, without a branch for the verifier to follow both ways.
        let length = (length & !(length >> 63)) as u32;
        self.header.length += length;
        length
    }
}
