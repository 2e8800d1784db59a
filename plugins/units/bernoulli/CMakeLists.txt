harmonium_add_plugin(unit bernoulli bernoulli.cpp)
