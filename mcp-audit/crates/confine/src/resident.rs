//! Keeps a process that lasts as long as its server from holding the code that only its start ran.

unsafe extern "C" {
    /// The linker puts these before the program's first byte and after its last instruction.
    static __executable_start: u8;
    static etext: u8;
}

/// A multiple of every page size, so that the range ends within the code.
const LARGEST_PAGE: usize = 64 << 10;

/// Unmaps the program's pages. Those that are needed again come back from the page cache.
pub(crate) fn shed_code() {
    let (start, end) = (&raw const __executable_start, &raw const etext);
    let length = (end.addr() - start.addr()) / LARGEST_PAGE * LARGEST_PAGE;
    // SAFETY: these pages are read-only and never written, so they are read again exactly as they were.
    unsafe { libc::madvise(start.cast_mut().cast(), length, libc::MADV_DONTNEED) };
}
