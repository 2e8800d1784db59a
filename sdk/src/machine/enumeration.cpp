#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/enumeration.hpp>

namespace harmonium {
namespace {

/// A state's number has one digit for each variable, and a group takes the digits from `place` up. One-hot units have
/// been cleared.
struct WriteDigits {
    Matrix out;
    std::int64_t first;
    std::int64_t place;
    int radix;
    Support support;

    HM_FN void operator()(int row, int variable) const {
        auto number = static_cast<unsigned>((first + row) / place);
        for (int lower = 0; lower < variable; ++lower) {
            number /= radix;
        }
        const int digit = static_cast<int>(number % radix);
        if (support.one_hot) {
            out(row, variable * radix + digit) = 1;
        } else {
            const float spacing = (support.high - support.low) / static_cast<float>(support.values - 1);
            out(row, variable) = support.low + spacing * static_cast<float>(digit);
        }
    }
};

/// The same for two-valued units, without divisions.
struct WriteBits {
    Matrix out;
    unsigned first;
    Support support;

    HM_FN void operator()(int row, int col) const {
        out(row, col) = ((first + row) >> static_cast<unsigned>(col) & 1U) != 0 ? support.high : support.low;
    }
};

int radix_of(const Group& group) {
    const Support support = group.unit->support();
    return support.one_hot ? group.unit->block(group.size) : support.values;
}

int variables_of(const Group& group) { return group.size == 0 ? 0 : group.size / group.unit->block(group.size); }

} // namespace

double log2_state_count(const Layer& layer) {
    double bits = 0;
    for (const Group& group : layer.groups()) {
        if (group.size > 0) {
            bits += radix_of(group) == 0 ? HUGE_VAL : variables_of(group) * std::log2(radix_of(group));
        }
    }
    return bits;
}

void write_states(Backend& backend, const Layer& layer, std::int64_t first, Matrix out) {
    std::int64_t place = 1;
    for (const Group& group : layer.groups()) {
        const Support support = group.unit->support();
        const Matrix part = group.part(out);
        if (place == 1 && support.values == 2 && !support.one_hot) {
            for_each(backend, extent_of(part), WriteBits{part, static_cast<unsigned>(first), support});
        } else {
            fill(backend, part, 0);
            for_each(backend, {part.rows, variables_of(group)},
                     WriteDigits{part, first, place, radix_of(group), support});
        }
        place *= std::llround(std::pow(radix_of(group), variables_of(group)));
    }
}

double enumerated_log_z(const Rbm& rbm) {
    const Rbm oriented =
        log2_state_count(rbm.hidden()) < log2_state_count(rbm.visible()) ? rbm.transposed() : rbm.clone();
    VisibleStates states(oriented);
    std::vector<double> blocks;
    for (std::int64_t first = 0; first < states.count(); first += states.batch.rows()) {
        blocks.push_back(log_sum_exp(download(rbm.backend(), states.load(oriented, first))));
    }
    return log_sum_exp(blocks);
}

VisibleStates::VisibleStates(const Rbm& rbm)
    : batch(rbm, 0), count_(std::llround(std::exp2(log2_state_count(rbm.visible())))), log_weights_(rbm.backend()) {}

View<const double> VisibleStates::load(const Rbm& rbm, std::int64_t first) {
    // Enough rows to outweigh the launches, and few enough that their inputs stay in the cache.
    const std::int64_t block = std::clamp((1 << 17) / (rbm.hidden().size() + 1), 256, 4096);
    batch.resize(static_cast<int>(std::min(block, count_ - first)));
    log_weights_.resize(batch.rows());
    write_states(rbm.backend(), rbm.visible(), first, batch.visible);
    rbm.update_inputs(batch);
    rbm.free_energy(batch, {.out = log_weights_, .scale = -1});
    return log_weights_;
}

} // namespace harmonium
