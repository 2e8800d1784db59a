#include "support/fixtures.hpp"

#include <cstdlib>
#include <fstream>
#include <harmonium/ops.hpp>

namespace harmonium::test {

Session make_session(int threads) { return Session({.threads = threads, .quiet = true}); }

Group make_group(Host& host, const std::string& role, const std::string& type, int size, const Settings& settings) {
    return {.role = role, .type = type, .unit = host.create<Unit>(type, settings), .size = size};
}

void randomize(Rbm& rbm, float weights, std::uint64_t seed) {
    Random random(seed, "test model");
    const auto draw = [&](Matrix out, bool is_scale, float spread) {
        std::vector<float> values(out.size());
        is_scale ? random.fill_uniform(view_of(values)) : random.fill_normal(view_of(values));
        for (float& value : values) {
            value = is_scale ? 0.6F + value : spread * value;
        }
        upload(rbm.backend(), out, view_of(values, out.rows, out.cols));
    };
    const auto draw_layer = [&](const Layer& layer, Matrix parameters) {
        for (const Group& group : layer.groups()) {
            for (int index = 0; index < std::ssize(group.parameters); ++index) {
                draw(group.part(parameters).row(index), group.parameters[index].floor > 0, 0.5F);
            }
        }
    };
    draw(rbm.parameters.weights, false, weights);
    draw_layer(rbm.visible(), rbm.parameters.visible);
    draw_layer(rbm.hidden(), rbm.parameters.hidden);
}

Rbm random_model(Host& host, const ModelShape& shape, std::uint64_t seed) {
    Rbm rbm(host.backend(), Layer({make_group(host, "visible", shape.visible_type, shape.visible)}),
            Layer({make_group(host, "hidden", shape.hidden_type, shape.hidden)}));
    randomize(rbm, shape.weights, seed);
    return rbm;
}

Split random_split(const Rbm& rbm, int rows, std::uint64_t seed) {
    Random random(seed, "test rows");
    Array<float> zeros(rbm.backend(), rows, rbm.visible().size());
    Array<float> states(rbm.backend(), rows, rbm.visible().size());
    fill(rbm.backend(), zeros, 0);
    rbm.visible().sample(rbm.visible_at(), zeros, states, random);
    const std::vector<float> values = states.to_host();
    const ConstMatrix all = view_of(values, rows, rbm.visible().size());
    Split split{.origin = "test rows", .rows = Rows(rbm.data_units().size)};
    split.rows.append(rbm.data_units().part(all));
    for (int row = 0; rbm.labels() != nullptr && row < rows; ++row) {
        const float* one_hot = rbm.labels()->part(all).row(row).data;
        split.classes.push_back(static_cast<int>(std::find(one_hot, one_hot + rbm.labels()->size, 1.0F) - one_hot));
    }
    return split;
}

std::vector<float> dense(const Rows& rows) {
    std::vector<float> values(static_cast<std::size_t>(rows.count()) * rows.width());
    rows.read(0, view_of(values, rows.count(), rows.width()));
    return values;
}

Scratch::Scratch() {
    std::string pattern = (std::filesystem::temp_directory_path() / "harmonium-test-XXXXXX").string();
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = std::filesystem::canonical(pattern);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view content) const {
    std::ofstream(path_ / name, std::ios::binary) << content;
    return (path_ / name).string();
}

} // namespace harmonium::test
