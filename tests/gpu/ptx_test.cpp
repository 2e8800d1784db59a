// The mock's interpreter on PTX whose result is known, and that it faults where a device would.
#include "mock/program.hpp"
#include "support/fixtures.hpp"

#include <cstring>

namespace {

using Words = std::vector<std::int32_t>;

/// Runs a block of 32 threads. Each has its number in %r0, and in %rd0 the address of its own word of the result.
Words run_ptx(const std::string& body, int words = 32) {
    using namespace harmonium::mock;
    const Function function = entry_points(R"(.visible .entry kernel(.param .u64 out) {
        .reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %rd<4>; .reg .f32 %f<4>;
        ld.param.u64 %rd1, [out]; mov.u32 %r0, %tid.x; mul.wide.u32 %rd2, %r0, 4; add.s64 %rd0, %rd1, %rd2;
        )" + body + "\nret; }")
                                  .at(0);
    Memory memory;
    const std::array<std::uint64_t, 2> parameters{memory.allocate(words * sizeof(std::int32_t))};
    Program(function, memory).run(1, 32, std::as_bytes(std::span(parameters)));
    Words result(words);
    std::memcpy(result.data(), memory.reach(parameters[0], 1), words * sizeof(std::int32_t));
    return result;
}

/// What an instruction leaves in %r1.
std::int32_t result_of(const std::string& instruction) {
    return run_ptx(instruction + "; st.u32 [%rd0], %r1;").front();
}

} // namespace

TEST_CASE("threads that part in a loop keep their own registers, and meet again for a shuffle") {
    const Words found = run_ptx(R"(
        mov.u32 %r1, 0; mov.u32 %r2, 0; bra.uni $test;
        $meet: shfl.sync.bfly.b32 %r3|%p2, %r1, 5, 31, -1; st.global.u32 [%rd0], %r3; ret;
        $loop: add.s32 %r2, %r2, 1; add.s32 %r1, %r1, %r2;
        $test: setp.lt.s32 %p1, %r2, %r0; @!%p1 bra $meet; bra.uni $loop;)");
    for (int thread = 0; thread < 32; ++thread) {
        CHECK(found[thread] == (thread ^ 5) * ((thread ^ 5) + 1) / 2);
    }
}

TEST_CASE("each thread has local memory of its own") {
    const Words found = run_ptx(R"(.local .align 4 .b8 depot[8]; mov.u64 %rd3, depot;
        st.local.v2.u32 [%rd3], {7, %r0}; ld.local.u32 %r1, [%rd3+4]; st.u32 [%rd0], %r1;)");
    CHECK(found[0] == 0);
    CHECK(found[31] == 31);
}

TEST_CASE("instructions keep to PTX where C++ differs or is undefined") {
    CHECK(result_of("shl.b32 %r1, 1, 32") == 0);
    CHECK(result_of("shr.s32 %r1, -8, 40") == -1);
    CHECK(result_of("shr.u32 %r1, -8, 40") == 0);
    CHECK(result_of("div.s32 %r1, -7, 2") == -3);
    CHECK(result_of("rem.s32 %r1, -7, 2") == -1);
    CHECK(result_of("div.u32 %r1, 4294967294, 4294967295") == 0);
    CHECK(result_of("mul.hi.s32 %r1, -1, 2") == -1);
    CHECK(result_of("clz.b32 %r1, 5") == 29);
    CHECK(result_of("cvt.rzi.s32.f32 %r1, 0f7F800000") == 2'147'483'647);
    CHECK(result_of("cvt.rzi.s32.f32 %r1, 0f7FC00000") == 0);
    CHECK(result_of("setp.ne.f32 %p1, 0f7FC00000, 0f00000000; selp.u32 %r1, 1, 0, %p1") == 0);
    CHECK(result_of("setp.geu.f32 %p1, 0f7FC00000, 0f00000000; selp.u32 %r1, 1, 0, %p1") == 1);
    CHECK(result_of("st.u32 [%rd0], -2; ld.s32 %rd3, [%rd0]; mov.b64 {_, %r1}, %rd3") == -1);
}

TEST_CASE("the mock faults outside a block, off the alignment, at a broken shuffle and at what it lacks") {
    const auto check_fault = [](const std::string& body, int words, const char* message) {
        CHECK_THROWS_WITH_AS(run_ptx(body, words), doctest::Contains(message), harmonium::RunError);
    };
    check_fault("ld.u32 %r1, [%rd0];", 31, "4 bytes at 124 lie outside their block of 124");
    check_fault("st.u32 [%rd0+-4], 1;", 32, "outside");
    check_fault("ld.v2.u32 {%r1, %r2}, [%rd0];", 40, "no multiple of 8");
    check_fault("setp.eq.s32 %p1, %r0, 3; @%p1 ret; shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1;", 32, "never come");
    check_fault("sin.approx.f32 %f1, %f2;", 32, "lacks the instruction sin.approx.f32");
}
