#include "tools/report/figures.hpp"

#include "engine/io/files.hpp"
#include "tools/compare/manifest.hpp"

#include <algorithm>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/estimator.hpp>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

constexpr std::array against_names{"-by-updates", "-by-seconds", "-by-epoch", "-by-index", "-by-grid"};

} // namespace

Figures::Figures(Page& page, const fs::path& owner) : page_(page), folder_(owner / figures_folder) {
    remove_figures(owner);
}

void Figures::add(const Chart& chart, Against against, const std::string& detail) {
    const auto hyphenated = [](std::string words) {
        std::ranges::replace(words, ':', ' ');
        return file_name_of(joined(words_of(words), "-"));
    };
    const std::string stem = text(hyphenated(chart.title), against_names[static_cast<int>(against)],
                                  detail.empty() ? "" : "-" + hyphenated(detail));
    const std::string svg = chart.svg();
    page_.chart(svg);
    fs::create_directories(folder_);
    write_file(folder_ / (stem + ".svg"), svg);
    write_file(folder_ / (stem + ".csv"), chart.csv());
}

std::vector<fs::path> figure_files(const fs::path& owner) {
    std::vector<fs::path> files;
    std::error_code failure;
    for (const fs::directory_entry& entry : fs::directory_iterator(owner / figures_folder, failure)) {
        const std::string name = entry.path().filename().string();
        if ((name.ends_with(".svg") || name.ends_with(".csv")) &&
            (name.find("-by-grid-") != std::string::npos || std::ranges::any_of(against_names, [&](const char* end) {
                 return entry.path().stem().string().ends_with(end);
             }))) {
            files.push_back(entry.path());
        }
    }
    std::ranges::sort(files);
    return files;
}

bool is_own_figure(const fs::path& file) {
    return (file.extension() == ".csv" ? Chart::is_csv : Chart::is_chart)(head_of(file));
}

void remove_figures(const fs::path& owner) {
    std::error_code failure;
    for (const fs::path& file : figure_files(owner)) {
        if (is_own_figure(file)) {
            fs::remove(file, failure);
        }
    }
    if (fs::is_directory(fs::symlink_status(owner / figures_folder, failure))) {
        fs::remove(owner / figures_folder, failure);
    }
}

std::string axis_label(Session& session, Kind kind, const std::string& plugin, const std::string& figure) {
    std::string label;
    // A report can be written where the plugin is not installed, or cannot be made from its defaults.
    is_allowed([&] {
        const auto made = session.make<Plugin>(session.choose(kind, {}, plugin));
        const auto* measure = dynamic_cast<const Measure*>(made.get());
        if (const auto* quantities = dynamic_cast<const Quantities*>(made.get())) {
            label = quantities->quantity(figure);
        } else if (measure != nullptr && measure->is_log_likelihood() && figure == "value") {
            label = "log-likelihood (nats per row)";
        }
    });
    if (label.empty()) {
        label = figure == "value" ? plugin : figure.ends_with(".index") ? "index" : figure;
        std::ranges::replace(label, '_', ' ');
    }
    return label;
}

} // namespace harmonium
