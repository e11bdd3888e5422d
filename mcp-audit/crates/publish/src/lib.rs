//! What is made from manifests: diffs, policies, a team's rules applied, queries, terminal output, the site and the feed.

#![forbid(unsafe_code)]

pub mod diff;
pub mod policy;
pub mod query;
pub mod render;
pub mod report;
pub mod rules;
pub mod watch;
