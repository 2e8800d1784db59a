harmonium_add_plugin(optimizer sgd sgd.cpp)
