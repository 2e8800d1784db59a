harmonium_add_plugin(sampler gwg gwg.cpp)
