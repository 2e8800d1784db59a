#pragma once

#include "support/fixtures.hpp"

#include <harmonium/source.hpp>
#include <random>

namespace harmonium::test {

/// Gives one reader files with any content.
class Reading {
  public:
    Reading(std::string type, std::string name) : type_(std::move(type)), name_(std::move(name)) {}

    Table operator()(std::string_view content, Settings settings = {}, int width = 0) {
        settings.insert_or_assign("file", scratch_.write(name_, content));
        ReadRequest request{
            .split = "train", .random = Random(1, "own"), .shared = Random(1, "shared"), .width = width};
        return session_.create<Source>(type_, settings)->read(request);
    }

    std::string refusal(std::string_view content, const Settings& settings = {}, int width = 0) {
        return test::refusal([&] { (*this)(content, settings, width); });
    }

    /// Cuts and changes a good file at random. Each result must be rows with their labels, or an InputError that
    /// names the file. Gives the number of refusals.
    int survive_damage(const std::string& good, const Settings& settings = {}, int trials = 400) {
        constexpr std::string_view telling = "0123456789,;:.-e\" \t\r\n#(),\x7F\x80\xFF";
        (*this)(good, settings);
        std::mt19937 random(7);
        int refused = 0;
        for (int trial = 0; trial < trials; ++trial) {
            std::string content = good;
            for (int change = 0; change <= trial % 3 && !content.empty(); ++change) {
                const std::size_t at = random() % content.size();
                const char letter =
                    random() % 2 == 0 ? telling[random() % telling.size()] : static_cast<char>(random());
                const std::array<std::size_t, 6> removed{content.size(), 0, 1 + random() % 4, 1, 1, 1};
                const std::size_t kind = random() % removed.size();
                content.replace(at, removed[kind], kind == 0 || kind == 2 ? 0 : 1, letter);
            }
            CAPTURE(trial);
            try {
                const Table data = (*this)(content, settings);
                REQUIRE((data.labels.empty() || std::ssize(data.labels) == data.rows.count()));
            } catch (const InputError& error) {
                CHECK_MENTIONS(error.what(), name_);
                ++refused;
            }
        }
        return refused;
    }

  private:
    std::string type_;
    std::string name_;
    Scratch scratch_;
    Session session_ = make_session(1);
};

} // namespace harmonium::test
