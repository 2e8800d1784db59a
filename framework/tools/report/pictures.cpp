#include "tools/report/pictures.hpp"
#include "engine/model/conditional.hpp"
#include "engine/model/densities.hpp"
#include "engine/model/inference.hpp"
#include "tools/answers/answers.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/sequence_pictures.hpp"

#include "engine/io/files.hpp"
#include "engine/io/tables.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/column_charts.hpp"
#include "tools/report/density_map.hpp"
#include "tools/report/histograms.hpp"
#include "tools/report/mosaic.hpp"
#include "tools/report/sample_charts.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <numeric>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

constexpr int most_tiles = 256;
constexpr int most_stripes = 64;
constexpr int sample_count = 64;
constexpr int rows_for_activity = 2000;

bool is_picture_name(std::string_view name) {
    constexpr std::array names{"density.svg",  "filters.png", "filters.svg",  "samples.png", "reconstructions.png",
                               "activity.svg", "axes.svg",    "axes-2.svg",   "means.svg",   "covariances.svg",
                               "columns.svg",  "logos.svg",   "contacts.svg", "fits.png"};
    const auto is_numbered = [name](std::string_view start) {
        const std::size_t end = name.find_first_not_of("0123456789", start.size());
        return name.starts_with(start) && end != std::string_view::npos && end > start.size() &&
               (name.substr(end) == ".png" || name.substr(end) == ".svg");
    };
    return std::ranges::count(names, name) > 0 || is_numbered("filters-") || is_numbered("fits-") ||
           is_numbered(histogram_name);
}

fs::path numbers_of(fs::path picture) { return picture.replace_extension(".csv"); }

bool is_numbers_name(const fs::path& name) {
    return name.extension() == ".csv" && is_picture_name(fs::path(name).replace_extension(".svg").string());
}

/// Whether the file is a list of pictures, and not a user's of the same name.
bool is_picture_index(const fs::path& file) {
    std::error_code failure;
    return fs::is_regular_file(file, failure) && std::ranges::all_of(parse_csv(read_file(file)), [](const auto& row) {
               return row.size() == 2 && is_picture_name(row.front());
           });
}

/// Each row of the first half, and then its partner in the second.
Rows interleaved(const Rows& both) {
    const int count = both.count() / 2;
    std::vector<int> paired;
    for (int row = 0; row < count; ++row) {
        paired.insert(paired.end(), {row, count + row});
    }
    return both.select(paired);
}

class Painter {
  public:
    Painter(Session& session, const Stack& model, fs::path folder, std::uint64_t seed)
        : session_(session), model_(model), folder_(std::move(folder)), random_(seed, "pictures") {}

    void draw(Parts* parts, const Rows* samples, std::span<const Measurement> measurements) {
        const Stage& first = model_.stages.front();
        const bool has_density =
            machine_of(*first.model) != nullptr ||
            (dynamic_cast<const Density*>(first.model.get()) != nullptr && !first.model->is_discrete());
        if (parts != nullptr) {
            // Wide rows are fewer, so that the charts take little memory.
            const int most_rows = std::clamp(3'200'000 / first.width, 24, 4000);
            typical_.emplace("train",
                             typical_rows(session_, first, parts->front().split, most_rows, random_.branch("gaps")));
        }
        const Rows* data = typical_ ? &typical_->split.rows : nullptr;
        if (first.width == 2 && has_density && !model_.preprocess.coding) {
            save("density.svg", density_map(model_, data),
                 "Contours of the log-density, one nat apart, in the model's own space.");
        }
        if (first.rbm() != nullptr && !model_.schema.alphabet.empty()) {
            draw_sequences(*first.rbm());
        } else if (pairwise_of(*first.model) != nullptr && !model_.schema.alphabet.empty()) {
            draw_contacts();
        }
        if (data != nullptr) {
            const Rows drawn = samples != nullptr ? *samples : own_samples();
            draw_histograms(parts->front(), drawn);
            draw_comparisons(*data, drawn);
        }
        if (!has_tiles()) {
            if (const Rows typical = data != nullptr ? *data : own_samples(); typical.count() > 0) {
                columns_.emplace(model_, model_.preprocess.to_input_columns(typical));
            }
        }
        if (first.rbm() != nullptr) {
            draw_rbm(parts);
        } else {
            draw_galleries(*first.model);
            draw_plain_samples();
        }
        if (const auto made =
                std::ranges::find_if(measurements, [](const Measurement& own) { return own.exhibit != nullptr; });
            made != measurements.end()) {
            draw_fits(made->key, *made->exhibit);
        }
        write_file(folder_ / picture_index, index_);
    }

