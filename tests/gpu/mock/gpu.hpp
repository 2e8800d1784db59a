#pragma once

#include <cstddef>
#include <string>

/// A mock of the CUDA runtime and of cuBLAS, which runs the kernels' real PTX on the host. Nothing runs until someone
/// waits for it or the queue is full, and a kernel faults on any byte outside an allocation. This is what a test can
/// set and see. For a whole program, MOCK_GPU_DEVICES sets the number of devices, and each process that has opened one
/// adds a line of JSON to the file MOCK_GPU_REPORT.
namespace harmonium::mock {

struct Counts {
    /// Calls that hold the host until the device has run its whole queue.
    long waits = 0;
    /// Waits for an event that had not been reached.
    long event_waits = 0;
    long allocations = 0;
    long uploads = 0;
    /// Those of a graph count once, when it is captured.
    long launches = 0;
    long threads = 0;
    long products = 0;
    long captures = 0;
    long replays = 0;
    /// The launches and products of all replays.
    long replayed_nodes = 0;
    /// Of fatbins.
    long loads = 0;
    long cublas_handles = 0;
};

struct Hardware {
    int devices = 1;
    /// Such as 90 for 9.0.
    int capability = 90;
    std::size_t free_bytes = std::size_t{2} << 30U;
};

/// The counts since the last call.
Counts take_counts();
void set_hardware(const Hardware& hardware);
/// Makes the next call of a function fail, by its name.
void fail_next(const std::string& function);

} // namespace harmonium::mock
