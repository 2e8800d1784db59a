harmonium_add_plugin(statistics enhanced HOST enhanced.cpp)
