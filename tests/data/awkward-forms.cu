// Valid code that the grammar rejects or misreads unless it is shown another spelling. No function here may be lost.
#define SWITCH_ON(flag, name, ...) if (flag) { constexpr bool name = true; __VA_ARGS__ }

struct Pair { int a, b; };
template <typename T> struct Box { using Item = T; static int made; ~Box(); };
template <typename T> T zero() { return T(); }

// Heads.
template <> float zero<float>() { return 0.0f; }
template int zero<int>();
template <typename T> Box<T>::~Box() {}
template <typename T> int Box<T>::made = 0;
struct Guard { virtual ~Guard() {} };
int empty_default(Pair pair = {}) { return pair.a; }
int listed_default(Pair const &pair = {1, 2}) { return pair.b; }
template <typename T, typename Box<T>::Item * = nullptr> int unnamed_default(T, void * = nullptr) { return 0; }
float array_reference(Pair (&pairs)[4]) { return pairs[0].a; }
[[nodiscard]] int attributes([[maybe_unused]] int n) { [[maybe_unused]] int twice = 2 * n; return n; }
__global__ void __cluster_dims__(2, 1, 1) clustered() {}

// Macros that no header in reach defines.
constexpr LIB_HOST_DEVICE LIB_API Pair decorated() { return {}; }
int more_parameters(bool flag EXTRA_PARAMETERS OTHER_PARAMETERS) { return flag; }
struct LIB_ALIGN(16) Aligned { int first() { return 0; } };
MODULE_INIT(name, module) { module.def("zero", &zero<int>); }
void message(int n) { LIB_CHECK(n > 0) "must be positive"; printf("%" PRIu32 "\n", n); }

// Variables.
struct Scratch { union { int whole; float real; } value, others[2]; int get() { return value.whole; } };
void (*callback)(int) = nullptr;

// Expressions and statements.
int of_decltype(Box<int> box, Pair pair) { return decltype(pair){}.a + typename decltype(box)::Item{}; }
template <typename... Ts> int last() { return sizeof...(Ts) - 1; }
int nested_cast(int n) { return static_cast<Box<Box<int>>::Item::Item>(n) * zero<Box<int>>(n) * n; }
int template_lambda() { auto f = [&]<int N>() { return N; }; return f.template operator()<4>(); }
bool is_float(std::type_info const &type) { return type == typeid(float); }
int declared_condition(int *p) { if (int *q = p + 1) return *q; return 0; }
int alias_in_case(int n) { switch (n) { case 0: using T = int; static_assert(sizeof(T) == 4); return T(); } return 1; }
void directive_in_arguments(bool flag, int *p) {
  SWITCH_ON(flag, kFlag,
#pragma unroll
    for (int i = 0; i < 4; ++i) p[i] = kFlag;)
}
