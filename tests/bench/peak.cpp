// Prints JSON: what all cores together do at best, in 10^9 floats each second. "fma" is multiply-adds in
// registers, and "load" is additions from the first cache. The benchmark's workloads are held against these.
#include "cpu/vectors.hpp"

#include <algorithm>
#include <chrono>
#include <harmonium/backend.hpp>
#include <harmonium/executor.hpp>
#include <iostream>
#include <thread>

namespace {

using namespace harmonium;
using namespace harmonium::cpu;

constexpr int chains = 12;
constexpr int rounds = 20'000'000;
constexpr int table_rows = 16;

template <class Set, bool Load> HM_FN float spin(const float* table) {
    std::array<Lanes<Set>, chains> sums;
    for (int chain = 0; chain < chains; ++chain) {
        sums[chain].load(table + chain * Set::width);
    }
    const float factor = table[0];
    for (int round = 0; round < rounds; ++round) {
        const float* row = in_one_register(table + round % table_rows * chains * Set::width);
#pragma GCC unroll 12
        for (int chain = 0; chain < chains; ++chain) {
            Lanes<Set> term;
            term.load(row + chain * Set::width);
            sums[chain].values = Load ? sums[chain].values + term.values : sums[chain].values * factor + factor;
        }
    }
    float total = 0;
    for (const Lanes<Set>& sum : sums) {
        total += sum.values[0];
    }
    return total;
}

template <bool Load> struct Spin {
    HARMONIUM_BASELINE static float baseline(const float* table) { return spin<Baseline, Load>(table); }
    HARMONIUM_AVX2 static float avx2(const float* table) { return spin<Avx2, Load>(table); }
    HARMONIUM_AVX512 static float avx512(const float* table) { return spin<Avx512, Load>(table); }
};

template <bool Load> double best_rate() {
    const int variant = static_cast<int>(best_cpu_variant());
    const auto run = std::array{Spin<Load>::baseline, Spin<Load>::avx2, Spin<Load>::avx512}[variant];
    const double floats = 1.0 * rounds * chains * std::array{Baseline::width, Avx2::width, Avx512::width}[variant];
    alignas(64) std::array<float, std::size_t{table_rows} * chains * Avx512::width> table{};
    table.fill(0.5F);
    std::vector<float> kept(usable_cores());
    double best = 0;
    for (int trial = 0; trial < 5; ++trial) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::jthread> threads;
        threads.reserve(kept.size());
        for (float& result : kept) {
            threads.emplace_back([&] { result = run(table.data()); });
        }
        threads.clear();
        const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
        best = std::max(best, floats * usable_cores() / time.count());
    }
    return best;
}

} // namespace

int main() { std::cout << "{\"fma\": " << best_rate<false>() << ", \"load\": " << best_rate<true>() << "}\n"; }
