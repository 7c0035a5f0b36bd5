//! Rolecall's derive macros.
//!
//! Users depend on the `rolecall` crate, which re-exports them.

mod params;
mod row;

use syn::Error;

/// Makes each field of a model a parameter, whose help is its doc comment.
///
/// | Field | Attribute |
/// |---|---|
/// | A number | `#[param(40, 1..=100)]`, with its default and its range |
/// | `bool`, `String`, or `Time` in seconds | `#[param(true)]`, with its default |
/// | A `String` that is one of some words | `#[param("near", ["near", "far"])]` |
/// | `Option<TextFile>` | None |
///
/// After those may come `live`, `unit = "cells"`, `help = "…"` in the place of the doc comment, and
/// `at_most = side * side`, with any of the other fields.
#[proc_macro_derive(Params, attributes(param))]
pub fn params(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(params::derive).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets a struct's fields be kept as columns, and makes it an `Agent` wherever it is a `Table`.
#[proc_macro_derive(Row)]
pub fn row(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(row::derive).unwrap_or_else(Error::into_compile_error).into()
}
