#pragma once

#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "core/table/table.h"

namespace roarkv::tables {

// A table as a sequence of pieces, so that none needs to be held whole. docs/formats.md specifies
// it. Equal histories give equal bytes.
class StoredForm {
 public:
  using TakePiece = FunctionRef<void(std::string_view piece)>;
  using NextPiece = FunctionRef<Result<std::string_view>()>;  // Valid until the next is asked for.

  static void write(const Table& table, TakePiece take);

  // Validates everything. `on_day` gets each day as soon as it has been read, and may seal it.
  static Result<Table> read(
      NextPiece next_piece, FunctionRef<void(DayEvents&)> on_day = [](DayEvents&) {});

  // The same for a table whose days are all sealed, which are only referred to and not read.
  static void write_references(const Table& table, TakePiece take);
  static Result<Table> read_references(NextPiece next_piece, ExtentReader read_extent);

 private:
  class Writer;
  class Reader;
};

}  // namespace roarkv::tables
