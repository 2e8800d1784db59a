// program MODEL: prints the features of a row of ones. Then it fits rows in memory, and prints the epochs that it was
// told of, the number of samples and the likelihood.
#include <harmonium/engine.hpp>
#include <iostream>

using namespace harmonium;

struct Counter final : RunObserver {
    int epochs = 0;
    void on_epoch(const EpochReport& /*report*/) override { ++epochs; }
};

int main(int /*count*/, char** words) {
    Engine engine({.threads = 1, .backend = "cpu", .backend_options = {{"fuse", "false"}}});
    LoadedModel stored = engine.load(words[1]);
    const Dataset ones{.rows = Rows::from_bytes({1, 1, 1, 1}, 1, 4)};
    stored.transform(ones).for_each_block([](int /*first*/, ConstMatrix block) {
        for (int col = 0; col < block.cols; ++col) {
            std::cout << block(0, col) << ' ';
        }
    });

    const Dataset pairs{.rows = Rows::from_bytes({0, 0, 1, 1}, 2, 2), .weights = {1, 3}};
    Counter counter;
    LoadedModel model = engine.fit({.train = &pairs,
                                    .config = "model.hidden.units 2  train { epochs 500  estimator exact }",
                                    .overrides = {{"train.optimizer.rate", "2"}, {"verdict", "false"}},
                                    .observer = &counter});
    model.save("pairs.safetensors");
    std::cout << '\n'
              << counter.epochs << ' ' << model.sample(3, 5).count() << '\n'
              << model.evaluate(pairs, "exact { }");
}
