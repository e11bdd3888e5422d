//! What the tests need to know of x86_64.

pub(crate) const MACHINE: u64 = libc::EM_X86_64 as u64;
/// `mov eax, SYS_exit_group; xor edi, edi; syscall`
pub(crate) const EXIT_CODE: &[u8] = b"\xb8\xe7\0\0\0\x31\xff\x0f\x05";

pub(crate) fn native(number: i64, arguments: [i64; 6]) -> (i64, [i64; 6]) {
    (number, arguments)
}
