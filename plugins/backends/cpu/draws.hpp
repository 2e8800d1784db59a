#pragma once

#include "units.hpp"

#include <numbers>

// One chain's draw of one layer, from its units' inputs.
namespace harmonium::cpu {

/// A layer's biases, padded with zeros.
struct Biases {
    std::vector<float> base;
    /// The model's less the base's.
    std::vector<float> slope;
    std::vector<float> own;

    void read(const DiscreteLayer& layer, int size) {
        const auto take = [size](std::vector<float>& to, ConstMatrix from) {
            to.assign(padded(size), 0);
            std::copy_n(from.data, size, to.begin());
        };
        take(own, layer.bias);
        take(base, layer.base);
        slope.resize(own.size());
        std::ranges::transform(own, base, slope.begin(), std::minus());
    }
};

/// A layer at one β: the odds against a unit's bit are 2^(gain I + shift).
struct Odds {
    std::vector<float> gains;
    std::vector<float> shifts;
    float beta = -1;

    HM_FN void set(const UnitTable& units, const Biases& biases, float wanted) {
        if (std::exchange(beta, wanted) == wanted) {
            return;
        }
        float* __restrict gain = gains.data();
        float* __restrict shift = shifts.data();
        const float* spans = units.spans.data();
        const float* own = biases.own.data();
        const float* base = wanted == 1 ? own : biases.base.data();
        const int count = padded(units.size);
#pragma omp simd
        for (int unit = 0; unit < count; ++unit) {
            const float factor = -std::numbers::log2e_v<float> * spans[unit];
            gain[unit] = factor * wanted;
            shift[unit] = factor * (wanted * own[unit] + (1 - wanted) * base[unit]);
        }
    }
};

/// Inputs that a product has left as integers. They round as they would on their way into a Batch.
template <class Set> struct FieldInputs {
    const std::uint32_t* fields;
    float step;
    HM_FN typename Set::Floats at(int unit) const {
        return Simd<Set>::to_floats(Simd<Set>::load(fields + unit)) * step;
    }
};

template <class Set> struct StoredInputs {
    const float* inputs;
    int size;
    HM_FN typename Set::Floats at(int unit) const { return Simd<Set>::load(inputs + unit, size - unit); }
};

template <class Set, class Inputs> class LayerDraw {
    using S = Simd<Set>;
    using Floats = typename S::Floats;
    static constexpr int width = S::width;

  public:
    HM_FN LayerDraw(const UnitTable& units, const Odds& odds, Inputs inputs, RandomKey key, int row)
        : units_(units), gains_(odds.gains.data()), shifts_(odds.shifts.data()), inputs_(inputs), noise_(key, row) {}

    /// Writes all words, with zeros for one-hot units.
    HM_FN void two_valued(std::uint64_t* words) {
        each_word(words, [&](int unit) {
            const Floats uniforms = noise_.uniforms();
            return Set::below(uniforms * S::two_to(against(unit)) + uniforms, S::all(1));
        });
    }

    /// Of a layer without one-hot units.
    HM_FN void write_means(float* row) const {
        const float* lows = units_.lows.data();
        const float* spans = units_.spans.data();
        for (int unit = 0, size = units_.size; unit < size; unit += width) {
            S::store(row + unit, size - unit,
                     S::load(lows + unit) + S::load(spans + unit) / (1 + S::two_to(against(unit))));
        }
    }

    /// As `two_valued`, for a layer of one kind. It gives the sum of A_β(I) - A_(β - change)(I), by the series in the
    /// unit's cumulants where that is as good as a float.
    HM_FN float two_valued_with_gain(std::uint64_t* words, const Biases& biases, float change) {
        constexpr float series_bound = 0.3F;
        const float span = units_.spans[0];
        const float* slopes = biases.slope.data();
        const auto lost_odds = [&, factor = -change * span](int unit) {
            return (inputs_.at(unit) + S::load(slopes + unit)) * factor;
        };
        Floats linear{};
        Floats lost{};
        Floats widest{};
        each_word(words, [&](int unit) {
            const Floats mean = 1 / (1 + S::two_to(against(unit)));
            const Floats variance = mean - mean * mean;
            const Floats d = lost_odds(unit);
            const Floats higher = (1.0F / 6 - mean * (1.0F / 3)) + d * (1.0F / 24 - variance * 0.25F);
            lost += d * (mean + variance * d * (0.5F + d * higher));
            linear += d;
            widest = S::max(widest, S::abs(d));
            return Set::below(noise_.uniforms(), mean);
        });
        if (Set::below(S::all(series_bound), widest) != 0) {
            lost = Floats{};
            for (int unit = 0; unit < units_.size; unit += width) {
                lost += softplus_change(against(unit) * -std::numbers::ln2_v<float>, lost_odds(unit));
            }
        }
        return -S::sum(lost + linear * (units_.lows[0] / span));
    }

    /// Turns on one unit of each variable. A vector's lanes are variables, and `scratch` has room for the layer and
    /// for a vector for each class of the widest variable.
    HM_FN void one_hot(std::uint64_t* words, float* scratch) {
        const std::span variables = units_.variables;
        if (variables.empty()) {
            return;
        }
        for (int unit = variables.front().first / width * width,
                 end = variables.back().first + variables.back().classes;
             unit < end; unit += width) {
            S::store(scratch + unit, -against(unit));
        }
        for (std::size_t first = 0; first < variables.size(); first += width) {
            choose(variables.subspan(first, std::min<std::size_t>(width, variables.size() - first)), scratch,
                   scratch + padded(units_.size) + word_bits, words);
        }
    }

  private:
    HM_FN Floats against(int unit) const { return inputs_.at(unit) * S::load(gains_ + unit) + S::load(shifts_ + unit); }

    template <class Draw> HM_FN void each_word(std::uint64_t* words, const Draw& draw) {
        for (int word = 0, count = units_.words(); word < count; ++word) {
            const std::uint64_t wanted = units_.two_valued[word];
            std::uint64_t bits = 0;
            if (wanted == ~std::uint64_t{0}) {
#pragma GCC unroll 8
                for (int at = 0; at < word_bits; at += width) {
                    bits |= draw(word * word_bits + at) << at;
                }
            } else {
                for (int at = 0, end = std::bit_width(wanted); at < end; at += width) {
                    bits |= draw(word * word_bits + at) << at;
                }
            }
            words[word] = bits & wanted;
        }
    }

    HM_FN static Floats softplus_change(const Floats& from, const Floats& by) {
        std::array<float, width> start;
        std::array<float, width> values;
        S::store(start.data(), from);
        S::store(values.data(), by);
#pragma omp simd
        for (int lane = 0; lane < width; ++lane) {
            values[lane] = math::softplus(start[lane] + values[lane]) - math::softplus(start[lane]);
        }
        return S::load(values.data());
    }

    HM_FN void choose(std::span<const UnitTable::Variable> variables, const float* logits, float* classes,
                      std::uint64_t* words) {
        std::array<int, width> firsts;
        std::array<float, width> counts;
        int most = 0;
        for (int lane = 0; lane < width; ++lane) {
            const UnitTable::Variable& variable = variables[std::min<std::size_t>(lane, variables.size() - 1)];
            firsts[lane] = variable.first;
            counts[lane] = static_cast<float>(variable.classes);
            most = std::max(most, variable.classes);
        }
        // It falls far below any logit once a lane is past its last class.
        constexpr float steep = 1e32F;
        Floats peak = S::all(-steep / 4);
        for (int first = 0; first < most; first += width) {
            std::array<Lanes<Set>, width> square;
#pragma GCC unroll 16
            for (int lane = 0; lane < width; ++lane) {
                square[lane].load(logits + std::min(firsts[lane] + first, units_.size));
            }
            transpose<Set>(square);
            Floats ceiling = (S::load(counts.data()) - (static_cast<float>(first) + 0.5F)) * steep;
#pragma GCC unroll 16
            for (int k = 0; k < width; ++k, ceiling -= steep) {
                const Floats logit = S::min(square[k].values, ceiling);
                peak = S::max(peak, logit);
                S::store(classes + (first + k) * std::ptrdiff_t{width}, logit);
            }
        }
        float* const end = classes + most * std::ptrdiff_t{width};
        Floats total{};
        for (float* at = classes; at != end; at += width) {
            total += S::two_to(S::load(at) - peak);
            S::store(at, total);
        }
        const Floats point = total * noise_.uniforms();
        typename S::Bits passed{};
        for (const float* at = classes; at != end; at += width) {
            passed += S::bits_of(S::load(at) - point) >> 31U;
        }
        std::array<int, width> chosen;
        S::store(chosen.data(), passed);
        for (std::size_t lane = 0; lane < variables.size(); ++lane) {
            const auto unit = static_cast<unsigned>(firsts[lane] + std::min(chosen[lane], variables[lane].classes - 1));
            words[unit / word_bits] |= std::uint64_t{1} << unit % word_bits;
        }
    }

    const UnitTable& units_;
    const float* gains_;
    const float* shifts_;
    Inputs inputs_;
    LaneNoise<Set> noise_;
};

} // namespace harmonium::cpu
