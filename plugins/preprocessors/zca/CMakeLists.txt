harmonium_add_plugin(preprocessor zca HOST zca.cpp LIBRARIES harmonium_algebra)
