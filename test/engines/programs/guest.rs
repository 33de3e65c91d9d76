// guest racy|clean [overflow]: a Rust thread stores into trapped memory while an upload is pending.
// Rust handles SIGSEGV itself, on a small alternate stack, to tell of stack overflows.
use std::ffi::c_void;
use std::os::raw::{c_char, c_int};
use std::{env, ptr, thread};

type Handle = *const c_void;
const GUARD_TRAP: c_int = 2;

#[link(name = "hostfence")]
extern "C" {
    fn hostfence_default() -> Handle;
    fn hostfence_host_alloc(fence: Handle, size: usize, name: *const c_char, memory: *mut *mut u8) -> c_int;
    fn hostfence_guard_buffer(fence: Handle, base: *const u8, guard: c_int) -> c_int;
    fn hostfence_declare_stream(fence: Handle, stream: Handle, name: *const c_char) -> c_int;
    fn hostfence_read(fence: Handle, on: Handle, at: *const u8, size: usize, label: *const c_char) -> c_int;
    fn hostfence_sync(fence: Handle, stream: Handle) -> c_int;
}

#[inline(never)]
fn store(address: usize) {
    unsafe { ptr::write_volatile(address as *mut u8, 7) }
}

fn descend(depth: u64) -> u64 {
    let frame = [depth; 64];
    if depth == u64::MAX {
        return 0;
    }
    descend(depth + 1) + unsafe { ptr::read_volatile(&frame[63]) }
}

fn main() {
    let has = |word: &str| env::args().any(|argument| argument == word);
    let offset = if has("racy") { 0 } else { 3000 };
    let mut staging = ptr::null_mut();
    let stream = ptr::null();
    unsafe {
        let fence = hostfence_default();
        assert_eq!(hostfence_host_alloc(fence, 4096, b"staging\0".as_ptr().cast(), &mut staging), 0);
        assert_eq!(hostfence_guard_buffer(fence, staging, GUARD_TRAP), 0);
        assert_eq!(hostfence_declare_stream(fence, stream, b"gpu\0".as_ptr().cast()), 0);
        assert_eq!(hostfence_read(fence, stream, staging, 2048, b"chunk\0".as_ptr().cast()), 0);
        let address = staging as usize + offset;
        thread::spawn(move || store(address)).join().unwrap();
        println!("stored {}", *staging.add(offset));
        if has("overflow") {
            descend(0);
        }
        hostfence_sync(fence, stream);
    }
}
