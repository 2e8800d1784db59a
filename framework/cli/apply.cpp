// The commands that apply a saved model to a file of rows.
#include "cli/command.hpp"
#include "cli/open_model.hpp"
#include "engine/io/files.hpp"
#include "engine/model/model_file.hpp"
#include "engine/run/application.hpp"
#include "engine/run/plan.hpp"
#include "engine/run/summary.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium::cli {
namespace {

int evaluate(const Invocation& invocation) {
    OpenModel opened(invocation, {"data", "evaluate", "inference"});
    const std::vector<Measurement> measurements = opened.model.evaluate(opened.rows(), opened.measures(invocation));
    print(invocation.has("json") ? measurements_json(measurements) : results_text(measurements));
    return 0;
}

int transform(const Invocation& invocation) {
    const std::filesystem::path out = output_file(invocation, {".npy", ".csv"});
    OpenModel opened(invocation, {"data"});
    Application application = opened.model.read(opened.rows(), Application::Purpose::answer);
    const Rows rows = application.transform();
    write_rows(out, rows, {}, application.gaps());
    report_output(invocation, out, rows.count() + static_cast<int>(application.gaps().size()), rows.width());
    return 0;
}

int predict(const Invocation& invocation) {
    const std::filesystem::path out = output_file(invocation, {".csv"});
    OpenModel opened(invocation, {"data"});
    at_place(invocation.operands.front(), [&] { opened.model.require_classes(); });
    const std::vector<std::string>& classes = opened.model.stack.classes;
    Application application = opened.model.read(opened.rows(), Application::Purpose::answer);
    const std::vector<double> log_probabilities = application.classify();
    std::vector<std::string> cells{"label"};
    for (const std::string& name : classes) {
        cells.push_back("p_" + name);
    }
    std::string csv = csv_line(cells);
    const int count = application.part().split.rows.count() + static_cast<int>(application.gaps().size());
    std::size_t first = 0;
    for (int place = 0; place < count; ++place) {
        if (std::ranges::binary_search(application.gaps(), place)) {
            csv += csv_line(std::vector<std::string>(cells.size()));
            continue;
        }
        const std::span row(&log_probabilities[first], classes.size());
        first += classes.size();
        cells.front() = classes[std::ranges::max_element(row) - row.begin()];
        std::ranges::transform(row, cells.begin() + 1, [](double value) { return text(std::exp(value)); });
        csv += csv_line(cells);
    }
    write_file(out, csv);
    report_output(invocation, out, count, static_cast<int>(cells.size()));
    return 0;
}

constexpr Flag layer_flag{"layer", "NAME", "this layer of a stack instead of the top one"};

} // namespace

Command evaluate_command() {
    return {"evaluate",
            "MODEL",
            "Measure a model on a file of rows",
            1,
            1,
            {data_flag,
             {"with", "ESTIMATOR", "what to measure; its option is --set evaluate.ESTIMATOR.OPTION=VALUE", true, true},
             layer_flag},
            evaluate};
}

Command transform_command() {
    return {"transform", "MODEL", "Write the top layer's hidden means for each row",
            1,           1,       {data_flag, {"out", "FILE", "a .npy or .csv file", true}, layer_flag},
            transform};
}

Command predict_command() {
    return {"predict", "MODEL", "Write each row's likeliest class, and the probability of every class",
            1,         1,       {data_flag, {"out", "FILE", "a .csv file", true}},
            predict};
}

} // namespace harmonium::cli
