#pragma once

#include <atomic>
#include <thread>
#include <unordered_map>
#include <vector>

#include "server/dispatch/batch.h"
#include "server/network/connection.h"

namespace roarkv {

// One thread, with its connections and its share of the active expiry.
class EventLoop {
 public:
  EventLoop(Node& node, size_t index, size_t count);

  void resume();
  void pause();  // Returns once no handler is running.

  // --- For any thread.

  boost::asio::io_context& context() { return context_; }
  size_t connection_count() const { return connection_count_; }
  void adopt(Socket socket, uint64_t id);
  void on_log_progress();

  // --- For its connections.

  Node& node() { return executor_.node(); }
  Executor& executor() { return executor_; }
  Batch& batch() { return batch_; }
  Buffer& shared_input() { return shared_input_; }
  Time coarse_now() const { return coarse_now_; }

  // Output buffers go round, so that only clients with replies on the way hold one.
  void lend(Buffer& output);
  void take_back(Buffer& output);

  // Keeps a connection until the log has committed what its replies show.
  void park(std::shared_ptr<Connection> connection);
  void forget(const Connection& connection);

 private:
  void tick();
  void expire();
  void unpark();

  const size_t index_;
  const size_t count_;
  Executor executor_;
  Batch batch_{executor_};
  Buffer shared_input_;
  std::vector<Buffer> spare_outputs_;
  Time coarse_now_;
  uint64_t ticks_ = 0;
  bool expiring_ = false;
  bool flush_posted_ = false;
  std::atomic<bool> any_parked_ = false;
  std::atomic<size_t> connection_count_ = 0;

  boost::asio::io_context context_{1};
  boost::asio::steady_timer timer_{context_};
  std::unordered_map<uint64_t, std::shared_ptr<Connection>> connections_;
  std::vector<std::shared_ptr<Connection>> parked_;
  std::thread thread_;
};

}  // namespace roarkv
