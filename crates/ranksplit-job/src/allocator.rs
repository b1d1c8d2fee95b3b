//! The allocator of the program and the Python package: the system's, without its aligned blocks.
//!
//! Every matrix is aligned to a cache line. glibc serves such requests past its caches, which costs
//! a small fit a third of its time, and it does not reuse large ones, which doubles a fit's memory.

// An allocator is an unsafe interface.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// The alignment that a plain `malloc` gives.
const PLAIN: usize = 16;

/// An allocator for an executable to install. It puts an aligned block inside a larger plain one,
/// whose address is stored just before it.
#[derive(Debug, Clone, Copy)]
pub struct PaddingAllocator;

/// The plain block that holds `layout`.
fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, PLAIN).ok()
}

/// # Safety
/// `allocate` must return null or a block of the layout that it is given.
unsafe fn place(layout: Layout, allocate: impl Fn(Layout) -> *mut u8) -> *mut u8 {
    if layout.align() <= PLAIN {
        return allocate(layout);
    }
    let outer = padded(layout).map_or(std::ptr::null_mut(), allocate);
    if outer.is_null() {
        return outer;
    }
    // SAFETY: the step is from `PLAIN` to the alignment, so the address and the block both fit.
    unsafe {
        let block = outer.add(layout.align() - (outer.addr() & (layout.align() - 1)));
        block.cast::<*mut u8>().sub(1).write(outer);
        block
    }
}

// SAFETY: a block's alignment alone decides whether it is padded, and callers give that back unchanged.
unsafe impl GlobalAlloc for PaddingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { place(layout, |layout| System.alloc(layout)) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { place(layout, |layout| System.alloc_zeroed(layout)) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            match padded(layout).filter(|_| layout.align() > PLAIN) {
                Some(outer) => System.dealloc(block.cast::<*mut u8>().sub(1).read(), outer),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if layout.align() <= PLAIN {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    #[global_allocator]
    static ALLOCATOR: super::PaddingAllocator = super::PaddingAllocator;

    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(128))]
    struct Line(usize);

    #[test]
    fn blocks_are_aligned_and_keep_their_contents_as_they_grow_and_shrink() {
        let mut lines = Vec::new();
        for i in 0..5000 {
            lines.push(Line(i));
            assert!(lines.as_ptr().addr().is_multiple_of(128));
        }
        lines.truncate(100);
        lines.shrink_to_fit();
        assert!(lines.into_iter().eq((0..100).map(Line)));
    }
}
