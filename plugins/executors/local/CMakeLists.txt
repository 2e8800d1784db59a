harmonium_add_plugin(executor local HOST local.cpp)
