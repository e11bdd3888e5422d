//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One task's panic must not cost the evidence of the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
