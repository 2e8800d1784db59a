#include "operations.hpp"

#include "ptx.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <harmonium/core/error.hpp>
#include <limits>
#include <map>

namespace harmonium::mock {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
using Table = std::map<std::string, Operation>;

template <class T>
using Stored = std::conditional_t<(sizeof(T) >= 4), T, std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>;

template <class T> constexpr int bits = 8 * sizeof(T);

template <class T> std::string type_name() {
    return text(std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "s" : "u", bits<T>);
}

template <class T> const Lanes<Stored<T>>& input(const Instruction& instruction, std::size_t index) {
    return *static_cast<const Lanes<Stored<T>>*>(instruction.in[index]);
}

/// A result may share its register with an operand, but then each thread's lie in the same place.
template <class Function, class Result, class... Operands>
void run_in_lanes(const Instruction& instruction, const Warp& /*warp*/) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        const std::tuple operands{input<Operands>(instruction, Index).data()...};
        auto* out = static_cast<Stored<Result>*>(instruction.out);
#pragma omp simd
        for (int lane = 0; lane < warp_size; ++lane) {
            // NOLINTNEXTLINE(bugprone-signed-char-misuse): a signed byte keeps its sign.
            out[lane] = static_cast<Result>(Function()(static_cast<Operands>(std::get<Index>(operands)[lane])...));
        }
    }(std::index_sequence_for<Operands...>());
}

template <class Result, class... Operands, class Function>
void define(Table& table, const std::string& opcode, Function /*function*/) {
    table[opcode] = {
        run_in_lanes<Function, Result, Operands...>, sizeof(Stored<Result>), {sizeof(Stored<Operands>)...}};
}

/// Where the active threads' values lie, from one origin. The others get the place of an active one.
struct Places {
    std::byte* origin;
    Lanes<uint64_t> offsets;
};

Places places_of(const Instruction& instruction, const Warp& warp, std::size_t bytes) {
    const Lanes<uint64_t>& addresses = input<uint64_t>(instruction, 0);
    const uint64_t first = addresses[std::countr_zero(warp.active)];
    const uint64_t start = (first + instruction.offset) & ~Memory::largest_block;
    const std::span<std::byte> block = warp.memory.block_at(start);
    const uint64_t shift = instruction.offset - start;
    const uint64_t last = block.size() - bytes;
    const uint64_t active = warp.active;
    Places places;
    places.origin = block.data();
    uint64_t outside = 0;
    uint64_t all = 0;
#pragma omp simd reduction(| : outside, all)
    for (uint64_t lane = 0; lane < warp_size; ++lane) {
        const uint64_t own = addresses[lane];
        const uint64_t place = ((active >> lane & 1U) != 0 ? own : first) + shift;
        places.offsets[lane] = place;
        outside |= place | (last - place);
        all |= place;
    }
    if ((all & (instruction.alignment - 1U)) != 0) {
        throw RunError("an address is no multiple of ", instruction.alignment);
    }
    if (static_cast<int64_t>(outside) < 0) {
        // The threads go to several blocks, or one of them to none.
        for (uint64_t& place : places.offsets) {
            place = reinterpret_cast<uint64_t>(warp.memory.reach(start + place, bytes)) -
                    reinterpret_cast<uint64_t>(places.origin);
        }
    }
    return places;
}

template <class T> T read(const std::byte* place) {
    T value;
    std::memcpy(&value, place, sizeof(T));
    return value;
}

template <class T> void load(const Instruction& instruction, const Warp& warp) {
    const Places places = places_of(instruction, warp, sizeof(T));
    std::ranges::transform(places.offsets, static_cast<Stored<T>*>(instruction.out),
                           [&](uint64_t offset) { return read<T>(places.origin + static_cast<int64_t>(offset)); });
}

template <class T> void load_parameter(const Instruction& instruction, const Warp& warp) {
    static_cast<Lanes<Stored<T>>*>(instruction.out)->fill(read<T>(warp.parameters + instruction.offset));
}

template <class T> void store(const Instruction& instruction, const Warp& warp) {
    const Places places = places_of(instruction, warp, sizeof(T));
    const Lanes<Stored<T>>& values = input<T>(instruction, 1);
    for (Mask left = warp.active; left != 0; left &= left - 1) {
        const int lane = std::countr_zero(left);
        const auto value = static_cast<T>(values[lane]);
        std::memcpy(places.origin + static_cast<int64_t>(places.offsets[lane]), &value, sizeof(T));
    }
}

void shuffle_butterfly(const Instruction& instruction, const Warp& /*warp*/) {
    if (input<uint32_t>(instruction, 2)[0] != warp_size - 1 || input<Mask>(instruction, 3)[0] != ~Mask{0}) {
        throw RunError("the mock shuffles only whole warps");
    }
    const Lanes<uint32_t> values = input<uint32_t>(instruction, 0);
    const Lanes<uint32_t>& distances = input<uint32_t>(instruction, 1);
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
        static_cast<uint32_t*>(instruction.out)[lane] = values[(lane ^ distances[lane]) % warp_size];
    }
}

