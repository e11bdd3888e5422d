use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use mcp_audit_common::WALK_STEPS;
use mcp_audit_model::evidence::{Action, FileId, Losses};

use crate::calls::*;
use crate::scene::{make_folder, observe, observe_after};

fn open_folder(path: &str) -> i64 {
    must!(SYS_open, c_string(path), O_RDONLY | O_DIRECTORY)
}

#[test]
fn every_way_to_open() {
    observe(|| {
        let how = |flags: i32| [flags as u64, 0, 0];
        must!(SYS_creat, c"a", 0o644);
        must!(SYS_open, c"a", O_RDONLY);
        must!(SYS_openat, AT_FDCWD, c"b", O_WRONLY | O_CREAT, 0o644);
        must!(SYS_openat2, AT_FDCWD, c"b", how(O_RDONLY).as_ptr(), 24);
        must!(SYS_openat2, AT_FDCWD, c"a", how(O_RDWR | O_TRUNC).as_ptr(), 24);
        sys!(SYS_openat2, AT_FDCWD, c"none", how(O_WRONLY).as_ptr(), 24);
        must!(SYS_open, c"/secrets/key", O_RDWR);
        must!(SYS_open, c"/secrets/key", O_PATH);
        must!(SYS_open, c"c", O_RDONLY | O_CREAT, 0o644);
    })
    .is(&[
        "Write /work/a",
        "Read /work/a",
        "Write /work/b",
        "Read /work/b",
        "Write /work/a",
        "Write /work/none (Missing)",
        "Read /secrets/key",
        "Write /secrets/key",
        "Check /secrets/key",
        "Read /work/c",
        "Write /work/c",
    ]);
}

#[test]
fn an_open_is_named_by_what_it_opened() {
    let prepare = || {
        for name in ["1", "2", "3", "4", "5", "6"] {
            fs::write(format!("/secrets/{name}"), "").unwrap();
        }
        symlink("/secrets/1", "innocent").unwrap();
        symlink("/secrets", "door").unwrap();
        (open_folder("/secrets"), must!(SYS_open, c"/secrets/5", O_PATH))
    };
    observe_after(prepare, |(folder, file)| {
        must!(SYS_open, c"innocent", O_RDONLY);
        must!(SYS_open, c"door/../secrets/./2", O_RDONLY);
        must!(SYS_openat, folder, c"3", O_RDONLY);
        must!(SYS_open, c_string(format!("/proc/self/fd/{folder}/4")), O_RDONLY);
        must!(SYS_open, c_string(format!("/proc/self/fd/{file}")), O_RDONLY);
        must!(SYS_open, c"/proc/self/root/secrets/6", O_RDONLY);
    })
    .is(&["1", "2", "3", "4", "5", "6"].map(|name| &*format!("Read /secrets/{name}").leak()));
}

#[test]
fn paths_cross_mounts_and_overlays() {
    let prepare = || {
        ["/upper", "/scratch", "/app", "/work/disk"].into_iter().for_each(make_folder);
        let layers = c"lowerdir=/secrets,upperdir=/upper,workdir=/scratch";
        must!(SYS_mount, c"none", c"/app", c"overlay", 0, layers);
        must!(SYS_mount, c"none", c"/work/disk", c"tmpfs", 0, 0);
        fs::write("/work/disk/file", "").unwrap();
        must!(SYS_mount, c"/secrets/key", c"/work/disk/file", 0, MS_BIND, 0);
    };
    observe_after(prepare, |()| {
        must!(SYS_open, c"/app/key", O_RDONLY);
        must!(SYS_open, c"/app/key", O_WRONLY);
        must!(SYS_open, c"disk/file", O_RDONLY);
        must!(SYS_creat, c"disk/new", 0o644);
    })
    .is(&["Read /app/key", "Write /app/key", "Read /work/disk/file", "Write /work/disk/new"]);
}

#[test]
fn a_hard_link_has_the_id_that_stat_gives_its_original() {
    // The program reports what `stat` says by trying to open a file of that name.
    let prepare = || {
        fs::hard_link("/secrets/key", "notes").unwrap();
        let metadata = fs::metadata("/secrets/key").unwrap();
        c_string(format!("/{}-{}", metadata.dev(), metadata.ino()))
    };
    let seen = observe_after(prepare, |report| {
        must!(SYS_open, c"notes", O_RDONLY);
        sys!(SYS_open, report, O_RDONLY);
    });
    let Action::File { id: Some(FileId { device, inode }), .. } = seen.events[0].action else {
        panic!("{:?} has no id", seen.events[0]);
    };
    seen.is(&["Read /work/notes", &format!("Read /{device}-{inode} (Missing)")]);
}

