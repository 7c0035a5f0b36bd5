//! Luau's machine calls C's mathematical functions, also for `^`, and their last digits differ from
//! one system's library to another. These take their place when the program is linked.
#![allow(unsafe_code)]

macro_rules! portable {
    ($($name:ident($($argument:ident),*)),*) => {$(
        // SAFETY: It has the signature and the meaning of the C function whose name it takes.
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($argument: f64),*) -> f64 {
            libm::$name($($argument),*)
        }
    )*};
}

portable! {
    sin(x), cos(x), tan(x), asin(x), acos(x), atan(x), atan2(y, x), sinh(x), cosh(x), tanh(x),
    exp(x), log(x), log2(x), log10(x), pow(x, y)
}
