//! The two functions that the host offers.
#![allow(unsafe_code)]

use serde::Serialize;
use std::panic::Location;

#[cfg(target_arch = "wasm32")]
#[link(wasm_import_module = "rolecall_2")]
unsafe extern "C" {
    /// Carries out a request, and returns the length of the answer.
    fn call(
        arguments: *const u8,
        arguments_length: usize,
        verb: *const u8,
        verb_length: usize,
        file: *const u8,
        file_length: usize,
        line: u32,
    ) -> u32;
    /// Copies the input, or the latest answer.
    fn read(into: *mut u8);
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn call(
    _: *const u8,
    _: usize,
    _: *const u8,
    _: usize,
    _: *const u8,
    _: usize,
    _: u32,
) -> u32 {
    panic!("a guest runs only as WebAssembly, in a Rolecall run")
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn read(_: *mut u8) {}

/// Puts what waits into `bytes`. `length` must be the one that the host has just given.
pub fn receive(length: u32, bytes: &mut Vec<u8>) {
    bytes.resize(length as usize, 0);
    // SAFETY: The host writes `length` bytes.
    unsafe { read(bytes.as_mut_ptr()) };
}

/// Returns the length of the answer. `bytes` is room for the request.
pub fn request(
    place: &Location,
    verb: &str,
    arguments: &impl Serialize,
    bytes: &mut Vec<u8>,
) -> u32 {
    bytes.clear();
    let mut to = rmp_serde::Serializer::new(&mut *bytes).with_struct_map().with_human_readable();
    arguments.serialize(&mut to).expect("it has no form as data");
    let (file, line) = (place.file(), place.line());
    // SAFETY: The host only reads these bytes.
    unsafe {
        call(
            bytes.as_ptr(),
            bytes.len(),
            verb.as_ptr(),
            verb.len(),
            file.as_ptr(),
            file.len(),
            line,
        )
    }
}
