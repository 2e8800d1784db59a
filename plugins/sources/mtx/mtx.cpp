#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>
#include <harmonium/toolkit/binary_array.hpp>
#include <harmonium/toolkit/sparse_array.hpp>
#include <limits>

using namespace harmonium;

namespace {

constexpr std::string_view banner = "%%matrixmarket";

std::string lower_case(std::string_view letters) {
    std::string lower(letters);
    std::ranges::transform(lower, lower.begin(),
                           [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; });
    return lower;
}

class Reader {
  public:
    explicit Reader(const Options& options) : options_(options), file_(options) {
        read_banner();
        read_sizes();
    }

    int height() const { return height_; }

    Table read(bool transpose) {
        transpose_ = transpose;
        SparseArray array(transpose_ ? width_ : height_, transpose_ ? height_ : width_, file_.path());
        read_entries(array);
        Table data = std::move(array).finish();
        data.decisions = {text("matrix: ", height_, " x ", width_, ", ", form_)};
        return data;
    }

  private:
    /// Moves to the next line that is neither empty nor, once the banner is read, a comment.
    bool next_line() {
        constexpr std::size_t most_words = 6;
        while (const std::optional<std::string_view> line = file_.next()) {
            words_.clear();
            for (std::string_view rest = trimmed(*line); !rest.empty() && words_.size() < most_words;) {
                words_.push_back(trimmed(rest.substr(0, rest.find_first_of(" \t"))));
                rest = trimmed(rest.substr(words_.back().size()));
            }
            if (!words_.empty() && (form_.empty() || !words_[0].starts_with('%'))) {
                return true;
            }
        }
        return false;
    }

    void read_banner() {
        if (!next_line() || words_.size() != 5 || lower_case(words_[0]) != banner ||
            lower_case(words_[1]) != "matrix") {
            throw error("a Matrix Market file begins as in \"%%MatrixMarket matrix coordinate real general\"; mend the "
                        "line, or name another reader with `type`");
        }
        const std::string format = one_of(2, "coordinate array");
        const std::string field = one_of(3, "real double integer unsigned-integer pattern");
        const std::string symmetry = one_of(4, "general symmetric skew-symmetric");
        sparse_ = format == "coordinate";
        pattern_ = sparse_ && field == "pattern";
        if (symmetry != "general") {
            mirror_ = symmetry == "symmetric" ? 1 : -1;
        }
        form_ = text(format, " ", field, " ", symmetry);
    }

    std::string one_of(int index, std::string_view choices) const {
        std::string word = lower_case(words_[index]);
        if (text(" ", choices, " ").find(text(" ", word, " ")) == std::string::npos) {
            throw error(in_quotes(words_[index]), " cannot be read; save the matrix as one of: ", choices);
        }
        return word;
    }

    void read_sizes() {
        constexpr double most = std::numeric_limits<int>::max();
        if (!next_line() || words_.size() != (sparse_ ? 3 : 2)) {
            throw error("the numbers of rows", sparse_ ? ", columns and entries" : " and columns",
                        " belong here; mend the line");
        }
        height_ = static_cast<int>(whole(0, 1, most, "the number of rows"));
        width_ = static_cast<int>(whole(1, 1, most, "the number of columns"));
        if (mirror_ != 0 && height_ != width_) {
            throw error("a symmetric matrix is square, and this one is not; mend the sizes or the banner");
        }
        const std::int64_t cells = std::int64_t{height_} * (width_ + std::int64_t{mirror_}) / (mirror_ == 0 ? 1 : 2);
        promised_ = sparse_ ? whole(2, 0, 1e15, "the number of entries") : cells;
    }

    void read_entries(SparseArray& array) {
        const std::size_t fields = (sparse_ ? 2 : 0) + (pattern_ ? 0 : 1);
        // A dense matrix lies column by column, and a symmetric one has only its lower triangle.
        const auto top_of = [&](int col) { return mirror_ == 0 ? 0 : col + (mirror_ < 0 ? 1 : 0); };
        int col = 0;
        int row = top_of(col);
        for (std::int64_t seen = 0; seen < promised_; ++seen) {
            if (!next_line()) {
                throw error("the file ends after ", seen, " of ", promised_, " entries; copy or save it again");
            }
            if (words_.size() != fields) {
                throw error("an entry of this matrix (", form_, ") has ", fields, " fields; mend the line");
            }
            if (sparse_) {
                row = static_cast<int>(whole(0, 1, height_, "the row")) - 1;
                col = static_cast<int>(whole(1, 1, width_, "the column")) - 1;
            } else if (row == height_) {
                row = top_of(++col);
            }
            add(array, row++, col, pattern_ ? 1 : value_of(words_.back()));
        }
        if (next_line()) {
            throw error("more follows the ", promised_, " entries that the sizes promise; mend the sizes");
        }
    }

    void add(SparseArray& array, int row, int col, double value) const {
        if (transpose_) {
            std::swap(row, col);
        }
        array.add(row, col, value);
        if (mirror_ != 0 && row != col) {
            array.add(col, row, mirror_ * value);
        }
    }

    std::int64_t whole(int index, double least, double most, std::string_view what) const {
        const double number = parse_number(words_[index]).value_or(NAN);
        if (number >= least && number <= most && number == std::floor(number)) {
            return static_cast<std::int64_t>(number);
        }
        throw error(what, " is ", in_quotes(words_[index]), ", and no whole number from ", least, " to ",
                    static_cast<std::int64_t>(most), "; mend it");
    }

    double value_of(std::string_view word) const {
        if (const double value = parse_number(word).value_or(NAN); std::isfinite(static_cast<float>(value))) {
            return value;
        }
        if (!marks_missing(word)) {
            throw error(in_quotes(word), " is not a number that float32 can hold; mend it");
        }
        if (options_.text("missing") == "error") {
            throw error("the value is missing (", in_quotes(word), "); fill it in, or set ", options_.path("missing"),
                        " to drop or mean");
        }
        return NAN;
    }

    template <class... Parts> InputError error(const Parts&... parts) const {
        return InputError(file_.path(), ": line ", file_.line_number(), ": ", parts...);
    }

    const Options& options_;
    TextFile file_;
    bool transpose_ = false;
    std::vector<std::string_view> words_;
    std::string form_;
    bool sparse_ = true;
    bool pattern_ = false;
    /// The factor between an entry and its mirror image; 0 if the file holds both.
    int mirror_ = 0;
    int height_ = 0;
    int width_ = 0;
    std::int64_t promised_ = 0;
};

class Mtx final : public Source {
  public:
    static constexpr auto name = "mtx";
    static constexpr auto summary = "A sparse or dense matrix in the Matrix Market format";
    static constexpr std::array options{
        file_option,
        Option::flag("transpose", false, "each column is an example"),
    };

    explicit Mtx(const Context& context) : options_(context.options), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        const std::string letters = lower_case(as_text(head));
        if (letters.find(banner) == letters.find_first_not_of(" \t\r\n") && letters.find(banner) != std::string::npos) {
            return Match::certain;
        }
        return extension == ".mtx" ? Match::likely : Match::no;
    }

    Table read(ReadRequest& request) override {
        Reader reader(options_);
        const bool transpose = is_transposed(options_, request, reader.height(), host_);
        Table data = reader.read(transpose);
        data.columns.settled["transpose"] = transpose ? "true" : "false";
        return data;
    }

  private:
    Options options_;
    Host& host_;
};

} // namespace

HARMONIUM_PLUGIN(Mtx)
