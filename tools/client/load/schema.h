#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/table/column.h"
#include "tools/client/connection.h"

namespace roarkv::client {

// What RT.INFO says that a table is made of.
struct Schema {
  // Empty if there is no such key.
  static Result<std::optional<Schema>> fetch(Connection& server, const std::string& table);

  const tables::Declaration* find(std::string_view name, bool is_field) const;  // Or null.

  bool has_int_ids = false;
  std::string zone = "UTC";
  std::vector<tables::Declaration> fields;
  std::vector<tables::Declaration> properties;
  std::vector<std::string> events;
  bool keeps_details = true;
  std::string detail_from;  // Empty if no details have been dropped.
  std::string last_day;     // Empty if there are no events.
};

}  // namespace roarkv::client
