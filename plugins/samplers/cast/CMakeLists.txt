harmonium_add_plugin(sampler cast cast.cpp)
