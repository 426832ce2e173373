//! Validates a written pack and parses the C++ in it.

use std::ops::Range;

use toml::Spanned;

use super::schema::{self, Choice, Choices, Table, Text};
use super::{
    Alternative, Defines, FALLBACK_FILE, Family, Given, INTRINSIC_FILE, LAW_FILE, Law, Limits, PackError, Packs,
    Recipe, Shims, Snippet, SubByte,
};
use crate::frontend;
use crate::ir::{CONSTRUCTOR, Expr, ExprKind, Name, Outline, StmtKind, TemplateArg};
use crate::source::FileId;

const FORMAT_VERSION: u32 = 1;

type Loaded<T> = Result<T, PackError>;

pub(super) fn add(packs: &mut Packs, name: &str, text: &str) -> Loaded<()> {
    let loader = Loader { name, text };
    let pack: schema::Pack =
        toml::from_str(text).map_err(|error| loader.error(error.span().unwrap_or(0..0), error.message()))?;
    if *pack.version.get_ref() != FORMAT_VERSION {
        return Err(
            loader.error(pack.version.span(), &format!("this addrlint reads packs of version {FORMAT_VERSION} only"))
        );
    }
    packs.decoration.extend(pack.decoration);
    packs.words.extend(pack.words);
    loader.kernels(packs, pack.kernels)?;
    loader.python(packs, pack.python)?;
    for text in pack.intrinsics.iter().chain(&pack.helpers).chain(pack.shims.as_ref().map(|shims| &shims.code)) {
        packs.intrinsics.push(loader.declarations(INTRINSIC_FILE, text)?);
    }
    packs.shims.extend(pack.shims.map(|shims| Shims {
        includes: shims.includes,
        replaces: shims.replaces,
        code: shims.code.into_inner(),
    }));
    packs.fallbacks.extend(pack.fallback.map(|text| loader.declarations(FALLBACK_FILE, &text)).transpose()?);
    packs.builtins.extend(pack.builtins.map(|text| loader.declarations(FALLBACK_FILE, &text)).transpose()?);

    // Recipes and laws belong to the pack's own first family unless they name one, or else to the first of all.
    let home = if pack.family.is_empty() { 0 } else { packs.families.len() };
    for family in &pack.family {
        if packs.families.iter().any(|known| known.name == *family.name.get_ref()) {
            return Err(loader.error(family.name.span(), &format!("the family `{}` exists already", family.name)));
        }
        packs.families.push(loader.family(family)?);
    }
    let extended: Vec<_> = pack
        .law
        .iter()
        .map(|law| law.family.as_ref())
        .chain(pack.recipe.iter().map(|recipe| recipe.family.as_ref()))
        .collect();
    for (index, family) in packs.families.iter_mut().enumerate() {
        if extended.iter().any(|named| named.map_or(index == home, |name| *name.get_ref() == family.name)) {
            family.helpers.extend(pack.helpers.as_ref().map(|text| text.get_ref().as_str()));
        }
    }
    // A later pack's recipes are tried first, so that it can teach a family about its own classes.
    for recipe in pack.recipe.iter().rev() {
        loader.family_of(packs, recipe.family.as_ref(), home)?.recipes.insert(0, loader.recipe(recipe)?);
    }
    for law in &pack.law {
        let family = loader.family_of(packs, law.family.as_ref(), home)?;
        if law.observe && family.observe.is_empty() {
            return Err(
                loader.error(law.left.span(), &format!("the family `{}` has nothing to `observe` with", family.name))
            );
        }
        let is_premise = |name: &Text| family.laws.iter().any(|law| law.rule.is_none() && law.name == *name.get_ref());
        if let Some(name) = law.assumes.iter().find(|name| !is_premise(name)) {
            return Err(loader.error(name.span(), &format!("no earlier law without a rule is named `{name}`")));
        }
        for each in law.each.iter().map(String::as_str).chain(law.each.is_empty().then_some("")) {
            family.laws.push(loader.law(law, each)?);
        }
        family.laws.sort_by_key(|law| law.authority);
    }
    Ok(())
}

struct Loader<'p> {
    name: &'p str,
    text: &'p str,
}

fn names(written: &[String]) -> Vec<Name> {
    written.iter().map(|name| Name::new(name)).collect()
}

