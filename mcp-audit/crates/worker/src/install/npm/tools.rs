//! The sandbox's Node and npm.

#[derive(Debug, Default)]
pub(super) struct Tools {
    pub major: String,
    pub node: String,
    /// The path of `npm-cli.js`.
    pub npm: String,
}
