//! Offsets that are wrong by a factor. No candidate adds a number that is right only at the witness: each uses the
//! class's own names.

use std::ops::Range;

use super::code::{Code, Factor, one_line};
use super::{Candidate, Edit, Place, Site};
use crate::ir::DeclKind;

const MAX_HABITS: usize = 3;

/// A factor as it is appended to a product, with its value at the witness as a fraction.
struct Scale {
    text: String,
    value: (i128, i128),
}

/// `n * (bits / 8)` and `n * sizeof(T)` become `n * bits / 8`.
pub fn divide_last(site: &Site<'_>) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for product in products(&site.blamed).iter().filter(|product| product.len() > 1) {
        for (index, factor) in product.iter().enumerate().filter(|(_, factor)| !factor.divides) {
            let inner = factor
                .text
                .strip_prefix('(')
                .and_then(|rest| rest.strip_suffix(')'))
                .filter(|inner| inner.contains('/'));
            let by_bits =
                widths(site).next().filter(|_| factor.head == "sizeof").map(|(bits, _)| format!("{bits} / 8"));
            let Some(size) = inner.and_then(one_line).or(by_bits) else { continue };
            let end = product[product.len() - 1].range.end;
            candidates.extend(if index + 1 == product.len() {
                Some(vec![Edit::new(factor.range.clone(), size)])
            } else {
                removal(product, index).map(|edit| vec![edit, Edit::new(end..end, format!(" * {size}"))])
            });
        }
    }
    candidates.into_iter().map(Candidate::scaled).collect()
}

/// Drops a spare factor, and inverts or drops a conversion such as `* 8 / bits`.
pub fn correct_factors(site: &Site<'_>) -> Vec<Candidate> {
    let place = &site.blamed;
    let (mut singles, mut pairs) = (Vec::new(), Vec::new());
    for product in products(place) {
        let is_fixed = |factor: &Factor<'_>| {
            !place.parameters.contains(&factor.head) && (factor.head == "sizeof" || !factor.text.contains('('))
        };
        let fixed: Vec<usize> = (0..product.len()).rev().filter(|&index| is_fixed(&product[index])).collect();
        singles.extend(fixed.iter().filter_map(|&index| Some(vec![removal(&product, index)?])));
        for &below in fixed.iter().filter(|&&index| product[index].divides) {
            for &above in fixed.iter().filter(|&&index| index < below && !product[index].divides) {
                let (first, second) = (&product[above], &product[below]);
                let texts = one_line(first.text).zip(one_line(second.text));
                pairs.extend(texts.map(|(upper, lower)| {
                    vec![Edit::new(first.range.clone(), lower), Edit::new(second.range.clone(), upper)]
                }));
                let both = removal(&product, above).zip(removal(&product, below));
                pairs.extend(
                    both.filter(|(upper, lower)| upper.range.end <= lower.range.start)
                        .map(|(upper, lower)| vec![upper, lower]),
                );
            }
        }
    }
    singles.into_iter().chain(pairs).map(Candidate::plain).collect()
}

/// Converts the offset as the class does elsewhere, or by whatever makes up the witness's ratio.
pub fn add_conversion(site: &Site<'_>) -> Vec<Candidate> {
    let place = &site.blamed;
    let inside: Vec<_> = products(place).into_iter().filter(|product| place.contains(&product[0].range)).collect();
    let carrying = inside.iter().filter(|product| product.iter().any(|factor| place.parameters.contains(&factor.head)));
    let (helpers, endings) = (helpers(place), [by_ratio(site), habits(place)].concat());
    let mut candidates = Vec::new();
    for Range { start, end } in carrying.map(|product| product[0].range.start..product[product.len() - 1].range.end) {
        let wrapped = |name| vec![Edit::new(start..start, format!("{name}(")), Edit::new(end..end, ")")];
        candidates.extend(helpers.iter().map(wrapped));
        candidates.extend(endings.iter().map(|ending| vec![Edit::new(end..end, ending)]));
    }
    candidates.into_iter().map(Candidate::scaled).collect()
}

/// The products in the blamed expression, and those that it is a part of.
fn products<'s>(place: &Place<'s>) -> Vec<Vec<Factor<'s>>> {
    let touches = |factor: &Factor<'_>| factor.range.start < place.range.end && place.range.start < factor.range.end;
    place.code.products().into_iter().filter(|product| product.iter().any(touches)).collect()
}

