// Spends its time in a function that is inlined into a method.
mod geometry {
    pub struct Shape(pub u64);

    // It has a loop of its own, since an interrupt may never land on a given instruction.
    #[inline(always)]
    fn step(value: &mut u64) {
        for _ in 0..1000 {
            unsafe { std::ptr::write_volatile(value, std::ptr::read_volatile(value) ^ 1) }
        }
    }

    impl Shape {
        #[inline(never)]
        pub fn spin(&mut self) {
            while self.0 != 7 {
                step(&mut self.0);
            }
        }
    }
}

fn main() {
    println!("ready");
    geometry::Shape(0).spin();
    println!("done");
}
