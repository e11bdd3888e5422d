//! What each library makes public is a choice, so it is listed in `api/CRATE.txt`, where a review sees it change.
//!
//! An item is listed under the path that exports it, so moving it between private files changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use quote::{ToTokens, quote};
use regex::Regex;
use syn::punctuated::Punctuated;
use syn::{Attribute, Fields, ImplItem, Item, ItemImpl, Signature, Token, TraitItem, Type, Visibility};

use crate::modules::{Modules, Place, Segments, attributes, definition, is_for_tests};
use crate::workspace;

const UPDATE: &str = "UPDATE_API";
/// Stands for the path of a type that public items give out, but that no path names.
const UNNAMED: &str = "_";

struct Api<'a> {
    modules: &'a Modules,
    /// The paths that export each item.
    paths: BTreeMap<Place, Vec<String>>,
    /// A path, and one thing that is true of it.
    lines: BTreeSet<(String, String)>,
}

fn describe(modules: &Modules) -> String {
    let mut api = Api { modules, paths: BTreeMap::new(), lines: BTreeSet::new() };
    api.export_all(&[], "");
    for (at, module) in &modules.0 {
        module.items.iter().for_each(|item| api.definition(at, item));
    }
    for (at, module) in &modules.0 {
        for item in &module.items {
            match item {
                Item::Impl(block) => api.implementation(at, block),
                Item::Macro(call) if call.ident.is_none() => api.macro_call(&module.items, &call.mac),
                _ => {}
            }
        }
    }
    api.lines.iter().map(|(path, text)| format!("{path}: {text}\n")).collect()
}