/// Takes out a factor with its operator.
fn removal(product: &[Factor<'_>], index: usize) -> Option<Edit> {
    let range = match index.checked_sub(1) {
        Some(previous) => product[previous].range.end..product[index].range.end,
        None => product[0].range.start..product.get(1).filter(|next| !next.divides)?.range.start,
    };
    Some(Edit::new(range, ""))
}

/// The class's own conversions: its static functions of one argument.
fn helpers<'s>(place: &Place<'s>) -> Vec<&'s str> {
    let members = place.class.iter().flat_map(|class| &class.members);
    let functions = members
        .filter(|member| member.kind == DeclKind::Function && member.traits.is_static && member.params().len() == 1);
    functions.map(|function| function.name.as_str()).take(MAX_HABITS).collect()
}

/// The named constants that the class multiplies or divides a parameter by, elsewhere.
fn habits(place: &Place<'_>) -> Vec<String> {
    let mut found = Vec::new();
    for method in place.class.iter().flat_map(|class| &class.members).filter(|member| member.kind == DeclKind::Function)
    {
        for product in Code::new(place.text, method.span.range()).products() {
            let [first, rest @ ..] = &product[..] else { continue };
            let is_constant = |factor: &Factor<'_>| !factor.text.contains(['(', '.', '\n']);
            let named = rest.iter().any(|factor| factor.text.starts_with(char::is_alphabetic));
            if method.params().iter().any(|parameter| parameter.name == first.text)
                && named
                && rest.iter().all(is_constant)
            {
                let ending: String = rest
                    .iter()
                    .map(|factor| format!(" {} {}", if factor.divides { '/' } else { '*' }, factor.text))
                    .collect();
                found.extend((!found.contains(&ending)).then_some(ending));
            }
        }
    }
    found.truncate(MAX_HABITS);
    found
}

/// The witness's type traits that could be widths in bits.
fn widths<'s>(site: &Site<'s>) -> impl Iterator<Item = (String, i128)> {
    let values = site.witness.into_iter().flat_map(|witness| &witness.values);
    values.filter(|(name, _)| name.ends_with('>')).map(|(name, bits)| (format!("{name}::value"), i128::from(*bits)))
}

/// The products of one or two of the witness's values that turn the actual distance into the expected one.
fn by_ratio(site: &Site<'_>) -> Vec<String> {
    let (Some(witness), Some(class)) = (site.witness, site.blamed.class) else { return Vec::new() };
    let operands = Code::new(site.blamed.text, class.span.range()).products().concat();
    let mut named = Vec::new();
    for (name, value) in witness.values.iter().filter(|(_, value)| *value > 1) {
        // A constant under the witness's name for it, or a member that is called after an input, as `p.stride_` is.
        let spells = |text: &&str| {
            text == name || text.rsplit('.').next().and_then(|member| member.strip_suffix('_')) == Some(name)
        };
        let mut spellings: Vec<&str> = operands.iter().map(|operand| operand.text).filter(spells).collect();
        spellings.sort_by_key(|spelling| (!spelling.contains('.'), *spelling));
        spellings.dedup();
        for spelling in spellings.into_iter().take(MAX_HABITS) {
            named.push(Scale { text: format!(" * {spelling}"), value: (i128::from(*value), 1) });
            named.push(Scale { text: format!(" / {spelling}"), value: (1, i128::from(*value)) });
        }
    }
    let sizes: Vec<Scale> =
        widths(site).map(|(bits, value)| Scale { text: format!(" * {bits} / 8"), value: (value, 8) }).collect();
    let combined = named.iter().flat_map(|first| {
        sizes.iter().map(|size| Scale {
            text: format!("{}{}", first.text, size.text),
            value: (first.value.0.saturating_mul(size.value.0), first.value.1 * size.value.1),
        })
    });
    let combined: Vec<Scale> = combined.collect();
    let (actual, expected) = (i128::from(witness.actual), i128::from(witness.expected));
    let fits = |scale: &&Scale| actual.saturating_mul(scale.value.0) == expected.saturating_mul(scale.value.1);
    sizes.iter().chain(&named).chain(&combined).filter(fits).map(|scale| scale.text.clone()).collect()
}
