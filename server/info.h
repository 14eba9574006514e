#pragma once

#include <span>
#include <string>
#include <string_view>

namespace roarkv {

class Db;
struct Node;

// The text of INFO for these sections, or for the usual ones if none is named. The caller is inside
// the gate and holds no shard.
std::string describe_node(Node& node, Db& db, std::span<const std::string_view> sections);

}  // namespace roarkv
