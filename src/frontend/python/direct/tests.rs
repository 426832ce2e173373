use std::sync::Arc;

use super::read;
use crate::frontend::python::Source;
use crate::frontend::python::parse::{body_by_grammar, head_by_grammar};
use crate::source::{FileId, Text};

fn source(text: &str) -> Arc<Source> {
    Source::new(FileId(0), Arc::new(Text::new(text.into())))
}

fn function(code: &str) -> String {
    format!("def f():\n    {}", code.replace('\n', "\n    "))
}

#[test]
fn statements_are_read_as_the_grammar_reads_them() {
    for code in [
        "a = b = c + d * -e ** 2 // 3 | f << 1\na += (b)\nn: int = 0x10; m: List[int]",
        "a, (b, c) = x[1:, ::2, None], y.z(1, *p, k=2.0, **q)",
        "x = not a < b <= c or d is not None and e not in f if g else lambda i, j=1: i",
        "x = {'a': 1, **b}, {1, 2}, [i for i, j in k if j], {k: v for k, v in m}, sum(i for i in j), (), (1,)",
        "x = f'{a}', f'b', 'c' 'd', r'\\e', '''\n''', ..., True",
        "if a:\n    pass\nelif b: return\nelse:\n    raise E('') from e",
        "for i in range(n):\n    while i:\n        break\n    continue\nassert a, b\nreturn a, b",
        "with a as b, c:\n    import x.y as z\ntry:\n    del a\nexcept E as e:\n    pass\nfinally:\n    f()",
        "@g\ndef h(a):\n    return a\nclass C(B): pass\nh(\n    1,\n)",
    ] {
        let text = function(code);
        let (source, all) = (source(&text), 0..text.len());
        let direct = read(&source, all.clone(), |reader| reader.body());
        assert_eq!(format!("{direct:?}"), format!("{:?}", Some(body_by_grammar(&source, all, false))), "{code}");
    }
}

#[test]
fn heads_are_read_as_the_grammar_reads_them() {
    for text in ["def f(a, /, b: tl.constexpr = 1, *c, d: Optional[T] = None, **e) -> int:", "class C(a.B, D):"] {
        let (source, all) = (source(text), 0..text.len());
        let direct = read(&source, all.clone(), |reader| reader.head());
        assert_eq!(format!("{direct:?}"), format!("{:?}", Some(head_by_grammar(&source, all))), "{text}");
    }
}

#[test]
fn a_syntax_error_a_rare_form_or_a_deep_tree_is_left_to_the_grammar() {
    let deep = format!("x = {}1", "1 + ".repeat(500));
    for code in ["x = (1", "x = = 1", "if a:\nb", "a\n  b", "x = 'a", "yield a", "match a:\n    case 1: pass", &deep] {
        let text = function(code);
        assert!(read(&source(&text), 0..text.len(), |reader| reader.body()).is_none(), "{code}");
    }
}
