//! The program's allocator, which turns a failed allocation into an error instead of an abort.
//!
//! A job's estimate is checked first, so this is reached only if the estimate was too low or
//! another process took the memory.

// An allocator is an unsafe interface.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

use ranksplit_job::PaddingAllocator;

pub struct ExitingAllocator;

fn exit_if_null(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        // Standard error has no buffer, and its lock keeps other threads from printing after this.
        let mut stderr = std::io::stderr().lock();
        drop(writeln!(stderr, "error: out of memory: the system refused {size} more bytes"));
        signal_hook::low_level::exit(1);
    }
    block
}

// SAFETY: every call is passed on unchanged, and exiting neither unwinds nor allocates.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { PaddingAllocator.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { PaddingAllocator.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { PaddingAllocator.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        exit_if_null(unsafe { PaddingAllocator.realloc(block, layout, size) }, size)
    }
}
