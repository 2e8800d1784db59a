harmonium_add_plugin(preprocessor rescale HOST rescale.cpp)
