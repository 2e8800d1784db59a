#include "tools/check/exam.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/preprocessor.hpp>

namespace harmonium::check {
namespace {

constexpr int sample_rows = 50;

int width_of(const std::vector<float>& values) { return static_cast<int>(values.size()) / sample_rows; }

/// Positive and correlated, in columns of unlike spread.
std::vector<float> test_values(int width) {
    constexpr std::array spreads{0.6F, 1.0F, 2.0F};
    std::vector<float> values(static_cast<std::size_t>(sample_rows) * width);
    const Matrix table = view_of(values, sample_rows, width);
    Random(1, "check").fill_uniform(table);
    for (int row = 0; row < sample_rows; ++row) {
        for (int col = width - 1; col >= 0; --col) {
            const float spread = spreads[col % spreads.size()];
            table(row, col) = 0.3F + spread * table(row, col) + (col > 0 ? spread / 2 * table(row, col - 1) : 0);
        }
    }
    return values;
}

std::vector<float> mapped(const Preprocessor& step, const std::vector<float>& values) {
    const int out_width = step.output_width(width_of(values));
    std::vector<float> out(static_cast<std::size_t>(sample_rows) * out_width, NAN);
    Random random(1, "apply");
    step.apply(view_of(values, sample_rows, width_of(values)), view_of(out, sample_rows, out_width), 0, random);
    return out;
}

/// log |det|, by Gaussian elimination.
double log_determinant_of(std::vector<std::vector<double>> rows) {
    double sum = 0;
    for (auto pivot = rows.begin(); pivot != rows.end(); ++pivot) {
        const auto col = pivot - rows.begin();
        std::iter_swap(pivot, std::ranges::max_element(pivot, rows.end(), {},
                                                       [col](const auto& row) { return std::abs(row[col]); }));
        sum += std::log(std::abs((*pivot)[col]));
        for (auto row = pivot + 1; row != rows.end(); ++row) {
            std::ranges::transform(
                *row, *pivot, row->begin(),
                [factor = (*row)[col] / (*pivot)[col]](double own, double above) { return own - factor * above; });
        }
    }
    return sum;
}

/// The mean of log |det| over the rows, from central differences.
double numerical_log_determinant(const Preprocessor& step, const std::vector<float>& values) {
    constexpr float shift = 1.0F / 128;
    const int width = width_of(values);
    std::vector<std::vector<std::vector<double>>> jacobians(sample_rows);
    for (int col = 0; col < width; ++col) {
        std::vector<float> above = values;
        std::vector<float> below = values;
        for (int row = 0; row < sample_rows; ++row) {
            above[row * width + col] += shift;
            below[row * width + col] -= shift;
        }
        std::vector<float> slopes = mapped(step, above);
        std::ranges::transform(slopes, mapped(step, below), slopes.begin(),
                               [](float high, float low) { return (high - low) / (2 * shift); });
        for (int row = 0; row < sample_rows; ++row) {
            jacobians[row].emplace_back(slopes.begin() + row * width, slopes.begin() + (row + 1) * width);
        }
    }
    double sum = 0;
    for (auto& jacobian : jacobians) {
        sum += log_determinant_of(std::move(jacobian));
    }
    return sum / sample_rows;
}

} // namespace

void examine_preprocessor(Exam& exam) {
    const ImageShape shape = exam.test_case.shape;
    const int sample_width = shape ? shape.height * shape.width : 3;
    const std::vector<float> values = test_values(sample_width);
    Rows training(sample_width);
    training.append(view_of(values, sample_rows, sample_width));
    const auto fitted = [&] {
        auto step = exam.make<Preprocessor>();
        step->fit(training);
        return step;
    };
    const auto step = fitted();
    const std::vector<float> out = mapped(*step, values);

    exam.run("same seed", [&] {
        expect(std::ranges::all_of(out, [](float value) { return std::isfinite(value); }), "the output is not finite");
        expect(mapped(*fitted(), values) == out, "two fits on the same rows map them differently");
        return "the output is finite and repeats";
    });
    exam.run("save and restore", [&] {
        Tensors tensors;
        State::saving(tensors).field("step", *step);
        const auto restored = exam.make<Preprocessor>();
        without_refusal([&] {
            State::restoring(tensors).field("step", *restored);
            expect(mapped(*restored, values) == out,
                   "the output differs after a restore; list in state() all that fit finds");
        });
        return "the same bytes";
    });
    if (step->elementwise()) {
        exam.run("elementwise", [&] {
            std::vector<float> line = values;
            Random random(2, "apply");
            step->apply(view_of(line), view_of(line), 0, random);
            expect(line == out,
                   "it claims to be elementwise, but maps the values differently in place, as one long row");
            return "the same bytes in place, as one long row";
        });
    }
    const std::optional<double> claimed = step->log_determinant(training);
    if (!claimed || out.size() != values.size()) {
        exam.skip("inverse", "the map loses information");
        return;
    }
    exam.run("inverse", [&] {
        std::vector<float> back(values.size());
        step->invert(view_of(out, sample_rows, sample_width), view_of(back, sample_rows, sample_width));
        Agreement agreement(1e-4);
        for (std::size_t index = 0; index < values.size(); ++index) {
            agreement.compare(back[index], values[index], "a value that is mapped and mapped back");
        }
        return agreement.summary();
    });
    exam.run("log-determinant", [&] {
        Agreement agreement(2e-3);
        agreement.compare(*claimed, numerical_log_determinant(*step, values), "the log-determinant");
        return agreement.summary() + " against finite differences";
    });
}

} // namespace harmonium::check
