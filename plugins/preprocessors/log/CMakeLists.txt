harmonium_add_plugin(preprocessor log HOST log.cpp)
