// Spends its time in a method of a template, inlined into another method.
#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#define INLINE inline __attribute__((always_inline))

namespace geometry {
namespace {
template <typename T> struct Counter {
    volatile T value = 0;
    // It has a loop of its own, since an interrupt may never land on a given instruction.
    INLINE void step()
    {
        for (int i = 0; i < 1000; i++)
            value = value * 3 + 1;
    }
};
} // namespace

struct Shape {
    __attribute__((noinline)) long spin(long rounds);
};

long Shape::spin(long rounds)
{
    Counter<unsigned long> counter;
    for (long i = 0; i < rounds; i++)
        counter.step();
    return counter.value;
}
} // namespace geometry

int main(int argc, char **argv)
{
    std::map<int, std::vector<long>> results;
    puts("ready");
    fflush(stdout);
    results[argc].push_back(geometry::Shape().spin(argc > 1 ? atol(argv[1]) : LONG_MAX));
    std::sort(results[argc].begin(), results[argc].end(), [](long a, long b) { return a > b; });
    return results.size() != 1;
}
