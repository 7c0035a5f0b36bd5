//! `#[derive(Row)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, Result};

pub fn derive(
    DeriveInput { ident: row, vis, data, generics, .. }: DeriveInput,
) -> Result<TokenStream> {
    let fields = match data {
        Data::Struct(DataStruct { fields: Fields::Named(it), .. })
            if !it.named.is_empty() && generics.params.is_empty() =>
        {
            it.named
        }
        _ => {
            return Err(Error::new_spanned(
                row,
                "a row is a struct with named fields, and without generics",
            ));
        }
    };
    let name = Vec::from_iter(fields.iter().map(|field| &field.ident));
    let ty = Vec::from_iter(fields.iter().map(|field| &field.ty));
    let field_vis = fields.iter().map(|field| &field.vis);
    let context = quote!(&mut ::rolecall::Context<Self::Mail, __W>);
    let table = quote!(<Self as ::rolecall::table::Table<__W>>);
    Ok(quote! {
        const _: () = {
            #[derive(Default)]
            #vis struct __Columns { #(#name: ::std::vec::Vec<#ty>),* }
            #[allow(dead_code)]
            #vis struct __Rows<'a> { #(#field_vis #name: &'a mut [#ty]),* }

            impl ::rolecall::table::Row for #row {
                type Rows<'a> = __Rows<'a>;
                type Columns = __Columns;
                #[inline(always)]
                fn push(self, columns: &mut __Columns) { #(columns.#name.push(self.#name);)* }
                #[inline(always)]
                fn get(columns: &__Columns, row: usize) -> Self {
                    Self { #(#name: ::std::clone::Clone::clone(&columns.#name[row])),* }
                }
                #[inline(always)]
                fn set(self, columns: &mut __Columns, row: usize) { #(columns.#name[row] = self.#name;)* }
                #[inline(always)]
                fn rows(columns: &mut __Columns, rows: ::std::ops::Range<usize>) -> __Rows<'_> {
                    __Rows { #(#name: &mut columns.#name[rows.clone()]),* }
                }
                #[inline(always)]
                fn as_rows(&mut self) -> __Rows<'_> {
                    __Rows { #(#name: ::std::slice::from_mut(&mut self.#name)),* }
                }
            }

            impl<__W: ::rolecall::world::World> ::rolecall::Agent<__W> for #row where Self: ::rolecall::table::Table<__W> {
                type Mail = #table::Mail;
                const TABLE: Option<::rolecall::table::TableKind> = Some(::rolecall::table::TableKind::of::<Self, __W>());
                #[inline(always)]
                fn mark(&self) -> impl ::rolecall::Mark { #table::mark(self) }
                #[inline(always)]
                fn step(&mut self, cx: #context) -> ::rolecall::Result {
                    #table::step(::rolecall::table::Row::as_rows(self), &mut ::rolecall::table::Batch::of_one(cx))
                }
                #[inline(always)]
                fn outcome(&mut self, outcome: __W::Outcome, cx: #context) -> ::rolecall::Result { #table::outcome(self, outcome, cx.as_row()) }
                fn receive(&mut self, mail: Self::Mail, cx: #context) -> ::rolecall::Result { #table::receive(self, mail, cx.as_row()) }
                fn notice(&mut self, notice: ::rolecall::Notice, cx: #context) -> ::rolecall::Result { #table::notice(self, notice, cx.as_row()) }
                fn refused(&mut self, refusal: ::rolecall::error::Refusal, cx: #context) -> ::rolecall::Result { #table::refused(self, refusal, cx.as_row()) }
            }
        };
    })
}
