harmonium_add_plugin(preprocessor pca HOST pca.cpp LIBRARIES harmonium_algebra)
