//! No files import each other in a loop, parents and children included.
//!
//! A `mod` line and a re-export that its own file does not use are no imports.
//! What is used through a re-export is imported from the file that defines it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

use crate::modules::{Import, Modules, Segments, attributes, is_for_tests};
use crate::workspace;

/// The files that each file imports.
type Graph<'a> = BTreeMap<&'a Path, BTreeSet<&'a Path>>;

/// The paths that a module's own code names.
#[derive(Default)]
struct Paths(Vec<Segments>);

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &syn::Item) {
        if !matches!(item, syn::Item::Mod(_)) && !is_for_tests(attributes(item)) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let imports = Import::all(item).into_iter().filter(|import| !import.is_shared());
        self.0.extend(imports.map(|import| import.path));
    }

    /// `pub(in PATH)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The arguments of a macro or an attribute.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens.clone() {
            if matches!(&token, TokenTree::Punct(sign) if sign.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 {
                self.0.push(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
        self.0.push(path);
    }
}

fn imports(modules: &Modules) -> Graph<'_> {
    let mut graph = Graph::new();
    for (at, module) in &modules.0 {
        let mut paths = Paths::default();
        module.items.iter().for_each(|item| paths.visit_item(item));
        // A single name that is a module's is a variable's too.
        let places = paths.0.iter().filter_map(|path| {
            modules.resolve(at, path).filter(|place| path.len() > 1 || place.item.is_some())
        });
        let files = places.map(|place| modules.0[&place.module].file.as_path());
        graph.entry(&module.file).or_default().extend(files.filter(|file| *file != module.file));
    }
    graph
}

/// The shortest way from a file back to itself.
fn loop_through<'a>(graph: &Graph<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for &next in &graph[way[way.len() - 1]] {
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// Each loop once, with its files named from the crate's root.
fn loops(modules: &Modules) -> Vec<String> {
    let (graph, root) = (imports(modules), modules.0[&Vec::new()].file.parent().unwrap());
    let mut told = BTreeSet::new();
    let found = graph.keys().filter_map(|file| loop_through(&graph, file));
    let found = found.filter(|files| told.insert(BTreeSet::from_iter(files.clone())));
    let name = |file: &&Path| file.strip_prefix(root).unwrap().to_string_lossy().replace('\\', "/");
    found.map(|files| files.iter().chain(&files[..1]).map(name).collect::<Vec<_>>().join(" -> ")).collect()
}

#[test]
fn no_files_import_each_other_in_a_loop() {
    let mut found = Vec::new();
    for package in workspace::packages() {
        let targets = package.targets.iter().filter(|target| target.is("lib") || target.is("bin"));
        let within = targets.flat_map(|target| loops(&Modules::read(&target.src_path)));
        found.extend(within.map(|files| format!("{}: {files}", package.name)));
    }
    assert!(found.is_empty(), "give what these files share a file of its own:\n{}", found.join("\n"));
}

#[test]
fn a_loop_is_found_however_it_is_written() {
    let root = "mod a; mod b; mod c; pub use a::*; pub use a::A as Renamed;";
    for back in [
        "use crate::a::A;",
        "use super::{a::{self}};",
        "use crate::a::*;",
        "use crate::A;",
        "use crate::Renamed;",
        "fn f() { use super::a::A; }",
        "fn f() -> Vec<crate::a::A> {}",
        "fn f() { println!(\"{:?}\", (1, super::a::A)); }",
        "#[command(help = crate::a::MADE_BY_A_MACRO)] struct S;",
        "mod inner { use super::super::a::A; }",
    ] {
        let c = format!("pub struct C; {back}");
        let (a, b) = ("use crate::b; pub struct A;", "fn f(_: super::c::C) {}");
        let modules = Modules::of(&[("lib.rs", root), ("a.rs", a), ("b/mod.rs", b), ("c.rs", &c)]);
        assert_eq!(loops(&modules), ["a.rs -> b/mod.rs -> c.rs -> a.rs"], "{back}");
    }
}

#[test]
fn a_parent_and_its_child_can_make_a_loop() {
    let parent = "mod child; struct Shared; fn f() { child::g() }";
    let modules = Modules::of(&[("lib.rs", parent), ("child.rs", "use super::Shared; pub fn g() {}")]);
    assert_eq!(loops(&modules), ["child.rs -> lib.rs -> child.rs"]);
}

#[test]
fn reexports_tests_and_text_make_no_loop() {
    let parent = "mod child; mod shared; pub use shared::Shared; fn f() { child::g() }";
    let child = "use super::Shared;
        /// See [`super::f`].
        pub(in crate) fn g() { println!(\"super::f\") }
        #[cfg(test)] mod tests { use crate::f; }";
    let modules =
        Modules::of(&[("lib.rs", parent), ("child.rs", child), ("shared.rs", "pub struct Shared;")]);
    assert_eq!(loops(&modules), [""; 0]);
    assert_eq!(imports(&modules).values().flatten().count(), 2);
}
