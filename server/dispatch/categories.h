#pragma once

#include <string_view>
#include <vector>

#include "server/dispatch/command_table.h"

namespace roarkv {

// A command's ACL categories, without their @. They follow from its flags and its group.
std::vector<std::string_view> categories_of(const KnownCommand& command);

}  // namespace roarkv
