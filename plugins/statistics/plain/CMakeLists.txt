harmonium_add_plugin(statistics plain HOST plain.cpp)
