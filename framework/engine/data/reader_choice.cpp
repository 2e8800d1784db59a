#include "engine/data/reader_choice.hpp"

#include "engine/data/former_encoding.hpp"
#include "engine/data/unread_formats.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>

namespace harmonium {
namespace {

struct Claim {
    std::string reader{};
    Match match = Match::no;
};

Claim surest_claim(Session& session, const std::string& extension, const std::string& head) {
    Claim best;
    for (const Entry& entry : session.registry().list(Kind::source)) {
        if (const auto match = static_cast<Match>(entry.descriptor->recognise(extension, head)); match > best.match) {
            best = {entry.name(), match};
        }
    }
    return best;
}

} // namespace

std::string reader_for(Session& session, const std::filesystem::path& file, const Node& source) {
    InputFile input(file.string());
    std::string head(4096, 0);
    head.resize(input.read_some(head.data(), head.size()));
    if (head.empty()) {
        throw InputError(file.string(), ": the file is empty; copy or save it again");
    }
    const std::filesystem::path name = boost::to_lower_copy(file.filename().string());
    const std::string extension = (name.extension() == ".gz" ? name.stem() : name).extension().string();
    const bool is_former = source.at("rules").value == "0.2";
    Claim claim = surest_claim(session, extension, head);
    if (claim.match == Match::no && marked_encoding(head).empty()) {
        const Node& given = source.at("encoding");
        const std::string encoding = given.value.empty() && is_former ? former_encoding(file.string()) : given.value;
        if (!encoding.empty() && encoding != TextFile::lossy_windows) {
            std::string letters = at_place(given.path, [&] { return to_utf8(head, encoding); });
            claim = surest_claim(session, extension, letters);
            head = claim.match == Match::no ? head : letters;
        }
    }
    const std::string type = text(source.path, ".type");
    if (claim.match <= Match::last_resort && !is_former) {
        if (const std::string refusal = unread_format(file, input.gzipped(), extension, head); !refusal.empty()) {
            throw InputError(
                file.string(), ": ", refusal,
                claim.match == Match::no ? "" : text("\nIf it is no such file, set ", type, " to ", claim.reader, "."));
        }
    }
    if (claim.match == Match::no) {
        const auto odd = std::ranges::find_if(head, [](unsigned char byte) { return byte < '\t'; });
        throw InputError(
            file.string(), ": no reader knows this format, and line ", std::count(head.begin(), odd, '\n') + 1,
            " has bytes that are no text in UTF-8; set data.encoding if it is text in UTF-16LE or the like, or ", type,
            " to one of the sources that `harmonium plugins` lists");
    }
    return claim.reader;
}

} // namespace harmonium
