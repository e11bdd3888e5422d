//! The one search by which a server is started and a tool is made to work: guess, fail, and take hints from the failure.

/// Tries no guess twice, and at most `limit` in all.
pub(super) struct Search<T> {
    tried: Vec<T>,
    /// The likeliest is last.
    untried: Vec<T>,
    limit: usize,
}

impl<T: Clone + PartialEq> Search<T> {
    pub(super) fn new(first: T, limit: usize) -> Self {
        Self { tried: Vec::new(), untried: vec![first], limit }
    }

    /// What the last failure suggests, likeliest first. These come before older hints.
    pub(super) fn hint(&mut self, guesses: Vec<T>) {
        self.untried.extend(guesses.into_iter().rev());
    }

    /// What is worth a try once no hint is left.
    pub(super) fn fall_back_on(&mut self, guesses: Vec<T>) {
        self.untried.splice(..0, guesses.into_iter().rev());
    }

    /// Forgets all that is still to be tried, but these.
    pub(super) fn start_over(&mut self, guesses: Vec<T>) {
        self.untried.clear();
        self.hint(guesses);
    }

    pub(super) fn next(&mut self) -> Option<T> {
        self.untried.retain(|guess| !self.tried.contains(guess));
        let guess = self.untried.pop().filter(|_| self.tried.len() < self.limit)?;
        Some(self.tried.push_mut(guess).clone())
    }

    pub(super) fn count(&self) -> usize {
        self.tried.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_hints_come_first_and_nothing_comes_twice() {
        let mut search = Search::new(0, 5);
        search.next();
        search.fall_back_on(vec![8, 9]);
        search.hint(vec![1, 2]);
        search.next();
        search.hint(vec![0, 3, 2]);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| search.next())), [3, 2, 8]);
    }
}
