harmonium_add_plugin(preprocessor binarize HOST binarize.cpp)
