#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roarkv {

class Db;
struct Node;

struct Figure {
  std::string name;
  std::string value;  // On one line.
};

struct InfoSection {
  std::string_view title;
  std::vector<Figure> figures;
};

// The sections of INFO that are named, or else the usual ones. The caller is inside the gate and
// holds no shard.
std::vector<InfoSection> describe_node(Node& node, Db& db, std::span<const std::string_view> names);

// What the server holds, in bytes.
struct MemoryUse {
  static MemoryUse of(Node& node, Db& db);

  int64_t total() const { return dataset + tables + clients + scripts; }

  int64_t dataset = 0;
  int64_t tables = 0;
  int64_t clients = 0;
  int64_t scripts = 0;
  int64_t peak = 0;
  int64_t resident = 0;
};

}  // namespace roarkv