impl Api<'_> {
    /// Exports what is public in the module `at`, under a path that starts with `prefix`.
    fn export_all(&mut self, at: &[String], prefix: &str) {
        let module = &self.modules.0[at];
        for (name, _) in module.items.iter().filter_map(definition).filter(|(_, who)| is_public(who)) {
            let place = self.modules.resolve(at, &[name.to_string()]).unwrap();
            self.export(place, format!("{prefix}{name}"));
        }
        for import in module.imports.iter().filter(|import| is_public(&import.visibility)) {
            let path = format!("{prefix}{}", import.name);
            match self.modules.resolve(at, &import.path) {
                Some(Place { module, item: None }) if import.name == "*" => self.export_all(&module, prefix),
                Some(place) => self.export(place, path),
                None => self.add(&path, format!("use {}", import.path.join("::"))),
            }
        }
    }

    fn export(&mut self, place: Place, path: String) {
        if place.item.is_none() {
            self.add(&path, "mod");
            self.export_all(&place.module, &format!("{path}::"));
        }
        self.paths.entry(place).or_default().push(path);
    }

    fn add(&mut self, path: &str, text: impl ToString) {
        self.lines.insert((path.into(), tidy(&text.to_string())));
    }

    fn definition(&mut self, at: &Segments, item: &Item) {
        let Some((name, _)) = definition(item).filter(|(_, who)| is_public(who)) else { return };
        if matches!(item, Item::Mod(_)) {
            return;
        }
        let place = Place { module: at.clone(), item: Some(name.to_string()) };
        let paths = self.paths.entry(place).or_insert_with(|| vec![format!("{UNNAMED}::{name}")]).clone();
        for path in &paths {
            derived(attributes(item)).iter().for_each(|name| self.add(path, quote!(impl #name)));
            self.item(path, item);
        }
    }

    fn item(&mut self, path: &str, item: &Item) {
        match item {
            Item::Const(syn::ItemConst { ty, .. }) => self.add(path, quote!(const #ty)),
            Item::Static(syn::ItemStatic { ty, .. }) => self.add(path, quote!(static #ty)),
            Item::Type(syn::ItemType { generics, ty, .. }) => self.add(path, quote!(type #generics = #ty)),
            Item::Fn(function) => self.add(path, signature(&function.sig)),
            Item::Struct(syn::ItemStruct { generics, fields, .. }) => {
                let is_open = fields.iter().all(|field| is_public(&field.vis));
                let rest = if is_open { "" } else { ", with private fields" };
                self.add(path, format!("{}{rest}", quote!(struct #generics)));
                self.fields(path, fields, is_public);
            }
            Item::Union(syn::ItemUnion { generics, fields, .. }) => {
                self.add(path, quote!(union #generics));
                self.fields(path, &fields.clone().into(), is_public);
            }
            Item::Enum(syn::ItemEnum { generics, variants, .. }) => {
                self.add(path, quote!(enum #generics));
                for variant in variants {
                    let path = format!("{path}::{}", variant.ident);
                    self.add(&path, "variant");
                    self.fields(&path, &variant.fields, |_| true);
                }
            }
            Item::Trait(syn::ItemTrait { unsafety, generics, colon_token, supertraits, items, .. }) => {
                self.add(path, quote!(#unsafety trait #generics #colon_token #supertraits));
                items.iter().for_each(|member| self.trait_member(path, member));
            }
            _ => unreachable!("`definition` knows no other kind of item"),
        }
    }

    fn fields(&mut self, path: &str, fields: &Fields, is_shown: fn(&Visibility) -> bool) {
        for (field, name) in fields.iter().zip(fields.members()).filter(|(field, _)| is_shown(&field.vis)) {
            self.add(&format!("{path}.{}", name.to_token_stream()), field.ty.to_token_stream());
        }
    }

    fn trait_member(&mut self, path: &str, member: &TraitItem) {
        let (name, text, is_provided) = match member {
            TraitItem::Fn(it) => (&it.sig.ident, signature(&it.sig), it.default.is_some()),
            TraitItem::Const(it @ syn::TraitItemConst { ty, .. }) => {
                (&it.ident, quote!(const #ty).to_string(), it.default.is_some())
            }
            TraitItem::Type(it @ syn::TraitItemType { colon_token, bounds, .. }) => {
                (&it.ident, quote!(type #colon_token #bounds).to_string(), false)
            }
            _ => panic!("{path} has a member that this test cannot list"),
        };
        self.add(
            &format!("{path}::{name}"),
            format!("{} {text}", if is_provided { "provided" } else { "required" }),
        );
    }

    fn implementation(&mut self, at: &[String], block: &ItemImpl) {
        let exported = |path: &syn::Path| {
            let segments: Segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
            self.modules
                .resolve(at, &segments)
                .map(|place| self.paths.get(&place).cloned().unwrap_or_default())
        };
        let own = if let Type::Path(own) = &*block.self_ty { exported(&own.path) } else { None };
        let Some((_, name, _)) = &block.trait_ else {
            return own.iter().flatten().for_each(|path| self.methods(path, block));
        };
        let (generics, target) = (&block.generics, &block.self_ty);
        match (own, exported(name)) {
            // The trait is private.
            (_, Some(paths)) if paths.is_empty() => {}
            (Some(paths), _) => paths.iter().for_each(|path| self.add(path, quote!(impl #generics #name))),
            (None, paths) => {
                paths.iter().flatten().for_each(|path| self.add(path, quote!(impl #generics for #target)));
            }
        }
    }

    fn methods(&mut self, path: &str, block: &ItemImpl) {
        for member in &block.items {
            match member {
                ImplItem::Fn(it) if is_public(&it.vis) && !is_for_tests(&it.attrs) => {
                    self.add(&format!("{path}::{}", it.sig.ident), signature(&it.sig));
                }
                ImplItem::Const(syn::ImplItemConst { vis, ident, ty, .. }) if is_public(vis) => {
                    self.add(&format!("{path}::{ident}"), quote!(const #ty));
                }
                _ => {}
            }
        }
    }

    /// Macros are not expanded. A call is listed as it stands if the macro, which is beside it, can add to the API.
    fn macro_call(&mut self, beside: &[Item], call: &syn::Macro) {
        static ADDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bimpl\b|\bpub \w").unwrap());
        let adds = |item: &Item| {
            matches!(item, Item::Macro(it) if it.ident.as_ref().is_some_and(|name| call.path.is_ident(name))
                && ADDS.is_match(&it.mac.tokens.to_string()))
        };
        if beside.iter().any(adds) {
            self.add(&format!("{}!", call.path.to_token_stream()), &call.tokens);
        }
    }
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn derived(attributes: &[Attribute]) -> Vec<syn::Ident> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let paths = lists
        .flat_map(|list| list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated).unwrap());
    paths.map(|path| path.segments.last().unwrap().ident.clone()).collect()
}

/// Without the names of the function and its arguments, which no caller depends on.
fn signature(
    Signature { constness, asyncness, unsafety, generics, inputs, output, .. }: &Signature,
) -> String {
    let inputs = inputs.iter().map(|input| match input {
        syn::FnArg::Receiver(own) if own.reference.is_some() => own.to_token_stream(),
        syn::FnArg::Receiver(own) if own.colon_token.is_none() => quote!(self),
        syn::FnArg::Receiver(syn::Receiver { ty, .. }) => quote!(self: #ty),
        syn::FnArg::Typed(argument) => argument.ty.to_token_stream(),
    });
    let bounds = &generics.where_clause;
    quote!(#constness #asyncness #unsafety fn #generics (#(#inputs),*) #output #bounds).to_string()
}

/// Tokens print with spaces between them all.
fn tidy(text: &str) -> String {
    static SPACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(::|[&<(\[]) | (::|[,:;<>)\]])").unwrap());
    static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(fn|Fn|FnMut|FnOnce) \(").unwrap());
    let once = |text: &str| SPACE.replace_all(text, "$1$2").into_owned();
    CALL.replace_all(&once(&once(text)), "$1(").replace("> (", ">(").replace("->(", "-> (").replace(",>", ">")
}

#[test]
fn each_library_has_the_api_that_is_listed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("api");
    let mut changes = String::new();
    for package in workspace::packages() {
        let Some(library) = package.targets.iter().find(|target| target.is("lib")) else { continue };
        let (file, api) = (format!("{}.txt", package.name), describe(&Modules::read(&library.src_path)));
        if env::var_os(UPDATE).is_some() {
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&file), &api)).unwrap();
        }
        let listed = fs::read_to_string(folder.join(&file)).unwrap_or_default().replace("\r\n", "\n");
        let diff = similar::TextDiff::from_lines(&listed, &api);
        changes += &diff.unified_diff().context_radius(0).header(&file, "the source").to_string();
    }
    assert!(
        changes.is_empty(),
        "{changes}\nIf these changes are meant, run `{UPDATE}=1 cargo test --test shape`"
    );
}

#[test]
fn what_is_public_is_listed_under_the_path_that_exports_it() {
    let root = "mod hidden; pub mod open { pub use crate::hidden::{Shape as Figure, Draw}; pub use std::fmt::Debug; }";
    let hidden = "#[derive(Clone)] pub struct Shape { pub sides: Vec<u8>, cache: u8 }
        impl Shape { pub fn kind(&self, name: &str) -> Option<Kind> {} pub(crate) fn inner() {} }
        pub enum Kind { Flat, Solid(u8) }
        pub trait Draw { fn draw(&mut self); fn clear(&self) {} }
        impl Draw for Shape {}
        trait Private {} impl Private for Shape {}
        #[cfg(test)] pub fn example() {}";
    let expected = "\
_::Kind: enum
_::Kind::Flat: variant
_::Kind::Solid: variant
_::Kind::Solid.0: u8
open: mod
open::Debug: use std::fmt::Debug
open::Draw: trait
open::Draw::clear: provided fn(&self)
open::Draw::draw: required fn(&mut self)
open::Figure: impl Clone
open::Figure: impl Draw
open::Figure: struct, with private fields
open::Figure.sides: Vec<u8>
open::Figure::kind: fn(&self, &str) -> Option<Kind>
";
    assert_eq!(describe(&Modules::of(&[("lib.rs", root), ("hidden.rs", hidden)])), expected);
}
