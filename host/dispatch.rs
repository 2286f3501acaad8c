//! From a size or a kind that is known at run time to the kernel that was compiled for it.

/// Evaluates `$body` with `$name` as the type of the first pattern that `$value` matches.
macro_rules! with_type {
    ($value:expr, $name:ident => $body:expr, $($pattern:pat => $type:ty),+ $(,)?) => {
        match $value {$(
            $pattern => {
                type $name = $type;
                $body
            }
        )+}
    };
}

/// Evaluates `$body` with `$name` as the unsigned integer of `$bytes`, which is 1, 2, 4 or 8.
macro_rules! with_bits {
    ($bytes:expr, $name:ident => $body:expr) => {
        with_type!($bytes, $name => $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
}

/// Evaluates `$body` with `$name` as the operator that adds numbers of `$kind`.
macro_rules! with_sum {
    ($kind:expr, $name:ident => $body:expr) => {{
        use upthrust_kernels::plans::float::{Bf16, F16};
        use upthrust_kernels::operator::WrappingSum;
        use upthrust_kernels::plans::FloatSum;
        use $crate::element::Class;
        with_type!(($kind.class, $kind.bytes), $name => $body,
            (Class::BrainFloat, _) => FloatSum<Bf16, f32, Bf16>,
            (Class::Float, 2) => FloatSum<F16, f32, F16>,
            (Class::Float, 4) => FloatSum<f32, f32, f32>,
            (Class::Float, _) => FloatSum<f64, f64, f64>,
            (_, 1) => WrappingSum<u8>,
            (_, 2) => WrappingSum<u16>,
            (_, 4) => WrappingSum<u32>,
            (_, _) => WrappingSum<u64>,
        )
    }};
}
