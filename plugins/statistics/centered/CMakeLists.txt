harmonium_add_plugin(statistics centered centered.cpp)
