harmonium_add_plugin(sampler metropolis metropolis.cpp)
