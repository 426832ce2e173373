//! The layout algebra against `pycute`, on seeded random layouts.
//!
//! Each case is one expression, spelled in C++ and in Python. `show` prints the layout that a kernel lays over its
//! buffer, or the byte that it writes.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::BTreeMap;
use std::process::Command;

use regex::Regex;
use support::{Random, Scratch, finish, package};

const SEED: u64 = 1;
const CASES_OF_EACH_KIND: usize = 80;

/// Prints each line's value, or `-` where pycute rejects it. The complement of a layout that overlaps itself is rejected
/// too: C++ asserts there, and pycute goes on with an empty mode. As in C++, a default stride is 0 where the extent is 1.
const DRIVER: &str = "
import pycute.layout
from pycute import *
unchecked = complement
def complement(*arguments):
    rest = unchecked(*arguments)
    assert size(rest) > 0
    return rest
pycute.layout.complement = complement
def broadcast(shape, stride):
    return tuple(map(broadcast, shape, stride)) if is_tuple(shape) else stride * (shape != 1)
pycute.layout.prefix_product = lambda shape: broadcast(shape, prefix_product(shape))
for line in open('cases.txt'):
    try:
        print(str(eval(line)).replace(' ', '').replace(',)', ')'))
    except AssertionError:
        print('-')
";

#[derive(Clone)]
struct Text {
    cpp: String,
    python: String,
}

fn call(cpp: &str, python: &str, arguments: &[Text]) -> Text {
    let list = |part: fn(&Text) -> &str| arguments.iter().map(part).collect::<Vec<_>>().join(", ");
    Text {
        cpp: format!("{cpp}({})", list(|text| &text.cpp)),
        python: format!("{python}({},)", list(|text| &text.python)),
    }
}

#[derive(Clone)]
enum Tree {
    Leaf(usize),
    Modes(Vec<Tree>),
}

impl Tree {
    fn leaves(&self) -> Vec<usize> {
        match self {
            Tree::Leaf(value) => vec![*value],
            Tree::Modes(modes) => modes.iter().flat_map(Tree::leaves).collect(),
        }
    }

    fn size(&self) -> usize {
        self.leaves().iter().product()
    }

    fn rank(&self) -> usize {
        if let Tree::Modes(modes) = self { modes.len() } else { 1 }
    }

    fn with_leaves(&self, values: &mut dyn Iterator<Item = usize>) -> Tree {
        match self {
            Tree::Leaf(_) => Tree::Leaf(values.next().unwrap()),
            Tree::Modes(modes) => Tree::Modes(modes.iter().map(|mode| mode.with_leaves(values)).collect()),
        }
    }
}

struct Generator(Random);

impl Generator {
    fn pick(&mut self, values: &[usize]) -> usize {
        values[self.0.below(values.len())]
    }

    fn number(&mut self, value: usize) -> Text {
        let spellings = [format!("{value}"), format!("Int<{value}>{{}}"), format!("_{value}{{}}")];
        Text { cpp: spellings[self.0.below(if value <= 8 { 3 } else { 2 })].clone(), python: value.to_string() }
    }

    fn tuple(&mut self, maker: &str, tree: &Tree) -> Text {
        match tree {
            Tree::Leaf(value) => self.number(*value),
            Tree::Modes(modes) => {
                call(maker, "", &modes.iter().map(|mode| self.tuple(maker, mode)).collect::<Vec<_>>())
            }
        }
    }

    fn shape(&mut self, depth: usize) -> Tree {
        if depth == 0 || self.0.below(2 * depth + 1) < 2 {
            return Tree::Leaf(self.pick(&[1, 2, 2, 2, 3, 4, 4, 6, 8]));
        }
        Tree::Modes((0..self.pick(&[1, 2, 2, 2, 3])).map(|_| self.shape(depth - 1)).collect())
    }

    /// Modes that nest in a random order, with some gaps and broadcasts. Now and then the strides are arbitrary.
    fn strides(&mut self, shape: &Tree) -> Tree {
        let (extents, arbitrary) = (shape.leaves(), self.0.below(6) == 0);
        let (mut waiting, mut strides, mut next) = (Vec::from_iter(0..extents.len()), vec![0; extents.len()], 1);
        while !waiting.is_empty() {
            let choice = self.0.below(2) * self.0.below(waiting.len());
            let mode = waiting.remove(choice);
            if arbitrary {
                strides[mode] = self.0.below(13);
            } else if self.0.below(10) > 0 {
                strides[mode] = next * self.pick(&[1, 1, 1, 2]);
                next = strides[mode] * extents[mode];
            }
        }
        shape.with_leaves(&mut strides.into_iter())
    }

