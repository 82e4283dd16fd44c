//! The C library's allocator, set up for buffers that come and go by the megabyte.

#![allow(unsafe_code)]

/// Left alone, glibc hands each large buffer back to the kernel, and faulting the next one in costs
/// as much as all the rest of a large send. Call this before any thread starts.
pub fn keep_freed_buffers() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_MMAP_THRESHOLD, 32 << 20),
        (libc::M_TRIM_THRESHOLD, 64 << 20),
    ] {
        // SAFETY: it takes only numbers. If it refuses one, the default stays.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
