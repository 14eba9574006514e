// Each piece of a table's stored form is one string field of a module's value.
#include "core/table/stored_form.h"
#include "persistence/rdb/codecs.h"

namespace roarkv::rdb {

Result<tables::Table> read_table(Reader& in, FunctionRef<void(tables::DayEvents&)> on_day) {
  std::string scratch;
  return tables::StoredForm::read([&] { return in.module_string(scratch); }, on_day);
}

void write(Writer& out, const tables::Table& table) {
  tables::StoredForm::write(table, [&](std::string_view piece) { out.module_string(piece); });
}

}  // namespace roarkv::rdb
