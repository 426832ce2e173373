//! The value of an `#if`, and whether a build could change it.

use std::sync::{Mutex, PoisonError};

use super::lexer::{Token, integer};
use super::macros::{Environment, Reading};
use crate::ir::{BinaryOp, Name};

const MAX_DEPTH: usize = 256;
/// How many outcomes of one condition are kept.
const MAX_KNOWN: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The value when every macro that nobody defined is absent.
    pub value: i64,
    pub certain: bool,
}

const OPEN: Outcome = Outcome { value: 0, certain: false };

/// A header's conditions are met again for every file that includes it, nearly always under the same macros.
pub(super) struct Condition {
    pub tokens: Vec<Token>,
    known: Mutex<Vec<(Reading, Outcome)>>,
}

impl Condition {
    pub fn new(tokens: Vec<Token>) -> Condition {
        Condition { tokens, known: Mutex::default() }
    }

    pub fn outcome(&self, environment: &mut Environment<'_>) -> Outcome {
        if let [not @ .., defined, name] = &self.tokens[..]
            && defined.text == "defined"
            && not.iter().all(|token| token.text == "!")
        {
            let outcome = is_defined(name.text, environment);
            return Outcome { value: outcome.value ^ (not.len() % 2) as i64, ..outcome };
        }
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, outcome)) = known.iter().find(|(reading, _)| environment.repeats(reading)) {
            return *outcome;
        }
        let (outcome, reading) = environment.noting(|environment| evaluate(&self.tokens, environment));
        known.truncate(MAX_KNOWN - 1);
        known.splice(..0, reading.map(|reading| (reading, outcome)));
        outcome
    }
}

/// The value of a macro of the toolkit that a condition compares with a version: that of CUDA 12.8, for sm_90.
fn version_of(name: Name) -> Option<Outcome> {
    let value = match name.as_str() {
        "__CUDA_ARCH__" => 900,
        "__CUDACC_VER_MAJOR__" => 12,
        "__CUDACC_VER_MINOR__" => 8,
        "CUDA_VERSION" | "CUDART_VERSION" => 12_080,
        _ => return None,
    };
    Some(Outcome { value, certain: false })
}

fn is_defined(name: Name, environment: &mut Environment<'_>) -> Outcome {
    // The code is taken to be built by nvcc, though another compiler may see the same header.
    let absent = Outcome { value: i64::from(matches!(name.as_str(), "__CUDACC__" | "__NVCC__")), certain: false };
    environment
        .get(name)
        .map_or(absent, |binding| Outcome { value: i64::from(binding.definition.is_some()), certain: binding.certain })
}

fn evaluate(tokens: &[Token], environment: &mut Environment<'_>) -> Outcome {
    let mut parser = Parser { tokens: Vec::new(), at: 0, depth: 0 };
    let is_compared = |name: Name| {
        let is_order = |token: &Token| matches!(token.text.as_str(), "<" | "<=" | ">" | ">=" | "==");
        version_of(name).is_some() && tokens.windows(2).any(|pair| pair[0].text == name && is_order(&pair[1]))
    };
    let mut rest = tokens;
    while let Some((token, tail)) = rest.split_first() {
        rest = tail;
        if token.text == "defined" {
            let parenthesised = tail.first().is_some_and(|open| open.text == "(");
            let known = tail.get(usize::from(parenthesised)).map(|name| match is_defined(name.text, environment) {
                Outcome { certain: false, .. } if is_compared(name.text) => Outcome { value: 1, certain: false },
                outcome => outcome,
            });
            rest = tail.get(if parenthesised { 3 } else { 1 }..).unwrap_or(&[]);
            parser.tokens.push(Item::Value(known.unwrap_or(OPEN)));
        } else if let Some(version) =
            version_of(token.text).filter(|_| is_compared(token.text) && environment.get(token.text).is_none())
        {
            parser.tokens.push(Item::Value(version));
        } else if token.is_word() {
            let length = call_length(tail);
            rest = &tail[length..];
            let certain = environment.get(token.text).is_some_and(|binding| binding.certain);
            let mut expanded = Vec::new();
            if environment.expand(&[&[*token], &tail[..length]].concat(), &mut expanded).is_err() {
                return OPEN;
            }
            parser.push_expanded(&expanded, certain);
        } else {
            parser.push_expanded(&[*token], true);
        }
    }
    parser.expression().filter(|_| parser.at == parser.tokens.len()).unwrap_or(OPEN)
}

