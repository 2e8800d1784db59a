#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/machine/pairing.hpp>

namespace harmonium {
namespace {

/// out += S' S, with S_ij = W_ij / s_i.
struct AddProducts {
    View<double> out;
    ConstMatrix weights;
    ConstMatrix scales;

    HM_FN double start(int a, int b) const { return out(a, b); }
    HM_FN double step(double sum, int a, int b, int i) const {
        return sum + static_cast<double>(weights(i, a) / scales[i]) * (weights(i, b) / scales[i]);
    }
    HM_FN void finish(double sum, int a, int b) const { out(a, b) = sum; }
};

/// All eigenvalues of S' S are under a bound just if elimination on bound - S' S meets only positive pivots.
struct FindShrinkage {
    Matrix out;
    View<const double> products;
    View<double> triangle;
    double limit;

    HM_FN bool is_above_all(double bound) const {
        for (int a = 0; a < products.rows; ++a) {
            for (int b = 0; b <= a; ++b) {
                double rest = (a == b ? bound : 0) - products(a, b);
                for (int k = 0; k < b; ++k) {
                    rest -= triangle(a, k) * triangle(b, k) / triangle(k, k);
                }
                triangle(a, b) = rest;
            }
            if (!(triangle(a, a) > 0)) {
                return false;
            }
        }
        return true;
    }

    HM_FN void operator()(int /*row*/, int /*col*/) const {
        double too_little = 0;
        double excess = 0;
        while (excess < 1e30 && !is_above_all(limit * (1 + excess))) {
            too_little = excess;
            excess = 2 * excess + 1e-4;
        }
        while (excess - too_little > 1e-3 * (1 + excess)) {
            const double middle = (too_little + excess) / 2;
            (is_above_all(limit * (1 + middle)) ? excess : too_little) = middle;
        }
        out[0] = 1 / math::sqrt(static_cast<float>(1 + excess));
    }
};

struct Shrink {
    Matrix weights;
    ConstMatrix factor;
    HM_FN void operator()(int i, int j) const { weights(i, j) *= factor[0]; }
};

bool is_unbounded(const Group& group) { return group.size > 0 && !group.unit->support().bounded(); }

} // namespace

const Group* factors_of(const Rbm& rbm) {
    const auto found = std::ranges::find(rbm.hidden().groups(), factors_role, &Group::role);
    return found != rbm.hidden().groups().end() ? &*found : nullptr;
}

std::optional<std::string> unbounded_pair(const Rbm& rbm) {
    for (const Group& visible : rbm.visible().groups()) {
        for (const Group& hidden : rbm.hidden().groups()) {
            if (is_unbounded(visible) && is_unbounded(hidden) &&
                !(hidden.role == factors_role && is_gaussian(rbm.backend(), visible))) {
                return text(visible.type, " visible and ", hidden.type, " hidden units");
            }
        }
    }
    return std::nullopt;
}

Factors::Factors(const Rbm& rbm)
    : factors_(*factors_of(rbm)), scales_(rbm.backend(), rbm.visible().size()),
      products_(rbm.backend(), factors_.size, factors_.size), triangle_(rbm.backend(), factors_.size, factors_.size),
      shrinkage_(rbm.backend(), 1) {
    std::ranges::copy_if(rbm.visible().groups(), std::back_inserter(gaussian_),
                         [&](const Group& group) { return is_unbounded(group) && is_gaussian(rbm.backend(), group); });
}

void Factors::shape(Parameters& direction) const {
    const Matrix weights = factors_.part(direction.weights.view());
    combine(scales_.backend(), weights, 0.25F, weights, 0, weights);
    fill(scales_.backend(), factors_.part(direction.hidden.view()), 0);
}

void Factors::find_shrinkage(const Rbm& rbm, double limit) {
    const int count = factors_.size;
    rbm.visible().scale(rbm.parameters.visible, scales_);
    fill(rbm.backend(), products_, 0);
    for (const Group& group : gaussian_) {
        fold(rbm.backend(), {count, count, group.size},
             AddProducts{products_, factors_.part(rbm.parameters.weights.view()).row_range(group.first, group.size),
                         group.part(scales_.view())});
    }
    for_each(rbm.backend(), {1, 1, count * count}, FindShrinkage{shrinkage_, products_, triangle_, limit});
}

void Factors::bound(Rbm& rbm) {
    // A Gibbs chain takes about 1 / (1 - limit) sweeps to cross the widest direction.
    constexpr double limit = 0.999;
    if (gaussian_.empty()) {
        return;
    }
    find_shrinkage(rbm, limit);
    for (const Group& group : gaussian_) {
        const Matrix weights = factors_.part(rbm.parameters.weights.view()).row_range(group.first, group.size);
        for_each(rbm.backend(), extent_of(weights), Shrink{weights, shrinkage_});
    }
}

bool Factors::is_finite(const Rbm& rbm) {
    find_shrinkage(rbm, 1);
    return shrinkage_.to_host().front() == 1;
}

} // namespace harmonium
