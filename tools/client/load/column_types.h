#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/client/load/survey.h"

namespace roarkv::client {

// What a field or a property is, or is to be, in the table.
struct ColumnType {
  std::optional<tables::Declaration> declared;  // Empty if it is left out for having no values.
  bool is_new = false;
  std::string note;  // What its user may not expect.
};

// Fails if the options are at odds with the table. That needs no file, so it can come first.
Status check_options_fit(const LoadOptions& options, const Schema& table);

// How the table spells the tags that it has.
struct TableTags {
  bool are_partly_of_this_load = false;
  // Whether a field or a property has any of those, which need no escaping.
  std::function<Result<bool>(const ValueOption&, std::span<const std::string>)> has_any;
};

// A type for each of the options' values: the table's, or the option's, or else the one that fits
// all the files. Fails if any value does not fit it.
Result<std::vector<ColumnType>> choose_types(const LoadOptions& options, const Schema& table,
                                             std::span<SurveyedFile> files, const TableTags& tags);

}  // namespace roarkv::client