    fn layout(&mut self, shape: &Tree) -> Text {
        let mut parts = vec![self.tuple("make_shape", shape)];
        if self.0.below(8) > 0 {
            let strides = self.strides(shape);
            parts.push(self.tuple("make_stride", &strides));
        }
        call("make_layout", "Layout", &parts)
    }

    /// A layout, or one for each of the first `least` or more modes.
    fn tiler(&mut self, whole: &Tree, least: usize) -> Text {
        let count = if self.0.below(2) == 0 { 0 } else { least + self.0.below(whole.rank() + 1 - least) };
        let mut layouts: Vec<Text> = (0..count.max(1))
            .map(|_| {
                let shape = self.shape(1);
                self.layout(&shape)
            })
            .collect();
        if count == 0 { layouts.remove(0) } else { call("make_tile", "", &layouts) }
    }

    /// A coordinate that is nested down to a random depth.
    fn coordinate(&mut self, shape: &Tree) -> Tree {
        match shape {
            Tree::Modes(modes) if self.0.below(3) > 0 => {
                Tree::Modes(modes.iter().map(|mode| self.coordinate(mode)).collect())
            }
            _ => Tree::Leaf(self.0.below(shape.size())),
        }
    }

    fn case(&mut self, kind: &str) -> Text {
        let shape = self.shape(2);
        let mut arguments = vec![self.layout(&shape)];
        match kind {
            "coalesce" | "size" | "cosize" => {}
            "complement" => {
                let limit = self.0.below(4) * shape.size() * self.pick(&[1, 3, 8]);
                arguments.extend((limit > 0).then(|| self.number(limit)));
            }
            // C++ drops the modes that a composition's tiler does not reach, and pycute keeps them.
            "composition" => arguments.push(self.tiler(&shape, shape.rank())),
            "offset" | "swizzle" => return self.offset(arguments.remove(0), &shape, kind == "swizzle"),
            _ => arguments.push(self.tiler(&shape, 1)),
        }
        call(kind, kind, &arguments)
    }

    fn offset(&mut self, mut layout: Text, shape: &Tree, swizzled: bool) -> Text {
        if swizzled {
            let (bits, sign) = (self.pick(&[1, 2, 3]), ["", "", "-"][self.0.below(3)]);
            let numbers = format!("{bits}, {}, {sign}{}", self.0.below(3), bits + self.0.below(2));
            layout.cpp = format!("composition(Swizzle<{numbers}>{{}}, {})", layout.cpp);
            layout.python = format!("ComposedLayout(Swizzle({numbers}), 0, {})", layout.python);
        }
        let at = self.coordinate(shape);
        call(&layout.cpp, &layout.python, &[self.tuple("make_coord", &at)])
    }
}

const LAYOUTS: [&str; 9] = [
    "coalesce",
    "composition",
    "complement",
    "logical_divide",
    "zipped_divide",
    "tiled_divide",
    "logical_product",
    "zipped_product",
    "tiled_product",
];
const NUMBERS: [&str; 4] = ["size", "cosize", "offset", "swizzle"];

/// `show` leaves out a kernel that has nothing to check.
const CHECKED: &str = "__shared__ char flag[1]; flag[0] = 0;";

/// What `show` says of each statement's buffer `p`.
fn shown(statements: &[String]) -> BTreeMap<usize, String> {
    let kernel = |(at, body): (usize, &String)| {
        format!("__global__ void k{at}(char *p{at}, int m, int n) {{ char *p = p{at}; {CHECKED} {body} }}\n")
    };
    let kernels: String = statements.iter().enumerate().map(kernel).collect();
    let source = format!("#include <cute/tensor.hpp>\nusing namespace cute;\n{kernels}");
    let listing = Scratch::with("cases.cu", source).run(&["show", "cases.cu"]).stdout;
    let line = Regex::new(r"(?m)^ +(?:lays (?<layout>.+) over|writes) p(?<at>\d+)(?: at byte (?<byte>.+))?$").unwrap();
    let entry = |captures: regex::Captures<'_>| {
        (
            captures["at"].parse().unwrap(),
            captures.name("layout").or(captures.name("byte")).unwrap().as_str().to_string(),
        )
    };
    line.captures_iter(&listing).map(entry).collect()
}

fn laid(layout: &str) -> String {
    format!("make_tensor(make_gmem_ptr(p), {layout});")
}

