//! Keeping freed planes at hand.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Just under the most for which glibc adapts.
const LARGEST_KEPT: usize = 31 << 20;

/// glibc hands freed memory back to the kernel once it exceeds twice the largest block freed so
/// far (see `mallopt(3)`). A filter that holds several planes would then fault in each one anew,
/// which can triple its time. Freeing one large block, never touched, lifts that limit.
pub(crate) fn keep_freed_planes() {
    static DONE: AtomicBool = AtomicBool::new(false);
    if !DONE.swap(true, Relaxed) {
        let mut block = Vec::<u8>::new();
        let _ = block.try_reserve_exact(LARGEST_KEPT);
        std::hint::black_box(block);
    }
}
