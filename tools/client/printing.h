#pragma once

#include <string>

#include "core/base/result.h"
#include "protocol/reply_parser.h"

// A reply as text. A grid is an array of lines, of which the first names the columns.
namespace roarkv::client {

bool is_aggregate(const ParsedReply& reply);

// For people: lines in aligned columns, and maps as indented names. Safe to send to a terminal.
std::string to_aligned(const ParsedReply& reply, bool is_grid);

// A line for each element of an array or entry of a map. Arrays within cells are JSON.
std::string to_csv(const ParsedReply& reply);

// A grid is an array with an object for each line.
std::string to_json(const ParsedReply& reply, bool is_grid);

// Writes to the standard output. A terminal gets control characters escaped.
Status print(std::string_view text);

}  // namespace roarkv::client
