harmonium_add_plugin(sampler cd HOST cd.cpp)
