use std::sync::{Mutex, MutexGuard, PoisonError};

/// For a mutex that guards nothing that a panic could leave half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
