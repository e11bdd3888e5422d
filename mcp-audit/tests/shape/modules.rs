//! Reads a crate's modules from its source, and finds where a path leads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use quote::ToTokens;
use syn::{Attribute, Item, ItemUse, UseTree, Visibility};
use tempfile::TempDir;

/// The segments of a path. A glob ends in `*`.
pub(crate) type Segments = Vec<String>;

/// A crate without its tests, by each module's path from the root.
pub(crate) struct Modules(pub BTreeMap<Segments, Module>);

pub(crate) struct Module {
    pub file: PathBuf,
    pub items: Vec<Item>,
    pub imports: Vec<Import>,
}

/// One name that a `use` brings in.
pub(crate) struct Import {
    pub name: String,
    pub path: Segments,
    pub visibility: Visibility,
}

/// A module, or an item that it defines.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub module: Segments,
    pub item: Option<String>,
}

impl Modules {
    pub(crate) fn read(root: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(Vec::new(), root, root.parent().unwrap(), parse(root));
        modules
    }

    /// A crate made of these files, whose root is `lib.rs`.
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self::read(&folder.path().join("lib.rs"))
    }

    /// The files of a module's children are in `folder`.
    fn add(&mut self, path: Segments, file: &Path, folder: &Path, mut items: Vec<Item>) {
        items.retain(|item| !is_for_tests(attributes(item)));
        let mut imports = Vec::new();
        for item in &items {
            match item {
                Item::Use(item) => imports.extend(Import::all(item)),
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let (folder, path) = (folder.join(&name), [&path[..], &[name]].concat());
                    if let Some((_, items)) = &child.content {
                        self.add(path, file, &folder, items.clone());
                    } else {
                        let beside = Some(folder.with_extension("rs")).filter(|file| file.exists());
                        let file = beside.unwrap_or_else(|| folder.join("mod.rs"));
                        self.add(path, &file, &folder, parse(&file));
                    }
                }
                _ => {}
            }
        }
        self.0.insert(path, Module { file: file.into(), items, imports });
    }

    /// What `path` names when it is written in the module `from`, or nothing if that is not in this crate.
    pub(crate) fn resolve(&self, from: &[String], path: &[String]) -> Option<Place> {
        let mut place = Place { module: from.into(), item: None };
        for segment in path {
            match segment.as_str() {
                // A variant or a method.
                _ if place.item.is_some() => break,
                "crate" => place.module.clear(),
                "super" => drop(place.module.pop()?),
                "self" | "*" => {}
                name => match self.look_up(&place.module, name, place.module == from) {
                    Some(found) => place = found,
                    // What a macro defines cannot be seen, but its module can.
                    None if place.module != from && !self.0[&place.module].has_import(name) => {
                        place.item = Some(name.into());
                    }
                    None => return None,
                },
            }
        }
        Some(place)
    }

    /// Re-exports are followed to the definition. A private import is followed only from `within` its module,
    /// since a child that borrows one depends on the parent for it.
    fn look_up(&self, at: &[String], name: &str, within: bool) -> Option<Place> {
        let (module, child) = (&self.0[at], [at, &[name.into()]].concat());
        let here = Place { module: at.into(), item: Some(name.into()) };
        if self.0.contains_key(&child) {
            return Some(Place { module: child, item: None });
        }
        if module.items.iter().any(|item| defined_name(item).is_some_and(|defined| defined == name)) {
            return Some(here);
        }
        if let Some(import) = module.imports.iter().find(|import| import.name == name) {
            // `use tar::tar` starts with another crate, and not with itself.
            if import.path[0] == name {
                return None;
            }
            return if within || import.is_shared() { self.resolve(at, &import.path) } else { Some(here) };
        }
        let globs = module.imports.iter().filter(|import| import.name == "*" && import.is_shared());
        let sources = globs.filter(|glob| self.starts_here(at, &glob.path));
        let mut sources = sources.filter_map(|glob| self.resolve(at, &glob.path));
        sources.find_map(|source| self.look_up(&source.module, name, false).filter(|_| source.item.is_none()))
    }

    fn starts_here(&self, at: &[String], path: &[String]) -> bool {
        ["crate", "self", "super"].contains(&path[0].as_str())
            || self.0.contains_key(&[at, &path[..1]].concat())
    }
}

impl Module {
    fn has_import(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import.name == name)
    }
}

impl Import {
    pub(crate) fn all(item: &ItemUse) -> Vec<Self> {
        let import = |(name, path)| Self { name, path, visibility: item.vis.clone() };
        leaves(&item.tree, &[]).into_iter().map(import).collect()
    }

    /// Whether it is a re-export, to the crate or beyond.
    pub(crate) fn is_shared(&self) -> bool {
        !matches!(self.visibility, Visibility::Inherited)
    }
}

fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<(String, Segments)> {
    let to = |last: String| {
        if last == "self" && !prefix.is_empty() { prefix.into() } else { [prefix, &[last]].concat() }
    };
    let named = |path: Segments| vec![(path[path.len() - 1].clone(), path)];
    match tree {
        UseTree::Path(path) => leaves(&path.tree, &to(path.ident.to_string())),
        UseTree::Name(name) => named(to(name.ident.to_string())),
        UseTree::Rename(name) => vec![(name.rename.to_string(), to(name.ident.to_string()))],
        UseTree::Glob(_) => named(to("*".into())),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| leaves(tree, prefix)).collect(),
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())).items
}

pub(crate) fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.meta.to_token_stream().to_string() == "cfg (test)")
}

pub(crate) fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Union(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

/// The name that an item defines, and who may use it.
pub(crate) fn definition(item: &Item) -> Option<(&syn::Ident, &Visibility)> {
    Some(match item {
        Item::Const(item) => (&item.ident, &item.vis),
        Item::Enum(item) => (&item.ident, &item.vis),
        Item::Fn(item) => (&item.sig.ident, &item.vis),
        Item::Mod(item) => (&item.ident, &item.vis),
        Item::Static(item) => (&item.ident, &item.vis),
        Item::Struct(item) => (&item.ident, &item.vis),
        Item::Trait(item) => (&item.ident, &item.vis),
        Item::Type(item) => (&item.ident, &item.vis),
        Item::Union(item) => (&item.ident, &item.vis),
        _ => return None,
    })
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Macro(item) => item.ident.as_ref(),
        item => definition(item).map(|(name, _)| name),
    }
}
