harmonium_add_plugin(sampler fpcd fpcd.cpp)
