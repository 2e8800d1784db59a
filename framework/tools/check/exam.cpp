#include "tools/check/exam.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <harmonium/estimator.hpp>

namespace harmonium::check {

const char* verdict_name(Verdict verdict) {
    constexpr std::array names{"passed", "failed", "measured", "skipped"};
    return names.at(static_cast<std::size_t>(verdict));
}

std::vector<Finding> examine(Session& session, const Choice& plugin, std::uint64_t seed) {
    const std::map<Kind, void (*)(Exam&)> suites{{Kind::unit, examine_unit},
                                                 {Kind::sampler, examine_sampler},
                                                 {Kind::statistics, examine_statistics},
                                                 {Kind::optimizer, examine_optimizer},
                                                 {Kind::estimator, examine_estimator},
                                                 {Kind::preprocessor, examine_preprocessor},
                                                 {Kind::model, examine_model},
                                                 {Kind::inference, examine_inference}};
    Exam exam{session, plugin, seed};
    const Kind kind = plugin.entry.descriptor->kind;
    if (!suites.contains(kind)) {
        exam.skip("loading", text("it loads, but there are no checks for ", kind_name(kind), " plugins"));
        return exam.findings;
    }
    // A back end that cannot start is no fault of the plugin's, so its error goes to the caller.
    session.backend();
    exam.run("setup", [&] {
        suites.at(kind)(exam);
        return "";
    });
    if (exam.findings.back().verdict == Verdict::passed) {
        exam.findings.pop_back();
    }
    return exam.findings;
}

void Exam::run(const std::string& check, const std::function<std::string()>& body, Verdict success) {
    if (interrupt_requested()) {
        throw Interrupted();
    }
    Finding finding{plugin.entry.descriptor->kind, plugin.name(), check, success, ""};
    try {
        finding.detail = body();
    } catch (const Interrupted&) {
        throw;
    } catch (const std::exception& error) {
        finding.verdict = Verdict::failed;
        finding.detail = error.what();
    }
    findings.push_back(std::move(finding));
}

void Exam::skip(const std::string& check, const std::string& reason) {
    run(check, [&] { return reason; }, Verdict::skipped);
}

std::string rounded(double value) {
    std::array<char, 32> digits{};
    std::snprintf(digits.data(), digits.size(), "%.4g", value);
    return digits.data();
}

bool Agreement::within(double actual, double truth) {
    const double error = std::abs(actual - truth) / (1 + std::abs(truth));
    largest_ = std::max(largest_, error);
    return error <= tolerance_;
}

double variance_of_mean(const std::vector<double>& values) {
    const double mean = mean_of(values);
    double squares = 0;
    for (const double value : values) {
        squares += (value - mean) * (value - mean);
    }
    return squares / static_cast<double>(values.size() * (values.size() - 1));
}

bool all_finite(const Result& result) {
    const auto finite = [](double value) { return std::isfinite(value); };
    return std::ranges::all_of(result.numbers, [&](const auto& entry) { return finite(entry.second); }) &&
           std::ranges::all_of(result.series,
                               [&](const auto& entry) { return std::ranges::all_of(entry.second, finite); });
}

bool same_figures(const Result& first, const Result& second) {
    return first.numbers == second.numbers && first.series == second.series;
}

std::string compare_gradient(Rbm& rbm, const Parameters& gradient, const std::function<double()>& value) {
    // The step is long, since parameters are float32.
    constexpr float step = 1.0F / 128;
    Backend& backend = rbm.backend();
    Agreement agreement(3e-3);
    const auto compare = [&](const std::string& name, Matrix values, ConstMatrix derivatives) {
        const std::vector<float> claimed = download(backend, derivatives);
        const std::vector<float> middle = download(backend, values);
        for (std::size_t index = 0; index < middle.size(); ++index) {
            const auto value_at = [&](float shift) {
                std::vector<float> moved = middle;
                moved[index] += shift;
                upload(backend, values, view_of(moved, values.rows, values.cols));
                return value();
            };
            agreement.compare(claimed[index], (value_at(step) - value_at(-step)) / (2 * step), "the gradient of ", name,
                              "[", index, "]");
        }
        upload(backend, values, view_of(middle, values.rows, values.cols));
    };
    const auto compare_layer = [&](const Layer& layer, Matrix values, ConstMatrix derivatives) {
        for (const Group& group : layer.groups()) {
            for (int index = 0; index < std::ssize(group.parameters); ++index) {
                if (group.parameters[index].rate > 0) {
                    compare(text(group.role, ".", group.parameters[index].name), group.part(values).row(index),
                            group.part(derivatives).row(index));
                }
            }
        }
    };
    compare("weights", rbm.parameters.weights, gradient.weights);
    compare_layer(rbm.visible(), rbm.parameters.visible, gradient.visible);
    compare_layer(rbm.hidden(), rbm.parameters.hidden, gradient.hidden);
    return agreement.summary() + " against finite differences";
}

} // namespace harmonium::check
