harmonium_add_plugin(inference annealing HOST annealing.cpp)
