harmonium_add_plugin(source idx HOST idx.cpp)
