#include "reading.hpp"

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("an alignment is bytes that index its alphabet, and a missing letter is NaN") {
    Reading read("alignment", "family.fasta");
    const Table data = read(">a\nAC-U\n>b\nNCGt\n>c\nUUUU\n");
    CHECK(data.rows.compact());
    CHECK(dense(data.rows) == std::vector<float>{1, 2, 0, 4, 0, 2, 3, 4, 4, 4, 4, 4});
    CHECK(data.columns.alphabet == "-ACGU");
    CHECK(data.columns.settled == Settings{{"alphabet", "rna"}, {"format", "fasta"}});
    const std::vector<float> values = dense(read(">a\nA?-\n", {{"missing", "keep"}}).rows);
    CHECK((values[0] == 1 && std::isnan(values[1]) && values[2] == 0));
}

TEST_CASE("a damaged alignment is rows or an error that names the file") {
    CHECK(Reading("alignment", "x.a3m").survive_damage("#A3M#\n>ss_pred\nCCH\n>a\nMKe\nE*\n>>b c\n-X.L\n") > 0);
    CHECK(Reading("alignment", "x.sto")
              .survive_damage("# STOCKHOLM 1.0\na M.\nb Mk\n#=GC RF x.\n\na E\nb -\n#=GC RF x\n//\n") > 0);
}
