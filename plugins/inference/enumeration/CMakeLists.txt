harmonium_add_plugin(inference enumeration HOST enumeration.cpp)