/// How many tokens an argument list at the front of `tokens` spans.
fn call_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let inside = tokens.iter().take_while(|token| {
        let was_inside = depth > 0;
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        was_inside || depth > 0
    });
    inside.count()
}

#[derive(Clone, Copy)]
enum Item {
    Value(Outcome),
    Symbol(Name),
}

struct Parser {
    tokens: Vec<Item>,
    at: usize,
    depth: usize,
}

impl Parser {
    fn push_expanded(&mut self, mut tokens: &[Token], certain: bool) {
        while let Some((token, tail)) = tokens.split_first() {
            tokens = if token.is_word() { &tail[call_length(tail)..] } else { tail };
            self.tokens.push(match (token.text.as_str(), integer(token.text.as_str())) {
                (_, Some((value, ..))) => Item::Value(Outcome { value: value as i64, certain }),
                (word @ ("true" | "false"), _) => {
                    Item::Value(Outcome { value: i64::from(word == "true"), certain: true })
                }
                _ if token.is_word() => Item::Value(OPEN),
                _ => Item::Symbol(token.text),
            });
        }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = matches!(self.tokens.get(self.at), Some(Item::Symbol(name)) if *name == symbol);
        self.at += usize::from(found);
        found
    }

    fn expression(&mut self) -> Option<Outcome> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let then = self.nested(Self::expression)?;
        self.eat(":");
        let otherwise = self.nested(Self::expression)?;
        let taken = if condition.value != 0 { then } else { otherwise };
        Some(Outcome { certain: taken.certain && condition.certain, ..taken })
    }

    fn binary(&mut self, above: u8) -> Option<Outcome> {
        let mut left = self.nested(Self::unary)?;
        while let Some(Item::Symbol(symbol)) = self.tokens.get(self.at) {
            let Some(op) = BinaryOp::parse(symbol.as_str()).filter(|op| op.precedence() > above) else { break };
            self.at += 1;
            left = combine(op, left, self.binary(op.precedence())?)?;
        }
        Some(left)
    }

    fn nested(&mut self, parse: fn(&mut Parser) -> Option<Outcome>) -> Option<Outcome> {
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { None } else { parse(self) };
        self.depth -= 1;
        result
    }

    fn unary(&mut self) -> Option<Outcome> {
        self.at += 1;
        let symbol = match *self.tokens.get(self.at - 1)? {
            Item::Value(outcome) => return Some(outcome),
            Item::Symbol(symbol) if symbol == "(" => return self.expression().filter(|_| self.eat(")")),
            Item::Symbol(symbol) => symbol,
        };
        let operand = self.nested(Self::unary)?;
        let value = match symbol.as_str() {
            "!" => i64::from(operand.value == 0),
            "-" => operand.value.wrapping_neg(),
            "~" => !operand.value,
            "+" => operand.value,
            _ => return None,
        };
        Some(Outcome { value, ..operand })
    }
}

fn combine(op: BinaryOp, left: Outcome, right: Outcome) -> Option<Outcome> {
    let (a, b) = (left.value, right.value);
    let settles = |truth: bool| [left, right].iter().any(|side| side.certain && (side.value != 0) == truth);
    let settled = (op == BinaryOp::And && settles(false)) || (op == BinaryOp::Or && settles(true));
    let value = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::Shl => a.wrapping_shl(b as u32),
        BinaryOp::Shr => a.wrapping_shr(b as u32),
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::And => i64::from(a != 0 && b != 0),
        BinaryOp::Or => i64::from(a != 0 || b != 0),
        BinaryOp::Eq => i64::from(a == b),
        BinaryOp::Ne => i64::from(a != b),
        BinaryOp::Lt => i64::from(a < b),
        BinaryOp::Le => i64::from(a <= b),
        BinaryOp::Gt => i64::from(a > b),
        BinaryOp::Ge => i64::from(a >= b),
    };
    Some(Outcome { value, certain: settled || (left.certain && right.certain) })
}
