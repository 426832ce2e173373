// A seed that uses every part of the preprocessor.
#ifndef GUARD
#define GUARD
#include "self.h"
#define JOIN(a, b) a##b
#define QUOTE(x) #x
#define CALL(f, ...) f(0, ##__VA_ARGS__)
#define NAMED(first, rest...) CALL(first, rest)
#define TWICE(x) x x
#define LOOP LOOP + AGAIN
#define AGAIN LOOP
#define LAUNCH(k, n) \
  do { k<<<(n + 31) / 32, 32>>>(n); } while (0)
#if defined(A) && (B + 1) * 2 > 0x10 || !defined C
int JOIN(one, 1) = LOOP;
#elif JOIN(1, 0) / 2 ? -1 % 3 : ~0 << 63
char const *two = QUOTE(a "b") R"x(raw ) " )x";
#elifdef D
#undef LOOP
#else
void f() { LAUNCH(kernel, 1'000); TWICE(TWICE(NAMED(g, 1, '\'', .5e-3);)) }  /* done */
#endif
#endif