  private:
    /// A picture is listed first, so that a run that is cut short leaves none that it could not prove its own.
    void save(const std::string& name, const std::string& content, const std::string& caption) {
        index_ += csv_line({name, caption});
        write_file(folder_ / picture_index, index_);
        write_file(folder_ / name, content);
    }

    void save(const std::string& name, const Chart& chart, const std::string& caption) {
        save(name, chart.svg(), caption);
        write_file(folder_ / numbers_of(name), chart.csv());
    }

    void draw_fits(const std::string& estimator, const FilterExhibit& exhibit) {
        if (const Rows& fits = exhibit.findings.fits; fits.count() > 0) {
            const std::vector<int> shown = evenly_spaced(most_tiles / 2, fits.count());
            Rows both = exhibit.filters.select(shown);
            both.append_all(fits.select(shown));
            save("fits.png", mosaic_png(interleaved(both), model_.image, Shading::signed_each, 2),
                 text(std::ssize(shown) < fits.count() ? text(shown.size(), " of the ") : "The ", fits.count(),
                      " filters, each before its fit by ", estimator, ". Grey is 0, and each has its own scale."));
        }
        int number = 0;
        for (const FilterChart& chart : exhibit.findings.charts) {
            Series series{"", {}, chart.bars ? Mark::bars : chart.x.size() > 100 ? Mark::dots : Mark::discs};
            for (std::size_t index = 0; index < std::min(chart.x.size(), chart.y.size()); ++index) {
                series.points.push_back({chart.x[index], chart.y[index]});
            }
            Chart drawn{chart.title, chart.x_label, chart.y_label, {series}, chart.equal_scales};
            drawn.y_down = chart.y_down;
            for (const double place : chart.x_ticks) {
                drawn.x_ticks.emplace_back(place, text(place));
            }
            save(text("fits-", ++number, ".svg"), drawn, chart.caption);
        }
    }

    bool has_tiles() const { return model_.image && !model_.preprocess.coding; }
    int most_filters() const { return has_tiles() ? most_tiles : most_stripes; }

    /// None if the model is no distribution, which must not cost it its report.
    Rows own_samples() {
        const int count = std::clamp(1'000'000 / model_.stages.back().width, 12, 500);
        if (const Stage& first = model_.stages.front(); !first.given.empty()) {
            return typical_ ? draw_given(session_, first, typical_->split.drawn(count, random_).rows,
                                         {.host = &session_}, random_)
                            : Rows();
        }
        // Drawing a unit costs about as much as 64 weights do.
        std::int64_t cost = std::int64_t{64} * model_.stages.back().width;
        for (const LearnedParameter& parameter : model_.stages.back().model->learned_parameters()) {
            cost += parameter.values->view().size();
        }
        const Rbm* top = machine_of(*model_.stages.back().model);
        cost = top != nullptr && top->wiring() != nullptr ? std::llround(sweep_cost(*top) / 2) : cost;
        const int sweeps = static_cast<int>(std::clamp<std::int64_t>(100'000'000 / cost, 20, 500));
        Random random = random_.branch("charts");
        own_sweeps_ = top != nullptr && !has_inference(*model_.stages.back().model) ? sweeps : 0;
        try {
            return draw_samples(session_, model_, {count, sweeps}, std::nullopt, random, light_work);
        } catch (const RunError& error) {
            session_.warn(text("the report shows no samples: ", error.what()));
            return {};
        }
    }