/// Under the name of `Named`, for what moves the bits of a T and does not read them.
template <class Named, class T> void define_moves(Table& table) {
    const std::string type = type_name<Named>();
    constexpr int width = sizeof(Stored<T>);
    table["ld." + type] = {load<T>, width, {8}};
    table["ld.param." + type] = {load_parameter<T>, width, {}};
    table["st." + type] = {store<T>, 0, {8, width}};
    define<T, T>(table, "mov." + type, std::identity());
    define<T, T, T, uint32_t>(table, "selp." + type,
                              [](T yes, T no, uint32_t condition) { return condition != 0 ? yes : no; });
}

template <class T> void define_comparisons(Table& table) {
    const std::string type = type_name<T>();
    define<uint32_t, T, T>(table, "setp.eq." + type, std::equal_to());
    define<uint32_t, T, T>(table, "setp.ne." + type,
                           [](T a, T b) { return std::is_integral_v<T> ? a != b : a < b || a > b; });
    define<uint32_t, T, T>(table, "setp.lt." + type, std::less());
    define<uint32_t, T, T>(table, "setp.le." + type, std::less_equal());
    define<uint32_t, T, T>(table, "setp.gt." + type, std::greater());
    define<uint32_t, T, T>(table, "setp.ge." + type, std::greater_equal());
}

/// Those that wrap around alike for either sign.
template <class Signed> void define_wrapping(Table& table) {
    using T = std::make_unsigned_t<Signed>;
    using Wide = Stored<T>;
    for (const std::string& type : {type_name<Signed>(), type_name<T>()}) {
        define<T, T, T>(table, "add." + type, std::plus<Wide>());
        define<T, T, T>(table, "sub." + type, std::minus<Wide>());
        define<T, T, T>(table, "mul.lo." + type, std::multiplies<Wide>());
        define<T, T, T, T>(table, "mad.lo." + type, [](Wide a, Wide b, Wide c) { return a * b + c; });
        define<T, T>(table, "neg." + type, std::negate<Wide>());
    }
    const std::string type = type_name<T>();
    define<T, T, T>(table, "and." + type, std::bit_and<Wide>());
    define<T, T, T>(table, "or." + type, std::bit_or<Wide>());
    define<T, T, T>(table, "xor." + type, std::bit_xor<Wide>());
    define<T, T>(table, "not." + type, std::bit_not<Wide>());
    define<T, T, uint32_t>(table, "shl." + type,
                           [](Wide a, Wide by) { return by < bits<T> ? a << (by % bits<T>) : 0; });
}

/// Threads that are not active divide too, so no operands may trap.
template <class T> T quotient(T a, T b) {
    if constexpr (sizeof(T) < 8) {
        // A double's quotient is never rounded up to a whole number here, and it vectorises.
        const double exact = static_cast<double>(a) / static_cast<double>(b != 0 ? b : 1);
        return static_cast<T>(std::min<double>(exact, std::numeric_limits<T>::max()));
    } else {
        return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? static_cast<T>(0 - static_cast<uint64_t>(a)) : a / b;
    }
}

template <class T> void define_integer(Table& table) {
    using Unsigned = Stored<std::make_unsigned_t<T>>;
    const std::string type = type_name<T>();
    define_moves<T, T>(table);
    define_comparisons<T>(table);
    define<T, T, T>(table, "min." + type, [](T a, T b) { return a < b ? a : b; });
    define<T, T, T>(table, "max." + type, [](T a, T b) { return a > b ? a : b; });
    define<T, T, T>(table, "div." + type, [](T a, T b) { return quotient(a, b); });
    define<T, T, T>(table, "rem." + type,
                    [](T a, T b) { return Unsigned(a) - Unsigned(quotient(a, b)) * Unsigned(b); });
    define<T, T, uint32_t>(table, "shr." + type, [](Stored<T> a, Unsigned by) {
        const Stored<T> shifted = a >> (by < bits<T> ? by : bits<T> - 1);
        return by < bits<T> || std::is_signed_v<T> ? shifted : 0;
    });
}

template <class T, class Wide> void define_widening(Table& table) {
    define<Wide, T, T>(table, "mul.wide." + type_name<T>(), std::multiplies<Wide>());
    define<T, T, T>(table, "mul.hi." + type_name<T>(), [](Wide a, Wide b) { return a * b >> bits<T>; });
}

/// A conversion of a real number saturates, and NaN gives 0.
template <class To, class From> To truncated(From value) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
        return Limits::max();
    }
    return value > static_cast<From>(Limits::min()) ? static_cast<To>(value) : std::isnan(value) ? 0 : Limits::min();
}

template <class To, class From> void define_conversion(Table& table) {
    const std::string types = text(type_name<To>(), ".", type_name<From>());
    if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
        define<To, From>(table, "cvt.rzi." + types, [](From value) { return truncated<To>(value); });
    } else {
        define<To, From>(table, "cvt." + types, std::identity());
    }
}

