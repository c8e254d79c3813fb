//! The program's allocator on Linux: the main thread's first 2 MB come from one huge page, and the rest from the system.
//!
//! A short run touches a megabyte or so. Faulting that in 4 KB at a time takes a fifth of the run, and a huge page takes
//! one fault. Blocks are handed out in a row, and only the last one can be given back or grown in place.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Once;

const HUGE_PAGE: usize = 2 << 20;
const MADV_HUGEPAGE: c_int = 14;

unsafe extern "C" {
    fn madvise(start: *mut c_void, len: usize, advice: c_int) -> c_int;
}

/// It holds one aligned huge page wherever it lies.
static mut SPACE: [u8; 2 * HUGE_PAGE] = [0; _];

thread_local! {
    /// The offsets in `SPACE` that are free. They are empty in every thread but the one that called [`start`].
    static FREE: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

/// Gives the page to this thread, the first time that it is called.
pub fn start() {
    static GIVEN: Once = Once::new();
    GIVEN.call_once(|| {
        let first = space().addr().wrapping_neg() % HUGE_PAGE;
        // SAFETY: the page is inside `SPACE`, and the advice does not change what it holds.
        if unsafe { madvise(space().add(first).cast(), HUGE_PAGE, MADV_HUGEPAGE) } == 0 {
            FREE.set((first, first + HUGE_PAGE));
        }
    });
}

fn space() -> *mut u8 {
    (&raw mut SPACE).cast()
}

/// Where a block is in `SPACE`, unless it is the system's.
fn offset_of(block: *mut u8) -> Option<usize> {
    Some(block.addr().wrapping_sub(space().addr())).filter(|&offset| offset < 2 * HUGE_PAGE)
}

fn take(layout: Layout) -> Option<*mut u8> {
    let (next, end) = FREE.get();
    let start = next + (space().addr().wrapping_add(next).wrapping_neg() & (layout.align() - 1));
    (layout.size() <= end.checked_sub(start)?).then(|| {
        FREE.set((start + layout.size(), end));
        space().wrapping_add(start)
    })
}

/// Gives the block at `offset` another size, if it is the last and there is room.
fn resize_last(offset: usize, size: usize, new_size: usize) -> bool {
    let (next, end) = FREE.get();
    let can = offset + size == next && new_size <= end - offset;
    if can {
        FREE.set((offset + new_size, end));
    }
    can
}

// SAFETY: one thread alone hands out parts of `SPACE`, each aligned, and each part again only after it was given back.
// No block is empty, so in another thread none ends at the free offset 0. All other blocks are the system's.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a block that was just taken has the layout's size.
        unsafe {
            take(layout)
                .inspect(|block| block.write_bytes(0, layout.size()))
                .unwrap_or_else(|| System.alloc_zeroed(layout))
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match offset_of(block) {
            Some(offset) => _ = resize_last(offset, layout.size(), 0),
            // SAFETY: the system gave this block.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        match offset_of(block) {
            Some(offset)
                if resize_last(offset, layout.size(), new_size) || new_size <= layout.size() =>
            {
                block
            }
            // SAFETY: the caller promises that the new size makes a layout. The new block is the larger, and is apart.
            Some(_) => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size());
                }
                moved
            },
            // SAFETY: the system gave this block.
            None => unsafe { System.realloc(block, layout, new_size) },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_keep_their_contents_on_the_page_and_beyond_it() {
        #[repr(align(256))]
        struct Wide(#[expect(dead_code, reason = "it gives the type a size")] u8);

        super::start();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut blocks = vec![Vec::<u8>::new(); 8];
        for _ in 0..5000 {
            let index = rng.usize(..blocks.len());
            let len = rng.usize(..3000);
            match rng.u8(..4) {
                0 => {
                    blocks[index] = vec![0; len];
                    assert!(blocks[index].iter().all(|&byte| byte == 0));
                    blocks[index].fill(index as u8);
                }
                1 => assert!(std::hint::black_box(&raw const *Box::new(Wide(0))).is_aligned()),
                2 => blocks[index].shrink_to_fit(),
                _ => blocks[index].resize(len, index as u8),
            }
            let other = rng.usize(..blocks.len());
            assert!(blocks[other].iter().all(|&byte| byte == other as u8));
        }
        let (next, end) = super::FREE.get();
        assert!(end - next < 3000, "the page was to be used up");
    }
}
