#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tensor_io_fuzz::read(bytes, "mat"));
