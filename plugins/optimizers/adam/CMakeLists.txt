harmonium_add_plugin(optimizer adam adam.cpp)
