//! The settings of a site.

use std::path::Path;

use super::feed::keys::SigningKey;

/// Where and how a site is published.
pub struct Publication<'a> {
    pub out: &'a Path,
    pub title: &'a str,
    /// Where the site will be served, which makes the Atom feed's links absolute.
    pub url: Option<&'a url::Url>,
    pub keys: &'a [SigningKey],
    /// The date of behaviour changes that the Atom feed does not have yet.
    pub now: jiff::Timestamp,
}
