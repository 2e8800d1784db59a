harmonium_add_plugin(unit ordinal ordinal.cpp)
