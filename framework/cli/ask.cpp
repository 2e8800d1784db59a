// The commands that ask a model about a file's rows.
#include "cli/open_model.hpp"
#include "engine/data/writing.hpp"
#include "engine/io/files.hpp"
#include "engine/io/tables.hpp"
#include "host/config/schema.hpp"
#include "tools/answers/answers.hpp"

namespace harmonium::cli {
namespace {

using Purpose = Application::Purpose;

/// Opens the model and the rows, and writes the lines of `answer`, which has `copies` for each row if it wants fields.
int ask(const Invocation& invocation, Purpose purpose, bool fields_wanted,
        const std::function<void(OpenModel&, const Inquiry&, const LineSink&)>& answer, int copies = 1) {
    const std::filesystem::path out =
        fields_wanted ? output_file(invocation, {".csv", ".tsv", ".txt", ".fasta"}) : output_file(invocation, {".csv"});
    OpenModel opened(invocation, {"data", "inference"});
    Application rows = opened.model.read_for(invocation.command, opened.rows(), purpose, fields_wanted);
    const LineFormat format(out, rows.input(), copies);
    WholeFile file(out);
    std::string bytes;
    std::int64_t lines = -1;
    std::size_t width = 0;
    answer(opened, opened.model.about(rows), [&](const std::vector<std::string>& cells) {
        constexpr std::size_t block = 1U << 20U;
        bytes += format.line(lines++, cells);
        width = cells.size();
        if (bytes.size() > block) {
            file.write(bytes);
            bytes.clear();
        }
    });
    file.write(bytes);
    file.commit();
    report_output(invocation, out, lines, static_cast<int>(width));
    return 0;
}

void write_named(const std::filesystem::path& out, const Rows& scores, const Table& input) {
    std::vector<std::string> lines(scores.count() + input.empty_rows.size(), csv_line({"", "", ""}));
    std::vector<float> values(scores.width());
    for (int row = 0; row < scores.count(); ++row) {
        scores.read(row, view_of(values));
        lines[input.row_number(row) - input.rows_before - 1] =
            csv_line({text(values[0]), text(values[1]), input.row_names[row]});
    }
    write_file(out, csv_line({"free_energy", "log_p", "name"}) + joined(lines, ""));
}

int score(const Invocation& invocation) {
    const std::filesystem::path out = output_file(invocation, {".csv", ".npy"});
    OpenModel opened(invocation, {"data", "evaluate", "inference"});
    const std::vector<Choice> estimators = opened.measures(invocation);
    if (estimators.size() > 1) {
        throw InputError("score takes log Z from one estimator, and there are ", estimators.size(), "; keep one");
    }
    Application rows = opened.model.read_for(invocation.command, opened.rows());
    const Scores scores =
        score_rows(opened.model.about(rows), estimators.empty() ? std::nullopt : std::optional(estimators.front()));
    Rows table(2);
    for (const double log_p : scores.log_probabilities) {
        const std::array line{static_cast<float>(-log_p - scores.log_z), static_cast<float>(log_p)};
        table.append(view_of(line));
    }
    const bool is_named = !rows.input().row_names.empty() && out.extension() == ".csv";
    is_named ? write_named(out, table, rows.input()) : write_rows(out, table, {"free_energy", "log_p"}, rows.gaps());
    report_output(invocation, out, table.count() + std::ssize(rows.gaps()), table.width() + (is_named ? 1 : 0));
    return 0;
}

int complete(const Invocation& invocation) {
    constexpr std::array flags{Option::choice("as", "best", "best mean samples probabilities", ""),
                               Option::integer("count", 1, "").at_least(1).at_most(1e7)};
    Node given;
    for (const Option& flag : flags) {
        if (invocation.has(flag.name)) {
            given.add(flag.name, invocation.value(flag.name)).path = text("--", flag.name);
        }
    }
    const Options options = read_options(given, flags, "complete");
    const std::string& as = options.text("as");
    if (invocation.has("count") && as != "samples") {
        throw InputError("--count: only samples differ from line to line; add --as samples");
    }
    return ask(
        invocation, Purpose::inquiry, as != "probabilities",
        [&](OpenModel& opened, const Inquiry& inquiry, const LineSink& write) {
            if (const Node missing = opened.config.at("data.missing"); !missing.empty() && missing.value != "keep") {
                throw missing.error("complete fills the missing values itself; remove this setting");
            }
            if (as == "probabilities") {
                list_probabilities(inquiry, write);
            } else if (as == "samples") {
                complete_rows(inquiry, Completion::samples, options.integer("count"), write);
            } else {
                complete_rows(inquiry, as == "mean" ? Completion::mean : Completion::best, 1, write);
            }
        },
        options.integer("count"));
}

int couplings(const Invocation& invocation) {
    return ask(
        invocation, Purpose::description, false,
        [](OpenModel& /*opened*/, const Inquiry& inquiry, const LineSink& write) { list_couplings(inquiry, write); });
}

int mutations(const Invocation& invocation) {
    return ask(
        invocation, Purpose::inquiry, false,
        [](OpenModel& /*opened*/, const Inquiry& inquiry, const LineSink& write) { list_mutations(inquiry, write); });
}

constexpr Flag csv_flag{"out", "FILE", "a .csv file", true};

} // namespace

Command score_command() {
    return {"score",
            "MODEL",
            "Write each row's free energy and log-probability; with missing values, those of its other cells",
            1,
            1,
            {data_flag,
             {"with", "ESTIMATOR", "what gives log Z (default: the model's own, or else the inference)"},
             {"out", "FILE", "a .csv or .npy file", true}},
            score};
}

Command complete_command() {
    return {"complete",
            "MODEL",
            "Write the rows with their missing values imputed",
            1,
            1,
            {data_flag,
             {"as", "WHAT", "best (default): each cell's likeliest value; mean; samples; or probabilities"},
             {"count", "N", "how many samples of each row (default 1)"},
             {"out", "FILE", "a .csv, .tsv or .txt file, in the input's dialect; or .fasta for an alignment", true}},
            complete};
}

Command couplings_command() {
    return {"couplings",           "MODEL",  "Write how strongly each two columns are coupled, strongest first", 1, 1,
            {data_flag, csv_flag}, couplings};
}

Command mutations_command() {
    return {"mutations",           "MODEL",  "Write how log p changes if one cell of a row takes another value", 1, 1,
            {data_flag, csv_flag}, mutations};
}

} // namespace harmonium::cli
