harmonium_add_plugin(penalty l1b l1b.cpp)
