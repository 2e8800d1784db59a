#include "engine/model/model_file.hpp"
#include "engine/data/column_plan.hpp"
#include "engine/data/words.hpp"
#include "engine/model/inference.hpp"
#include "engine/model/stage_file.hpp"

#include "engine/data/notation.hpp"
#include "engine/io/json.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <harmonium/toolkit/binary_array.hpp>
#include <set>

namespace harmonium {
namespace {

constexpr auto means_entry = "input.means";
constexpr auto label_given_row = "p(y | x)";

template <class T> bool all_finite(const Tensor& tensor) {
    std::vector<T> values(tensor.type == tensor_type<T>() ? tensor.bytes.size() / sizeof(T) : 0);
    std::copy_n(tensor.bytes.begin(), values.size() * sizeof(T), reinterpret_cast<std::byte*>(values.data()));
    return std::ranges::all_of(values, [](T value) { return std::isfinite(value); });
}

template <class T> void retype(Tensor& tensor, const std::vector<double>& numbers) {
    const std::vector<T> values(numbers.begin(), numbers.end());
    const std::span bytes = std::as_bytes(std::span(values));
    tensor.type = tensor_type<T>();
    tensor.bytes.assign(bytes.begin(), bytes.end());
}

/// Other programs may save a model in any width. Layers are F32 here, and what plugins have fitted is F64.
void use_own_type(const std::string& name, Tensor& tensor, const std::string& file) {
    const bool is_half = tensor.type == "F16" || tensor.type == "BF16";
    const bool is_single = name.starts_with("layers.") || name.starts_with("ladder.") || name == means_entry;
    if (name.starts_with("training.") || !(is_half || (is_single && tensor.type == "F64"))) {
        return;
    }
    const std::vector<double> numbers =
        numbers_in(tensor.bytes, {.kind = tensor.type == "BF16" ? 'b' : 'f', .bytes = is_half ? 2 : 8}, file);
    is_single ? retype<float>(tensor, numbers) : retype<double>(tensor, numbers);
}

std::filesystem::path model_in(const std::filesystem::path& path) {
    std::error_code failure;
    return std::filesystem::is_directory(path, failure) ? path / "model.safetensors" : path;
}

void read_classes(const Archive& archive, Stack& model) {
    const Rbm* top = machine_of(*model.stages.back().model);
    const Group* labels = top != nullptr ? top->labels() : nullptr;
    if (labels == nullptr) {
        return;
    }
    model.classes = parsed_note<std::vector<std::string>>(archive, "classes", "[]");
    for (int label = 0; !archive.metadata.contains("classes") && label < labels->size; ++label) {
        model.classes.push_back(text(label));
    }
    if (std::ssize(model.classes) != labels->size ||
        std::ssize(std::set(model.classes.begin(), model.classes.end())) != labels->size) {
        throw InputError("the metadata classes does not hold ", labels->size, " distinct names");
    }
}

void note_schema(Archive& archive, const Schema& schema) {
    if (!schema.names.empty()) {
        archive.metadata["columns"] = json_text(Json(schema.names), -1);
    }
    Json others;
    for (const Schema::Other& other : schema.others) {
        others.push_back({{"number", other.number}, {"name", other.name}, {"label", other.is_label}});
    }
    if (!others.empty()) {
        archive.metadata["columns.others"] = json_text(others, -1);
    }
    if (!schema.settled.empty()) {
        archive.metadata["reader"] = schema.reader;
        archive.metadata["reader.options"] = json_text(Json(schema.settled), -1);
    }
    if (!schema.negative_class.empty()) {
        archive.metadata["negative_class"] = schema.negative_class;
    }
    if (!schema.alphabet.empty()) {
        archive.metadata["columns.alphabet"] = schema.alphabet;
    } else if (!schema.words.empty()) {
        archive.metadata["columns.words"] = json_text(Json(schema.words), -1);
        archive.metadata["columns.rows"] = text(schema.rows);
    }
    if (!schema.notations.empty()) {
        archive.metadata["columns.notations"] = json_text(notations_json(schema), -1);
    }
    if (!schema.weight.empty()) {
        archive.metadata["weight"] = schema.weight;
        archive.metadata["weight.number"] = text(schema.weight_number);
    }
    if (schema.missing_values) {
        archive.metadata["missing_values"] = *schema.missing_values;
    }
    if (schema.lags > 0) {
        archive.metadata["lags"] = text(schema.lags);
    }
    if (schema.keeps_gaps) {
        archive.metadata["missing"] = "keep";
    }
}

Schema noted_schema(const Archive& archive, int width) {
    Schema schema{.names = parsed_note<std::vector<std::string>>(archive, "columns", "[]"),
                  .settled = parsed_note<Settings>(archive, "reader.options", "{}"),
                  .reader = archive.note("reader"),
                  .negative_class = archive.note("negative_class"),
                  .weight = archive.note("weight"),
                  .weight_number = parsed_note<int>(archive, "weight.number", "0"),
                  .keeps_gaps = archive.note("missing") == "keep"};
    if (archive.metadata.contains("missing_values")) {
        schema.missing_values = archive.note("missing_values");
    }
    schema.rows = std::max(parsed_note<int>(archive, "columns.rows", text(schema.rows)), 1);
    schema.lags = parsed_note<int>(archive, "lags", "0");
    if (schema.lags < 0 || schema.lags >= width || width % (schema.lags + 1) != 0) {
        throw InputError("the metadata lags does not fit the model's ", width, " values");
    }
    if (!schema.names.empty() && std::ssize(schema.names) != width) {
        throw InputError("the metadata columns does not hold ", width, " names");
    }
    try {
        const auto others = nlohmann::json::parse(archive.note("columns.others", "[]"));
        for (const nlohmann::json& other : others) {
            const int number = other.at("number").get<int>();
            if (number < 1 || number > width + std::ssize(others)) {
                throw InputError("the metadata columns.others has a number that is no column's");
            }
            schema.others.push_back({number, other.at("name").get<std::string>(), other.at("label").get<bool>()});
        }
    } catch (const nlohmann::json::exception&) {
        throw InputError("the metadata columns.others is corrupt");
    }
    schema.notations = notations_from(archive.note("columns.notations", "[]"), width);
    return schema;
}

/// It reads the columns' words too, which mean nothing without it.
std::shared_ptr<ColumnCoding> read_coding(Session& session, const Archive& archive, Schema& columns) {
    if (!archive.metadata.contains("coding")) {
        return nullptr;
    }
    columns.words = parsed_note<WordLists>(archive, "columns.words", "[]");
    columns.alphabet = archive.note("columns.alphabet");
    columns.words.resize(columns.alphabet.empty() ? columns.words.size() : 0);
    std::shared_ptr<ColumnCoding> coding = make_coding(
        session, session.choose(Kind::preprocessor, {.path = "coding"}, archive.note("coding.type", defaults::coder)));
    coding->restore(archive.note("coding"), columns);
    spell_alphabet(columns, coding->table_width());
    return coding;
}

Stack read_model(Session& session, const Archive& archive) {
    Stack model;
    State state = State::restoring(archive.tensors);
    Schema spelled;
    std::shared_ptr<ColumnCoding> coding = read_coding(session, archive, spelled);
    model.stages = read_stages(session, archive, coding.get());
    read_classes(archive, model);
    read_inferred(archive, model);
    model.knows_rows = archive.note("learned") != label_given_row;
    model.warnings = parsed_note<std::vector<std::string>>(archive, "verdict.warnings", "[]");
    const int width = model.stages.front().width;

    std::vector<Choice> steps;
    while (archive.metadata.contains(text("preprocess.", steps.size()))) {
        steps.push_back(session.choose(Kind::preprocessor, noted_node(archive, text("preprocess.", steps.size())), ""));
    }
    const int input_width = parsed_note<int>(archive, "input_width", text(coding ? coding->table_width() : width));
    if (input_width < 1) {
        throw InputError("the metadata input_width is not positive");
    }
    if (!coding && !model.stages.front().given.empty()) {
        throw InputError("the metadata coding is missing");
    }
    if (coding && (std::ssize(coding->places()) != width || coding->table_width() != input_width ||
                   (!steps.empty() && coding->real_columns().empty()))) {
        throw InputError("the metadata coding does not fit the model's ", width, " values");
    }
    model.preprocess = Pipeline(session, steps, input_width);
    model.preprocess.coding = std::move(coding);
    state.field("preprocess", model.preprocess);
    if (state.has(means_entry)) {
        state.field(means_entry, model.input_means);
        if (std::ssize(model.input_means) != input_width) {
            throw InputError("the entry ", means_entry, " does not fit the model's ", input_width, " values");
        }
    }
    model.schema = noted_schema(archive, input_width);
    try {
        model.gap_pattern = GapPattern(nlohmann::json::parse(archive.note("gaps", "[]")), input_width);
    } catch (const nlohmann::json::exception&) {
        throw InputError("the metadata gaps is corrupt");
    }
    model.schema.words = std::move(spelled.words);
    model.schema.alphabet = std::move(spelled.alphabet);
    const auto sides = parsed_note<std::array<int, 2>>(archive, "image", "[0, 0]");
    model.image = {sides[0], sides[1]};
    if (model.preprocess.output_width() != width || (model.image && std::int64_t{sides[0]} * sides[1] != input_width)) {
        throw InputError("the preprocessors or the image shape do not fit the model's ", width, " values");
    }
    return model;
}

} // namespace

Archive read_model_file(const std::filesystem::path& file_or_folder) {
    const std::filesystem::path path = model_in(file_or_folder);
    Archive archive = read_safetensors(path);
    if (archive.note("format") != "harmonium") {
        throw InputError(path.string(), ": this safetensors file is no Harmonium model, since its metadata lacks "
                                        "format = harmonium; docs/model-format.md lists the entries");
    }
    if (const std::string version = archive.note("version");
        version.size() != 1 || version < "1" || version > text(newest_format)) {
        throw InputError(path.string(), ": it has the format version ", in_quotes(version),
                         ", and this Harmonium reads versions 1 to ", newest_format,
                         "; open it with a newer Harmonium");
    }
    for (auto& [name, tensor] : archive.tensors) {
        if (archive.note("version") == "1") {
            use_own_type(name, tensor, path.string());
        }
        if (!name.starts_with("training.") && !(all_finite<float>(tensor) && all_finite<double>(tensor))) {
            throw InputError(path.string(), ": the entry ", name,
                             " holds NaN, infinity or more than float32 can; the file is corrupt, so use another copy");
        }
    }
    return archive;
}

Archive to_archive(Stack& model, std::size_t stages) {
    Archive archive;
    archive.metadata = {{"format", "harmonium"}, {"version", "1"}};
    State state = State::saving(archive.tensors);
    for (std::size_t index = 0; index < std::min(stages, model.stages.size()); ++index) {
        write_stage(archive, model.stages[index], static_cast<int>(index));
    }
    state.field("preprocess", model.preprocess);
    for (std::size_t index = 0; index < model.preprocess.steps().size(); ++index) {
        note_choice(archive, text("preprocess.", index), model.preprocess.steps()[index].choice);
        archive.metadata["input_width"] = text(model.preprocess.input_width());
    }
    if (const ColumnCoding* coding = model.preprocess.coding.get()) {
        archive.metadata["coding"] = coding->saved();
        if (coding->plugin_name() != std::string_view(defaults::coder)) {
            archive.metadata["coding.type"] = coding->plugin_name();
        }
        raise_format(archive, 3);
    }
    if (!model.input_means.empty()) {
        state.field(means_entry, model.input_means);
    }
    if (model.image) {
        archive.metadata["image"] = text("[", model.image.height, ", ", model.image.width, "]");
    }
    note_schema(archive, model.schema);
    if (archive.metadata.contains("columns.notations")) {
        raise_format(archive, 3);
    }
    if (!model.gap_pattern.empty()) {
        archive.metadata["gaps"] = json_text(model.gap_pattern.json(), -1);
    }
    if (!model.classes.empty()) {
        archive.metadata["classes"] = json_text(Json(model.classes), -1);
    }
    if (stages >= model.stages.size()) {
        write_inferred(archive, model);
    }
    if (!model.knows_rows) {
        archive.metadata["learned"] = label_given_row;
    }
    if (!model.warnings.empty()) {
        archive.metadata["verdict.warnings"] = json_text(Json(model.warnings), -1);
    }
    return archive;
}

Stack from_archive(Session& session, const Archive& archive, const std::string& file) {
    session.backend(); // A back end that is not to be had is no fault of the file.
    try {
        return read_model(session, archive);
    } catch (const InputError& error) {
        const bool has_cure = std::strchr(error.what(), ';') != nullptr;
        throw InputError(file, ": ", error.what(), has_cure ? "" : "; use another copy, or see docs/model-format.md");
    }
}

Stack load_model(Session& session, const std::filesystem::path& path) {
    return from_archive(session, read_model_file(path), model_in(path).string());
}

} // namespace harmonium
