use std::sync::Arc;

use super::read;
use crate::frontend::Tokens;
use crate::frontend::decoration::without_decoration;
use crate::frontend::lexer::{join_chevrons, lex};
use crate::frontend::lower::{Pieces, statements};
use crate::ir::{DeclKind, Name, Stmt};
use crate::source::FileId;

fn tokens(text: &str) -> Arc<Tokens> {
    let mut list = without_decoration(text, lex(text, 0..text.len()));
    join_chevrons(&mut list);
    Tokens::new(FileId(0), list)
}

fn block(code: &str) -> (Arc<Tokens>, Option<Vec<Stmt>>) {
    let tokens = tokens(&format!("{{ {code} }}"));
    let read = read(&tokens, 0..tokens.list.len(), |reader| reader.block());
    (tokens, read)
}

#[test]
fn statements_are_read_as_the_grammar_reads_them() {
    for code in [
        "a = b + c * d << 2 | e & ~f; a += -b % 3; ++*p; p[i]--; x = y = c ? d : e ? f : g;",
        "const unsigned long long n = 1ull, *const p = &n; extern __shared__ float s[]; int a[2][N] = {{1}, {2,}};",
        "T x(a, b), y{c}; typename A::template B<int, 4>::C& r = *p; auto v = A<B<C<1>>, D>{}; static_assert(a, \"\");",
        "if (a < b && c > d) return; else if constexpr (is<T>) { break; } else continue;",
        "for (int i = 0, j = n >> 1; i < j; i++, j--) while (i) do --i; while (i > 0); for (;;);",
        "switch (k) { case A::b: case 2: f(); break; default: return {1, 2}; }",
        "x = (float4 *)p + (size_t)i * sizeof(T) + sizeof(int *) + static_cast<int64_t>(n) + int(3.5f) + 'a';",
        "k<T><<<dim3(a, b), 128, 0, s>>>(p->q.r, nullptr); f([&, n](int i, auto t) -> bool { return true; });",
        "asm volatile(\"\" : \"=r\"(a) : \"l\"(p + 1), \"r\"(b)); using T = U<V>*; typedef int I[4]; using namespace a::b;",
        r#"asm volatile("" :: "l"(p), "n"(sizeof(T)) : "memory"); asm("" : [to] "+f"(a[i]) : [by] "r"(c ? x : y));"#,
        r#"asm volatile("" ::: "memory"); asm(""); asm("" : "=r"(a), "=r"(b) :: "cc");"#,
        // These go to the grammar one by one.
        "f(); auto [a, b] = g(); for (auto& x : y) h(x); struct S { int a; }; try { f(); } catch (...) {} g();",
    ] {
        let (tokens, read) = block(code);
        assert_eq!(format!("{read:?}"), format!("{:?}", Some(statements(&tokens, 1..tokens.list.len() - 1))), "{code}");
    }
}

#[test]
fn a_shift_after_a_comparison_closes_no_template() {
    let read = format!("{:?}", block("while (i < j >> 1);").1.unwrap());
    assert!(read.contains("Binary(Lt") && read.contains("Binary(Shr") && !read.contains("Unsupported"), "{read}");
}

#[test]
fn a_syntax_error_or_a_deep_tree_is_left_to_the_grammar() {
    let deep =
        [format!("x = {}1;", "1 + ".repeat(500)), "if (a) ".repeat(500) + ";", "{".repeat(500) + &"}".repeat(500)];
    let doubling = format!("{}1{};", "a<(".repeat(60), ") + 1 ? ".repeat(60));
    for code in deep.iter().map(String::as_str).chain([&doubling, "a = ; b();", "f(a; g();", "int 1;"]) {
        assert!(block(code).1.is_none(), "{code}");
    }
}

#[test]
fn heads_are_read_as_the_grammar_reads_them() {
    let tokens =
        tokens("template <class T, int N = 4, typename U = A<T>, class... R> (const T* __restrict__, int n[N] = {})");
    let open = tokens.list.iter().position(|token| token.text == "(").unwrap();
    let (kind, name) = (DeclKind::Function, Name::new("f"));
    let pieces = Pieces { kind, name, template: 0..open, main: open..tokens.list.len(), ..Pieces::new(&tokens) };
    let (template, detail) = (pieces.read_template_params().unwrap(), pieces.read_detail().unwrap());
    assert_eq!(format!("{template:?}"), format!("{:?}", pieces.template_params().unwrap()));
    assert_eq!(format!("{detail:?}"), format!("{:?}", pieces.detail().unwrap()));
}
