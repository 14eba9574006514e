#pragma once

#include <vector>

#include "protocol/buffer.h"
#include "protocol/request_parser.h"
#include "server/execution/executor.h"

namespace roarkv {

// Turns a client's input into commands: parses a few dozen, prefetches their keys, and runs them.
// One per thread, so that its memory is reused.
class Batch {
 public:
  explicit Batch(Executor& executor) : executor_(executor) {}

  // Consumes and runs one turn's worth of requests. True if it stopped for want of more input;
  // otherwise the turn is over, or the client is suspended or closing.
  bool run(Client& client, Buffer& input);

 private:
  // Where a request ends, in the input and among the arguments.
  struct End {
    size_t input;
    size_t argument;
  };

  bool must_stop(const Client& client) const;
  bool run_requests(Client& client, Buffer& input);
  const char* parse(Client& client, std::string_view input);  // Returns any protocol error.
  void prepare(const Client& client);
  void restore_names();

  Executor& executor_;
  int64_t turn_ends_ = 0;  // In the executor's busy time.
  Arguments arguments_;
  std::vector<End> ends_;
  std::vector<Request> requests_;
};

}  // namespace roarkv
