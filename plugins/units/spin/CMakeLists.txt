harmonium_add_plugin(unit spin spin.cpp)
