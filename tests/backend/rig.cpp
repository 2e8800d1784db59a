#include "rig.hpp"

#include <harmonium/schedule.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/own_term.hpp>

namespace harmonium::test {
namespace {

Rbm make_model(Host& host, const Setup& setup) {
    if (setup.classes == 0) {
        return random_model(host, setup.shape);
    }
    Rbm rbm(host.backend(),
            Layer({make_group(host, "visible", setup.shape.visible_type, setup.shape.visible),
                   make_group(host, "label", "softmax", setup.classes)}),
            Layer({make_group(host, "hidden", setup.shape.hidden_type, setup.shape.hidden)}));
    randomize(rbm, setup.shape.weights, 1);
    return rbm;
}

Split make_split(const Setup& setup, int rows) {
    const auto reference = reference_session();
    Split split = random_split(make_model(*reference, setup), rows);
    for (int row = 0; setup.weighs_rows && row < rows; ++row) {
        split.weights.push_back(static_cast<float>(1 + row * row % 7));
    }
    return split;
}

} // namespace

std::vector<std::string> plugin_names(Kind kind) {
    const auto session = reference_session();
    std::vector<std::string> names;
    for (const Entry& entry : session->registry().list(kind)) {
        names.push_back(entry.name());
    }
    REQUIRE_FALSE(names.empty());
    return names;
}

Settings brief_settings(Session& session, Kind kind, const std::string& name) {
    constexpr int most = 11;
    Settings settings;
    const Entry entry = session.registry().find(kind, name);
    for (const Option& option : entry.options()) {
        const std::string key = option.name;
        if ((key == "steps" || key == "chains") && option.default_number > most) {
            settings[key] = text(most);
        }
        if (key == "particles") {
            settings[key] = settings["steps"] = text(most);
        }
    }
    return settings;
}

std::string Setup::description() const {
    return text(shape.visible_type, " x ", shape.hidden_type, ", ", classes, " classes, ", estimator, ", ", sampler,
                ", ", statistics, ", ", optimizer, controls ? ", with controls" : "");
}

std::vector<Setup> model_setups() {
    return {{}, {.shape = {11, 5, 0.3F, "gaussian"}}, {.classes = 3}, {.shape = {13, 3, 0.3F, "categorical", "drelu"}}};
}

Rig::Rig(Session& session, const Setup& setup, int row_count)
    : rbm(make_model(session, setup)), split(make_split(setup, row_count)), loader(session.backend(), split),
      session_(session), setup_(setup), batch_(rbm, batch_rows) {}

std::unique_ptr<Estimator> Rig::estimator(const Settings& settings) const {
    Settings all = settings;
    all.merge(brief_settings(session_, Kind::estimator, setup_.estimator));
    auto made = session_.create<Estimator>(setup_.estimator, all);
    try {
        made->require_applicable(rbm, split);
    } catch (const InputError&) {
        return nullptr;
    }
    return made;
}

bool Rig::start_training() {
    TrainingConfig recipe{.estimator = estimator(),
                          .sampler = session_.create<Sampler>(
                              setup_.sampler, setup_.sampler == "ptt" ? Settings{{"reservoir", text(2 * setup_.chains)}}
                                                                      : setup_.sampler_settings),
                          .statistics = session_.create<Statistics>(setup_.statistics),
                          .optimizer = session_.create<Optimizer>(setup_.optimizer, setup_.optimizer_settings),
                          .chains = setup_.chains,
                          .rate = rate};
    if (dynamic_cast<Objective*>(recipe.estimator.get()) == nullptr) {
        return false;
    }
    if (setup_.controls) {
        recipe.weight_decay = 0.1F;
        recipe.penalties.push_back(session_.create<Penalty>("l1b", {{"weight", "0.1"}}));
        recipe.penalties.push_back(session_.create<Penalty>("log_penalty", {{"weight", "0.1"}}));
        recipe.penalties.push_back(session_.create<Penalty>("sparsity", {{"target", "0.1"}, {"weight", "0.5"}}));
        recipe.clip_norm = setup_.clips ? 0.5F : 0;
        recipe.frozen = {"visible.bias"};
    }
    try {
        introduce_sampler(recipe);
        if (setup_.adapts_rate) {
            session_.create<Schedule>("adaptive")->install(recipe);
        }
        learner = std::make_unique<Learner>(rbm, std::move(recipe), visible_moments(rbm, split), Random(3, "updates"));
    } catch (const InputError&) {
        return false;
    }
    return true;
}

void Rig::update(float schedule) {
    const int count = std::min(batch_rows, loader.count() - next_row_);
    Pass pass = learner->pass();
    pass.deferred = pass.deferred && defers;
    in_pass(rbm.backend(), pass, [&] {
        loader.load(rbm, next_row_, count, batch_);
        learner->update(batch_, 0, schedule);
    });
    next_row_ = (next_row_ + count) % loader.count();
}

Doubles Rig::parameters() const {
    Doubles all;
    for (const Array<float>* part : {&rbm.parameters.weights, &rbm.parameters.visible, &rbm.parameters.hidden}) {
        const std::vector<float> values = part->to_host();
        all.insert(all.end(), values.begin(), values.end());
    }
    return all;
}

} // namespace harmonium::test