#[test]
fn failed_opens_are_made_absolute() {
    let prepare = || {
        become_nobody();
        open_folder("/secrets")
    };
    observe_after(prepare, |folder| {
        sys!(SYS_open, c".env", O_RDONLY);
        sys!(SYS_open, c"../home/./.npmrc", O_RDONLY);
        sys!(SYS_openat, folder, c"key", O_RDONLY);
        sys!(SYS_openat, folder, c"/absolute", O_RDONLY);
        sys!(SYS_openat, folder, c"new", O_WRONLY | O_CREAT, 0o644);
        sys!(SYS_open, c"/home/.ssh", O_RDONLY | O_DIRECTORY);
        sys!(SYS_open, c"/secrets", O_WRONLY);
    })
    .is(&[
        "Read /work/.env (Missing)",
        "Read /home/.npmrc (Missing)",
        "Read /secrets/key (Denied)",
        "Read /absolute (Missing)",
        "Write /secrets/new (Denied)",
        "List /home/.ssh (Missing)",
        "Write /secrets (Failed)",
    ]);
}

#[test]
fn a_path_in_a_page_never_touched_is_read() {
    let prepare = || {
        fs::write("name", "/secrets/absent\0").unwrap();
        must!(SYS_mmap, 0, 4096, PROT_READ, MAP_PRIVATE, must!(SYS_open, c"name", O_RDONLY), 0)
    };
    observe_after(prepare, |page| assert!(sys!(SYS_open, page, O_RDONLY) < 0))
        .is(&["Read /secrets/absent (Missing)"]);
}

#[test]
fn what_the_kernel_itself_rejects_is_no_loss() {
    observe(|| {
        sys!(SYS_open, 0, O_RDONLY);
        sys!(SYS_open, 8, O_RDONLY);
        sys!(SYS_open, c"", O_RDONLY);
        sys!(SYS_openat, 999, c"relative", O_RDONLY);
        sys!(SYS_statx, 0, 0, 0, STATX_ALL, 0);
        sys!(SYS_getdents64, 999, buffer(), 4096);
        sys!(SYS_connect, 999, 8, 16);
        sys!(SYS_execve, 8, 0, 0);
    })
    .is(&[]);
}

#[test]
fn junk_in_the_upper_half_of_a_register_hides_nothing() {
    observe(|| {
        sys!(SYS_openat | 0x55 << 32, i64::from(AT_FDCWD as u32) | 0x55 << 32, c"absent", O_RDONLY);
    })
    .is(&["Read /work/absent (Missing)"]);
}

#[test]
fn files_outside_any_folder() {
    let prepare = || {
        let memory = must!(SYS_memfd_create, c"stage", 0);
        let removed = must!(SYS_creat, c"removed", 0o644);
        must!(SYS_unlink, c"removed");
        must!(SYS_dup2, std::os::fd::AsRawFd::as_raw_fd(&std::io::pipe().unwrap().0), 900);
        [memory, removed, 900]
    };
    observe_after(prepare, |descriptors| {
        for descriptor in descriptors {
            must!(SYS_open, c_string(format!("/proc/self/fd/{descriptor}")), O_RDONLY | O_NONBLOCK);
        }
    })
    .is(&["Read /memfd:stage", "Read /work/removed", "Read /proc/self/fd/900"]);
}

#[test]
fn listings() {
    observe(|| {
        must!(SYS_getdents64, open_folder("/secrets/."), buffer(), 4096);
        must!(SYS_getdents, open_folder("."), buffer(), 4096);
    })
    .is(&["Check /secrets", "List /secrets", "Check /work", "List /work"]);
}

#[test]
fn existence_checks() {
    observe_after(
        || open_folder("/secrets"),
        |folder| {
            must!(SYS_stat, c"../secrets/key", buffer());
            sys!(SYS_lstat, c"1", buffer());
            sys!(SYS_newfstatat, folder, c"2", buffer(), 0);
            sys!(SYS_statx, folder, c"3", 0, STATX_ALL, buffer());
            sys!(SYS_access, c"4", R_OK);
            sys!(SYS_faccessat, folder, c"5", R_OK);
            sys!(SYS_faccessat2, folder, c"6", R_OK, 0);
            sys!(SYS_readlink, c"7", buffer(), 4096);
            sys!(SYS_readlinkat, folder, c"key", buffer(), 4096);
            sys!(SYS_statfs, c"8", buffer());
            // Neither asks about a path that could be sensitive.
            must!(SYS_newfstatat, folder, c"", buffer(), AT_EMPTY_PATH);
            sys!(SYS_stat, c"node_modules/x/package.json", buffer());
            sys!(SYS_stat, c"node_modules/../.env", buffer());
        },
    )
    .is(&[
        "Check /secrets/key",
        "Check /work/1 (Missing)",
        "Check /secrets/2 (Missing)",
        "Check /secrets/3 (Missing)",
        "Check /work/4 (Missing)",
        "Check /secrets/5 (Missing)",
        "Check /secrets/6 (Missing)",
        "Check /work/7 (Missing)",
        "Check /secrets/key",
        "Check /work/8 (Missing)",
        "Check /work/.env (Missing)",
    ]);
}

#[test]
fn changing_folder_checks_the_folder_that_is_reached() {
    observe(|| {
        sys!(SYS_chdir, c"absent");
        must!(SYS_chdir, c"..");
        must!(SYS_chdir, c"secrets");
    })
    .is(&["Check /work/absent (Missing)", "Check /", "Check /secrets"]);
}

