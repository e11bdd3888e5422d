//! The static site, and the signed feed.
