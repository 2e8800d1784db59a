#pragma once

#include <harmonium/compute/kernel.hpp>
#include <harmonium/machine/unit_family.hpp>

// The kernels that BlockUnit makes of a struct's functions. An element is one variable.
namespace harmonium {

/// One try of a rejection sampler. The SDK repeats it with fresh noise until it is accepted.
template <int Size> struct BlockAttempt {
    Values<float, Size> statistics;
    bool accepted;
};

namespace detail {

/// The derivative of A of this order by a_k.
template <int Order, class Written, class T>
HM_FN T block_derivative(const Written& unit, const Values<T, Written::size>& a, int k) {
    if constexpr (Order == 0) {
        return unit.log_partition(a);
    } else {
        Values<math::Dual<T>, Written::size> varying;
        for (int other = 0; other < Written::size; ++other) {
            varying[other] = math::Dual<T>(a[other], T(other == k ? 1.0F : 0.0F));
        }
        return block_derivative<Order - 1>(unit, varying, k).slope;
    }
}

template <class Written> struct Blocks {
    static constexpr int size = Written::size;

    Written unit;
    ConstMatrix biases;
    ConstMatrix base;
    RowBeta beta;

    HM_FN float bias(int row, int col) const { return beta(row) * biases[col] + (1 - beta(row)) * base[col]; }

    /// a = b + I, at the row's β.
    HM_FN Values<float, size> natural(const ConstMatrix& inputs, int row, int variable) const {
        Values<float, size> a;
        for (int k = 0; k < size; ++k) {
            a[k] = bias(row, variable * size + k) + beta(row) * inputs(row, variable * size + k);
        }
        return a;
    }
};

template <class Written> struct SampleBlocks {
    static constexpr Draws draws = Written::draws;
    static constexpr int size = Written::size;
    Blocks<Written> blocks;
    ConstMatrix inputs;
    Matrix out;

    HM_FN auto operator()(int row, int variable, Noise noise) const {
        return keep(blocks.unit.sample(blocks.natural(inputs, row, variable), noise), row, variable);
    }
    HM_FN void keep(const Values<float, size>& drawn, int row, int variable) const {
        for (int k = 0; k < size; ++k) {
            out(row, variable * size + k) = drawn[k];
        }
    }
    HM_FN bool keep(const BlockAttempt<size>& drawn, int row, int variable) const {
        keep(drawn.statistics, row, variable);
        return drawn.accepted;
    }
};

template <class Written> struct BlockLogPartition {
    Blocks<Written> blocks;
    ConstMatrix inputs;

    HM_FN float operator()(int row, int variable) const {
        return blocks.unit.log_partition(blocks.natural(inputs, row, variable));
    }
};

template <class Written> struct BlockLogWeight {
    static constexpr int size = Written::size;
    Blocks<Written> blocks;
    ConstMatrix states;

    HM_FN float operator()(int row, int variable) const {
        Values<float, size> x;
        float sum = 0;
        for (int k = 0; k < size; ++k) {
            x[k] = states(row, variable * size + k);
            sum += blocks.bias(row, variable * size + k) * x[k];
        }
        if constexpr (requires { blocks.unit.log_carrier(x); }) {
            sum += blocks.unit.log_carrier(x);
        }
        return sum;
    }
};

template <class Written, int Order> struct BlockCumulant {
    Blocks<Written> blocks;
    ConstMatrix inputs;
    Matrix out;

    HM_FN void operator()(int row, int variable) const {
        const auto a = blocks.natural(inputs, row, variable);
        for (int k = 0; k < Written::size; ++k) {
            out(row, variable * Written::size + k) = block_derivative<Order>(blocks.unit, a, k);
        }
    }
};

} // namespace detail
} // namespace harmonium