#[test]
fn the_algebra_agrees_with_pycute() {
    let mut generator = Generator(Random(SEED));
    let kinds = LAYOUTS.into_iter().chain(NUMBERS).flat_map(|kind| [kind; CASES_OF_EACH_KIND]);
    let cases: Vec<(&str, Text)> = kinds.map(|kind| (kind, generator.case(kind))).collect();
    let scratch =
        Scratch::with("cases.txt", cases.iter().map(|(_, text)| text.python.clone() + "\n").collect::<String>());
    let mut python = Command::new("python3");
    python.args(["-B", "-c", DRIVER]).env("PYTHONPATH", package("cutlass")).current_dir(scratch.path());
    let reference = finish(&mut python);
    assert_eq!(reference.stdout.lines().count(), cases.len(), "{}", reference.stderr);

    let statement = |(kind, text): &(&str, Text)| {
        if LAYOUTS.contains(kind) { laid(&text.cpp) } else { format!("p[{}] = 0;", text.cpp) }
    };
    let ours = shown(&cases.iter().map(statement).collect::<Vec<_>>());
    let (mut compared, mut differences) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for (at, expected) in reference.stdout.lines().enumerate().filter(|(_, line)| *line != "-") {
        let (kind, text) = &cases[at];
        *compared.entry(kind).or_default() += 1;
        if ours.get(&at).is_none_or(|actual| actual != expected) {
            differences.push(format!("{} is {expected}, not {:?}", text.cpp, ours.get(&at)));
        }
    }
    println!("compared {} of {}: {compared:?}", compared.values().sum::<usize>(), cases.len());
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(compared.len() == LAYOUTS.len() + NUMBERS.len(), "{compared:?}");
    assert!(compared.values().all(|&count| count * 2 > CASES_OF_EACH_KIND), "{compared:?}");
}

#[test]
fn where_cpp_and_pycute_part_the_algebra_follows_cpp() {
    let cases = [
        ("composition(Layout<Shape<_8, _4>>{}, make_tile(Layout<_2, _4>{}))", "(2):(4)"),
        ("logical_product(Layout<_4>{}, _3{})", "(4,3):(1,4)"),
    ];
    assert_eq!(
        Vec::from_iter(shown(&cases.map(|(code, _)| laid(code))).into_values()),
        cases.map(|(_, expected)| expected)
    );
}

#[test]
fn run_time_extents_stay_symbolic() {
    let body = "zipped_divide(make_layout(make_shape(m, n), LayoutRight{}), Shape<_4, _8>{})";
    assert_eq!(shown(&[laid(body)])[&0], "((4,8),((m + 3) / 4,(n + 7) / 8)):((n,1),(4 * n,8))");
}

/// The real headers, built by `g++`, say what number each case of `partitions.cu` folds its offsets into.
#[test]
fn simulated_partitions_are_those_of_cute() {
    let cases = std::fs::read_to_string(support::repository().join("tests/data/partitions.cu")).unwrap();
    let pattern = Regex::new(r"(?m)^CASE\((\w+),").unwrap();
    let names = Vec::from_iter(pattern.captures_iter(&cases).map(|found| found[1].to_string()));
    let prints = String::from_iter(names.iter().map(|name| format!("std::printf(\"%u \", {name}(start));\n")));
    let main = format!("{cases}#include <cstdio>\nalignas(1024) half_t start[8192];\nint main() {{\n{prints}}}\n");
    let host = Scratch::with("main.cpp", main);
    let cuda = package("cuda").join("nvidia/cu13/include");
    let includes = [package("cutlass").join("cutlass_library/source/include"), cuda.join("cccl"), cuda];
    let mut compiler = Command::new("g++");
    compiler
        .args(["-std=c++17", "-w", "main.cpp", "-o", "main"])
        .args(includes.map(|folder| format!("-I{}", folder.display())));
    let built = finish(compiler.current_dir(host.path()));
    assert_eq!(built.code, 0, "{}", built.stderr);
    let numbers = finish(&mut Command::new(host.path().join("main"))).stdout;

    let differing = |change: u32| {
        let launch = |(name, number): (&String, &str)| {
            format!(
                "__global__ void on_{name}(half_t *p) {{ __shared__ int one[1]; one[{name}(p) != {number}u + {change}] = 0; }}\n\
                 void start_{name}(half_t *p) {{ on_{name}<<<1, 1>>>(p); }}\n"
            )
        };
        let kernels = String::from_iter(names.iter().zip(numbers.split_whitespace()).map(launch));
        let document = Scratch::with("a.cu", format!("{cases}{kernels}")).check(&["--select", "out-of-bounds"]);
        let launches = document["launches"].as_array().unwrap();
        assert!(launches.len() == names.len() && launches.iter().all(|own| own["status"] == "ran"), "{launches:#?}");
        let name_at = |line: u64| names[(line as usize - cases.lines().count() - 1) / 2].as_str();
        Vec::from_iter(support::places(&document).into_iter().map(|(_, line, _)| name_at(line)))
    };
    assert_eq!(differing(0), [""; 0]);
    assert_eq!(differing(1), names);
}
