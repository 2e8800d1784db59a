#include "engine/data/lags.hpp"
#include "engine/data/notation.hpp"
#include "engine/data/words.hpp"
#include "engine/io/files.hpp"
#include "engine/model/model_file.hpp"
#include "engine/run/record.hpp"
#include "engine/run/summary.hpp"
#include "python/bindings/call.hpp"
#include "python/bindings/machine.hpp"
#include "tools/fitted/fitted_model.hpp"
#include "tools/folder/folder.hpp"
#include "tools/report/pictures.hpp"
#include "tools/report/run_report.hpp"

#include <cmath>

namespace harmonium::python {
namespace {

using Purpose = Application::Purpose;

Asked as_trained(const FittedModel& model, const Table& rows) {
    return Asked::of(rows, model.stack.input_means.empty() ? "keep" : "mean");
}

template <class Question> auto ask(Call& call, const nb::tuple& model, const Question& question) {
    const Archive archive = archive_of(model);
    return call.run([&](Session& session) {
        FittedModel opened(session, from_archive(session, archive, "the model"), read_seed(call.config));
        return question(opened);
    });
}

/// The same for a question about rows.
template <class Question> auto answer(Call& call, const nb::tuple& model, const Question& question) {
    return ask(call, model, [&](FittedModel& opened) {
        repeat_warnings(opened.session, opened.stack);
        return question(opened);
    });
}

nb::object transform(Call& call, const nb::tuple& model, const Table& rows) {
    return to_numpy(answer(call, model, [&](FittedModel& opened) {
        return opened.read(as_trained(opened, rows), Purpose::answer).transform();
    }));
}

nb::object classify(Call& call, const nb::tuple& model, const Table& rows) {
    std::vector<double> values = answer(call, model, [&](FittedModel& opened) {
        opened.require_classes();
        return opened.read(as_trained(opened, rows), Purpose::answer).classify();
    });
    const std::size_t count = rows.rows.count();
    const std::size_t classes = values.size() / count;
    return to_numpy(std::move(values), {count, classes});
}

nb::tuple score(Call& call, const nb::tuple& model, const Table& rows, std::optional<double> log_z) {
    Scores scores = answer(call, model, [&](FittedModel& opened) {
        Application application = opened.read_for("score", Asked::of(rows, "keep"));
        return score_rows(opened.about(application), std::nullopt, log_z);
    });
    const std::size_t count = scores.log_probabilities.size();
    return nb::make_tuple(to_numpy(std::move(scores.log_probabilities), {count}), scores.log_z);
}

/// The text for each gap, line by line, and which cells are gaps. The rows' columns are in the model's order.
nb::tuple complete(Call& call, const nb::tuple& model, const Table& rows, Completion how, int count) {
    Rows holes;
    const std::vector<std::string> words = answer(call, model, [&](FittedModel& opened) {
        Application application = opened.read_for("complete", Asked::of(rows, "keep"), Purpose::inquiry, true);
        const Table& input = application.input();
        int row = 0;
        holes = input.rows.mapped(own_columns(input.columns, input.rows.width()), [&](ConstMatrix in, Matrix out) {
            for (int own = 0; own < in.rows; ++own, ++row) {
                for (int col = 0; col < out.cols; ++col) {
                    out(own, col) = std::isnan(in(own, col)) && !input.unseen.contains({row, col}) ? 1 : 0;
                }
            }
        });
        std::vector<std::string> fillings;
        std::vector<float> is_hole(holes.width());
        std::int64_t line = -1;
        complete_rows(opened.about(application), how, count, [&](const std::vector<std::string>& cells) {
            if (line >= 0) {
                holes.read(static_cast<int>(line / count), view_of(is_hole));
            }
            ++line;
            for (std::size_t col = 0; col < is_hole.size(); ++col) {
                if (is_hole[col] != 0) {
                    fillings.push_back(cells.at(col));
                }
            }
        });
        return fillings;
    });
    return nb::make_tuple(words, to_numpy(holes));
}

/// The lines that `write_all` gives for these rows, from the header on.
template <class Writer>
TextTable lines_of(Call& call, const nb::tuple& model, const Table& rows, const char* question, Purpose purpose,
                   const Writer& write_all) {
    return answer(call, model, [&](FittedModel& opened) {
        Application application = opened.read_for(question, Asked::of(rows, "keep"), purpose, true);
        TextTable lines;
        write_all(opened.about(application), [&](const std::vector<std::string>& cells) { lines.push_back(cells); });
        return lines;
    });
}

nb::tuple read_alignment(Call& call, const std::filesystem::path& file, const std::string& alphabet, int sites) {
    Table data = call.run([&](Session& session) {
        Node node{.path = "X", .value = file.string()};
        node.add("type", "alignment");
        node.add("missing", "keep");
        ReadRequest request{
            .split = "train", .random = {0, ""}, .shared = {0, ""}, .width = sites, .columns = {.alphabet = alphabet}};
        return session.make<Source>(choose_source(session, node, {}))->read(request);
    });
    const nb::tuple shape = nb::make_tuple(data.rows.count(), data.rows.width());
    return nb::make_tuple(std::move(data), shape);
}

nb::object sample(Call& call, const nb::tuple& model, int count, std::optional<int> steps, int label, bool gaps,
                  double temperature, const Table* given) {
    SampleRequest request{.count = count, .label = label};
    request.steps = steps.value_or(request.steps);
    return to_numpy(answer(call, model, [&](FittedModel& opened) {
        if (temperature != 1) {
            opened.set_temperature(temperature);
        }
        const Node sampler = call.config.at("train.sampler");
        return opened.sample({.chains = request,
                              .sampler = sampler.empty()
                                             ? std::nullopt
                                             : std::optional(opened.session.choose(Kind::sampler, sampler, "")),
                              .with_gaps = gaps,
                              .given = given != nullptr ? std::optional(Asked::of(*given, "keep")) : std::nullopt});
    }));
}

/// The values of a column with a notation, as a file would have them.
std::vector<std::string> spell(Call& call, const nb::tuple& model, int column, const std::vector<float>& values) {
    return ask(call, model, [&](FittedModel& opened) {
        std::vector<std::string> cells(values.size());
        const Schema& columns = opened.stack.schema;
        if (const Notation* notation = column >= 0 ? notation_of(columns, column) : nullptr) {
            std::ranges::transform(values, cells.begin(), [&](float value) { return write_notated(*notation, value); });
        }
        return cells;
    });
}

std::string evaluate(Call& call, const nb::tuple& model, const Table& rows) {
    return answer(call, model, [&](FittedModel& opened) {
        const std::vector<Choice> choices = choose_measures(opened.session, call.config.at("evaluate"));
        return measurements_json(opened.evaluate(as_trained(opened, rows), choices));
    });
}

/// The folder holds whichever of a run's summary, curves and config are known.
void report(Call& call, const nb::tuple& model, const std::filesystem::path& run) {
    ask(call, model, [&](FittedModel& opened) {
        if (!std::filesystem::exists(run / folder::summary)) {
            write_file(run / folder::summary, Summary{.about = {{"model", opened.stack.description()}}}.json());
        }
        draw_pictures(opened.session, opened.stack, run / folder::pictures, opened.seed, nullptr);
        write_run_report(opened.session, run);
    });
}

constexpr auto types_key = "python_types";

void save(Call& call, const nb::tuple& model, const std::filesystem::path& file, const std::string& types) {
    ask(call, model, [&](FittedModel& opened) {
        Archive archive = to_archive(opened.stack);
        if (!types.empty()) {
            archive.metadata[types_key] = types;
        }
        write_safetensors(file, archive);
    });
}

nb::tuple load(Call& call, const std::filesystem::path& path) {
    return to_python(call.run([&](Session& session) {
        Stack stack = open_model(session, path);
        Archive archive = to_archive(stack);
        if (is_regular_file(path)) {
            archive.metadata[types_key] = read_safetensors(path).note(types_key);
        }
        return archive;
    }));
}

/// The model of a pickle of release 0.2, with what the texts of its run tell of it.
nb::tuple recall(Call& call, const nb::tuple& model, const std::string& config, const std::string& summary) {
    Archive archive = archive_of(model);
    archive.metadata.merge(call.run([&](Session& session) {
        Stack recalled;
        recall_run(session, recalled, config, summary);
        return to_archive(recalled).metadata;
    }));
    return to_python(std::move(archive));
}

nb::tuple describe(Call& call, const nb::tuple& model) {
    const auto [width, columns, classes] = ask(call, model, [](FittedModel& opened) {
        const Stack& stack = opened.stack;
        const int all = stack.preprocess.input_width();
        return std::tuple(own_columns(stack.schema, all), without_lags(stack.schema, all), stack.classes);
    });
    std::vector<std::string> others;
    std::ranges::transform(columns.others, std::back_inserter(others), &Schema::Other::name);
    std::vector<int> notated;
    for (int col = 0; col < width; ++col) {
        if (notation_of(columns, col) != nullptr && !holds_words(columns, col)) {
            notated.push_back(col);
        }
    }
    return nb::make_tuple(width, columns.names, columns.words, others, classes, notated);
}

/// It keeps a session, which has outlived the call and so tells nobody of its work.
Machine open_machine(Call& call, const nb::tuple& model) {
    struct Owner {
        std::unique_ptr<Session> session;
        Stack stack;
        Random random;
    };
    const Archive archive = archive_of(model);
    std::unique_ptr<Session> session = call.open_session(call.config);
    session->observe(nullptr);
    Stack stack = from_archive(*session, archive, "the model");
    const Rbm* rbm = machine_of(*stack.stages.back().model);
    if (rbm == nullptr) {
        throw InputError(stack.stages.back().choice.name(), " is no bipartite machine; its arrays are in parameters_");
    }
    const auto owner =
        std::make_shared<Owner>(Owner{std::move(session), std::move(stack), Random(read_seed(call.config), "machine")});
    return {rbm, &owner->random, owner};
}

int count_features(Call& call, const nb::tuple& model) {
    return ask(call, model, [](FittedModel& opened) {
        const Stage& top = opened.stack.stages.back();
        const std::vector<float> zeros(top.width);
        return top.model->transform(Rows(view_of(zeros))).width();
    });
}

} // namespace

void bind_answers(nb::module_& module) {
    nb::enum_<Completion>(module, "Completion")
        .value("best", Completion::best)
        .value("mean", Completion::mean)
        .value("samples", Completion::samples);
    module.def("transform", &transform);
    module.def("classify", &classify);
    module.def("score", &score);
    module.def("complete", &complete);
    module.def("complete_lines", [](Call& call, const nb::tuple& model, const Table& rows, Completion how, int count) {
        return lines_of(
            call, model, rows, "complete", Purpose::inquiry,
            [&](const Inquiry& inquiry, const LineSink& write) { complete_rows(inquiry, how, count, write); });
    });
    module.def("couplings", [](Call& call, const nb::tuple& model, const Table& rows) {
        return lines_of(call, model, rows, "couplings", Purpose::description, list_couplings);
    });
    module.def("mutations", [](Call& call, const nb::tuple& model, const Table& rows) {
        return lines_of(call, model, rows, "mutations", Purpose::inquiry, list_mutations);
    });
    module.def("read_alignment", &read_alignment);
    module.def("sample", &sample, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
               nb::arg().none());
    module.def("spell", &spell);
    module.def("evaluate", &evaluate);
    module.def("report", &report);
    module.def("save", &save);
    module.def("load", &load);
    module.def("recall", &recall);
    module.def("describe", &describe);
    module.def("machine", &open_machine);
    module.def("count_features", &count_features);
}

} // namespace harmonium::python
