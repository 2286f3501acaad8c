//! From a size that is known only at run time to the kernel that was compiled for it.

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

/// Evaluates `$body` with `$name` as the float type that `$number` is. Only that branch is compiled.
macro_rules! with_float {
    ($number:ty, $name:ident => $body:expr) => {
        with_float!(@each $number, $name, $body, (BrainFloat, _) => half::bf16, (_, 2) => half::f16, (_, 4) => f32; f64)
    };
    (@each $number:ty, $name:ident, $body:expr, $($kind:pat => $type:ty),*; $last:ty) => {{
        use $crate::kind::Class::BrainFloat;
        $(if const { matches!((<$number as $crate::Number>::CLASS, size_of::<$number>()), $kind) } {
            type $name = $type;
            $body
        } else)* {
            type $name = $last;
            $body
        }
    }};
}
