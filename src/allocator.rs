//! The program's allocator: mimalloc, behind each thread's most recently freed small blocks.
//!
//! mimalloc hands out a page's oldest free blocks first. After a file's evaluator is dropped those are scattered and cold,
//! so each short-lived value would cost a cache miss.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use mimalloc::MiMalloc;

/// Small blocks have one of this many sizes, in steps of their alignment.
const SIZES: usize = 48;
const STEP: usize = 16;
/// A thread keeps this many of each size. They are not given back when it ends, which costs at most 588 KiB.
const MAX_KEPT: usize = 32;

pub struct Allocator;

/// Free blocks, each of which starts with the address of the next.
struct Stack {
    top: Cell<*mut u8>,
    length: Cell<usize>,
}

thread_local! {
    // With no destructor and a constant start, this never allocates and is there for the whole life of its thread.
    static KEPT: [Stack; SIZES] = const { [const { Stack { top: Cell::new(ptr::null_mut()), length: Cell::new(0) } }; SIZES] };
}

/// Gives mimalloc to the parser too, which is C and would use the system's allocator.
///
/// # Safety
/// No parser or syntax tree may exist yet, and no other thread.
pub unsafe fn lend_to_the_parser() {
    use mimalloc::sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};
    let functions = tree_sitter::Allocator { malloc: mi_malloc, calloc: mi_calloc, realloc: mi_realloc, free: mi_free };
    unsafe { tree_sitter::set_allocator(Some(functions)) }
}

/// Keeps freed pages for a while. Each trace frees what the next one needs, and the system would clear it in between.
pub fn keep_freed_pages() {
    // SAFETY: the option takes any number of milliseconds.
    unsafe { mimalloc::sys::mi_option_set(mimalloc::sys::mi_option_purge_delay, 60_000) }
}

/// The number of a small block's stack, and the layout that all blocks on it have.
#[inline]
fn small(layout: Layout) -> Option<(usize, Layout)> {
    let index = layout.size().wrapping_sub(1) / STEP;
    (index < SIZES && layout.align() <= STEP).then_some(())?;
    Some((index, Layout::from_size_align((index + 1) * STEP, STEP).ok()?))
}

/// Starts to load the block that is to be handed out next.
#[inline]
fn prefetch(_block: *const u8) {
    // SAFETY: this is a hint, for which any address will do.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_block.cast());
    }
}

// SAFETY: every block comes from mimalloc and goes back to it with the layout that it was made with. A block on a stack
// is free, belongs to that thread alone, and is large enough and aligned for a pointer.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((index, rounded)) = small(layout) else { return unsafe { MiMalloc.alloc(layout) } };
        KEPT.with(|kept| {
            let (Stack { top, length }, block) = (&kept[index], kept[index].top.get());
            if block.is_null() {
                let block = unsafe { MiMalloc.alloc(rounded) };
                // mimalloc's free blocks start with the address of the next too. Were it anything else, nothing is lost.
                if !block.is_null() {
                    prefetch(unsafe { block.cast::<*const u8>().read_volatile() });
                }
                return block;
            }
            top.set(unsafe { block.cast::<*mut u8>().read() });
            prefetch(top.get());
            length.set(length.get() - 1);
            block
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some((index, rounded)) = small(layout) else { return unsafe { MiMalloc.dealloc(block, layout) } };
        KEPT.with(|kept| {
            let Stack { top, length } = &kept[index];
            if length.get() == MAX_KEPT {
                return unsafe { MiMalloc.dealloc(block, rounded) };
            }
            unsafe { block.cast::<*mut u8>().write(top.replace(block)) };
            length.set(length.get() + 1);
        })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Ok(wanted) = Layout::from_size_align(size, layout.align()) else { return ptr::null_mut() };
        match (small(layout), small(wanted)) {
            (None, None) => return unsafe { MiMalloc.realloc(block, layout, size) },
            (old, new) if old == new => return block,
            _ => {}
        }
        let new = unsafe { self.alloc(wanted) };
        if !new.is_null() {
            unsafe { ptr::copy_nonoverlapping(block, new, layout.size().min(size)) };
            unsafe { self.dealloc(block, layout) };
        }
        new
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(small(layout).map_or(layout, |it| it.1)) }
    }
}
