//! The two functions that the host offers.
#![allow(unsafe_code)]

use serde::{Serialize, de::DeserializeOwned};

#[cfg(target_arch = "wasm32")]
#[link(wasm_import_module = "rolecall_1")]
unsafe extern "C" {
    /// Carries out a request, and returns the length of the answer.
    fn call(request: *const u8, length: usize) -> u32;
    /// Copies the input, or the latest answer.
    fn read(into: *mut u8);
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn call(_: *const u8, _: usize) -> u32 {
    panic!("a guest runs only as WebAssembly, in a Rolecall run")
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn read(_: *mut u8) {}

/// `length` must be the one that the host has just given.
#[track_caller]
pub fn input<T: DeserializeOwned>(length: u32) -> T {
    let mut bytes = vec![0; length as usize];
    // SAFETY: The host writes `length` bytes.
    unsafe { read(bytes.as_mut_ptr()) };
    match serde_json::from_slice(&bytes) {
        Ok(value) => value,
        Err(error) => panic!("the host's answer does not fit: {error}"),
    }
}

/// Returns the length of the answer.
#[track_caller]
pub fn request(place: &str, verb: &str, arguments: &impl Serialize) -> u32 {
    let request = serde_json::to_vec(&(place, verb, arguments)).expect("it has no form as JSON");
    // SAFETY: The host only reads these bytes.
    unsafe { call(request.as_ptr(), request.len()) }
}
