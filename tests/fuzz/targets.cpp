#include "targets.hpp"

#include "engine/model/model_file.hpp"
#include "engine/run/setup.hpp"
#include "host/config/reader.hpp"
#include "tools/compare/design.hpp"

#include <algorithm>
#include <harmonium/toolkit/inference.hpp>
#include <zlib.h>

namespace harmonium::fuzz {
namespace {

/// Loads a model, and takes a row through it in both directions.
void use_model(Session& session, const std::string& file) {
    Stack model = load_model(session, file);
    const std::vector<float> ones(model.preprocess.input_width(), 1);
    Split split{file, Rows(model.preprocess.input_width())};
    split.rows.append(view_of(ones));
    model.preprocess.apply(split.rows, file, Random(1, "fuzz"));
    Random random(1, "back");
    model.preprocess.invert(split.rows, random);
    for (const Stage& stage : model.stages) {
        stage.model->galleries();
        split.rows = stage.model->transform(split.rows);
    }
    to_archive(model);
}

bool leaves_folder(const Node& node) {
    return node.value.find('/') != std::string::npos || node.value.find("..") != std::string::npos ||
           std::ranges::any_of(node.children, leaves_folder);
}

/// Goes as far as `train` and `compare` do before they write. The config.info of a run must then repeat it.
void use_config(Session& session, const std::string& file) {
    const Node config = read_config(file);
    if (leaves_folder(config)) {
        return;
    }
    if (config.find("compare") != nullptr) {
        design_comparison(session, config);
        return;
    }
    const std::string resolved = to_info(prepare_run(session, config).plan.resolved());
    try {
        if (to_info(Plan::read(session, parse_config(resolved, {"config.info"})).resolved()) != resolved) {
            throw InputError("it resolves to another");
        }
    } catch (const InputError& error) {
        throw RunError("this config.info does not repeat its run: ", error.what(), "\n", resolved);
    }
}

/// A few bytes can describe sparse rows with more cells than the host gets through in the time for one input.
bool is_vast(Session& session, const Choice& source) {
    ReadRequest request{.split = "train", .random = Random(1, "own"), .shared = Random(1, "shared")};
    const Rows rows = session.make<Source>(source)->read(request).rows;
    return std::int64_t{rows.count()} * rows.width() > 10'000'000;
}

/// Reads the file as `harmonium data` does, once with each set of options.
void use_data(Session& session, const std::string& file, std::initializer_list<Settings> all_options) {
    for (const Settings& options : all_options) {
        Node node{.key = "data", .path = "data", .value = file};
        for (const auto& [key, value] : options) {
            node.add(key, value);
        }
        try {
            const Choice source = choose_source(session, node, {});
            if (is_vast(session, source)) {
                continue;
            }
            const Expectation expected{.takes_words = options.contains("missing") && options.at("missing") == "keep"};
            const Table data = read_source(session, source, "train", 1, expected);
            if (!data.labels.empty() && std::ssize(data.labels) != data.rows.count()) {
                throw RunError("there are ", text(data.labels.size()), " labels for ", data.rows.count(), " rows");
            }
        } catch (const InputError&) {
            continue;
        }
    }
}

void use_table(Session& session, const std::string& file) {
    use_data(session, file,
             {{{"type", "table"}},
              {{"type", "table"}, {"label", "last"}, {"ignore", "1"}, {"missing", "drop"}},
              {{"type", "table"}, {"missing", "keep"}}});
}

void use_libsvm(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "libsvm"}, {"missing", "mean"}}});
}

void use_mtx(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "mtx"}}, {{"type", "mtx"}, {"transpose", "true"}, {"missing", "drop"}}});
}

void use_npy(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "npy"}}, {{"type", "npy"}, {"label", "y"}}});
}

void use_idx(Session& session, const std::string& file) { use_data(session, file, {{{"type", "idx"}}}); }

void use_mat(Session& session, const std::string& file) {
    use_data(session, file,
             {{{"type", "mat"}, {"transpose", "true"}},
              {{"type", "mat"}, {"label", "y"}},
              {{"type", "mat"}, {"label", "s.a"}}});
}

void use_hdf5(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "hdf5"}, {"transpose", "true"}}, {{"type", "hdf5"}, {"label", "y"}}});
}

void use_alignment(Session& session, const std::string& file) {
    use_data(session, file,
             {{{"type", "alignment"}},
              {{"type", "alignment"}, {"format", "a2m"}, {"missing", "drop"}},
              {{"type", "alignment"}, {"format", "stockholm"}, {"alphabet", "rna"}}});
}

void use_vcf(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "vcf"}, {"missing", "keep"}}, {{"type", "vcf"}, {"rows", "haplotypes"}}});
}

void use_image(Session& session, const std::string& file) {
    use_data(session, file, {{{"type", "patches"}, {"size", "2"}, {"rows", "3"}}});
}

/// The content chooses the reader.
void use_any(Session& session, const std::string& file) { use_data(session, file, {Settings{}}); }

std::string with_png_checksums(std::string bytes) {
    constexpr std::size_t field = 4;
    for (std::size_t at = 8; bytes.starts_with("\x89PNG") && at + 3 * field <= bytes.size();) {
        std::size_t length = 0;
        for (const unsigned char digit : bytes.substr(at, field)) {
            length = length << 8U | digit;
        }
        const std::size_t end = at + 2 * field + length;
        if (end + field > bytes.size()) {
            break;
        }
        const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(&bytes[at + field]), field + length);
        for (std::size_t index = 0; index < field; ++index) {
            bytes[end + index] = static_cast<char>(sum >> 8 * (field - 1 - index));
        }
        at = end + field;
    }
    return bytes;
}

/// What is gzip already stays, damage and all. Anything else becomes one stored block.
std::string gzipped(std::string bytes) {
    if (bytes.starts_with("\x1f\x8b")) {
        return bytes;
    }
    bytes.resize(std::min<std::size_t>(bytes.size(), 0xFFFF));
    const auto little = [](std::uint32_t value, std::size_t size) {
        return std::string(reinterpret_cast<const char*>(&value), size);
    };
    const auto size = static_cast<std::uint32_t>(bytes.size());
    return text(std::string_view("\x1f\x8b\x08\0\0\0\0\0\0\x03\x01", 11), little(size, 2), little(~size, 2), bytes,
                little(checksum(bytes.data(), size), 4), little(size, 4));
}

constexpr std::array all_targets{
    Target{"model", "input.safetensors", use_model},
    Target{"info", "input.info", use_config},
    Target{"json", "input.json", use_config},
    Target{"ini", "input.ini", use_config},
    Target{"xml", "input.xml", use_config},
    Target{"table", "input.csv", use_table},
    Target{"libsvm", "input.libsvm", use_libsvm},
    Target{"mtx", "input.mtx", use_mtx},
    Target{"npy", "input.npy", use_npy},
    Target{"idx", "input.idx", use_idx},
    Target{"mat", "input.mat", use_mat},
    Target{"hdf5", "input.h5", use_hdf5},
    Target{"vcf", "input.vcf", use_vcf},
    Target{"alignment", "input.fasta", use_alignment},
    Target{"image", "input.png", use_image, with_png_checksums},
    Target{"gzip", "input.gz", use_any, gzipped},
};

} // namespace

std::span<const Target> targets() { return all_targets; }

} // namespace harmonium::fuzz
