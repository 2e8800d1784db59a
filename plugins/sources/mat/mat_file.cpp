#include "mat_file.hpp"

#include "verify.hpp"

#include <dlfcn.h>
#include <filesystem>
#include <utility>

namespace harmonium::mat {
namespace {

/// matio reports most failures only to its log, and goes on.
thread_local std::string complaint;

/// Generic, since matio's versions differ in whether the message is const.
constexpr auto keep_complaint = [](int level, auto* message) {
    if (level <= MATIO_LOG_LEVEL_CRITICAL && complaint.empty()) {
        complaint = message;
    }
};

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
    verify(path);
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
