#include "host/reading.hpp"

#include <algorithm>
#include <cmath>

using namespace harmonium;
using namespace harmonium::test;

namespace {

using Values = std::vector<float>;
using Words = std::vector<std::string>;

std::string decided(const Table& data) {
    std::string all;
    for (const std::string& decision : data.decisions) {
        all += decision + '\n';
    }
    return all;
}

std::string utf16(std::u16string_view letters, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : letters) {
        bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
        bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
    }
    return bytes;
}

} // namespace

TEST_CASE("a table as people save it gives the rows of a clean one, and says what it decided") {
    const std::vector<std::pair<std::string, std::string>> forms{
        {"1.5,-2,café\n3,0.25,tea\n", "separator: comma"},
        {"1.5,-2,café\n3,0.25,tea", "header: none"},
        {"\xEF\xBB\xBF"
         "1.5,-2,café\r\n3,0.25,tea\r\n",
         "header: none"},
        {"1.5,-2,café\r3,0.25,tea\r", "header: none"},
        {utf16(u"\uFEFFx\ty\tkind\r\n1.5\t-2\tcafé\r\n3\t0.25\ttea\r\n", false), "encoding: UTF-16"},
        {utf16(u"\uFEFF1.5,-2,café\n3,0.25,tea\n", true), "encoding: UTF-16"},
        {"\"x, in \"\"m\"\"\",\"y\nz\",kind\n\"1.5\",\"-2\",\"café\"\n\"3\", \"0.25\" ,tea\n", "header: line 1"},
        {"x;y;kind\n1,5;-2;café\n3;0,25;tea\n", "decimal mark: comma"},
        {"\"1,5\",-2,café\n3,\"0,25\",tea\n", "decimal mark: comma"},
        {"  1,5   -2 café \n3 \t0,25  tea\n", "separator: spaces"},
        {"1.5, \u22122, café\n+3, 2.5D-1, tea\n", "separator: comma"},
        {"400,402,kind\n1.5,-2,café\n3,0.25,tea\n", "header: line 1"},
        {"\"2\",\"1\",\"3\"\n1.5,-2,café\n3,0.25,tea\n", "header: line 1"},
        {",1,2,3\n0,1.5,-2,café\n1,3,0.25,tea\n", "index column: 1"},
        {",2020,2019,7\nrome,1.5,-2,café\noslo,3,0.25,tea\n", "index column: 1"},
        {"\"x\" \"y\" \"kind\"\n\"7\" 1.5 -2 \"café\"\n\"7.1\" 3 0.25 \"tea\"\n", "index column: 1"},
        {"\"5\" \"6\" \"kind\"\n\"7\" 1.5 -2 \"café\"\n\"3\" 3 0.25 \"tea\"\n", "index column: 1"},
        {"x\ty\tkind\n7\t1.5\t-2\tcafé\n3\t3\t0.25\ttea\n", "index column: 1"},
        {"1.5|-2|café\n3|.25|tea\n", "separator: bar"},
        {"Drinks of 2020\nYear,2020\n\nx,y,kind\n1.5,-2,café\n3,0.25,tea\n", "skipped 2 title lines"},
        {"Drinks;;\n;;\nx;y;kind\n1,5;-2;café\n3;0,25;tea\n", "skipped 1 title line"},
        {"sep=;\n1,5;-2;café\n3;0,25;tea\n", "skipped 1 title line"},
        {"# it's \"odd\n1.5,-2,café\n% 9,9,x\n3,0.25,tea\n", "skipped 2 comment lines"},
        {"# x y kind\n1.5e+00 -2.0e+00 café\n3.0e+00 2.5e-01 tea\n", "column names: the comment on line 1"},
        {"\n1.5,-2,café\n,,\n3,0.25,tea\n\n", "skipped 3 empty lines"},
        {"1.5,-2,café,\n3,0.25,tea,\n", "trailing separators"},
        {",1.5,-2,café\n,3,0.25,tea\n", "skipped column 1"},
        {",x,y,kind\n0,1.5,-2,café\n1,3,0.25,tea\n", "index column: 1"},
        {",0,1,2\n0,1.5,-2,café\n1,3,0.25,tea\n", "index column: 1"},
        {"\"\",\"x\",\"y\",\"kind\"\n\"a\",1.5,-2,\"café\"\n\"b\",3,0.25,\"tea\"\n", "index column: 1"},
        {"\"x\" \"y\" \"kind\"\n\"1\" 1.5 -2 \"café\"\n\"2\" 3 0.25 \"tea\"\n", "index column: 1"},
    };
    Reading read("table", "rows.csv");
    for (const auto& form : forms) {
        CAPTURE(form.first);
        const Table data = read(form.first, {{"label", "last"}});
        CHECK(dense(data.rows) == Values{1.5, -2, 3, 0.25});
        CHECK(data.labels == Words{"café", "tea"});
        CHECK_MENTIONS(decided(data), form.second);
        read.survive_damage(form.first, {{"label", "last"}, {"missing", "drop"}}, 60);
    }
}

