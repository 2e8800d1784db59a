harmonium_add_plugin(preprocessor standardize HOST standardize.cpp)
