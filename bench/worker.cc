// Wengert's end of the pipe from compare.py. workers.py lists the requests.

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "internals.h"
#include "peak.h"
#include "workloads/workload.h"

namespace wengert::bench {
namespace {

using Json = nlohmann::json;

/// The median of enough runs to outlast the waking of the threads: about 15 ms in all.
double peak_gflops(int threads) {
  std::array<double, 41> speeds{};
  for (double& speed : speeds) {
    const auto start = std::chrono::steady_clock::now();
    const double flop = run_at_peak(threads);
    speed = flop / std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(speeds.begin(), speeds.end());
  return speeds[speeds.size() / 2];
}

std::unique_ptr<Training> start(const Json& request) {
  for (const Workload& workload : workloads()) {
    if (request.at("workload") != workload.name) continue;
    return workload.start({request.at("device") == "cuda" ? cuda : cpu, request.at("batch_scale"),
                           request.value("peer", "") == "wengert-eager"});
  }
  throw Error(ErrorKind::value, "no such workload: " + request.dump());
}

Json answer(const Json& request, std::unique_ptr<Training>& prepared) {
  const Json& action = request.at("do");
  if (action == "run" && prepared) return prepared->seconds_for(request.at("calls"));
  if (action == "plan" && prepared) return prepared->plan();
  if (action == "profile" && prepared) return prepared->profile();
  if (action == "peak") return peak_gflops(request.at("threads"));
  if (action == "nodes") return count_nodes([&, training = start(request)] { training->step(); });
  if (action == "prepare") {
    prepared = nullptr;  // So that the two never take memory at once.
    prepared = start(request);
    return {{"first_s", prepared->seconds_for(1)}, {"steps_per_call", 1}};
  }
  if (action == "export") {
    save(request.at("path").get<std::string>(), to(start(request)->gather_evidence(), cpu));
    return nullptr;
  }
  if (action == "describe") {
    std::map<std::string, std::vector<std::string>> groups;
    for (const Workload& workload : workloads()) groups[workload.group].push_back(workload.name);
    const auto processes = distributed::all_gather(Tensor(getpid())).to_vector<int>();
    return {{"groups", groups},
            {"processes", processes},
            {"threads", thread_count()},
            {"instruction_set", instruction_set()}};
  }
  throw Error(ErrorKind::value, "cannot answer " + request.dump());
}

/// Empty at the end. Where there are several ranks, the first passes it on.
std::string next_request() {
  std::string line;
  if (distributed::rank() == 0) std::getline(std::cin, line);
  if (distributed::size() == 1) return line;
  line.resize(distributed::broadcast(Tensor(line.size())).item<std::int64_t>());
  const auto letters = distributed::broadcast(tensor(line)).to_vector<std::int64_t>();
  return {letters.begin(), letters.end()};
}

}  // namespace
}  // namespace wengert::bench

int main() try {
  std::unique_ptr<wengert::bench::Training> prepared;
  for (std::string line; !(line = wengert::bench::next_request()).empty();) {
    const nlohmann::json reply = wengert::bench::answer(nlohmann::json::parse(line), prepared);
    if (wengert::distributed::rank() == 0) std::cout << reply << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << "bench_workloads: " << error.what() << '\n';
  return 1;
}
