#pragma once

#include <memory>

#include "server/app/node.h"
#include "server/base/system_clock.h"

namespace roarkv::admin {

// A node that can hold what any server wrote, and changes nothing in its folder. What it must seal
// for lack of memory goes to a temporary folder.
class Inspection final : private Host {
 public:
  explicit Inspection(Folder& folder);
  ~Inspection() override;

  Node& node() { return *node_; }

  Status load();

  // Loads roarkv's data if there is any, even beside a Redis file that would stop a server.
  Status load_own_data();

  // Reads them all. A failure names the damaged files and their keys.
  Status verify_sealed_files();

  uint64_t key_count();

  // Saves the data as a snapshot that refers to no other file.
  Status save_whole(Folder& target, uint64_t log_offset);

 private:
  class Overlay;

  void on_progress() override {}
  void request_shutdown(ShutdownRequest /*request*/) override {}

  std::unique_ptr<Overlay> folder_;
  SystemClock clock_;
  std::unique_ptr<Node> node_;
};

}  // namespace roarkv::admin
