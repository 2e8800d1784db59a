harmonium_add_plugin(unit gaussian gaussian.cpp)
