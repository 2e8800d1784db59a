#include "stored_array.hpp"

#include "packing.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace harmonium::hdf5 {
namespace {

double product_of(std::span<const std::uint64_t> sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                           [](double product, std::uint64_t size) { return product * static_cast<double>(size); });
}

} // namespace

/// An array's numbers as float64, row after row. It holds a slab of rows at a time.
class StoredArray::Slabs final : public Input {
  public:
    Slabs(const StoredArray& array, const Packing& packing, bool transpose)
        : Input(array.origin_), array_(array), packing_(packing), axis_(transpose ? array.shape_.size() - 1 : 0) {
        const double cells = product_of(array.shape_);
        require_memory(cells, text(path(), ": ", cells, " values"));
        stored_size_ = static_cast<std::uint64_t>(cells) * sizeof(double);
    }

  private:
    std::size_t fetch(void* buffer, std::size_t size) override {
        size = std::min<std::uint64_t>(size, stored_size_ - position_);
        for (std::span out(static_cast<std::byte*>(buffer), size); !out.empty();) {
            if (unread_.empty()) {
                load();
            }
            const std::size_t count = std::min(out.size(), unread_.size());
            std::memcpy(out.data(), unread_.data(), count);
            out = out.subspan(count);
            unread_ = unread_.subspan(count);
        }
        return size;
    }

    /// Whole chunks, so that none is unpacked twice.
    hsize_t slab_rows(hsize_t width) const {
        constexpr hsize_t usual_cells = 1U << 21U;
        std::vector<hsize_t> chunk(array_.shape_.size(), 1);
        if (H5Pget_layout(array_.creation_) == H5D_CHUNKED) {
            checked(H5Pget_chunk(array_.creation_, static_cast<int>(chunk.size()), chunk.data()), path());
        }
        const hsize_t side = std::max<hsize_t>(chunk[axis_], 1);
        return std::max<hsize_t>(usual_cells / width / side, 1) * side;
    }

    void load() {
        const std::vector<std::uint64_t>& shape = array_.shape_;
        const hsize_t width = stored_size_ / sizeof(double) / shape[axis_];
        const hsize_t rows = std::min<hsize_t>(slab_rows(width), shape[axis_] - next_row_);
        std::vector<hsize_t> start(shape.size());
        std::vector<hsize_t> sizes(shape.begin(), shape.end());
        start[axis_] = next_row_;
        sizes[axis_] = rows;
        next_row_ += rows;
        if (rows * width > slab_.capacity()) {
            require_memory((axis_ > 0 ? 2.0 : 1.0) * static_cast<double>(rows * width * sizeof(double)), path());
        }
        slab_.resize(rows * width);
        const Handle wanted(H5Scopy(array_.space_), path());
        const Handle memory(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr), path());
        checked(H5Sselect_hyperslab(wanted, H5S_SELECT_SET, start.data(), nullptr, sizes.data(), nullptr), path());
        array_.read(H5T_NATIVE_DOUBLE, memory, wanted, slab_.data());
        packing_.unpack(slab_);
        if (axis_ > 0) {
            turned_.resize(slab_.size());
            for (hsize_t col = 0; col < width; ++col) {
                for (hsize_t row = 0; row < rows; ++row) {
                    turned_[row * width + col] = slab_[col * rows + row];
                }
            }
            slab_.swap(turned_);
        }
        unread_ = std::as_bytes(std::span(slab_));
    }

    const StoredArray& array_;
    const Packing& packing_;
    std::size_t axis_;
    hsize_t next_row_ = 0;
    std::vector<double> slab_;
    std::vector<double> turned_;
    std::span<const std::byte> unread_;
};

StoredArray::StoredArray(hid_t file, const std::string& path, const std::string& name, bool unpacks)
    : origin_(text(path, ": ", in_quotes(name))), id_(H5Dopen2(file, name.c_str(), H5P_DEFAULT), origin_),
      type_(H5Dget_type(id_), origin_), space_(H5Dget_space(id_), origin_),
      creation_(H5Dget_create_plist(id_), origin_), unpacks_(unpacks) {
    std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(space_), origin_));
    checked(H5Sget_simple_extent_dims(space_, sizes.data(), nullptr), origin_);
    shape_.assign(sizes.begin(), sizes.end());
}

// h5py stores booleans as an enumeration.
bool StoredArray::holds_numbers() const {
    const H5T_class_t kind = H5Tget_class(type_);
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

bool StoredArray::holds_words() const { return H5Tget_class(type_) == H5T_STRING; }

// The library would open whatever files these name, and put zeros for those that are gone.
void StoredArray::require_own_storage() const {
    if (H5Pget_layout(creation_) == H5D_VIRTUAL || H5Pget_external_count(creation_) > 0) {
        throw InputError(origin_, ": its values lie in other files; copy them into a plain dataset");
    }
}

void StoredArray::read(hid_t type, hid_t memory_space, hid_t file_space, void* out) const {
    if (H5Dread(id_, type, memory_space, file_space, H5P_DEFAULT, out) >= 0) {
        return;
    }
    const std::string message = failure(origin_).what();
    for (int index = 0; index < H5Pget_nfilters(creation_); ++index) {
        std::array<char, 64> name{};
        const H5Z_filter_t filter =
            H5Pget_filter2(creation_, index, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
        if (H5Zfilter_avail(filter) <= 0) {
            throw InputError(origin_, ": it is packed with the filter ", in_quotes(name.data()), " (number ", filter,
                             "), which this HDF5 library lacks; save it with gzip, or name the folder of the "
                             "filter's plugin in HDF5_PLUGIN_PATH");
        }
    }
    throw InputError(message);
}

Table StoredArray::numbers(bool transpose) const {
    if (!holds_numbers()) {
        throw InputError(origin_, holds_words() ? " is text, which can only be labels; name another variable"
                                                : " is no array of real numbers; name another variable, or save its "
                                                  "numbers as a plain array");
    }
    require_own_storage();
    ArrayLayout layout{
        .kind = 'f', .bytes = sizeof(double), .big_endian = std::endian::native == std::endian::big, .shape = shape_};
    transpose = transpose && !shape_.empty();
    if (transpose) {
        std::ranges::rotate(layout.shape, layout.shape.end() - 1);
    }
    const Packing packing = unpacks_ ? Packing(id_, origin_) : Packing();
    Slabs slabs(*this, packing, transpose);
    Table data = read_array(slabs, layout);
    // The type that it names is that of the slabs, and not the file's.
    std::string& description = data.decisions.back();
    description.erase(description.rfind(" of "));
    if (const std::string unpacked = packing.description(); !unpacked.empty()) {
        data.decisions.push_back(unpacked);
    }
    return data;
}

std::vector<std::string> StoredArray::words() const {
    if (shape_.empty() || std::ranges::count_if(shape_, [](std::uint64_t size) { return size != 1; }) > 1) {
        throw InputError(origin_, ": labels are one column of words, and this array is not; save it again");
    }
    require_own_storage();
    return read_strings(type_, product_of(shape_), origin_,
                        [&](hid_t type, void* out) { read(type, H5S_ALL, H5S_ALL, out); });
}

std::vector<double> StoredArray::list() const {
    if (!holds_numbers()) {
        throw InputError(origin_, " holds no numbers; copy or save the file again");
    }
    require_own_storage();
    require_memory(product_of(shape_) * sizeof(double), origin_);
    std::vector<double> numbers(shape_.empty() ? 0 : static_cast<std::size_t>(product_of(shape_)));
    if (!numbers.empty()) {
        read(H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, numbers.data());
    }
    return numbers;
}

} // namespace harmonium::hdf5
