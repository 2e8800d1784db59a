#include "engine/run/metrics.hpp"

#include "engine/io/safetensors.hpp"
#include "engine/io/tables.hpp"

#include <cmath>

namespace harmonium {
namespace {

std::vector<std::string> columns() { return {"layer", "epoch", "update", "seconds", "split", "estimator", "value"}; }

} // namespace

Metrics::Metrics() : csv_(csv_line(columns())) {}

void Metrics::add(const Moment& moment, const std::string& split, const std::string& name, const Result& result) {
    for (const auto& [field, value] : result.numbers) {
        csv_ += csv_line({moment.layer, text(moment.epoch), text(moment.update),
                          text(std::round(moment.seconds * 1e6) / 1e6), split,
                          field == "value" ? name : text(name, ".", field), text(value)});
    }
}

void Metrics::state(State& state) {
    constexpr std::size_t longest_kept = 16U << 10U;
    const bool is_long = state.is_restoring() ? state.has("size") : csv_.size() > longest_kept;
    const std::string kept = is_long ? csv_line(columns()) : csv_;
    std::vector<std::uint8_t> bytes(kept.begin(), kept.end());
    state.field("csv", bytes);
    std::uint64_t size = is_long ? csv_.size() : 0;
    std::uint64_t sum = checksum(csv_.data(), size);
    if (is_long) {
        state.field("size", size);
        state.field("checksum", sum);
    }
    if (state.is_restoring()) {
        csv_.assign(bytes.begin(), bytes.end());
        left_out_size_ = size;
        left_out_checksum_ = sum;
    }
}

bool Metrics::recover(std::string_view written) {
    if (left_out_size_ == 0) {
        return true;
    }
    if (written.size() < left_out_size_ || checksum(written.data(), left_out_size_) != left_out_checksum_) {
        return false;
    }
    csv_ = written.substr(0, left_out_size_);
    return true;
}

std::vector<Metric> parse_metrics(const std::string& csv, const std::string& file) {
    const TextTable table = parse_csv(csv);
    std::vector<Metric> metrics;
    for (std::size_t line = 1; line < table.size(); ++line) {
        const std::vector<std::string>& cells = table[line];
        try {
            metrics.push_back({{cells.at(0), std::stoi(cells.at(1)), std::stoll(cells.at(2)), std::stod(cells.at(3))},
                               cells.at(4),
                               cells.at(5),
                               std::strtod(cells.at(6).c_str(), nullptr)});
        } catch (const std::logic_error&) {
            throw InputError(
                file, ": line ", line + 1,
                " is not as Harmonium wrote it; remove the file, and `harmonium train --resume` writes it again");
        }
    }
    return metrics;
}

} // namespace harmonium