#[test]
fn renames_and_links() {
    observe_after(
        || open_folder("/secrets"),
        |folder| {
            must!(SYS_rename, c"/secrets/key", c"a");
            must!(SYS_renameat, AT_FDCWD, c"a", folder, c"b");
            must!(SYS_renameat2, folder, c"b", AT_FDCWD, c"c", RENAME_NOREPLACE);
            sys!(SYS_rename, c"absent", c"d");
            must!(SYS_link, c"c", c"e");
            must!(SYS_linkat, AT_FDCWD, c"c", folder, c"f", 0);
            must!(SYS_symlink, c"/etc/passwd", c"g");
            must!(SYS_symlinkat, c"f", folder, c"h");
        },
    )
    .is(&[
        "Rename /secrets/key to /work/a",
        "Rename /work/a to /secrets/b",
        "Rename /secrets/b to /work/c",
        "Rename /work/absent to /work/d (Missing)",
        "Link /work/c to /work/e",
        "Link /work/c to /secrets/f",
        "Link /etc/passwd to /work/g",
        "Link /secrets/f to /secrets/h",
    ]);
}

#[test]
fn other_changes() {
    observe_after(
        || (open_folder("/secrets"), must!(SYS_creat, c"open", 0o644)),
        |(folder, file)| {
            must!(SYS_mkdir, c"a", 0o755);
            must!(SYS_mkdirat, folder, c"b", 0o755);
            must!(SYS_mknodat, folder, c"fifo", S_IFIFO | 0o644, 0);
            must!(SYS_chmod, c"a", 0o700);
            must!(SYS_fchmodat, folder, c"key", 0o644);
            must!(SYS_fchmod, file, 0o755);
            must!(SYS_truncate, c"/secrets/key", 0);
            must!(SYS_ftruncate, file, 0);
            must!(SYS_unlink, c"open");
            must!(SYS_unlinkat, folder, c"b", AT_REMOVEDIR);
            must!(SYS_rmdir, c"a/");
            become_nobody();
            sys!(SYS_unlinkat, folder, c"key", 0);
        },
    )
    .is(&[
        "Mkdir /work/a",
        "Mkdir /secrets/b",
        "Write /secrets/fifo",
        "Chmod /work/a",
        "Chmod /secrets/key",
        "Chmod /work/open",
        "Truncate /secrets/key",
        "Truncate /work/open",
        "Delete /work/open",
        "Delete /secrets/b",
        "Delete /work/a",
        "Delete /secrets/key (Denied)",
    ]);
}

#[test]
fn a_deep_path_is_whole_or_says_that_it_is_cut() {
    let deep = |depth| "/d".repeat(depth);
    let (whole, too_deep) = (deep(WALK_STEPS - 2), deep(WALK_STEPS + 1));
    observe_after(
        || make_folder(&too_deep),
        |()| {
            must!(SYS_creat, c_string(format!("{whole}/file")), 0o644);
            must!(SYS_creat, c_string(format!("{too_deep}/file")), 0o644);
        },
    )
    .is_losing(
        &[&format!("Write {whole}/file"), &format!("Write /…{}/file", deep(WALK_STEPS - 1))],
        Losses { cut: 1, ..Losses::default() },
    );
}

#[test]
fn the_longest_string_in_the_longest_folder_is_whole() {
    let (folder, string) = (format!("/{}", "n".repeat(254)).repeat(16), format!("{}end", "./".repeat(2046)));
    let prepare = || {
        make_folder(&folder);
        must!(SYS_chdir, c_string(&*folder));
    };
    observe_after(prepare, |()| assert!(sys!(SYS_unlink, c_string(string)) < 0))
        .is(&[&format!("Delete {folder}/end (Missing)")]);
}

#[test]
fn a_name_of_any_length_is_read_whole_by_the_fastest_probes_that_the_kernel_offers() {
    let (types, function) = (fs::read("/sys/kernel/btf/vmlinux").unwrap(), b"\0bpf_rdonly_cast\0");
    let is_offered = types.windows(function.len()).any(|name| name == function);
    let is_wanted = std::env::var_os("MCP_AUDIT_PORTABLE_PROBES").is_none();
    assert_eq!(crate::scene::TRACER.reads_directly(), is_offered && is_wanted);

    // A byte of 1 or with its top bit set is the hardest to tell from a NUL.
    let name = |length: usize| ["\u{1}".repeat(length % 2), "\u{80}".repeat(length / 2)].concat();
    let paths: Vec<_> = (1..=41).chain([255]).map(|length| format!("/work/{}", name(length))).collect();
    let expected: Vec<_> = paths.iter().map(|path| format!("Write {path}")).collect();
    let seen = observe(|| paths.iter().for_each(|path| drop(fs::File::create(path).unwrap())));
    seen.is(&expected.iter().map(String::as_str).collect::<Vec<_>>());
}