template <class From, class... To> void define_conversions_from(Table& table) {
    (define_conversion<To, From>(table), ...);
}

template <class... Types> void define_conversions(Table& table) {
    (define_conversions_from<Types, Types...>(table), ...);
}

template <class T, class Bits> void define_real(Table& table) {
    const std::string type = type_name<T>();
    define_moves<T, Bits>(table);
    define_comparisons<T>(table);
    define<uint32_t, T, T>(table, "setp.equ." + type, [](T a, T b) { return !(a < b) && !(a > b); });
    define<uint32_t, T, T>(table, "setp.neu." + type, std::not_equal_to());
    define<uint32_t, T, T>(table, "setp.ltu." + type, [](T a, T b) { return !(a >= b); });
    define<uint32_t, T, T>(table, "setp.leu." + type, [](T a, T b) { return !(a > b); });
    define<uint32_t, T, T>(table, "setp.gtu." + type, [](T a, T b) { return !(a <= b); });
    define<uint32_t, T, T>(table, "setp.geu." + type, [](T a, T b) { return !(a < b); });
    define<uint32_t, T, T>(table, "setp.nan." + type, [](T a, T b) { return std::isunordered(a, b); });
    define<uint32_t, T, T>(table, "setp.num." + type, [](T a, T b) { return !std::isunordered(a, b); });
    define<T, T, T>(table, "add." + type, std::plus());
    define<T, T, T>(table, "sub." + type, std::minus());
    define<T, T, T>(table, "mul." + type, std::multiplies());
    define<T, T, T>(table, "div." + type, std::divides());
    define<T, T, T, T>(table, "fma." + type, [](T a, T b, T c) { return std::fma(a, b, c); });
    define<T, T, T>(table, "min." + type, [](T a, T b) { return std::fmin(a, b); });
    define<T, T, T>(table, "max." + type, [](T a, T b) { return std::fmax(a, b); });
    define<T, T, T>(table, "copysign." + type, [](T sign, T size) { return std::copysign(size, sign); });
    define<T, T>(table, "neg." + type, std::negate());
    define<T, T>(table, "abs." + type, [](T a) { return std::abs(a); });
    define<T, T>(table, "rcp." + type, [](T a) { return 1 / a; });
    define<T, T>(table, "sqrt." + type, [](T a) { return std::sqrt(a); });
}

Table all_operations() {
    Table table;
    define_moves<int8_t, int8_t>(table);
    define_moves<uint8_t, uint8_t>(table);
    define_integer<int16_t>(table);
    define_integer<uint16_t>(table);
    define_integer<int32_t>(table);
    define_integer<uint32_t>(table);
    define_integer<int64_t>(table);
    define_integer<uint64_t>(table);
    define_wrapping<int16_t>(table);
    define_wrapping<int32_t>(table);
    define_wrapping<int64_t>(table);
    define_widening<uint16_t, uint32_t>(table);
    define_widening<int32_t, int64_t>(table);
    define_widening<uint32_t, uint64_t>(table);
    define_real<float, uint32_t>(table);
    define_real<double, uint64_t>(table);
    define_conversions<uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float, double>(table);

    for (const std::string name : {"and", "or", "xor"}) {
        table[name + ".pred"] = table.at(name + ".u32");
    }
    define<uint32_t, uint32_t>(table, "mov.pred", [](uint32_t a) { return a != 0; });
    define<uint32_t, uint32_t>(table, "not.pred", [](uint32_t a) { return a == 0; });
    define<uint32_t, uint32_t>(table, "clz.u32", [](uint32_t a) {
        return a == 0 ? 32 : 1054 - (std::bit_cast<uint64_t>(static_cast<double>(a)) >> 52U);
    });
    // `mov` with a pair in braces.
    define<uint64_t, uint32_t, uint32_t>(table, "pack", [](uint64_t low, uint64_t high) { return high << 32U | low; });
    define<uint32_t, uint64_t>(table, "high", [](uint64_t both) { return both >> 32U; });
    table["shfl.sync.bfly.u32"] = {shuffle_butterfly, 4, {4, 4, 4, 4}};
    return table;
}

} // namespace

// To round to the nearest is all that the host does, and a type of plain bits acts as an unsigned one.
const Operation& operation(const std::string& opcode) {
    static const Table table = all_operations();
    std::string key;
    for (std::string part : split(opcode, ".")) {
        if (part == "b8" || part == "b16" || part == "b32" || part == "b64") {
            part.front() = 'u';
        }
        key += part == "rn" ? "" : text(key.empty() ? "" : ".", part);
    }
    const auto found = table.find(key);
    if (found == table.end()) {
        throw RunError("the mock lacks the instruction ", opcode, "; add it to tests/gpu/mock/operations.cpp");
    }
    return found->second;
}

} // namespace harmonium::mock
