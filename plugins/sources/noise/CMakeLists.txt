harmonium_add_plugin(source noise HOST noise.cpp)
