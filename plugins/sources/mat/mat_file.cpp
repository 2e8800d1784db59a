#include "mat_file.hpp"

#include <algorithm>
#include <dlfcn.h>
#include <filesystem>
#include <utility>
#include <zlib.h>

namespace harmonium::mat {
namespace {

/// matio reports most failures only to its log, and goes on.
thread_local std::string complaint;

void keep_complaint(int level, char* message) {
    if (level <= MATIO_LOG_LEVEL_CRITICAL && complaint.empty()) {
        complaint = message;
    }
}

void require_no_complaint(const std::string& path) {
    if (!complaint.empty()) {
        throw corrupt(path, std::exchange(complaint, {}));
    }
}

class Matio {
    static void* load() {
        void* handle = dlopen(MATIO_PATH, RTLD_NOW);
        handle = handle != nullptr ? handle : dlopen(std::filesystem::path(MATIO_PATH).filename().c_str(), RTLD_NOW);
        if (handle == nullptr) {
            throw InputError("reading MATLAB files takes the library matio (", dlerror(), "); install it");
        }
        return handle;
    }

    template <class Function> Function* find(const char* name) const {
        void* symbol = dlsym(handle_, name);
        if (symbol == nullptr) {
            throw InputError("the library matio lacks ", name, "; install version 1.5");
        }
        return reinterpret_cast<Function*>(symbol);
    }

    void* handle_ = load();

  public:
    Matio() { find<decltype(Mat_LogInitFunc)>("Mat_LogInitFunc")("harmonium", keep_complaint); }

    decltype(Mat_Open)* open = find<decltype(Mat_Open)>("Mat_Open");
    decltype(Mat_Close)* close = find<decltype(Mat_Close)>("Mat_Close");
    decltype(Mat_VarReadNextInfo)* next_info = find<decltype(Mat_VarReadNextInfo)>("Mat_VarReadNextInfo");
    decltype(Mat_VarRead)* read = find<decltype(Mat_VarRead)>("Mat_VarRead");
    decltype(Mat_VarFree)* free = find<decltype(Mat_VarFree)>("Mat_VarFree");
};

const Matio& matio() {
    static const Matio library;
    return library;
}

/// Reads an element of a version 5 file to its end, and gives its size once unpacked. matio pads what is cut
/// short with zeros, and stops before a compressed element's checksum.
double verify_element(InputFile& file, std::uint32_t size, bool compressed) {
    std::vector<Bytef> packed(1U << 16U);
    std::vector<Bytef> unpacked(packed.size());
    z_stream stream{};
    int status = inflateInit(&stream);
    const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
    for (std::size_t left = size; left > 0;) {
        stream.next_in = packed.data();
        stream.avail_in = std::min(left, packed.size());
        left -= stream.avail_in;
        file.read(packed.data(), stream.avail_in, "a variable");
        while (compressed && status == Z_OK && stream.avail_in > 0) {
            stream.next_out = unpacked.data();
            stream.avail_out = unpacked.size();
            status = inflate(&stream, Z_NO_FLUSH);
        }
    }
    if (compressed && status != Z_STREAM_END) {
        throw corrupt(file.path(), "a compressed variable does not unpack");
    }
    return static_cast<double>(compressed ? stream.total_out : size);
}

/// The most bytes that one variable holds; infinite where the format does not tell.
double verify(const std::string& path) {
    InputFile file(path);
    if (file.gzipped()) {
        throw InputError(path, ": a MATLAB file cannot be read inside gzip; run gunzip on it");
    }
    std::string header(128, 0);
    header.resize(file.read_some(header.data(), header.size()));
    const bool big_endian = header.ends_with(std::string_view("\1\0MI", 4));
    if (!big_endian && !header.ends_with(std::string_view("\0\1IM", 4))) {
        return std::numeric_limits<double>::infinity();
    }
    double largest = 0;
    for (std::array<unsigned char, 8> tag{}; file.read_some(tag.data(), 1) > 0;) {
        file.read(&tag[1], tag.size() - 1, "a variable");
        std::array<std::uint32_t, 2> words{};
        for (std::size_t at = 0; at < tag.size(); ++at) {
            words[at / 4] |= std::uint32_t{tag[at]} << 8 * (big_endian ? 3 - at % 4 : at % 4);
        }
        largest = std::max(largest, verify_element(file, words[1], words[0] == MAT_T_COMPRESSED));
    }
    return largest;
}

double count_of(const Variable& variable) {
    double count = 1;
    for (const std::uint64_t size : variable.shape) {
        count *= static_cast<double>(size);
    }
    return count;
}

} // namespace

InputError corrupt(const std::string& origin, std::string_view reason) {
    return InputError(origin, ": the MATLAB data is cut short or corrupt",
                      reason.empty() ? "" : text(" (", in_quotes(reason), ")"), "; copy or save the file again");
}

MatFile::MatFile(const std::string& path) : path_(path), file_(nullptr, matio().close) {
    const double largest = verify(path);
    complaint.clear();
    file_.reset(matio().open(path.c_str(), MAT_ACC_RDONLY));
    require_no_complaint(path);
    if (!file_) {
        throw InputError(
            path, ": this is no MATLAB file, or it is corrupt; save it with -v7, or name its reader with `type`");
    }
    while (const Loaded info{matio().next_info(file_.get()), matio().free}) {
        if (info->name == nullptr || info->dims == nullptr) {
            continue;
        }
        const bool dense = info->class_type >= MAT_C_DOUBLE && info->class_type <= MAT_C_UINT64;
        variables_.push_back(
            {info->name, {info->dims, info->dims + info->rank}, dense || info->class_type == MAT_C_SPARSE});
        if (dense && count_of(variables_.back()) > largest) {
            throw corrupt(path, "a variable claims more values than it holds");
        }
    }
    require_no_complaint(path);
}

MatFile::Loaded MatFile::load(const Variable& variable) const {
    require_memory(count_of(variable) * sizeof(double), text(path_, ": ", in_quotes(variable.name)));
    Loaded loaded(matio().read(file_.get(), variable.name.c_str()), matio().free);
    require_no_complaint(path_);
    if (!loaded || loaded->rank < 2) {
        throw corrupt(path_);
    }
    return loaded;
}

} // namespace harmonium::mat
