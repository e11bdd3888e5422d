//! Where in the arguments a value goes.

#[derive(Debug, Clone, Default)]
pub(super) struct Place {
    pub pointer: String,
    /// The names that lead to it, as `a.b`.
    pub argument: String,
    pub name: String,
    /// What the schema says of it, or of the array that holds it.
    pub description: String,
    /// Its position in that array.
    pub index: usize,
    pub depth: usize,
}

impl Place {
    pub(super) fn field(&self, name: &str) -> Self {
        Self {
            pointer: format!("{}/{}", self.pointer, name.replace('~', "~0").replace('/', "~1")),
            argument: if self.argument.is_empty() {
                name.into()
            } else {
                format!("{}.{name}", self.argument)
            },
            name: name.into(),
            depth: self.depth + 1,
            ..Self::default()
        }
    }

    pub(super) fn item(&self, index: usize) -> Self {
        Self { pointer: format!("{}/{index}", self.pointer), index, depth: self.depth + 1, ..self.clone() }
    }
}