TEST_CASE("a table's faults are named by row and column, and its doubts by the option that settles them") {
    const std::vector<std::array<std::string, 3>> faults{
        {"1,2,3\n4,5\n6,7,8\n", "row 2, column 3", "has 2 fields"},
        {"1,2\n4,5,6\n6,7,8\n", "row 1, column 3", "has 2 fields"},
        {"1,2\n4,5,6\n7,8\n", "row 2, column 3", "has 3 fields"},
        {"a,b\n1,2\n3,x\n", "row 3, column 2 (\"b\")", "not a number"},
        {"x,2\n3,4\n5,6\n", "row 1, column 1", "header"},
        {"1,2\n?,4\n", "row 2, column 1", "missing"},
        {"NA,NA\n1,2\n", "row 1, column 1", "missing"},
        {"1,2\n3,\n", "row 2, column 2", "missing"},
        {"1,2\n#N/A,4\n", "row 2, column 1", "missing"},
        {"1,2\n3,1e39\n", "row 2, column 2", "float32"},
        {"1,2\n3,4\n5,\"6\n", "row 3, column 2", "quote"},
        {"1.5;2\n3,5;4\n", "row 2, column 1", "decimal"},
        {"1,234\t5\n2,345\t6\n", "thousands", "decimal"},
        {"a,b\n", "no number", "separator"},
        {"# nothing\n", "no rows", "comments"},
    };
    Reading read("table", "rows.csv");
    for (const auto& [content, place, cause] : faults) {
        const std::string message = read.refusal(content);
        CHECK_MENTIONS(message, "rows.csv");
        CHECK_MENTIONS(message, place);
        CHECK_MENTIONS(message, cause);
    }
}

TEST_CASE("a table's options overrule its guesses") {
    Reading read("table", "rows.csv");
    CHECK(dense(read("1,234\t5\n", {{"decimal", "point"}}).rows) == Values{1234, 5});
    CHECK(dense(read("1,234\t1.000,5\n", {{"decimal", "comma"}}).rows) == Values{1.234F, 1000.5});
    CHECK(dense(read("1,5\n2,5\n", {{"decimal", "comma"}}).rows) == Values{1.5, 2.5});
    CHECK(dense(read("2019,2020\n1,2\n", {{"header", "true"}}).rows) == Values{1, 2});
    CHECK(dense(read("2 2\n1 2\n3 4\n", {{"skip", "1"}}).rows) == Values{1, 2, 3, 4});
    CHECK(dense(read(",a\n7,1\n", {{"index", "false"}}).rows) == Values{7, 1});
    CHECK(dense(read("0,1\n0.5,True\n").rows) == Values{0.5, 1});
    CHECK(read("0,1\n0.5,2\n", {{"header", "false"}}).rows.count() == 2);
    CHECK(read("0,1,2\n3,4,5\n").rows.count() == 2);
    CHECK(read("a,1\nb,2\na,3\n").labels == Words{"a", "b", "a"});
    CHECK_MENTIONS(read.refusal("a,1\nb,2\na,3\n", {{"label", "none"}}), "not a number");

    const std::string wide = "row id,y,a,b,c\nx7,6.0,1,2,3\nx8,+6,4,5,6\n";
    const Table data = read(wide, {{"label", "y"}, {"ignore", "row id, 3-4"}});
    CHECK(dense(data.rows) == Values{3, 6});
    CHECK(data.labels == Words{"6", "6"});
    CHECK_MENTIONS(read.refusal(wide, {{"label", "6"}}), "from 1 to 5");
    CHECK_MENTIONS(read.refusal("1,a\n2,?\n", {{"label", "2"}, {"missing", "mean"}}), "label is missing");
    CHECK(std::isnan(dense(read("1,a\n2,?\n", {{"label", "2"}, {"missing", "drop"}}).rows)[1]));
}

