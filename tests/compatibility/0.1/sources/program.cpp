// program MODEL: prints the number of layers, the classes, and the first layer's hidden means for a row of ones.
#include <harmonium/engine.hpp>
#include <harmonium/inference.hpp>
#include <iostream>

using namespace harmonium;

int main(int /*count*/, char** words) {
    Engine engine({.threads = 1, .backend = "cpu", .backend_options = {{"dense", "own"}}, .plugin_path = {}});
    LoadedModel model = engine.load(words[1]);
    std::cout << model.layers() << '\n';
    for (const std::string& name : model.classes()) {
        std::cout << name << '\n';
    }
    const Split split{"ones", model.preprocess(Rows::from_bytes({1, 1, 1, 1}, 1, 4))};
    Feed feed(engine.host().backend(), split);
    const Moments hidden(hidden_means(model.rbm(0), feed));
    for (const double mean : hidden.mean) {
        std::cout << mean << '\n';
    }
}