    void draw_histograms(const Part& training, const Rows& samples) {
        if (!training.table || samples.count() == 0) {
            return;
        }
        const int most_rows = std::clamp(2'000'000 / samples.width(), 100, 20'000);
        Random random = random_.branch("histograms");
        const Split some = Split{.origin = {}, .rows = *training.table, .weights = training.split.weights}.select(
            evenly_spaced(most_rows, training.table->count()));
        for (const Figure& figure : histograms(model_.schema, some.rows, some.weights,
                                               model_.preprocess.invert(samples, random), given_columns(model_))) {
            save(figure.name, figure.chart, figure.caption);
        }
    }

    void draw_comparisons(const Rows& data, const Rows& samples) {
        std::string start = own_sweeps_ > 0
                                ? text(" The chains ran for ", own_sweeps_, " sweeps, and may still show their start.")
                                : "";
        for (const Figure& figure :
             samples.count() > 0 ? sample_charts(model_, data, samples) : std::vector<Figure>()) {
            save(figure.name, figure.chart, figure.caption + start);
            start.clear();
        }
    }

    static std::string as_chart(const std::string& name) { return fs::path(name).replace_extension(".svg").string(); }

    void save_points(const std::string& name, const Rows& points, const std::string& caption, int together = 1) {
        if (has_tiles() && points.count() > 0) {
            save(name,
                 mosaic_png(model_.preprocess.to_input_columns(points), model_.image, Shading::shared_range, together),
                 caption);
        } else if (columns_ && points.count() > 0) {
            save(as_chart(name), columns_->points(model_.preprocess.to_input_columns(points), "number"), caption);
        }
    }

    /// A direction goes back through the preprocessors as the difference between its image and the origin's.
    void save_directions(const std::string& name, Rows directions, const std::string& caption,
                         const std::string& x_label) {
        if (directions.count() == 0) {
            return;
        }
        if (model_.preprocess.coding) {
            if (columns_) {
                save(as_chart(name), columns_->directions(directions, x_label), caption);
            }
            return;
        }
        const Rows differences = model_.preprocess.directions_to_input_columns(std::move(directions));
        if (has_tiles()) {
            save(name, mosaic_png(differences, model_.image, Shading::signed_each), caption);
        } else if (columns_) {
            save(as_chart(name), columns_->directions(differences, x_label), caption);
        }
    }

    void draw_galleries(const Model& model) {
        int number = 0;
        for (const Gallery& gallery : model.galleries()) {
            const std::string name = number++ == 0 ? "filters.png" : text("filters-", number, ".png");
            const Rows shown =
                gallery.vectors.select(evenly_spaced(0, std::min(most_filters(), gallery.vectors.count())));
            gallery.directions ? save_directions(name, shown, gallery.title, "number")
                               : save_points(name, shown, gallery.title);
        }
    }

    void draw_plain_samples() {
        if (!has_tiles()) {
            return;
        }
        constexpr int sweeps = 500;
        save_points("samples.png",
                    draw_samples(session_, model_, {sample_count, sweeps}, std::nullopt, random_, light_work),
                    "Samples.");
    }

    void draw_rbm(Parts* parts) {
        const Rbm& first = *model_.stages.front().rbm();
        const std::string layer = model_.stages.size() > 1 ? " of the layer " + model_.stages.front().name : "";
        std::vector<int> order = evenly_spaced(0, first.hidden().size());
        std::vector<double> activity;
        if (typical_ && !order.empty()) {
            activity = Moments(hidden_means(first, typical_->loader(session_.backend(), rows_for_activity))).mean;
            std::ranges::stable_sort(order, std::greater(), [&](int unit) { return activity[unit]; });
        }
        if (first.wiring() != nullptr) {
            draw_galleries(*model_.stages.front().model);
        } else if (model_.schema.alphabet.empty()) {
            draw_filters(first, order, layer, !activity.empty());
        }
        draw_annealed();
        if (!activity.empty()) {
            if (has_tiles()) {
                draw_reconstructions(first,
                                     parts->size() > 1 && (*parts)[1].name != "noise" ? (*parts)[1] : parts->front());
            }
            Series curve{"", {}};
            for (const int unit : order) {
                curve.points.push_back({static_cast<double>(curve.points.size() + 1), activity[unit]});
            }
            save("activity.svg",
                 Chart{"Activity" + layer, "hidden unit (by rank)", "mean state on the training rows", {curve}},
                 "Each hidden unit's mean on the training rows.");
        }
    }

    void draw_filters(const Rbm& rbm, const std::vector<int>& order, const std::string& layer, bool sorted) {
        Array<float> filters(rbm.backend(), rbm.hidden().size(),
                             rbm.visible().size() - (rbm.labels() != nullptr ? rbm.labels()->size : 0));
        transpose(rbm.backend(), filters, rbm.parameters.weights);
        std::vector<int> shown;
        for (const int rank : evenly_spaced(most_filters(), filters.rows())) {
            shown.push_back(order[rank]);
        }
        save_directions(
            "filters.png", to_rows(rbm.backend(), filters).select(shown),
            text("Filters", layer, shown.size() < order.size() ? text(": ", shown.size(), " of ", order.size()) : "",
                 sorted ? ", from the most to the least active" : "", ". Grey is 0, and each has its own scale."),
            sorted ? "hidden unit, by activity" : "hidden unit");
    }

    void draw_contacts() {
        constexpr int most_sites = 1500;
        if (typical_ && model_.stages.front().width <= most_sites) {
            save("contacts.svg",
                 contact_map(coupling_scores(session_, model_.stages.front(), typical_->loader(session_.backend()), 1)),
                 "The most strongly coupled pairs of sites that lie five or more apart. In a folded molecule they tend "
                 "to touch.");
        }
    }

    void draw_sequences(const Rbm& rbm) {
        const std::string& alphabet = model_.schema.alphabet;
        if (!rbm.data_units().indexed || rbm.data_units().columns() != model_.stages.front().width ||
            rbm.hidden().size() == 0) {
            return;
        }
        if (!rbm.hidden().groups().front().unit->support().one_hot) {
            draw_contacts();
        }
        Array<float> filters(rbm.backend(), rbm.hidden().size(), rbm.data_units().size);
        transpose(rbm.backend(), filters, rbm.parameters.weights);
        const Logos logos = sequence_logos(to_rows(rbm.backend(), filters), alphabet);
        save("logos.svg", logos.svg,
             text("The weights of ", logos.shown < filters.rows() ? text(logos.shown, " of ") : "", filters.rows(),
                  " hidden units, from the largest norm down. A letter's height is its weight, positive above the line "
                  "and "
                  "negative below it; each logo has its own scale."));
        write_file(folder_ / numbers_of("logos.svg"), logos.csv);
    }

    void draw_annealed() {
        if (!has_tiles()) {
            return;
        }
        const Rbm& top = *model_.stages.back().rbm();
        const int sweeps = static_cast<int>(std::clamp(1.6e9 / sweep_cost(top), 20.0, 800.0));
        if (!has_inference(*model_.stages.back().model)) {
            Batch chains(top, sample_count);
            anneal(top, {sweeps}, chains, random_);
            save_points("samples.png", pass_down(model_, visible_given(top, to_rows(top.backend(), chains.hidden))),
                        text("Samples: the visible means of chains annealed from the base over ", sweeps, " sweeps."));
            return;
        }
        Batch states = draw_states(session_, model_, sample_count, -1, random_, light_work).states;
        top.sweeps(sweeps / 10, states, random_);
        save_points("samples.png", pass_down(model_, visible_given(top, to_rows(top.backend(), states.hidden))),
                    "Samples from the model's own distribution, as the visible means given their hidden states.");
    }

    void draw_reconstructions(const Rbm& rbm, Part& part) {
        const Split few =
            typical_rows(session_, model_.stages.front(), part.split, sample_count / 2, random_.branch("gaps"));
        BatchLoader loader(session_.backend(), few);
        Rows both = few.rows;
        both.append_all(visible_given(rbm, hidden_means(rbm, loader)));
        save_points("reconstructions.png", interleaved(both),
                    text("Rows of the ", part.name, " split, each before its reconstruction."), 2);
    }

    Session& session_;
    const Stack& model_;
    fs::path folder_;
    Random random_;
    std::string index_;
    /// 0 unless `own_samples` has run plain chains.
    int own_sweeps_ = 0;
    /// For rows that are no pictures.
    std::optional<ColumnCharts> columns_;
    /// Training rows without weights or gaps, if there are any.
    std::optional<Part> typical_;
};

} // namespace