pub(super) fn names_in(code: &str) -> Vec<Name> {
    frontend::spellings(code).into_iter().map(Name::new).collect()
}

impl Loader<'_> {
    fn error(&self, at: Range<usize>, message: &str) -> PackError {
        let line = self.text.bytes().take(at.start).filter(|&byte| byte == b'\n').count() + 1;
        PackError { pack: self.name.into(), line, message: message.into() }
    }

    /// An error at an offset in a string's value. If escapes keep that from being found, it is at the string's start.
    fn error_within(&self, text: &Text, offset: usize, message: &str) -> PackError {
        let inside = self.text[text.span()].find(text.get_ref().as_str()).map_or(0, |start| start + offset);
        self.error(text.span().start + inside..text.span().end, message)
    }

    fn family_of<'f>(&self, packs: &'f mut Packs, named: Option<&Text>, home: usize) -> Loaded<&'f mut Family> {
        let known = packs.families.iter().map(|family| format!("`{}`", family.name)).collect::<Vec<_>>().join(", ");
        let index =
            named.map_or(Some(home), |name| packs.families.iter().position(|family| family.name == *name.get_ref()));
        let family = index.and_then(|index| packs.families.get_mut(index));
        family
            .ok_or_else(|| self.error(named.map_or(0..0, Spanned::span), &format!("unknown family; there are {known}")))
    }

    /// The built-in packs are checked by a test, which spares every run the parsing.
    fn parses_eagerly(&self) -> bool {
        cfg!(test) || !super::BUILT_IN.iter().any(|(_, built_in)| std::ptr::eq(*built_in, self.text))
    }

    fn kernels(&self, packs: &mut Packs, kernels: schema::Kernels) -> Loaded<()> {
        for (table, wins) in [(&kernels.calls, false), (&kernels.overrides, true)] {
            for (keys, text) in table {
                if self.parses_eagerly() && frontend::parse_expression(LAW_FILE, text.get_ref()).is_none() {
                    return Err(self.error(text.span(), "this is no C++ expression"));
                }
                packs.vocabulary.add(keys, text.get_ref(), wins);
            }
        }
        // A macro that a pack overrides must reach the evaluator as a call.
        let names = kernels.overrides.keys().flat_map(|keys| keys.split_whitespace());
        let macros = names
            .filter(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_'));
        packs.decoration.extend(macros.map(|name| format!("{name} {name}")));
        packs.decoration.extend(kernels.macros.iter().map(|name| format!("{}{name}", frontend::YIELDS)));
        packs.vocabulary.opaque.extend(kernels.opaque);
        packs.vocabulary.stands_in.extend(kernels.stands_in);
        packs.vocabulary.launches.extend(kernels.launches);
        packs.vocabulary.starts.extend(kernels.starts);
        packs.vocabulary.bindings.extend(kernels.bindings);
        packs.vocabulary.modules.extend(kernels.modules);
        packs.vocabulary.operators.extend(kernels.operators);
        Ok(())
    }

    fn python(&self, packs: &mut Packs, python: schema::Python) -> Loaded<()> {
        for (names, code) in python.modules {
            if let Some(offset) = self.parses_eagerly().then(|| frontend::python::first_error(code.get_ref())).flatten()
            {
                return Err(self.error_within(&code, offset, "this module is not valid Python"));
            }
            packs.python.add(&names, code.into_inner());
        }
        packs.python.launches.extend(python.launches);
        packs.python.starts.extend(python.starts);
        packs.python.indices.extend(python.indices);
        packs.python.allocations.extend(python.allocations);
        packs
            .python
            .unread
            .extend(python.unread.into_iter().map(|(name, words)| (Name::new(&name), words.into_inner())));
        Ok(())
    }

    fn declarations(&self, file: FileId, text: &Text) -> Loaded<Outline> {
        frontend::parse_declarations(file, text.get_ref(), self.parses_eagerly())
            .map_err(|offset| self.error_within(text, offset, "these declarations are not valid C++"))
    }

    fn argument(&self, text: &str, at: Range<usize>) -> Loaded<TemplateArg> {
        frontend::parse_argument(LAW_FILE, text)
            .ok_or_else(|| self.error(at, &format!("`{text}` is not a C++ type or expression")))
    }

    fn arguments(&self, texts: &[Text]) -> Loaded<Vec<TemplateArg>> {
        texts.iter().map(|text| self.argument(text.get_ref(), text.span())).collect()
    }

    fn expression(&self, text: Option<&Text>) -> Loaded<Option<Expr>> {
        let parse = |text: &Text| {
            let expr = frontend::parse_expression(LAW_FILE, text.get_ref());
            expr.ok_or_else(|| self.error(text.span(), &format!("`{text}` is not a C++ expression")))
        };
        text.map(parse).transpose()
    }

    fn snippet(&self, text: &str, at: Range<usize>) -> Loaded<Snippet> {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Snippet::parse(text, &line)
            .ok_or_else(|| self.error(at, &format!("`{line}` is not a sequence of C++ statements")))
    }

    fn alternative<T>(
        &self,
        choice: &Choice,
        at: Range<usize>,
        parse: fn(&Self, &str, Range<usize>) -> Loaded<T>,
    ) -> Loaded<Alternative<T>> {
        Ok(match choice {
            Choice::Always(text) => Alternative { when: None, value: parse(self, text, at)? },
            Choice::Number(number) => Alternative { when: None, value: parse(self, &number.to_string(), at)? },
            Choice::When { when, r#use } => {
                Alternative { when: Some(self.argument(when, at.clone())?), value: parse(self, r#use, at)? }
            }
        })
    }

    fn snippets(&self, choices: &[Spanned<Choice>]) -> Loaded<Vec<Alternative<Snippet>>> {
        choices.iter().map(|choice| self.alternative(choice.get_ref(), choice.span(), Self::snippet)).collect()
    }

    fn defines(&self, table: &Table<Choices>) -> Loaded<Defines> {
        let define = |(name, written): (&String, &Spanned<Choices>)| {
            let choices = match written.get_ref() {
                Choices::One(choice) => std::slice::from_ref(choice),
                Choices::Several(choices) => choices,
            };
            let parsed = choices.iter().map(|choice| self.alternative(choice, written.span(), Self::argument));
            Ok((Name::new(name), parsed.collect::<Loaded<_>>()?))
        };
        table.iter().map(define).collect()
    }

    fn givens(&self, table: &Table<schema::Given>) -> Loaded<Vec<Given>> {
        let given = |(name, written): (&String, &Spanned<schema::Given>)| {
            let (ty, step, least, most, samples) = match written.get_ref() {
                schema::Given::Type(ty) => (ty, &None, None, None, Vec::new()),
                schema::Given::Table { r#type, step, least, most, samples } => {
                    (r#type, step, *least, *most, samples.clone())
                }
            };
            let (least, most) = (least.unwrap_or(0), most.unwrap_or(8));
            if least > most || [least, most].iter().chain(&samples).any(|value| value.unsigned_abs() > 1 << 24) {
                return Err(
                    self.error(written.span(), "`least` must not pass `most`, and every value must be within 2^24")
                );
            }
            let step = step.as_ref().map(|step| self.argument(step, written.span())).transpose()?;
            Ok(Given { name: Name::new(name), ty: self.argument(ty, written.span())?, step, least, most, samples })
        };
        table.iter().map(given).collect()
    }

    fn family(&self, family: &schema::Family) -> Loaded<Family> {
        if family.methods.is_empty() || family.construct.is_empty() {
            return Err(
                self.error(family.name.span(), "a family needs at least one entry in `methods` and in `construct`")
            );
        }
        let declared = |declared: &schema::Declared| {
            Ok((Name::new(&declared.name), self.argument(declared.r#type.get_ref(), declared.r#type.span())?))
        };
        let witness = family
            .witness
            .iter()
            .map(|(name, value)| Ok((name.clone(), self.argument(value.get_ref(), value.span())?)));
        let sub_byte = |written: &schema::SubByte| {
            Ok(SubByte {
                bits: self.argument(written.bits.get_ref(), written.bits.span())?,
                marker: Name::new(&written.marker),
            })
        };
        Ok(Family {
            name: family.name.get_ref().clone(),
            methods: names(&family.methods),
            only: self.arguments(&family.only)?,
            terms: names(&family.terms),
            namespaces: names(&family.namespaces),
            includes: family.includes.clone(),
            defines: self.defines(&family.define)?,
            witness: witness.collect::<Loaded<_>>()?,
            buffer: declared(&family.buffer)?,
            fragment: family.fragment.as_ref().map(declared).transpose()?,
            fragment_of: names(&family.fragment_of),
            roles: family.roles.iter().map(|role| (Name::new(&role.name), names(&role.members))).collect(),
            givens: self.givens(&family.given)?,
            prepare: self.snippets(&family.prepare)?,
            construct: self.snippets(&family.construct)?,
            observe: self.snippets(&family.observe)?,
            sub_byte: family.sub_byte.as_ref().map(sub_byte).transpose()?,
            shared_only: names(&family.shared_only),
            global_only: names(&family.global_only),
            helpers: String::new(),
            recipes: Vec::new(),
            laws: Vec::new(),
        })
    }

    fn recipe(&self, recipe: &schema::Recipe) -> Loaded<Recipe> {
        let mut cases: Vec<Defines> = recipe.cases.iter().map(|case| self.defines(case)).collect::<Loaded<_>>()?;
        if cases.is_empty() {
            cases.push(Vec::new());
        }
        Ok(Recipe {
            needs: names(&recipe.needs),
            defines: self.defines(&recipe.define)?,
            cases,
            unless: self.arguments(&recipe.unless)?,
        })
    }

    fn law(&self, law: &schema::Law, each: &str) -> Loaded<Law> {
        let fill = |text: &str| text.replace("$each", each);
        let snippet = |text: &Text| self.snippet(&fill(text.get_ref()), text.span());
        let left = snippet(&law.left)?;
        let right = law.right.as_ref().map_or_else(|| self.snippet("", 0..0), snippet)?;
        if right.statements.is_empty() && !law.observe {
            return Err(self.error(law.left.span(), "a law needs a `right` side, or `observe = true`"));
        }
        let method = law
            .method
            .as_ref()
            .map(|method| fill(method.get_ref()))
            .or_else(|| calls(&left).last().map(|(callee, _)| callee.to_string()));
        let method = method.ok_or_else(|| {
            self.error(law.left.span(), "`left` calls no method by name, so the law needs a `method`")
        })?;
        let lowercase = |phrases: &[String]| phrases.iter().map(|phrase| phrase.to_lowercase()).collect();
        Ok(Law {
            name: law.name.as_deref().map_or_else(|| left.text.clone(), fill),
            rule: law
                .rule
                .as_ref()
                .map(|rule| rule.get_ref().parse().map_err(|message: String| self.error(rule.span(), &message)))
                .transpose()?,
            calls: calls(&left).chain(calls(&right)).map(|(callee, _)| callee).collect(),
            arity: calls(&left).last().filter(|(callee, _)| *callee == method.as_str()).map(|(_, arity)| arity),
            authority: law.authority,
            method: Name::new(if method == "constructor" { CONSTRUCTOR } else { &method }),
            givens: self.givens(&law.given)?,
            before: law.before.as_ref().map(snippet).transpose()?,
            left,
            right,
            observe: law.observe,
            moves: self.expression(law.moves.as_ref())?,
            moves_text: law.moves.as_ref().map(|moves| moves.get_ref().clone()),
            moves_names: law.moves.iter().flat_map(|moves| names_in(moves.get_ref())).collect(),
            transposed: self.expression(law.transposed.as_ref())?,
            compare: law.compare,
            sides: None,
            limits: Limits {
                assumes: law.assumes.iter().map(|name| name.get_ref().clone()).collect(),
                requires: self.arguments(&law.requires)?,
                unless: self.arguments(&law.unless)?,
                has: names(&law.has),
                lacks: names(&law.lacks),
                constructed_with: law.constructed_with.clone(),
                documented: lowercase(&law.documented),
                not_documented: lowercase(&law.not_documented),
            },
            message: law.message.clone(),
        })
    }
}

/// The method and the number of arguments in each statement of the form `object.method(...);`.
fn calls(snippet: &Snippet) -> impl Iterator<Item = (Name, usize)> {
    snippet.statements.iter().filter_map(|statement| {
        let StmtKind::Expr(Expr { kind: ExprKind::Call { callee, args }, .. }) = &statement.kind else { return None };
        let ExprKind::Member { member, .. } = &callee.kind else { return None };
        Some((member.segments.last()?.name, args.len()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_declaration_in_the_built_in_packs_parses() {
        let packs = super::Packs::load(&[]).unwrap();
        assert!(packs.fallbacks.iter().all(|outline| !outline.decls.is_empty()));
    }
}
