//! A Docker container's first process: it lets the kernel reap orphans, and sleeps until its stdin closes.
//!
//! mcp-audit holds that stdin, so the container ends with the run, however the run ends.
//! An image may have no shell and any C library, so the program is a static ELF file made here.

const BASE: u64 = 0x40_0000;
const MACHINE: u16 = if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 };
const HEADER_SIZE: u16 = 64;
const SEGMENT_SIZE: u16 = 56;

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const CODE: &[u8] = &[
    0x6a, 0x00, 0x6a, 0x00, 0x6a, 0x00, // push 0 three times: sa_mask, sa_restorer, sa_flags
    0x6a, 0x01,                         // push 1: sa_handler = SIG_IGN
    0xbf, 17, 0, 0, 0,                  // mov edi, SIGCHLD
    0x48, 0x89, 0xe6,                   // mov rsi, rsp
    0x31, 0xd2,                         // xor edx, edx
    0x41, 0xba, 8, 0, 0, 0,             // mov r10d, sizeof(sigset_t)
    0xb8, 13, 0, 0, 0,                  // mov eax, SYS_rt_sigaction
    0x0f, 0x05,                         // syscall
    0xbf, 4, 0, 0, 0,                   // mov edi, PR_SET_DUMPABLE
    0x31, 0xf6,                         // xor esi, esi
    0xb8, 157, 0, 0, 0,                 // mov eax, SYS_prctl
    0x0f, 0x05,                         // syscall
    0x31, 0xff,                         // xor edi, edi
    0x48, 0x89, 0xe6,                   // mov rsi, rsp
    0xba, 1, 0, 0, 0,                   // mov edx, 1
    0x31, 0xc0,                         // xor eax, eax: SYS_read
    0x0f, 0x05,                         // syscall
    0xb8, 60, 0, 0, 0,                  // mov eax, SYS_exit
    0x0f, 0x05,                         // syscall
];

#[cfg(not(target_arch = "x86_64"))]
#[rustfmt::skip]
const CODE: &[u8] = &[
    0x20, 0x00, 0x80, 0xd2, // mov x0, #1: sa_handler = SIG_IGN
    0xff, 0x7f, 0xbf, 0xa9, // stp xzr, xzr, [sp, #-16]!: sa_restorer, sa_mask
    0xe0, 0x7f, 0xbf, 0xa9, // stp x0, xzr, [sp, #-16]!: sa_handler, sa_flags
    0x20, 0x02, 0x80, 0xd2, // mov x0, #17: SIGCHLD
    0xe1, 0x03, 0x00, 0x91, // mov x1, sp
    0x02, 0x00, 0x80, 0xd2, // mov x2, #0
    0x03, 0x01, 0x80, 0xd2, // mov x3, #8: sizeof(sigset_t)
    0xc8, 0x10, 0x80, 0xd2, // mov x8, #134: SYS_rt_sigaction
    0x01, 0x00, 0x00, 0xd4, // svc #0
    0x80, 0x00, 0x80, 0xd2, // mov x0, #4: PR_SET_DUMPABLE
    0x01, 0x00, 0x80, 0xd2, // mov x1, #0
    0xe8, 0x14, 0x80, 0xd2, // mov x8, #167: SYS_prctl
    0x01, 0x00, 0x00, 0xd4, // svc #0
    0x00, 0x00, 0x80, 0xd2, // mov x0, #0
    0xe1, 0x03, 0x00, 0x91, // mov x1, sp
    0x22, 0x00, 0x80, 0xd2, // mov x2, #1
    0xe8, 0x07, 0x80, 0xd2, // mov x8, #63: SYS_read
    0x01, 0x00, 0x00, 0xd4, // svc #0
    0x00, 0x00, 0x80, 0xd2, // mov x0, #0
    0xa8, 0x0b, 0x80, 0xd2, // mov x8, #93: SYS_exit
    0x01, 0x00, 0x00, 0xd4, // svc #0
];

pub(super) fn program() -> Vec<u8> {
    let headers = u64::from(HEADER_SIZE + SEGMENT_SIZE);
    let size = headers + CODE.len() as u64;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([libc::ET_EXEC, MACHINE].map(u16::to_le_bytes).concat());
    file.extend(libc::EV_CURRENT.to_le_bytes());
    // The entry point, where the segment table is, and no section table.
    file.extend([BASE + headers, HEADER_SIZE.into(), 0].map(u64::to_le_bytes).concat());
    file.extend(0u32.to_le_bytes());
    file.extend([HEADER_SIZE, SEGMENT_SIZE, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    // One segment, which is the whole file.
    file.extend([libc::PT_LOAD, libc::PF_R | libc::PF_X].map(u32::to_le_bytes).concat());
    file.extend([0, BASE, BASE, size, size, 0x1000].map(u64::to_le_bytes).concat());
    file.extend(CODE);
    file
}
