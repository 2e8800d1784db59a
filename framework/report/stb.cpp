// Not every system that packages stb's headers also packages it as a library.
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>
