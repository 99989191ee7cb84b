//! The heap, laid out so that OPA's Go host can clone an instance.
//!
//! That host copies memory from the empty instance's heap pointer to the current one into a new
//! instance, at the same addresses. So the heap starts at a fixed base, whatever the memory's size,
//! and is not touched before that copy has arrived.
#![allow(unsafe_code, reason = "an allocator, and one read of what the host has copied in")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dlmalloc::{Allocator, Dlmalloc};

const PAGE: usize = 64 << 10;

/// How many bytes above the base have been given out.
static USED: AtomicUsize = AtomicUsize::new(0);

pub fn base() -> usize {
    unsafe extern "C" {
        static __heap_base: u8;
    }
    (&raw const __heap_base).expose_provenance().next_multiple_of(16)
}

/// If nothing has been allocated yet, the host has written `base()..end`. This takes the part of it
/// whose length is in the last four bytes, and leaves the remainder free.
pub fn take_copied(end: usize) -> Option<Vec<u8>> {
    let room = end
        .checked_sub(base())
        .filter(|&room| room >= 4 && USED.load(Relaxed) == 0 && end <= memory::size())?;
    // SAFETY: `base()..end` is inside the memory, and no allocation lies in it.
    let copied =
        unsafe { std::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut::<u8>(base()), room) };
    let length = u32::from_le_bytes(*copied.last_chunk()?) as usize;
    copied.copy_within(room.checked_sub(length)?.., 0);
    let part = copied.get(..length)?;
    USED.store(length.next_multiple_of(16), Relaxed);
    Some(part.to_vec())
}

struct Pages;

// SAFETY: each range is inside the memory, and is given out once.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let start = base() + USED.load(Relaxed);
        if !start.checked_add(size).is_some_and(memory::reaches) {
            return (ptr::null_mut(), 0, 0);
        }
        USED.fetch_add(size, Relaxed);
        (ptr::with_exposed_provenance_mut(start), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct Heap(UnsafeCell<Dlmalloc<Pages>>);

// SAFETY: an instance has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap(UnsafeCell::new(Dlmalloc::new_with_allocator(Pages)));

// SAFETY: dlmalloc asks the same of its callers as this trait, and never calls back into it.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { (*self.0.get()).malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { (*self.0.get()).free(pointer, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { (*self.0.get()).realloc(pointer, layout.size(), layout.align(), size) }
    }
}

/// Other targets compile this only to be linted, and have no memory to give.
mod memory {
    use super::PAGE;

    pub fn size() -> usize {
        cfg_select! {
            target_arch = "wasm32" => core::arch::wasm32::memory_size(0).saturating_mul(PAGE),
            _ => 0,
        }
    }

    /// Grows the memory if it must.
    pub fn reaches(end: usize) -> bool {
        let pages = end.saturating_sub(size()).div_ceil(PAGE);
        cfg_select! {
            target_arch = "wasm32" => pages == 0 || core::arch::wasm32::memory_grow(0, pages) != usize::MAX,
            _ => pages == 0,
        }
    }
}
