//! The normal form against concrete evaluation, on seeded random terms.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Tree {
    Constant(i64),
    Variable(usize),
    Binary(Op, IntType, Box<Tree>, Box<Tree>),
}

fn variables() -> Vec<Variable> {
    let variable = |name: &str, step, least, most| Variable { name: name.into(), step, least, most };
    vec![variable("a", 1, 0, 40), variable("b", 8, 1, 70_000), variable("c", 3, -20, 20)]
}

fn trees() -> impl Strategy<Value = Tree> {
    use Op::*;
    let constants = prop_oneof![-9..10i64, prop::sample::select(vec![15, 16, 32, 255, 1 << 20, i64::from(i32::MAX)])];
    let leaf = prop_oneof![constants.prop_map(Tree::Constant), (0..3usize).prop_map(Tree::Variable)];
    let ops =
        prop::sample::select(vec![Add, Add, Sub, Mul, Mul, Div, Div, Rem, Shl, Shr, And, Or, Xor, Eq, Ne, Lt, Le]);
    let types = prop::sample::select(vec![
        IntType::I32,
        IntType::I64,
        IntType::U64,
        IntType { bits: 32, signed: false },
        IntType::U8,
    ]);
    leaf.prop_recursive(5, 40, 2, move |inner| {
        (ops.clone(), types.clone(), inner.clone(), inner)
            .prop_map(|(op, ty, a, b)| Tree::Binary(op, ty, a.into(), b.into()))
    })
}

fn points() -> impl Strategy<Value = [i64; 3]> {
    (0..=40i64, prop_oneof![1..5i64, 1..=70_000i64], -20..=20i64).prop_map(|(a, b, c)| [a, b, c])
}

fn build(tree: &Tree, point: &[i64], terms: &mut Terms) -> Option<TermId> {
    Some(match tree {
        Tree::Constant(value) => terms.add(TermKind::Constant, IntType::I32, *value),
        Tree::Variable(index) => {
            terms.add(TermKind::Variable(*index), IntType::I32, point[*index] * variables()[*index].step)
        }
        Tree::Binary(op, ty, a, b) => {
            let mut operand = |tree| {
                let id = build(tree, point, terms)?;
                Some(terms.add(TermKind::Convert(id), *ty, ty.wrap(terms[id].value)))
            };
            let (a, b) = (operand(a)?, operand(b)?);
            terms.add(TermKind::Binary(*op, a, b), *ty, op.apply(*ty, terms[a].value, terms[b].value)?)
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// A normal form that was derived at one point must give the term's value, and bound it, at any other.
    #[test]
    fn the_normal_form_agrees_with_concrete_evaluation(tree in trees(), here in points(), there in points()) {
        let (variables, mut terms, mut other) = (variables(), Terms::default(), Terms::default());
        if let Some((root, concrete)) = build(&tree, &here, &mut terms).zip(build(&tree, &there, &mut other)) {
            let mut normalizer = Normalizer::new(&variables);
            let normal = normalizer.view(&terms).normal(root);
            prop_assert_eq!(&normal, &normalizer.view(&other).normal(concrete));
            if let Some(normal) = normal {
                let expected = other[concrete].ty.number(other[concrete].value);
                prop_assert_eq!(normalizer.evaluate(&normal, &there), Some(expected));
                let (low, high) = normalizer.range(&normal);
                prop_assert!(low <= expected && expected <= high);
            }
        }
    }
}

#[test]
fn known_divisibility_cancels_a_division_and_a_wrap_stays() {
    let binary = |op, a, b| Tree::Binary(op, IntType::I32, Box::new(a), Box::new(b));
    let shown = |tree: Tree| {
        let (variables, mut terms) = (variables(), Terms::default());
        let root = build(&tree, &[1, 1, 1], &mut terms).unwrap();
        let mut normalizer = Normalizer::new(&variables);
        let normal = normalizer.view(&terms).normal(root).unwrap();
        normalizer.display(&normal)
    };
    let round_down =
        |index| binary(Op::Mul, binary(Op::Div, Tree::Variable(index), Tree::Constant(4)), Tree::Constant(4));
    assert_eq!(shown(round_down(1)), "b");
    assert_eq!(shown(round_down(0)), "4*(a / 4)");
    assert_eq!(shown(binary(Op::Mul, Tree::Variable(1), Tree::Variable(1))), "i32(b*b)");
}

#[test]
fn shrinking_keeps_only_what_the_failure_needs() {
    assert_eq!(shrink(&variables()[..2], vec![7, 9], |point| point[0] >= 2), [2, 1]);
}
