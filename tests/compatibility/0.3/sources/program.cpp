// Fits rows in memory under an inference and a schedule of the plugin folder that it is given, and prints the
// likelihood.
#include <harmonium/engine.hpp>
#include <iostream>

using namespace harmonium;

int main(int /*count*/, char** words) {
    Engine engine({.threads = 1, .plugin_path = {words[1]}});
    const Table pairs{.rows = Rows::from_bytes({0, 0, 1, 1}, 2, 2), .weights = {1, 3}};
    LoadedModel model = engine.fit({.train = &pairs, .config = R"(
        model.hidden.units 2
        inference frozen_inference
        train { epochs 1000  estimator exact  optimizer.rate 2  schedule frozen_schedule  frozen_penalty 1e-5 })"});
    std::cout << model.evaluate(pairs, "likelihood { }");
}
