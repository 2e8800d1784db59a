#include <algorithm>
#include <harmonium/executor.hpp>
#include <mpi.h>
#include <thread>

using namespace harmonium;

/// Rank 0 hands a task to each rank that is free, itself included. MPI ends the whole program on any
/// error of its own. Every rank polls, since a blocking receive would spin on a core that a job needs.
class Mpi final : public Executor {
  public:
    static constexpr auto name = "mpi";
    static constexpr auto summary = "Hands jobs to MPI ranks as they come free; all ranks must see the same files";

    explicit Mpi(const Context& context) : host_(context.host) {
        MPI_Init(nullptr, nullptr);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
        MPI_Comm machine{};
        int neighbours = 1;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
        MPI_Comm_rank(machine, &worker_);
        MPI_Comm_size(machine, &neighbours);
        MPI_Comm_free(&machine);
        threads_ = std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / neighbours, 1, host_.threads());
    }

    ~Mpi() override {
        for (int rank = 1; rank_ == 0 && rank < ranks_; ++rank) {
            send(rank, {});
        }
        MPI_Finalize();
    }

    bool serve() override {
        std::optional<Process> process;
        while (rank_ != 0) {
            if (const std::optional<std::vector<std::string>> words = receive(0)) {
                if (words->empty()) {
                    return true;
                }
                process.emplace(Task{{words->begin() + 1, words->end()}, words->front()}, threads_, worker_);
            }
            if (const std::optional<int> status = process ? process->poll() : std::nullopt) {
                send(0, {text(*status)});
            }
            rest();
        }
        return false;
    }

    void run(std::span<const Task> tasks, const std::function<void(std::size_t, int)>& ended) override {
        std::optional<Process> own;
        std::vector<std::optional<std::size_t>> current(ranks_);
        for (std::size_t started = 0, done = 0; done < tasks.size(); rest()) {
            for (int rank = 0; rank < ranks_; ++rank) {
                std::optional<std::size_t>& task = current[rank];
                if (const std::optional<int> status = task ? status_of(rank, own) : std::nullopt; task && status) {
                    ended(*task, *status);
                    task.reset();
                    ++done;
                }
                host_.progress("jobs", static_cast<std::int64_t>(done), std::ssize(tasks));
                if (!task && started < tasks.size()) {
                    start(rank, tasks[started], own);
                    task = started++;
                }
            }
        }
    }

  private:
    static void rest() { std::this_thread::sleep_for(std::chrono::milliseconds(5)); }

    /// A message is a list of words, each ended by a zero byte. An empty one tells a rank to stop.
    static void send(int rank, const std::vector<std::string>& words) {
        std::string bytes;
        for (const std::string& word : words) {
            bytes += word + '\0';
        }
        MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_CHAR, rank, 0, MPI_COMM_WORLD);
    }

    static std::optional<std::vector<std::string>> receive(int rank) {
        MPI_Status status;
        int arrived = 0;
        MPI_Iprobe(rank, 0, MPI_COMM_WORLD, &arrived, &status);
        if (arrived == 0) {
            return std::nullopt;
        }
        int size = 0;
        MPI_Get_count(&status, MPI_CHAR, &size);
        std::string bytes(size, 0);
        MPI_Recv(bytes.data(), size, MPI_CHAR, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        std::vector<std::string> words;
        for (std::size_t at = 0; at < bytes.size(); at += words.back().size() + 1) {
            words.emplace_back(&bytes[at]);
        }
        return words;
    }

    void start(int rank, const Task& task, std::optional<Process>& own) const {
        if (rank == 0) {
            own.emplace(task, threads_, worker_);
            return;
        }
        std::vector<std::string> words = task.command;
        words.insert(words.begin(), task.log);
        send(rank, words);
    }

    static std::optional<int> status_of(int rank, std::optional<Process>& own) {
        if (rank == 0) {
            return own ? own->poll() : std::nullopt;
        }
        const std::optional<std::vector<std::string>> words = receive(rank);
        return words ? std::optional(std::stoi(words->at(0))) : std::nullopt;
    }

    Host& host_;
    int rank_ = 0;
    int ranks_ = 1;
    int worker_ = 0;
    int threads_ = 1;
};

HARMONIUM_PLUGIN(Mpi)