TEST_CASE("spaces inside cells separate nothing, and those between numbers do") {
    Reading read("table", "rows.txt");
    for (const char* separator : {"\t", ",", ";", "|"}) {
        const Table data =
            read(text(1, separator, 2, separator, "Class 1000\n", 3, separator, 4, separator, "Class 2000\n"),
                 {{"label", "last"}});
        CHECK(dense(data.rows) == Values{1, 2, 3, 4});
        CHECK(data.labels == Words{"Class 1000", "Class 2000"});
    }
    CHECK(dense(read("1 2\t3\n4 5\t6\n").rows) == Values{1, 2, 3, 4, 5, 6});
    CHECK(dense(read("1,5 a\n2,5 a\n").rows) == Values{1.5, 2.5});
}

TEST_CASE("a first line that may be a row stays one") {
    Reading read("table", "rows.csv");
    CHECK(read("1,2,3,rare\n1.5,2.5,3,b\n2,1,4,b\n").rows.count() == 3);
    const Table doubtful = read("400,402,404\n0.5,0.1,0.3\n0.4,0.2,0.6\n");
    CHECK(doubtful.rows.count() == 3);
    CHECK_MENTIONS(doubtful.warnings.at(0), "header");
    CHECK(read(",1,2\n3,4,5\n6,7,8\n", {{"missing", "drop"}}).rows.width() == 3);
    CHECK(read("My data\n7 1 2\n3 4 5\n").rows.width() == 3);
}

TEST_CASE("a line of units names no column") {
    Reading read("table", "rows.csv");
    for (const char* top : {"a,b,c\n-,-,-\n", "a,b,c\n,kg,m\n", "a,b,c\n[s],[kg],[m]\n", "Body,,Heart\na,b,c\n"}) {
        CHECK(read(text(top, "1,2,3\n4,5,6\n")).columns.names == Words{"a", "b", "c"});
    }
}

TEST_CASE("a label in quotes is text") {
    Reading read("table", "rows.csv");
    const Settings labelled{{"label", "2"}};
    const Table data = read("1,\"1.1\"\n2,\"1.10\"\n3,\"NA\"\n", labelled);
    CHECK(data.labels == Words{"1.1", "1.10", "NA"});
    CHECK(data.warnings.empty());
    CHECK_MENTIONS(read.refusal("1,\"a\"\n2,NA\n", labelled), "label is missing");
    CHECK_MENTIONS(read.refusal("1,\"a\"\n2,\"\"\n", labelled), "label is missing");
    CHECK(std::isnan(dense(read("\"1\",\"a\"\n\"2\",\"NA\"\n", {{"label", "2"}, {"missing", "drop"}}).rows)[1]));
}

