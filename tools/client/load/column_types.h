#pragma once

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

// A type for each of the options' values: the table's, or the option's, or else the one that fits
// all the files. Fails if any value does not fit it.
Result<std::vector<ColumnType>> choose_types(const LoadOptions& options, const Schema& table,
                                             std::span<SurveyedFile> files);

}  // namespace roarkv::client
