//! Whether mapped pages are in memory.
//!
//! Asking the kernel costs more than sending a small record. Readers of different queues want
//! records that lie close, so each answer covers a whole chunk, and is trusted for a moment.

use std::cell::Cell;
use std::time::Duration;

use memmap2::MmapRaw;
use rustix::time::{ClockId, clock_gettime};

/// No smaller than a page on any machine.
const CHUNK: usize = 64 << 10;
/// A page that is evicted between the answer and the read stalls its reader. That can happen within
/// one turn of a core too, and this is about as long as a busy turn. The clock adds up to a tick.
const TRUSTED_FOR: Duration = Duration::from_millis(2);
const REMEMBERED_CHUNKS: usize = 1024;
const PAGES_PER_CALL: usize = 256;

thread_local! {
    /// The address of a chunk that was all in memory, and until when that is trusted.
    static SEEN: [Cell<(usize, Duration)>; REMEMBERED_CHUNKS] =
        const { [const { Cell::new((0, Duration::ZERO)) }; REMEMBERED_CHUNKS] };
}

/// The range must be within the map.
pub(super) fn is_resident(map: &MmapRaw, at: usize, len: usize) -> bool {
    let now = Duration::try_from(clock_gettime(ClockId::MonotonicCoarse)).unwrap_or_default();
    let (base, page) = (map.as_ptr() as usize, rustix::param::page_size());
    let end = (at + len).next_multiple_of(CHUNK).min(map.len());
    SEEN.with(|seen| {
        let slot = |chunk: usize| &seen[(base + chunk) / CHUNK % REMEMBERED_CHUNKS];
        let mut chunk = at / CHUNK * CHUNK;
        while chunk < at + len {
            if matches!(slot(chunk).get(), (address, until) if address == base + chunk && now < until)
            {
                chunk += CHUNK;
                continue;
            }
            let asked = (end - chunk).min(PAGES_PER_CALL * page);
            let mut flags = [0u8; PAGES_PER_CALL];
            // SAFETY: the address is page-aligned, and `flags` has a byte for each page asked of.
            if unsafe { libc::mincore((base + chunk) as *mut _, asked, flags.as_mut_ptr()) } != 0 {
                return false;
            }
            let are_all_in = |flags: &[u8]| flags.iter().all(|flags| flags & 1 == 1);
            for flags in flags[..asked.div_ceil(page)].chunks(CHUNK / page) {
                let wanted = at.saturating_sub(chunk) / page
                    ..(at + len - chunk).div_ceil(page).min(flags.len());
                if are_all_in(flags) {
                    slot(chunk).set((base + chunk, now + TRUSTED_FOR));
                } else if !are_all_in(&flags[wanted]) {
                    return false;
                }
                chunk += CHUNK;
            }
        }
        true
    })
}
