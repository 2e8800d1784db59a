#include "tools/check/exam.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <harmonium/estimator.hpp>

namespace harmonium::check {

constexpr auto setup_check = "setup";

const char* verdict_name(Verdict verdict) {
    constexpr std::array names{"passed", "failed", "measured", "skipped"};
    return names.at(static_cast<std::size_t>(verdict));
}

std::vector<Finding> examine(Session& session, const Choice& plugin, const Request& request) {
    const std::map<Kind, void (*)(Exam&)> suites{{Kind::unit, examine_unit},
                                                 {Kind::sampler, examine_sampler},
                                                 {Kind::statistics, examine_statistics},
                                                 {Kind::optimizer, examine_optimizer},
                                                 {Kind::estimator, examine_estimator},
                                                 {Kind::preprocessor, examine_preprocessor},
                                                 {Kind::model, examine_model},
                                                 {Kind::inference, examine_inference}};
    Exam exam{request, session, plugin};
    const Kind kind = plugin.entry.descriptor->kind;
    if (!suites.contains(kind)) {
        exam.skip("loading", text("it loads, but there are no checks for ", kind_name(kind), " plugins"));
        return exam.findings;
    }
    // A back end that cannot start is no fault of the plugin's, so its error goes to the caller.
    session.backend();
    exam.run(setup_check, [&] {
        const auto made = exam.make<Plugin>();
        if (const auto* tested = dynamic_cast<const TestedOn*>(made.get())) {
            exam.test_case = tested->tested_on();
        }
        suites.at(kind)(exam);
        return "";
    });
    if (exam.findings.back().verdict == Verdict::passed) {
        exam.findings.pop_back();
    }
    return exam.findings;
}

std::vector<TinyModel> Exam::small_models() const {
    std::vector<TinyModel> models = tiny_models(session);
    if (test_case.shape || !test_case.visible.empty() || !test_case.hidden.empty()) {
        without_refusal([&] { models.insert(models.begin(), {"its own", asked_model(session, test_case)}); });
    }
    return models;
}

bool Exam::same_figures(Result first, Result second) const {
    for (const std::string& timing : test_case.timings) {
        for (Result* result : {&first, &second}) {
            result->numbers.erase(timing);
            result->series.erase(timing);
        }
    }
    return first.numbers == second.numbers && first.series == second.series;
}

void Exam::run(const std::string& check, const std::function<std::string()>& body, Verdict success) {
    if (interrupt_requested()) {
        throw Interrupted();
    }
    if (check != setup_check && check.find(only) == std::string::npos) {
        return;
    }
    Finding finding{plugin.entry.descriptor->kind, plugin.name(), check, success, ""};
    try {
        finding.detail = body();
    } catch (const Interrupted&) {
        throw;
    } catch (const InputError& refusal) {
        finding.verdict = Verdict::skipped;
        finding.detail = refusal.what();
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

} // namespace harmonium::check
