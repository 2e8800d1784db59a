harmonium_add_plugin(sampler pt pt.cpp)
