//! `#[derive(Params)]`.

use heck::ToKebabCase;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprAssign, Field, Fields, Lit, Result, Token,
    ext::IdentExt, punctuated::Punctuated,
};

pub fn derive(model: DeriveInput) -> Result<TokenStream> {
    let fields = match &model.data {
        Data::Struct(it) if !matches!(it.fields, Fields::Unnamed(_)) => &it.fields,
        _ => {
            return Err(Error::new_spanned(&model.ident, "parameters are a struct's named fields"));
        }
    };
    let (reads, checks): (Vec<_>, Vec<_>) = fields.iter().map(read).collect::<Result<_>>()?;
    let (model, about) = (&model.ident, first_paragraph(&model.attrs));
    let (name, fields) = (model.to_string().to_kebab_case(), fields.iter().map(|it| &it.ident));
    Ok(quote! {
        const _: () = {
            use ::rolecall::lab::derived::{self, WithoutWorld as _};
            derived::submit!(derived::Derived {
                model: ::std::any::TypeId::of::<#model>,
                name: #name,
                about: #about,
                read: |__params| {
                    #(#reads)*
                    #(#checks)*
                    ::std::boxed::Box::new(#model { #(#fields),* })
                },
                world: || derived::WorldOf::<#model>(::std::marker::PhantomData).register(),
            });
        };
    })
}

/// The statements that read a field, and those that check it against the others.
fn read(field @ Field { ident, ty, attrs, .. }: &Field) -> Result<(TokenStream, TokenStream)> {
    let name = ident.as_ref().map(|it| it.unraw().to_string());
    let (mut unit, mut help) = (quote!(""), first_paragraph(attrs).into_token_stream());
    let (mut values, mut live, mut check) = (Vec::new(), quote!(), quote!());
    for attribute in attrs.iter().filter(|it| it.path().is_ident("param")) {
        for argument in
            attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?
        {
            match &argument {
                Expr::Path(it) if it.path.is_ident("live") => {
                    live = quote!(derived::live(__params);)
                }
                Expr::Assign(ExprAssign { left, right, .. }) => match &*quote!(#left).to_string() {
                    "unit" => unit = quote!(#right),
                    "help" => help = quote!(#right),
                    "at_most" => {
                        let formula = quote!(#right).to_string();
                        check = quote! {
                            let __most = #right;
                            let __allowed = format!("at most {__most} ({})", #formula);
                            __params.require(#name, #ident as f64 <= __most as f64, __allowed);
                        }
                    }
                    _ => {
                        return Err(Error::new_spanned(
                            left,
                            "expected `unit`, `help` or `at_most`",
                        ));
                    }
                },
                _ => values.push(argument),
            }
        }
    }
    let labels = quote!(__params, [#name, #unit, #help]);
    let value = match &values[..] {
        [] if quote!(#ty).to_string().contains("TextFile") => quote!(derived::file(#labels)),
        [default] => quote!(derived::Unbounded::read(#labels, #default)),
        [default, Expr::Array(words)] => quote!(derived::choice(#labels, #default, &#words)),
        [default, range] => quote!(derived::number(#labels, #default, #range)),
        _ => return Err(Error::new_spanned(field, "expected `#[param(default, low..=high)]`")),
    };
    Ok((quote!(let #ident: #ty = #value; #live), check))
}

fn first_paragraph(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(it) if let Lit::Str(line) = &it.lit => Some(line.value().trim().to_string()),
        _ => None,
    };
    let lines = attributes.iter().filter(|it| it.path().is_ident("doc")).filter_map(line);
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join(" ")
}
