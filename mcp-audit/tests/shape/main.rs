//! The shape of the code: which files and crates may use which, and what is public.

mod api;
mod crates;
mod loops;
mod modules;
mod workspace;
