#include "tools/compare/spaces.hpp"

#include "engine/io/safetensors.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/abilities/redrawing.hpp>
#include <harmonium/preprocessor.hpp>

namespace harmonium {
namespace {

/// A folder may be reported where one of its plugins is missing, and the answer is then no, or empty.
template <class Interface, class Question>
std::invoke_result_t<const Question&, Interface&> ask(Session& session, const Node& node, const std::string& type,
                                                      const Question& question) {
    try {
        return question(*session.make<Interface>(session.choose(Interface::kind, node, type)));
    } catch (const InputError&) {
        return {};
    }
}

bool measures_labels(const Estimator& estimator) {
    const auto* measure = dynamic_cast<const Measure*>(&estimator);
    return measure != nullptr && measure->describes_stack();
}

std::map<std::string, std::string> options_for_one_draw(const Preprocessor& step) {
    const auto* drawing = dynamic_cast<const Redrawing*>(&step);
    if (drawing == nullptr || !drawing->redraws()) {
        return {};
    }
    return drawing->options_for_one_draw();
}

/// A preprocessor's settings as the measures see them: what it draws anew reaches only the updates.
std::string measured_settings(Session& session, Node node) {
    for (const auto& [option, value] : ask<Preprocessor>(session, node, node.key, options_for_one_draw)) {
        node.reach(option).value = value;
    }
    return to_info(node);
}

/// A model that starts from another has that one's.
std::string covariates_in(const Node& config) {
    const Node model = config.at("model");
    const bool is_conditional = main_option(model, "type").value == defaults::conditional_model;
    return model.at("given").value + (is_conditional ? model.at("from").value : "");
}

} // namespace

Space::Space(Session& session, Node config, std::string fingerprint, const Tensors& model)
    : config_(std::move(config)), fingerprint_(std::move(fingerprint)) {
    const Node preprocess = config_.at("preprocess");
    for (const Node& node : preprocess.children) {
        const std::string prefix = text("preprocess.", steps_.size(), ".");
        Step& step = steps_.emplace_back(Step{node.key, measured_settings(session, node)});
        for (const auto& [name, tensor] : model) {
            if (name.starts_with(prefix)) {
                step.fitted = checksum(tensor.bytes.data(), tensor.bytes.size(), step.fitted);
            }
        }
    }
    std::vector<Node> holders = config_.at("layers").children;
    holders.push_back(config_);
    const Node visible = holders.front().at("model.visible");
    const Node first = holders.front().at("model");
    is_discrete_ = visible.empty()
                       ? ask<Model>(session, first, "",
                                    [](const Model& other) {
                                        return dynamic_cast<const Bipartite*>(&other) == nullptr && other.is_discrete();
                                    })
                       : ask<Unit>(session, visible, "", [](const Unit& unit) { return unit.support().is_discrete(); });
    if (const Node columns = first.at("columns"); visible.value == "auto" || !columns.empty()) {
        column_types_ = visible.value + to_info(columns);
    }
    for (const Node& holder : holders) {
        const Node evaluate = holder.at("evaluate");
        for (const Node& node : evaluate.children) {
            if (ask<Estimator>(session, node, node.key, measures_labels)) {
                of_labels_.insert(node.key);
            }
        }
    }
}

std::string Space::obstacle(const Measurement& own, const Space& other) const {
    if (own.better == Better::neither || of_labels_.contains(own.key)) {
        return {};
    }
    return obstacle_after(std::max(steps_.size(), other.steps_.size()), own, other);
}

std::string Space::input_obstacle(const Measurement& own, const Space& other, const Measurement& theirs) const {
    std::string plain = obstacle(own, other);
    if (plain.empty() || !own.is_log_likelihood || !own.layer.empty()) {
        return plain;
    }
    const Reach reach = reach_of(own);
    const std::string found = obstacle_after(reach.steps, own, other);
    const bool is_shared =
        reach == other.reach_of(theirs) && (reach.subspace.empty() || fingerprint_ == other.fingerprint_);
    return found.empty() && !is_shared ? "their preprocessors discard different parts of the rows" : found;
}

// The name is that of InputSpace, such as "the output of remove_row_mean (zca: rank 195 of 196)".
Space::Reach Space::reach_of(const Measurement& made) const {
    const std::string name = made.input_space + " ";
    Reach reach{made.input_space.empty() ? steps_.size() : 0};
    for (std::size_t index = 0; index < steps_.size(); ++index) {
        const std::string remark = text(" (", steps_[index].name, ": ");
        if (name.starts_with(text("the output of ", steps_[index].name, " "))) {
            reach = {index + 1};
        } else if (const std::size_t at = name.find(remark); at != std::string::npos) {
            reach = {index, name.substr(at + remark.size())};
        }
    }
    return reach;
}

std::string Space::obstacle_after(std::size_t steps, const Measurement& own, const Space& other) const {
    const bool same_data = fingerprint_ == other.fingerprint_;
    if (!same_data && source_of(own.split) != other.source_of(own.split)) {
        return "they read different rows or columns";
    }
    if (covariates_in(config_) != covariates_in(other.config_)) {
        return "they are given different columns";
    }
    if (own.is_log_likelihood && own.layer.empty() && is_discrete_ != other.is_discrete_) {
        return "one gives a probability and the other a density";
    }
    if (own.layer.empty() && column_types_ != other.column_types_) {
        return "their columns are given types in different ways";
    }
    // Fitted on the same rows, two steps may still differ in their rounding, if they ran on different processors.
    const bool same_fit = same_data && config_.at("model.from").value == other.config_.at("model.from").value;
    for (std::size_t index = 0; index < steps; ++index) {
        if (index >= std::min(steps_.size(), other.steps_.size()) || steps_[index].name != other.steps_[index].name ||
            steps_[index].settings != other.steps_[index].settings ||
            (!same_fit && steps_[index].fitted != other.steps_[index].fitted)) {
            return "their rows are preprocessed differently";
        }
    }
    const std::string below = layers_below(own.layer);
    if (below != other.layers_below(own.layer) || (!below.empty() && !same_data)) {
        return "each measures what its own lower layers hand up";
    }
    return {};
}

std::string Space::source_of(const std::string& split) const {
    Node data = config_.at("data");
    if (const Node* own = data.find(split); own != nullptr && split != "train") {
        return text(own->value, "\n", to_info(*own));
    }
    for (const char* other : {"validation", "test", "noise"}) {
        data.erase(other);
    }
    return to_info(data);
}

std::string Space::layers_below(const std::string& layer) const {
    const Node layers = config_.at("layers");
    std::string below;
    for (Node node : layer.empty() ? std::vector<Node>() : layers.children) {
        if (node.key == layer) {
            return below.empty() ? "" : below + node.at("input").value;
        }
        node.erase("evaluate");
        node.reach("train").erase("monitor");
        below += to_info(node);
    }
    return {};
}

double value_toward_input(const Measurement& made) {
    const auto& numbers = made.result.numbers;
    return numbers.at(numbers.contains("value_input_space") ? "value_input_space" : "value");
}

} // namespace harmonium
