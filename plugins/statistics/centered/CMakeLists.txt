harmonium_add_plugin(statistics centered HOST centered.cpp)
