//! What the loader tells the probes about the running kernel.

/// One more than the highest system call number that can have a [`Rule`].
pub const CALLS: usize = 512;

/// Fixed when the object is loaded, so the verifier treats every value as a constant.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    /// Keys the hash that spots repeats, so that a server cannot make two events collide. Both are odd.
    pub seeds: [u64; 2],
    pub registers: Registers,
    /// Which argument of the io_uring submission tracepoint is the request; [`ABSENT`] without one.
    pub uring_request: u32,
    pub ring_bytes: u32,
    /// Not 0 if a new cgroup that is named as engines name a container's is held.
    pub holds_containers: u32,
    /// How long the connections of a held cgroup may wait for its rules.
    pub pending_seconds: u32,
    /// The inode of the pid namespace whose numbers are reported, or 0 for the kernel's own.
    pub pid_namespace: u64,
    /// Not 0 if any rule has a [`Rule::stream`].
    pub reads_streams: u64,
    /// The BTF id of a struct that starts with a 64-bit integer, if [`CAST`] has been made a real call. Otherwise 0.
    pub cast_type: u64,
    /// Indexed by [`Field`].
    pub offsets: [u32; FIELDS.len().next_multiple_of(2)],
    /// Indexed by system call number.
    pub rules: [Rule; CALLS],
}

/// Where an architecture keeps a system call's number and arguments.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Registers {
    /// Offsets into `pt_regs`.
    pub number: u32,
    pub arguments: [u32; 6],
    /// The offset into `task_struct` of a word that marks a 32-bit call, and the bits that do.
    pub compat_word: u32,
    pub compat_mask: u32,
    /// Bits of the number that mark a call of another ABI.
    pub foreign_mask: u32,
}

/// The number of no helper. A call of it stands for one of `bpf_rdonly_cast`, a kernel function that neither rustc
/// nor aya can link to, and is unreachable unless the loader has rewritten it.
pub const CAST: u32 = 0x0ca5_7ca5;

/// The offset of something that this kernel was built without.
pub const ABSENT: u32 = u32::MAX;

/// How to read one system call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rule {
    /// One of [`probe`].
    pub probe: u8,
    pub flags: Argument,
    pub subject: Name,
    /// The new name in a rename or link.
    pub target: Name,
    /// Any of [`stream`], or 0 if its bytes are not looked at.
    pub stream: u8,
    pub unused: u8,
}

impl Rule {
    pub const IGNORE: Self = Self::new(probe::IGNORE);

    pub const fn new(probe: u8) -> Self {
        Self { probe, flags: Argument::NONE, subject: Name::NONE, target: Name::NONE, stream: 0, unused: 0 }
    }
}

/// The position of a system call's argument.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Argument(pub u8);

impl Argument {
    /// Reads as `AT_FDCWD`.
    pub const WORKING_FOLDER: Self = Self(6);
    /// Reads as 0.
    pub const NONE: Self = Self(7);
}

/// The arguments that name a file: a descriptor, and a path that may be relative to it.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name {
    pub descriptor: Argument,
    pub path: Argument,
}

impl Name {
    pub const NONE: Self = Self { descriptor: Argument::NONE, path: Argument::NONE };
}

/// The ways to read a system call.
pub mod probe {
    pub const IGNORE: u8 = 0;
    /// Returns a descriptor.
    pub const OPEN: u8 = 1;
    /// The same, with its flags at the head of a struct.
    pub const OPEN_HOW: u8 = 2;
    /// Acts on one name, or two.
    pub const PATH: u8 = 3;
    /// Asks about a name. With an empty one it asks about a descriptor, which is not recorded.
    pub const CHECK: u8 = 4;
    /// Acts on a descriptor.
    pub const DESCRIPTOR: u8 = 5;
    /// Recorded here only when it fails. The argument list follows the path.
    pub const EXEC: u8 = 6;
    pub const CONNECT: u8 = 7;
    pub const BIND: u8 = 8;
    pub const LISTEN: u8 = 9;
    pub const SEND_TO: u8 = 10;
    pub const SEND_MESSAGE: u8 = 11;
    pub const SEND_MESSAGES: u8 = 12;
    /// Recorded whatever its arguments.
    pub const PRIVILEGED: u8 = 13;
    /// Recorded if its flags ask for a namespace.
    pub const CLONE: u8 = 14;
    /// The same, with its flags at the head of a struct.
    pub const CLONE_HOW: u8 = 15;
    /// Recorded if the socket would go round the network stack.
    pub const SOCKET: u8 = 16;
    pub const URING_SETUP: u8 = 17;
    /// Changes the working folder, to which its name was relative.
    pub const CHDIR: u8 = 18;
}

