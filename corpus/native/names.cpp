// A chain through functions whose names need care, with an inlined call inside a lambda.
#include <cstdio>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int calls;

static inline __attribute__((always_inline)) void wait_forever()
{
    std::puts("ready");
    std::fflush(stdout);
    while (calls >= 0)
        pause(); // line of wait_forever
}

// Each level doubles the demangled name, and adds a few bytes to the mangled one.
template <class A, class B> struct Pair {
};
template <int N> struct Doubled {
    using Type = Pair<typename Doubled<N - 1>::Type, typename Doubled<N - 1>::Type>;
};
template <> struct Doubled<0> {
    using Type = int;
};

namespace shop
{
template <class T> struct Cart {
    APART void total(const T &)
    {
        auto lambda = []() APART {
            wait_forever(); // line of the lambda
            calls = 1;
        };
        lambda();
        calls = 2;
    }
};
} // namespace shop

APART void enormous(Doubled<14>::Type *)
{
    shop::Cart<long>().total(calls);
    calls = 3;
}

// Rust's two schemes.
extern "C" APART void newer() __asm__("_RNvNtCs1234_4shop4cart5total");
extern "C" APART void older() __asm__("_ZN4shop4cart8checkout17h0123456789abcdefE");

void newer()
{
    enormous(nullptr);
    calls = 4;
}

void older()
{
    newer();
    calls = 5;
}

int main()
{
    older();
    return calls;
}