void draw_pictures(Session& session, const Stack& model, const fs::path& folder, std::uint64_t seed, Parts* parts,
                   const Rows* samples, std::span<const Measurement> measurements) {
    remove_pictures(folder);
    fs::create_directories(folder);
    Painter(session, model, folder, seed).draw(parts, samples, measurements);
}

bool is_own_picture(const fs::path& file) {
    if (file.filename() == picture_index) {
        return is_picture_index(file);
    }
    return file.extension() == ".csv" ? is_own_figure(file)
                                      : std::ranges::count(list_pictures(file.parent_path()), file, &Picture::file) > 0;
}

std::vector<fs::path> picture_files(const fs::path& folder) {
    std::vector<fs::path> found;
    std::error_code failure;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
        if (const std::string name = entry.path().filename().string();
            name == picture_index || is_picture_name(name) || is_numbers_name(name)) {
            found.push_back(entry.path());
        }
    }
    std::ranges::sort(found);
    return found;
}

void remove_pictures(const fs::path& folder) {
    for (const Picture& picture : list_pictures(folder)) {
        fs::remove(picture.file);
        if (is_own_figure(numbers_of(picture.file))) {
            fs::remove(numbers_of(picture.file));
        }
    }
    if (is_picture_index(folder / picture_index)) {
        fs::remove(folder / picture_index);
    }
}

std::vector<Picture> list_pictures(const fs::path& folder) {
    const fs::path index = folder / picture_index;
    std::vector<Picture> pictures;
    for (const auto& row : is_picture_index(index) ? parse_csv(read_file(index)) : TextTable()) {
        if (fs::is_regular_file(folder / row.front())) {
            pictures.push_back({folder / row.front(), row[1]});
        }
    }
    return pictures;
}

} // namespace harmonium
