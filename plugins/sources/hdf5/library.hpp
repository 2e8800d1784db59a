#pragma once

#include <functional>
#include <harmonium/core/error.hpp>
#include <hdf5.h>
#include <mutex>
#include <vector>

namespace harmonium::hdf5 {

/// Hold this while using the library, which most builds do not make safe for threads. It keeps the library from
/// printing its errors, and then puts back the host program's own setting.
class LibraryLock {
  public:
    LibraryLock();
    LibraryLock(const LibraryLock&) = delete;
    LibraryLock& operator=(const LibraryLock&) = delete;
    ~LibraryLock();

  private:
    std::scoped_lock<std::mutex> lock_;
    H5E_auto2_t printer_ = nullptr;
    void* printer_data_ = nullptr;
};

/// The failure of the last call, with the library's own reason.
InputError failure(const std::string& origin);

/// The result of a call, unless it is a failure.
template <class Result> Result checked(Result result, const std::string& origin) {
    if (result < 0) {
        throw failure(origin);
    }
    return result;
}

/// Owns an identifier of any kind.
class Handle {
  public:
    Handle(hid_t id, const std::string& origin) : id_(checked(id, origin)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { H5Idec_ref(id_); }

    operator hid_t() const { return id_; }

  private:
    hid_t id_;
};

/// `count` strings of the type `stored`, which `read` fetches as another type.
std::vector<std::string> read_strings(hid_t stored, double count, const std::string& origin,
                                      const std::function<void(hid_t type, void* out)>& read);

} // namespace harmonium::hdf5
