harmonium_add_plugin(inference auto HOST auto.cpp)
