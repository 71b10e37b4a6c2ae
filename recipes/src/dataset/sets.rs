//! Things numbered from 0, in sets that can be joined.

#[derive(Default)]
pub struct Sets {
    parents: Vec<usize>,
}

impl Sets {
    pub(crate) fn of_size(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    /// Adds a thing in a set of its own, and gives its number.
    pub fn add(&mut self) -> usize {
        self.parents.push(self.parents.len());
        self.parents.len() - 1
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first_of(one), self.first_of(other));
        self.parents[one.max(other)] = one.min(other);
    }

    /// The lowest number in the thing's set.
    pub(crate) fn first_of(&mut self, mut thing: usize) -> usize {
        while self.parents[thing] != thing {
            self.parents[thing] = self.parents[self.parents[thing]];
            thing = self.parents[thing];
        }
        thing
    }
}
