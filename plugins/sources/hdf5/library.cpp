#include "library.hpp"

#include <algorithm>
#include <harmonium/data/input_file.hpp>

namespace harmonium::hdf5 {
namespace {

std::mutex library_mutex;

} // namespace

LibraryLock::LibraryLock() : lock_(library_mutex) {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

LibraryLock::~LibraryLock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

InputError failure(const std::string& origin) {
    const char* innermost = "";
    const auto keep = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
        if (depth == 0 && error->desc != nullptr) {
            *static_cast<const char**>(out) = error->desc;
        }
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, static_cast<void*>(&innermost));
    const std::string_view reason = innermost;
    if (reason.find("lock file") != std::string_view::npos) {
        return InputError(origin, ": the HDF5 file cannot be locked; close it in the program that writes it, or set "
                                  "HDF5_USE_FILE_LOCKING=FALSE if the file system has no locks");
    }
    if (reason.find("version") != std::string_view::npos && reason.find("conversion") == std::string_view::npos) {
        const std::string file = origin.substr(0, origin.find(": \""));
        return InputError(
            origin, ": the file is in a newer format than HDF5 ", H5_VERS_MAJOR, ".", H5_VERS_MINOR,
            " reads, which Harmonium was built with (", in_quotes(reason.substr(0, reason.find(':'))),
            "); save it without libver=\"latest\", or convert it with a recent h5py:\n    ",
            R"(python3 -c 'import sys, h5py; i = h5py.File(sys.argv[1]); o = h5py.File(sys.argv[2], "w"); )"
            "o.attrs.update(i.attrs); i.visititems(lambda n, x: (o.create_group(n) if isinstance(x, h5py.Group) "
            "else o.create_dataset(n, data=x[()], dtype=x.dtype)).attrs.update(x.attrs))' ",
            for_shell(file), " ", for_shell(file + ".h5"));
    }
    return InputError(origin, ": the HDF5 data is cut short or corrupt (",
                      in_quotes(reason.substr(0, reason.find(':'))), "); copy or save the file again");
}

std::vector<std::string> read_strings(hid_t stored, double count, const std::string& origin,
                                      const std::function<void(hid_t type, void* out)>& read) {
    const bool varies = checked(H5Tis_variable_str(stored), origin) > 0;
    // With room for the zero that ends each word, in the place of any padding.
    const std::size_t size = H5Tget_size(stored) + 1;
    require_memory(2 * count * static_cast<double>(size + sizeof(std::string)), origin);
    std::vector<std::string> words(static_cast<std::size_t>(count));
    const Handle type(H5Tcopy(H5T_C_S1), origin);
    checked(H5Tset_cset(type, H5Tget_cset(stored)), origin);
    checked(H5Tset_size(type, varies ? H5T_VARIABLE : size), origin);
    if (varies) {
        std::vector<char*> pointers(words.size());
        read(type, static_cast<void*>(pointers.data()));
        std::ranges::transform(pointers, words.begin(), [](const char* word) { return word != nullptr ? word : ""; });
        std::ranges::for_each(pointers, H5free_memory);
    } else {
        std::vector<char> letters(words.size() * size);
        read(type, letters.data());
        for (std::size_t index = 0; index < words.size(); ++index) {
            words[index] = &letters[index * size];
        }
    }
    return words;
}

} // namespace harmonium::hdf5
