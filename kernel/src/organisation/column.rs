//! A vector that a stage shares with the directory for as long as neither changes it.

use std::{mem::take, ops::Deref, sync::Arc};

/// Unlike a plain `Arc`, it takes no atomic operation to change.
#[derive(Clone)]
pub struct Column<T> {
    own: Vec<T>,
    shared: Option<Arc<Vec<T>>>,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self { own: Vec::new(), shared: None }
    }
}

impl<T: Clone> Column<T> {
    /// Makes its clones cheap.
    pub fn share(&mut self) {
        self.shared.get_or_insert_with(|| Arc::new(take(&mut self.own)));
    }

    #[inline(always)]
    pub fn edit(&mut self) -> &mut Vec<T> {
        if self.shared.is_some() {
            self.unshare();
        }
        &mut self.own
    }

    #[cold]
    fn unshare(&mut self) {
        self.own = self.shared.take().map(Arc::unwrap_or_clone).unwrap_or_default();
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.shared.as_deref().unwrap_or(&self.own)
    }
}