/// How a call moves the bytes of the descriptor that is its first argument.
pub mod stream {
    /// The position of an empty piece that stands for some that were left out.
    pub const UNREAD: u64 = u64::MAX;
    /// Its second argument is a buffer.
    pub const BUFFER: u8 = 1;
    /// It is a list of `iovec`.
    pub const VECTOR: u8 = 2;
    /// It is a `msghdr`.
    pub const MESSAGE: u8 = 4;
    pub const OUTGOING: u8 = 8;
    /// Its flags, which may ask only for a look, are its fourth argument, or with [`MESSAGE`] its third.
    pub const MAY_PEEK: u8 = 16;
}

macro_rules! fields {
    ($($name:ident = $path:literal,)*) => {
        /// A member of a kernel struct.
        #[derive(Clone, Copy)]
        pub enum Field { $($name,)* }

        /// How BTF names each [`Field`]. A struct's name alone stands for its size, and a final `?` says
        /// that a kernel may be built without it.
        pub const FIELDS: &[&str] = &[$($path,)*];
    };
}

fields! {
    TaskPid = "task_struct.pid",
    TaskTgid = "task_struct.tgid",
    TaskParent = "task_struct.real_parent",
    TaskLeader = "task_struct.group_leader",
    TaskStart = "task_struct.start_time",
    TaskExecs = "task_struct.self_exec_id",
    TaskIds = "task_struct.thread_pid",
    TaskSignal = "task_struct.signal",
    TaskMemory = "task_struct.mm",
    TaskFolders = "task_struct.fs",
    TaskFiles = "task_struct.files",
    TaskSeccompMode = "task_struct.seccomp.mode?",
    IdsLevel = "pid.level",
    IdsNumbers = "pid.numbers",
    NumberSize = "upid",
    NumberValue = "upid.nr",
    NumberNamespace = "upid.ns",
    NamespaceInode = "pid_namespace.ns.inum",
    SignalLive = "signal_struct.live",
    MemoryArgumentsStart = "mm_struct.arg_start",
    MemoryArgumentsEnd = "mm_struct.arg_end",
    BinaryFile = "linux_binprm.file",
    BinaryName = "linux_binprm.filename",
    BinaryInterpreter = "linux_binprm.interp",
    BinaryDescriptorPath = "linux_binprm.fdpath",
    RootMount = "fs_struct.root.mnt",
    RootEntry = "fs_struct.root.dentry",
    WorkingMount = "fs_struct.pwd.mnt",
    WorkingEntry = "fs_struct.pwd.dentry",
    FilesTable = "files_struct.fdt",
    TableSize = "fdtable.max_fds",
    TableFiles = "fdtable.fd",
    FileMount = "file.f_path.mnt",
    FileEntry = "file.f_path.dentry",
    FileInode = "file.f_inode",
    FileFlags = "file.f_flags",
    FileSocket = "file.private_data",
    InodeMode = "inode.i_mode",
    InodeNumber = "inode.i_ino",
    InodeVolume = "inode.i_sb",
    VolumeDevice = "super_block.s_dev",
    EntryParent = "dentry.d_parent",
    EntryName = "dentry.d_name.name",
    MountPublic = "mount.mnt",
    MountRoot = "mount.mnt.mnt_root",
    MountParent = "mount.mnt_parent",
    MountPoint = "mount.mnt_mountpoint",
    SocketState = "socket.sk",
    SockFamily = "sock.__sk_common.skc_family",
    SockProtocol = "sock.sk_protocol",
    SockPeerPort = "sock.__sk_common.skc_dport",
    SockPeerV4 = "sock.__sk_common.skc_daddr",
    SockPeerV6 = "sock.__sk_common.skc_v6_daddr?",
    SockOwnPort = "sock.__sk_common.skc_num",
    SockOwnV4 = "sock.__sk_common.skc_rcv_saddr",
    SockOwnV6 = "sock.__sk_common.skc_v6_rcv_saddr?",
    UnixAddress = "unix_sock.addr?",
    UnixLength = "unix_address.len?",
    UnixName = "unix_address.name?",
    CgroupNode = "cgroup.kn",
    CgroupRoot = "cgroup.root",
    CgroupParentState = "cgroup.self.parent",
    StateCgroup = "cgroup_subsys_state.cgroup",
    RootHierarchy = "cgroup_root.hierarchy_id",
    NodeId = "kernfs_node.id",
    UringOpcode = "io_kiocb.opcode?",
}
