//! The functions that comparing slices or arrays compiles to. There is no C library to supply them.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    for index in 0..len {
        // Plain reads would be recognised as a `memcmp`, and call this again.
        let (left, right) = (left.add(index).read_volatile(), right.add(index).read_volatile());
        if left != right {
            return i32::from(left) - i32::from(right);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    memcmp(left, right, len)
}
