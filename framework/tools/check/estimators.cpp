#include "tools/check/training.hpp"

#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/filter_measure.hpp>
#include <harmonium/toolkit/detail/start.hpp>

namespace harmonium::check {
namespace {

constexpr int measured_rows = 24;

Result measure(const Exam& exam, const Rbm& rbm, BatchLoader& loader) {
    const auto estimator = exam.make<Estimator>();
    auto& ability = dynamic_cast<Measure&>(*estimator);
    Random random(exam.seed, "check");
    ability.prepare(rbm, random);
    return ability.measure(rbm, loader, random);
}

std::string check_value(const Exam& exam, const Rbm& rbm, BatchLoader& loader, bool repeat) {
    const Result result = measure(exam, rbm, loader);
    expect(result.numbers.contains("value"), "the result has no number called \"value\"");
    expect(all_finite(result), "the result is not finite");
    expect(!repeat || same_figures(result, measure(exam, rbm, loader)),
           "two measurements from one seed differ; take all randomness from the Random that is passed in");
    const double value = result.numbers.at("value");
    if (!dynamic_cast<Measure&>(*exam.make<Estimator>()).is_log_likelihood()) {
        return text(rounded(value), " is finite", repeat ? " and repeats" : "");
    }
    const double truth = log_likelihood(rbm, loader, exact_log_z(rbm)).numbers.at("value");
    const double error = result.numbers.contains("stderr") ? result.numbers.at("stderr") : 0;
    const std::string figures = text(rounded(value), ", and ", rounded(truth), " by enumeration");
    expect(std::abs(value - truth) <= 0.02 + 5 * error, "the log-likelihood is ", figures);
    return figures;
}

std::string check_gradient(const Exam& exam, Rbm& rbm, BatchLoader& loader) {
    const auto estimator = exam.make<Estimator>();
    auto& objective = dynamic_cast<Objective&>(*estimator);
    const auto statistics = exam.session.create<Statistics>(defaults::statistics);
    objective.start(rbm);
    statistics->start(rbm, visible_moments(rbm, loader.split()));
    Batch data(rbm, measured_rows);
    loader.load(rbm, 0, measured_rows, data);
    rbm.update_means(data);
    Random random(exam.seed, "check");
    Update update{rbm, data, nullptr, *statistics, random};
    // What an earlier update left must not count.
    Parameters gradient(rbm);
    gradient.assign(rbm.parameters);
    objective.gradient(update, gradient);

    const double sign = dynamic_cast<Measure&>(*estimator).better() == Better::lower ? -1 : 1;
    return compare_gradient(rbm, gradient, [&] {
        const Result result = measure(exam, rbm, loader);
        return sign * result.numbers.at(result.numbers.contains("joint") ? "joint" : "value");
    });
}

/// Noise in a shape that is not square, and a flat picture, as a unit without weights has.
std::string check_filters(const Exam& exam) {
    constexpr ImageShape shape{8, 9};
    constexpr int count = 4;
    std::vector<float> values(static_cast<std::size_t>(count) * shape.height * shape.width);
    const Matrix filters = view_of(values, count, shape.height * shape.width);
    Random(exam.seed, "check").fill_normal(filters.row_range(1, count - 1));
    const auto find = [&] {
        return dynamic_cast<FilterMeasure&>(*exam.make<Estimator>()).measure_filters(Rows(filters), shape);
    };
    const FilterFindings found = find();
    expect(found.result.numbers.contains("value"), "the result has no number called \"value\"");
    expect(all_finite(found.result), "the result is not finite");
    expect(same_figures(found.result, find().result), "two measurements of the same filters differ");
    for (const auto& [name, series] : found.result.series) {
        expect(series.size() == count, "the series ", name, " has ", series.size(), " entries for ", count, " filters");
    }
    expect(found.fits.count() == 0 || (found.fits.count() == count && found.fits.width() == filters.cols),
           "its fits are not one picture for each filter");
    expect(std::ranges::all_of(found.charts, [](const FilterChart& chart) { return chart.x.size() == chart.y.size(); }),
           "a chart has not as many values of y as of x");
    return text(rounded(found.result.numbers.at("value")), " is finite and repeats");
}

} // namespace

void examine_estimator(Exam& exam) {
    const auto estimator = exam.make<Estimator>();
    const auto* objective = dynamic_cast<const Objective*>(estimator.get());
    const bool measures = dynamic_cast<const Measure*>(estimator.get()) != nullptr;
    expect(measures || objective != nullptr, "it derives from neither Measure nor Objective");
    if (dynamic_cast<const FilterMeasure*>(estimator.get()) != nullptr) {
        exam.run("value, filters", [&] { return check_filters(exam); });
        return;
    }

    std::vector<TinyModel> suited;
    std::string refusal;
    for (TinyModel& model : tiny_models(exam.session)) {
        const Split split = foreign_rows(model.rbm, measured_rows);
        try {
            estimator->require_applicable(model.rbm, split);
        } catch (const InputError& error) {
            refusal = error.what();
            continue;
        }
        BatchLoader loader(model.rbm.backend(), split);
        if (measures) {
            exam.run("value, " + model.name, [&] { return check_value(exam, model.rbm, loader, suited.empty()); });
        }
        if (objective != nullptr && measures && !objective->uses_sampler()) {
            Rbm moved = model.rbm.clone();
            exam.run("gradient, " + model.name, [&] { return check_gradient(exam, moved, loader); });
        } else if (objective != nullptr) {
            exam.run("learning, " + model.name, [&] { return learn(exam, model.rbm, false); }, Verdict::measured);
        }
        suited.push_back(std::move(model));
    }
    if (suited.empty()) {
        exam.skip("value", "it applies to none of the test models: " + refusal);
    } else if (objective != nullptr) {
        check_repeat_and_resume(exam, suited);
    }
}

} // namespace harmonium::check
