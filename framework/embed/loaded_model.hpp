#pragma once

#include "tools/fitted/fitted_model.hpp"

#include <harmonium/engine.hpp>

namespace harmonium {

struct LoadedModel::Content : FittedModel {
    std::string summary;

    Content(Session& host, Stack trained, std::string json)
        : FittedModel(host, std::move(trained)), summary(std::move(json)) {}
};

} // namespace harmonium
