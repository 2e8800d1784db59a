#include "tools/check/gradients.hpp"

#include "tools/check/exam.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <numeric>

namespace harmonium::check {
namespace {

/// What float32 leaves of a central difference.
constexpr double difference_error = 3e-3;
constexpr double most_gradient_errors = 6;

double dot_of(const std::vector<double>& first, const std::vector<double>& second) {
    return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

template <class All, class Visit> void for_each_learned(const Rbm& rbm, All& parameters, const Visit& visit) {
    const auto visit_layer = [&](const Layer& layer, auto values) {
        for (const Group& group : layer.groups()) {
            for (int index = 0; index < std::ssize(group.parameters); ++index) {
                if (group.parameters[index].rate > 0) {
                    visit(text(group.role, ".", group.parameters[index].name), group.part(values).row(index));
                }
            }
        }
    };
    visit("weights", parameters.weights.view());
    visit_layer(rbm.visible(), parameters.visible.view());
    visit_layer(rbm.hidden(), parameters.hidden.view());
}

} // namespace

void GradientComparison::add_truths(Backend& backend, const std::string& name, Matrix values,
                                    const std::function<double()>& value) {
    // The step is long, since parameters are float32.
    constexpr float step = 1.0F / 128;
    const std::vector<float> middle = download(backend, values);
    for (std::size_t index = 0; index < middle.size(); ++index) {
        const auto value_at = [&](float shift) {
            std::vector<float> moved = middle;
            moved[index] += shift;
            upload(backend, values, view_of(moved, values.rows, values.cols));
            return value();
        };
        names_.push_back(text(name, "(", index / values.cols, ", ", index % values.cols, ")"));
        truths_.push_back((value_at(step) - value_at(-step)) / (2 * step));
    }
    upload(backend, values, view_of(middle, values.rows, values.cols));
}

void GradientComparison::add_truths(Rbm& rbm, const std::function<double()>& value) {
    for_each_learned(rbm, rbm.parameters,
                     [&](const std::string& name, Matrix values) { add_truths(rbm.backend(), name, values, value); });
}

GradientComparison::Estimate
GradientComparison::over_estimates(const std::function<double(const std::vector<double>&)>& of_one) const {
    std::vector<double> values(estimates_.size());
    std::ranges::transform(estimates_, values.begin(), of_one);
    return {mean_of(values), values.size() > 1 ? std::sqrt(variance_of_mean(values)) : 0};
}

GradientComparison::Estimate GradientComparison::entry(std::size_t index) const {
    return over_estimates([index](const std::vector<double>& entries) { return entries.at(index); });
}

GradientComparison::Estimate GradientComparison::factor() const {
    const double squares = std::max(dot_of(truths_, truths_), 1e-30);
    return over_estimates([&](const std::vector<double>& entries) { return dot_of(truths_, entries) / squares; });
}

std::size_t GradientComparison::first_wrong(double factor) const {
    std::size_t index = 0;
    for (; index < truths_.size(); ++index) {
        const auto [value, error] = entry(index);
        const double due = factor * truths_[index];
        if (!(std::abs(value - due) <= difference_error * (1 + std::abs(due)) + most_gradient_errors * error)) {
            break;
        }
    }
    return index;
}

// Noise can hide a wrong factor in each entry, but not in their sum along the truth.
std::string GradientComparison::conclude() const {
    const Estimate along = factor();
    const bool has_length =
        std::abs(along.value - 1) <=
        most_gradient_errors * along.error + difference_error * (1 + 1 / std::sqrt(dot_of(truths_, truths_)));
    const std::string scaled = text("the gradient is ", rounded(along.value), " times that of finite differences");
    expect(has_length || first_wrong(along.value) < truths_.size(), scaled, ", in every entry");
    if (const std::size_t wrong = first_wrong(1); wrong < truths_.size()) {
        throw RunError("the gradient of ", names_[wrong], " is ", rounded(entry(wrong).value),
                       ", but finite differences give ", rounded(truths_[wrong]));
    }
    expect(has_length, scaled);
    double largest = 0;
    for (std::size_t index = 0; index < truths_.size(); ++index) {
        largest = std::max(largest, std::abs(entry(index).value - truths_[index]));
    }
    return text("largest error ", rounded(largest), " against finite differences");
}

std::string GradientComparison::describe(const std::string& truth) const {
    const double along = factor().value;
    double across = 0;
    for (std::size_t index = 0; index < truths_.size(); ++index) {
        across += math::square(entry(index).value - along * truths_[index]);
    }
    expect(std::isfinite(across), "the gradient is not finite");
    return text(rounded(along), " times ", truth, ", and ", rounded(std::sqrt(across / dot_of(truths_, truths_))),
                " of that one's length across it");
}

std::vector<double> entries_of(const Rbm& rbm, const Parameters& gradient) {
    std::vector<double> entries;
    for_each_learned(rbm, gradient, [&](const std::string& /*name*/, ConstMatrix part) {
        std::ranges::copy(download(rbm.backend(), part), std::back_inserter(entries));
    });
    return entries;
}

std::string compare_gradient(Rbm& rbm, const Parameters& gradient, const std::function<double()>& value) {
    GradientComparison comparison;
    comparison.add_estimate(entries_of(rbm, gradient));
    comparison.add_truths(rbm, value);
    return comparison.conclude();
}

} // namespace harmonium::check
