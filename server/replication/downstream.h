#pragma once

#include <memory>
#include <string>

#include "server/clients/client.h"
#include "server/durability/journal.h"
#include "server/durability/role.h"

namespace roarkv {

// Ends +FULLRESYNC when the copy is that of a replica with writes of its own clients.
constexpr std::string_view kLocalWritesMark = "local-writes";

// What REPLCONF has asked of SYNC or PSYNC.
struct ReplconfOptions {
  bool file_only = false;
  bool libraries_only = false;
  bool own_format = false;
  bool reads_marks = false;
  std::string node;  // In a cluster its id, and otherwise its run id.
  std::string address;
  int64_t port = 0;
};

// The sending side of replication and of downloads: a file first, and to a replica the feed after
// it.
class Downstream final : public PeerSession {
 public:
  // Another thread may fill this while the client is suspended.
  using FileSlot = std::shared_ptr<std::shared_ptr<const Contents>>;

  Downstream(Journal& journal, const Role& role, bool in_cluster)
      : journal_(journal), role_(role), in_cluster_(in_cluster) {}
  ~Downstream() override;

  bool is_replica() const override { return replica != nullptr; }
  size_t lag() const override { return is_replica() ? journal_.feed.lag_of(*replica) : 0; }
  bool carries_data() const override {
    return !is_replica() && (options.file_only || !options.node.empty());
  }
  bool brings_slots() const override { return in_cluster_ && carries_data() && !options.file_only; }
  bool is_downloading(const Client& client) const override {
    return client.suspension == nullptr && *file != nullptr;
  }
  void continue_download(Client& client, size_t bytes) override;
  bool continue_feed(Client& client, size_t bytes, Time now) override;

  ReplconfOptions options;
  std::shared_ptr<Replica> replica;  // Null until PSYNC.
  const FileSlot file = std::make_shared<FileSlot::element_type>();

 private:
  Journal& journal_;
  const Role& role_;
  const bool in_cluster_;
  size_t downloaded_ = 0;
};

}  // namespace roarkv
