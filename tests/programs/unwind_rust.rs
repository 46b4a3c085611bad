//! Prints "ready", then is busy in outer > middle > inner, on the main thread and on another.

use std::time::{Duration, Instant};

static mut SINK: u64 = 0;

fn touch(value: u64) {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), value) }
}

#[no_mangle]
#[inline(never)]
fn inner() {
    (0..1_000_000).for_each(touch);
}

#[no_mangle]
#[inline(never)]
fn middle() {
    inner();
    touch(0);
}

#[no_mangle]
#[inline(never)]
fn outer() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(600) {
        middle();
    }
}

fn main() {
    std::thread::spawn(outer);
    println!("ready");
    outer();
}