TEST_CASE("a file has one encoding throughout") {
    Reading read("table", "rows.csv");
    // Letters straddle the reader's blocks, and the stray byte lies many blocks on.
    std::string valid;
    for (int row = 0; row < 30'000; ++row) {
        valid += "1,é€\n";
    }
    CHECK(std::ranges::count(read(valid).labels, "é€") == 30'000);
    const std::string stray = valid + "2,\xB0\x81\n";
    CHECK_MENTIONS(read.refusal(stray), "line 30001");
    CHECK_MENTIONS(read.refusal(stray, {{"encoding", "utf-8"}}), "line 30001");
    CHECK_MENTIONS(read.refusal("\uFEFF" + stray), "encoding");
    CHECK(read("1,\x82\xA0\n2,\x82\xA0\n", {{"encoding", "Shift_JIS"}}).labels == Words{"あ", "あ"});
    CHECK(read(utf16(u"\uFEFF1,😀\n2,😀", true)).labels == Words{"😀", "😀"});
    const std::u32string_view wide = U"\uFEFF1,😀\n2,😀";
    CHECK(read({reinterpret_cast<const char*>(wide.data()), 4 * wide.size()}).labels == Words{"😀", "😀"});
    CHECK_MENTIONS(read.refusal(utf16(u"\uFEFF1,2\n", false) + "3"), "inside a letter");
}

TEST_CASE("mtx reads every form of a real matrix") {
    Reading read("mtx", "rows.mtx");
    const std::string good =
        "%%MatrixMarket matrix coordinate real general\r\n%\n\n2 3 4\n2 3 -4\n1 1 1\n 1\t3 3e0\n1 1 .5\n";
    CHECK(dense(read(good).rows) == Values{1.5, 0, 3, 0, 0, -4});
    CHECK(dense(read(good, {{"transpose", "true"}}).rows) == Values{1.5, 0, 0, 0, 3, -4});
    CHECK(read.survive_damage(good) > 200);
    for (const auto& [form, values] : std::vector<std::pair<std::string, Values>>{
             {"array integer general\n2 3\n1\n2\n3\n4\n5\n6", {1, 3, 5, 2, 4, 6}},
             {"array real symmetric\n3 3\n1\n2\n3\n4\n5\n6", {1, 2, 3, 2, 4, 5, 3, 5, 6}},
             {"array real skew-symmetric\n3 3\n1\n2\n3", {0, -1, -2, 1, 0, -3, 2, 3, 0}},
             {"Coordinate Pattern Symmetric\n2 2 2\n1 1\n2 1", {1, 1, 1, 0}},
             {"coordinate real general\n3 1 0", {0, 0, 0}}}) {
        CHECK(dense(read("%%MatrixMarket matrix " + form).rows) == values);
    }
    for (const auto& [form, cause] : std::vector<std::pair<std::string, std::string>>{
             {"array complex general\n1 1\n1 2", "complex"},
             {"array real symmetric\n1 2\n1", "square"},
             {"array real general\n1 2\n1", "after 1 of 2"},
             {"array real general\n1 1\n1\n2", "more follows"},
             {"array real general\n1 1\nnan", "missing"},
             {"coordinate real general\n2 2 1\n0 1 5", "line 3: the row"},
             {"coordinate real general\n2000000000 2000000000 0", "memory"}}) {
        CHECK_MENTIONS(read.refusal("%%MatrixMarket matrix " + form), cause);
    }
}

TEST_CASE("random tables come back value for value, across the reader's blocks") {
    Reading read("table", "rows.txt");
    std::mt19937 random(3);
    for (int trial = 0; trial < 24; ++trial) {
        const char separator = ",;\t "[trial % 4];
        const std::string end = std::array{"\n", "\r\n", "\r"}[trial % 3];
        const auto width = 2 + random() % 40;
        Values values(width * (9000 / width));
        std::string content;
        for (std::size_t index = 0; index < values.size(); ++index) {
            values[index] =
                std::ldexp(static_cast<float>(random() % 2'000'001) - 1e6F, static_cast<int>(random() % 80) - 60);
            std::string field = number_text(values[index]);
            std::ranges::replace(field, '.', separator != ',' && trial % 8 < 4 ? ',' : '.');
            content +=
                (random() % 50 == 0 ? '"' + field + '"' : field) + ((index + 1) % width == 0 ? end : text(separator));
        }
        CAPTURE(trial);
        const Table data =
            read(trial % 5 == 0 ? utf16(u"\uFEFF" + std::u16string(content.begin(), content.end()), false) : content);
        CHECK(data.rows.width() == width);
        CHECK((dense(data.rows) == values));
        CHECK(decided(data).find("skipped") == std::string::npos);
    }
}

TEST_CASE("libsvm fills in the zeros, up to the width of the training rows") {
    Reading read("libsvm", "rows.svm");
    const std::string good = "# made by hand\n+1 qid:4 3:2 1:0.5 # why\r\n-1\n1.0 2:-1e1\n";
    const Table data = read(good);
    CHECK(dense(data.rows) == Values{0.5, 0, 2, 0, 0, 0, 0, -10, 0});
    CHECK(data.labels == Words{"1", "-1", "1"});
    CHECK(read(good, {}, 5).rows.width() == 5);
    CHECK(read(good, {{"width", "4"}}).rows.width() == 4);
    CHECK(dense(read("0:1 2:3\n", {{"first_index", "0"}}).rows) == Values{1, 0, 3});
    CHECK_MENTIONS(read.refusal(good, {}, 2), "data.width set to 3");
    CHECK(dense(read("1 2:3\n1 0:1\n").rows) == Values{0, 0, 3, 1, 0, 0});
    CHECK_MENTIONS(read.refusal("1 0:1\n", {{"first_index", "1"}}), "first_index");
    CHECK_MENTIONS(read.refusal("1 1:1\n", {{"first_index", "2"}}), "auto, 0, 1");
    CHECK_MENTIONS(read.refusal("1 1:1\n1 2:x\n"), "row 2, index 2");
    CHECK_MENTIONS(read.refusal("1 1:1 4:?\n"), "row 1, index 4: the value is missing");
    CHECK_MENTIONS(read.refusal("1 2:1 2:3\n"), "twice");
    CHECK_MENTIONS(read.refusal("1 1:1\n2:1\n"), "only some rows");
    CHECK(read.survive_damage(good) > 40);
}
