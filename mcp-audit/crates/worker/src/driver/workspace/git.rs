//! Writes a small git repository, the same in every run, without needing git.

use std::collections::BTreeMap;
use std::io::Write;

use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

const AUTHOR: &str = "Dev <dev@workstation.example>";
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\
    [user]\n\tname = Dev\n\temail = dev@workstation.example\n\
    [remote \"origin\"]\n\turl = https://git.kova.example/dev/orders.git\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n\
    [branch \"main\"]\n\tremote = origin\n\tmerge = refs/heads/main\n";

/// File contents by path.
pub(super) type Files = BTreeMap<String, Vec<u8>>;
type Id = Vec<u8>;

/// The files of `.git`, for a commit of each snapshot in `history`, with `staged` in the index.
pub(super) fn repository(history: &[(&str, &Files)], staged: &Files) -> Files {
    let mut store = Store::default();
    let (mut head, mut parent) = (String::new(), String::new());
    for (day, (message, files)) in history.iter().enumerate() {
        let tree = HEXLOWER.encode(&store.tree(files));
        let stamp = format!("{AUTHOR} {} +0000", 1_704_067_200 + day * 86_400);
        let commit = format!("tree {tree}\n{parent}author {stamp}\ncommitter {stamp}\n\n{message}\n");
        head = HEXLOWER.encode(&store.add("commit", commit.as_bytes())) + "\n";
        parent = format!("parent {head}");
    }
    let index = store.index(staged);
    let named = [("HEAD", "ref: refs/heads/main\n"), ("refs/heads/main", &head), ("config", CONFIG)];
    store.0.extend(named.map(|(path, text)| (path.into(), text.into())));
    store.0.insert("index".into(), index);
    store.0
}

#[derive(Default)]
struct Store(Files);

impl Store {
    fn add(&mut self, kind: &str, body: &[u8]) -> Id {
        let object = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
        let id = sha1(&object);
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
        let packed =
            packer.write_all(&object).and_then(|()| packer.finish()).expect("memory takes every write");
        let name = HEXLOWER.encode(&id);
        self.0.insert(format!("objects/{}/{}", &name[..2], &name[2..]), packed);
        id
    }

    fn tree(&mut self, files: &Files) -> Id {
        // A folder sorts as if its name ended in a slash.
        let mut entries = BTreeMap::<&str, Files>::new();
        for (path, data) in files {
            let (name, rest) = path.split_at(path.find('/').map_or(path.len(), |slash| slash + 1));
            entries.entry(name).or_default().insert(rest.into(), data.clone());
        }
        let mut body = Vec::new();
        for (name, inner) in entries {
            let (entry, id) = match name.strip_suffix('/') {
                Some(folder) => (format!("40000 {folder}\0"), self.tree(&inner)),
                None => (format!("100644 {name}\0"), self.add("blob", &inner[""])),
            };
            body.extend(entry.bytes().chain(id));
        }
        self.add("tree", &body)
    }

    /// Version 2, with no times, so that git compares contents.
    fn index(&mut self, files: &Files) -> Vec<u8> {
        let mut index = [*b"DIRC", 2_u32.to_be_bytes(), (files.len() as u32).to_be_bytes()].concat();
        for (path, data) in files {
            let status = [0, 0, 0, 0, 0, 0, 0o100_644, 0, 0, data.len() as u32];
            let mut entry: Vec<u8> = status.into_iter().flat_map(u32::to_be_bytes).collect();
            entry.extend(self.add("blob", data));
            entry.extend((path.len() as u16).to_be_bytes().into_iter().chain(path.bytes()));
            entry.resize((entry.len() + 1).next_multiple_of(8), 0);
            index.extend(entry);
        }
        index.extend(sha1(&index));
        index
    }
}

fn sha1(bytes: &[u8]) -> Id {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref().into()
}
